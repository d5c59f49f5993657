"""Counting a table for a model's check, in one pass."""

from contextlib import suppress
from threading import Thread

import numpy as np
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.findings import score_tally
from mcbc_spark.core.profile import Profile
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.reading.values import Values
from mcbc_spark.spark.rows import SparkRows

_OBSERVATION_SECONDS = 5


def tally_table(
    frame: DataFrame, values: Values, profile: Profile, ensemble: Ensemble | None
) -> tuple[np.ndarray | int, np.ndarray | None]:
    """The profile's tally and, with an ensemble, that of its scores."""

    def tally(batch: Batch) -> np.ndarray:
        scores = score_tally(ensemble.score(LocalRows(batch)).collect()) if ensemble else np.zeros(3)
        return np.r_[scores, profile.tally(batch.values)]

    with ExecutionContext(frame.sparkSession, "check") as context:
        total = SparkRows.of_frame(context, frame.select(values.column.alias("values")), values.decode).total(tally)
    return (total[3:], total[:3] if ensemble else None) if np.ndim(total) else (0, None)


def score_totals(probability: Column, flagged: Column) -> list[Column]:
    """What `score_tally` counts, as Spark's aggregates."""
    total = F.coalesce(F.sum(probability), F.lit(0.0))
    return [F.count(F.lit(1)).alias("rows"), F.count(F.when(flagged, 1)).alias("flagged"), total.alias("total")]


def observed(observation: Observation) -> list[float]:
    """The totals after a write, or none. Spark 3.5 gives none over Connect, and waits for ever if no row was read."""
    totals: list[float] = []

    def wait() -> None:
        with suppress(Exception):
            totals.extend([observation.get[name] for name in ("rows", "flagged", "total")])

    (thread := Thread(target=wait, daemon=True)).start()
    thread.join(_OBSERVATION_SECONDS)
    return totals
