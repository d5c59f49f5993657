"""Which rows a fit trains on, and where they are kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcbc_spark.core.backend import Backend, Engine
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.encoding.learned import LearnedEncodings
from mcbc_spark.core.learners.base import Learner
from mcbc_spark.core.recipe import Candidate
from mcbc_spark.core.samplers.negative import majority_budget, negative_sample
from mcbc_spark.errors import UsageError

_WORTHWHILE_PILOT_CUT = 2.5
_LEAST_PILOT_RARE_ROWS = 3_000


def usable_rows(data: Dataset, config: Config) -> Dataset:
    condition = ""
    if config.drop_incomplete_rows:  # A column with no values at all is no reason to drop a row.
        filled = ~np.isnan(data.sample.values).all(axis=0)
        condition = ' with no missing value, which preset="paper" requires'
        data = data.where(lambda batch: ~np.isnan(batch.values[:, filled]).any(axis=1))
    if data.has_weights:
        data = data.where(lambda batch: batch.weight > 0)
    for name, count in zip(data.labels.names, data.counts.tolist(), strict=True):
        if count < 2:
            raise UsageError(
                f"The class {name!r} has {count} training row{'s' * (count != 1)}{condition}. "
                "At least 2 are needed, and a useful model needs dozens."
            )
    return data


def training_rows(
    data: Dataset, encodings: LearnedEncodings, candidates: Sequence[Candidate], config: Config, engine: Engine
) -> tuple[Dataset, Backend]:
    rows, count = data.rows, int(data.counts.sum())
    if config.negative_sampling and (budget := majority_budget(data, config.majority_rows)):
        engine.progress(f"Sampling about {budget:,} of {data.counts[0]:,} majority rows")
        rows, count = negative_sample(data, budget, config, encodings.label_free), budget + int(data.counts[1:].sum())
    data = replace(data, rows=rows)
    data = data.map(encodings.with_text_scores) if "texts" in data.sample else data
    data, backend = _placed(data, data.rows, count, [one.learner for one in candidates], engine)
    data.require_unchanged()
    return data, backend


def pilot_rows(data: Dataset, learner: Learner, config: Config, engine: Engine) -> tuple[Dataset, Backend] | None:
    """A sample to try resampling on. None where all rows cost little more."""
    if not config.pilot_rows or data.counts.sum() < _WORTHWHILE_PILOT_CUT * config.pilot_rows:
        return None
    engine.progress(f"Trying resampling on about {config.pilot_rows:,} rows")
    rate = config.pilot_rows / data.counts.sum()
    most = np.maximum(rate * data.counts, [0, _LEAST_PILOT_RARE_ROWS])
    drawn = data.rows.at_most(most, data.counts, "pilot").add("weight", lambda batch: batch.weight * rate)
    return _placed(data, drawn, int(np.minimum(most, data.counts).sum()), [learner], engine)


def _placed(data: Dataset, rows: Rows, count: int, learners: list[Learner], engine: Engine) -> tuple[Dataset, Backend]:
    backend = engine.place(count, data.row_bytes, can_distribute=all(one.runs_on(engine.spark) for one in learners))
    return data.with_rows(backend.hold(rows, count * data.row_bytes)), backend
