"""Saved models on labelled rows: their metrics, overall and by segment, and the paired test against the champion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mcbc_spark.core import limits
from mcbc_spark.core.comparison.verdict import Bootstrap, PairedScores
from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.metrics.measure import Measures, measure
from mcbc_spark.core.metrics.scores import curves_of
from mcbc_spark.core.metrics.significance import BOOTSTRAP_ROWS_A_CLASS, Estimate, holm
from mcbc_spark.errors import UsageError
from mcbc_spark.report.backtest import BackTestReport
from mcbc_spark.report.summaries import ModelSummary

_PANEL = "no refit"
_FEW_RARE_ROWS = 30
_WORRYING_FALL = 0.75
_MOST_TASKS = 64


@dataclass(frozen=True)
class Layout:
    """How the rows were cut up."""

    budget: str
    has_amounts: bool = False
    by: str | None = None
    by_period: bool = False
    segments: Sequence[str] = ()
    """Their names. A row's `segment` is a position here."""


def back_test(
    rows: Rows, alerts: np.ndarray, models: Mapping[str, ModelSummary], layout: Layout, notes: list[str]
) -> BackTestReport:
    """The first model is the champion.

    The rows are cached. They have `key`, `fold_group`, `label`, `weight`, `amount` and `segment`, and the matrices
    `scores` and `flags`, with a column for each model. `alerts` holds, by segment and model, the alerts' weight, the
    rare ones' weight and their amount.
    """
    first, (count, byte_count) = next(iter(models.values())), rows.extent()
    rows = rows.local_if_small(byte_count)
    counts = rows.class_totals(2)[0]
    if not counts.all():
        raise UsageError(
            f"{counts[1]:,} of the {count:,} labelled rows have {first.label} {first.positive}. A back-test needs "
            "rows of both classes. Give it a longer period."
        )
    measured = _measured(rows, alerts.sum(axis=0), layout.has_amounts)
    summary = pd.DataFrame([one.values for one in measured], index=pd.MultiIndex.from_product([models, [_PANEL]]))
    summary = _with_tests(summary, rows.at_most(BOOTSTRAP_ROWS_A_CLASS, counts, "bootstrap").collect())
    curves = {
        entry: curves_of(one.precision_by_recall, one.calibration_sums)
        for entry, one in zip(summary.index, measured, strict=True)
    }
    names = pd.DataFrame({"model": list(models), "model_id": [one.model_id for one in models.values()]})
    summary = _with_whole_counts(names.join(summary.reset_index(drop=True)))
    segments = pd.DataFrame(columns=["segment", "model", *measured[0].values])
    if layout.by:
        figures = _by_segment(rows, alerts, layout, byte_count / count)
        index = pd.MultiIndex.from_product([layout.segments, models], names=["segment", "model"])
        segments = _with_whole_counts(pd.DataFrame(figures, index, list(measured[0].values)).reset_index())
    how = layout.by, layout.by_period, layout.budget
    return BackTestReport(
        first.label, first.positive, summary, segments, *how, curves, notes, _warnings(summary, models)
    )


def _with_whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({"rows": int, "rare_rows": int})


def _measured(rows: Rows, alerts: np.ndarray, has_amounts: bool) -> list[Measures]:
    def of_model(at: int, batch: Batch) -> Batch:
        return batch.only("label", "weight").add(score=batch["scores"][:, at], flagged=batch["flags"][:, at] > 0)

    def sums(batch: Batch) -> np.ndarray:
        """The rows, the rare rows and the rare amount: of all rows, and of each model's flagged rows."""
        rare = batch.weight * batch.label
        chosen = np.column_stack([np.ones(len(batch)), batch["flags"]])
        return np.array([batch.weight, rare, rare * batch["amount"]]) @ chosen

    (weight, rare, amount), counts = rows.total(sums), rows.class_totals(2)[0]
    measured = []
    for at, (top_weight, top_rare, top_amount) in enumerate(alerts):
        one = measure(rows.map(partial(of_model, at)))
        with np.errstate(invalid="ignore", divide="ignore"):
            own = {"rare_rate": rare[0] / weight[0], "mean_probability": one.calibration_sums[1].sum() / weight[0]}
            own |= {"top_rows": top_weight, "top_precision": top_rare / top_weight, "top_recall": top_rare / rare[0]}
            if has_amounts:
                own |= {"amount_caught": amount[1 + at] / amount[0], "top_amount_caught": top_amount / amount[0]}
        measured.append(replace(one, values={"rows": counts.sum(), "rare_rows": counts[1]} | one.values | own))
    return measured


def _by_segment(rows: Rows, alerts: np.ndarray, layout: Layout, row_bytes: float) -> np.ndarray:
    """A row for each segment and model. A segment is measured in one task, unless it is too large for one."""
    (count, models, _), has_amounts = alerts.shape, layout.has_amounts

    def figures(segment: int, its_rows: Rows) -> Batch:
        values = [list(one.values.values()) for one in _measured(its_rows, alerts[segment], has_amounts)]
        return Batch(key=segment * models + np.arange(models), figures=np.array(values, dtype=np.float64))

    large = np.flatnonzero(
        rows.total(lambda b: np.bincount(b["segment"], None, count)) * row_bytes > limits.GROUP_BYTES
    )
    small = rows.filter(lambda batch: ~np.isin(batch["segment"], large)).add("group", lambda batch: batch["segment"])
    found = [small.regroup(lambda b: [figures(b["segment"][0], LocalRows(b))], min(count, _MOST_TASKS)).collect()]
    found += [figures(at, rows.filter(partial(_in_segment, at))) for at in large.tolist()]
    return concat(found).in_key_order()["figures"]


def _in_segment(segment: int, batch: Batch) -> np.ndarray:
    return batch["segment"] == segment


def _with_tests(summary: pd.DataFrame, drawn: Batch) -> pd.DataFrame:
    champion, *challengers = entries = list(summary.index)
    scores = dict(zip(entries, drawn["scores"].T, strict=True))
    evidence = Bootstrap(summary, PairedScores(drawn.label == 1, drawn.weight, scores, drawn.fold_group), seed=0)
    intervals = np.clip([evidence.average_precision(entry).interval for entry in entries], 0, 1)
    gains = [Estimate(np.nan, np.nan, 0), *(evidence.difference(entry, champion) for entry in challengers)]
    summary[["average_precision_low", "average_precision_high"]] = intervals
    summary[["gain", "gain_low", "gain_high"]] = [(gain.value, *gain.interval) for gain in gains]
    return summary.assign(p_value=holm([gain.p_value for gain in gains]))


def _warnings(summary: pd.DataFrame, models: Mapping[str, ModelSummary]) -> list[str]:
    warnings = []
    for row, model in zip(summary.to_dict("records"), models.values(), strict=True):
        usual = model.metrics.get("average_precision", 0.0)
        if row["average_precision"] < _WORRYING_FALL * usual and row["average_precision_high"] < usual:
            warnings.append(
                f"The average precision of {row['model']!r} has fallen from {usual:.3f} out of fold to "
                f"{row['average_precision']:.3f} on these rows. Check their columns, or train on newer rows."
            )
    if (rare := summary["rare_rows"][0]) < _FEW_RARE_ROWS:
        warnings.append(f"With only {rare} rare rows, these scores are rough.")
    return warnings
