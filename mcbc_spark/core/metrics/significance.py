"""Intervals and tests for scores that were measured on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from mcbc_spark.report.facts import LEVEL

BOOTSTRAP_ROWS_A_CLASS = 150_000
_ROUNDING = 1e-9
_REPLICATES = 400
_REPLICATES_AT_ONCE = 40


@dataclass(frozen=True)
class Estimate:
    """A value whose error follows Student's t. The error is NaN where the data cannot give one."""

    value: float
    standard_error: float
    degrees_of_freedom: int

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(stats.t.isf(LEVEL / 2, self.degrees_of_freedom)) * self.standard_error
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        """Two-sided, against zero. A difference that is only rounding is no evidence, however steady."""
        statistic = abs(self.value) / np.maximum(self.standard_error, _ROUNDING)
        return float(2 * stats.t.sf(statistic, self.degrees_of_freedom))


def corrected_mean(fold_values: np.ndarray, test_to_train: float) -> Estimate:
    """The mean over folds, with the variance of Nadeau and Bengio (2003). NaN values are skipped.

    Folds share training rows, so their scores are correlated, and a plain t-test finds false winners.
    """
    values = fold_values[~np.isnan(fold_values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, 0)
    variance = (1 / len(values) + test_to_train) * values.var(ddof=1)
    return Estimate(float(values.mean()), float(np.sqrt(variance)), len(values) - 1)


def bootstrap_estimate(value: float, replicates: np.ndarray, rare_rows: int) -> Estimate:
    """The replicates give only the spread: their tails are too coarse for a corrected p-value.

    The rare rows carry nearly all of the noise, so they set the degrees of freedom.
    """
    spread = float(replicates.std(ddof=1)) if rare_rows > 1 else np.nan
    return Estimate(value, spread, rare_rows - 1)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjustment. NaN stays NaN, and does not count as a test."""
    adjusted = np.array(p_values, dtype=float)
    tests = np.count_nonzero(~np.isnan(adjusted))
    rising = np.argsort(adjusted)[:tests]
    adjusted[rising] = np.maximum.accumulate(adjusted[rising] * np.arange(tests, 0, -1)).clip(max=1)
    return adjusted


def f1_interval(tp: float, fp: float, fn: float) -> tuple[float, float]:
    """From one confusion matrix: F1 is 2J / (1 + J) for the proportion J = tp / (tp + fp + fn)."""
    trials = round(tp + fp + fn)
    if not trials:
        return np.nan, np.nan
    low, high = stats.binomtest(round(tp), trials).proportion_ci(1 - LEVEL, method="wilson")
    return 2 * low / (1 + low), 2 * high / (1 + high)


def bootstrap_average_precision(
    rare: np.ndarray, weight: np.ndarray, scores: Sequence[np.ndarray], seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Average precision of each scoring (rows) in each replicate (columns). All share the replicates.

    A group's rows are drawn together. Groups with rare rows are drawn apart, so that no replicate lacks them.
    """
    generator = np.random.default_rng(seed)
    group = np.arange(len(rare)) if groups is None else np.unique(groups, return_inverse=True)[1]
    has_rare = np.bincount(group, rare) > 0
    strata = (int(has_rare.sum()), int((~has_rare).sum()))
    place = np.argsort(np.argsort(~has_rare, kind="stable"))[group]
    tallies = []
    for score in scores:
        # Precision matters only where recall moves, so rows are tallied between the rare rows' scores.
        cuts = np.unique(-score[rare])
        tallies.append([_tally(cuts, -score[side], weight[side], place[side], sum(strata)) for side in (rare, ~rare)])
    batches = []
    for _ in range(_REPLICATES // _REPLICATES_AT_ONCE):
        draws = np.vstack([_draws(size, generator) for size in strata if size])
        batches.append([_average_precision(hits @ draws, misses @ draws) for hits, misses in tallies])
    return np.hstack(batches)


def _tally(
    cuts: np.ndarray, ranks: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int
) -> sparse.csc_matrix:
    """The matrix that adds the weight of each group's rows to the first cut that flags them."""
    first_cut = np.searchsorted(cuts, ranks)
    rows = np.flatnonzero(first_cut < len(cuts))
    return sparse.csc_matrix((weight[rows], (first_cut[rows], group[rows])), (len(cuts), groups), dtype=float)


def _draws(rows: int, generator: np.random.Generator) -> np.ndarray:
    """How often each row is drawn, with a column for each replicate."""
    counts = [np.bincount(generator.integers(rows, size=rows), minlength=rows) for _ in range(_REPLICATES_AT_ONCE)]
    return np.ascontiguousarray(np.transpose(counts), dtype=float)


def _average_precision(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    found = hits.cumsum(axis=0)
    flagged = found + misses.cumsum(axis=0)
    precision = np.divide(found, flagged, out=np.zeros_like(found), where=flagged > 0)
    return (hits * precision).sum(axis=0) / found[-1]
