"""Reasons to doubt a model, which open its summary: columns that give the label away, and no signal at all."""

import numpy as np
from scipy.special import logit

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import MomentEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.metrics.scores import rank
from mcbc_spark.core.numeric import assured_total, row_log_loss
from mcbc_spark.report.wording import listing

_REVIEWED_ROWS, _LEAST_ROWS = 2_000, 10
_LEAK_AUC = 0.985
_FLAGGED_COMMON_SHARE, _FLAGGED_RARE_SHARE, _LEAST_FLAGGED_ROWS = 0.002, 0.8, 3
_NEARLY_PERFECT = 0.995
_STANDARD_ERRORS = 1.75
"""Of the gain in log loss. Random labels seldom reach it."""
_REMEDY = "only known after the outcome, list {} in ignoreCols."


def leaks(data: Dataset) -> list[str]:
    rows = data.sample_by_class(_REVIEWED_ROWS)
    rare = rows.label == 1
    if len(data.counts) != 2 or min(rare.sum(), (~rare).sum()) < _LEAST_ROWS:
        return []
    clocks = [span.stop - 1 for column, span in data.schema.spans() if isinstance(column, MomentEncoder)]
    names = np.delete(np.array(data.schema.source_columns(), dtype=object), clocks)
    values = np.nan_to_num(np.delete(rows.values, clocks, axis=1), nan=-1e308)
    # A column that has one value in the common rows, and any other only in rare ones.
    unusual = values != np.sort(values[~rare], axis=0)[(~rare).sum() // 2]
    flags = (unusual[~rare].mean(axis=0) <= _FLAGGED_COMMON_SHARE) & (unusual[rare].sum(axis=0) >= _LEAST_FLAGGED_ROWS)
    best: dict[str, float] = {}
    for at, name in enumerate(names):
        best[name] = max(best.get(name, 0.0), _separation(unusual[:, at] if flags[at] else values[:, at], rare))
    found = [
        f"{name!r} alone separates the classes almost perfectly (ROC AUC {auc:.3f}), so it may be a leak of the label. "
        f"If it is {_REMEDY.format('it')}"
        for name, auc in best.items()
        if auc >= _LEAK_AUC
    ]
    flags &= np.array([best[name] < _LEAK_AUC for name in names])
    if (share := unusual[rare][:, flags].any(axis=1).mean()) >= _FLAGGED_RARE_SHARE:
        found.append(
            f"{listing(map(repr, dict.fromkeys(names[flags])), 10)}: {share:.0%} of the rare rows have a value there "
            f"that common rows hardly ever have, which may be a leak of the label. If they are {_REMEDY.format('them')}"
        )
    return found


def near_perfection(average_precision: float, importances: dict[str, float]) -> list[str]:
    """For a leak that no single value shows, as in a text."""
    name, share = next(iter(importances.items()), ("", 0.0))
    if average_precision < _NEARLY_PERFECT or share < 0.9:
        return []
    return [
        f"The scores are nearly perfect, and rest on {name!r}, which may be a leak. If it is {_REMEDY.format('it')}"
    ]


def no_signal(rows: Batch) -> list[str]:
    """Whether the calibrated scores, out of fold, beat the rare rate alone."""
    rare = rows.label == 1
    usual = np.full(len(rows), logit(rows.weight @ rare / rows.weight.sum()))
    gains = row_log_loss(usual, rare) - row_log_loss(logit(rows.score.clip(1e-12, 1 - 1e-12)), rare)
    if assured_total(gains * rows.weight, np.unique(rows.fold_group, return_inverse=True)[1], _STANDARD_ERRORS) > 0:
        return []
    return ["The model is no better than chance, within the noise. Add other columns, or more rare rows."]


def _separation(values: np.ndarray, rare: np.ndarray) -> float:
    distinct, where, counts = np.unique(values, return_inverse=True, return_counts=True)
    # With few distinct values, each is ranked by its share of rare rows; otherwise by its own size.
    scores = (np.bincount(where, rare) / counts)[where] if len(distinct) <= rare.sum() / 5 else where
    auc = rank(scores, rare, np.ones(len(rare)))["roc_auc"]
    return max(auc, 1 - auc)
