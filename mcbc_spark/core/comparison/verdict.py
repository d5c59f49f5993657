"""From the scores of each fold to the summary table and the verdict."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mcbc_spark.core.metrics import significance
from mcbc_spark.core.metrics.significance import Estimate
from mcbc_spark.report.entries import BASELINE, ENTRY_COLUMNS, Entry, classifiers_of, compared_under
from mcbc_spark.report.facts import LEVEL
from mcbc_spark.report.verdict_wording import word_verdict

_FOLD_COLUMNS = ["repeat", "fold"]


@dataclass
class PairedScores:
    """Each entry's scores for the same test rows of a single split."""

    rare: np.ndarray
    weight: np.ndarray
    scores: dict[Entry, np.ndarray]
    groups: np.ndarray | None = None
    """Rows of one group, or copies of one row, are no independent evidence, and are drawn together."""


def summarise(
    folds: pd.DataFrame, *, test_to_train: float, paired: PairedScores | None, seed: int
) -> tuple[pd.DataFrame, str]:
    """The `summary` and the `verdict` of a `ComparisonReport`, from its `folds`."""
    summary = _means(folds)
    entries = list(summary.index)
    evidence = _Folds(folds, test_to_train) if paired is None else Bootstrap(summary, paired, seed)

    summary[["average_precision_low", "average_precision_high"]] = np.clip(
        [evidence.average_precision(entry).interval for entry in entries], 0, 1
    )
    summary[["f1_low", "f1_high"]] = np.clip([evidence.f1_interval(entry) for entry in entries], 0, 1)

    gains = [_gain(entry, entries, evidence) for entry in entries]
    summary[["gain", "gain_low", "gain_high"]] = [(gain.value, *gain.interval) for gain in gains]
    # One family across classifiers, since the verdict may name a winner under any of them.
    summary["p_value"] = significance.holm([gain.p_value for gain in gains])
    return summary.reset_index(), word_verdict(summary, _distinct_pairs(summary, evidence))


class _Folds:
    """Evidence from several folds. Two entries are compared on the folds that both finished."""

    def __init__(self, folds: pd.DataFrame, test_to_train: float) -> None:
        table = folds.pivot(index=_FOLD_COLUMNS, columns=ENTRY_COLUMNS, values=["average_precision", "f1"])
        self._values = {key: column.to_numpy(float) for key, column in table.items()}
        self._test_to_train = test_to_train

    def average_precision(self, entry: Entry) -> Estimate:
        return self._mean(self._values["average_precision", *entry])

    def f1_interval(self, entry: Entry) -> tuple[float, float]:
        return self._mean(self._values["f1", *entry]).interval

    def difference(self, entry: Entry, other: Entry) -> Estimate:
        values = self._values
        return self._mean(values["average_precision", *entry] - values["average_precision", *other])

    def _mean(self, values: np.ndarray) -> Estimate:
        return significance.corrected_mean(values, self._test_to_train)


class Bootstrap:
    """Evidence from the test rows of a single split."""

    def __init__(self, means: pd.DataFrame, paired: PairedScores, seed: int) -> None:
        self._means = means.to_dict("index")
        groups = np.arange(len(paired.rare)) if paired.groups is None else paired.groups
        self._rare_rows = len(np.unique(groups[paired.rare]))
        self._replicates: dict[Entry, np.ndarray] = {}
        if self._rare_rows:
            scores = list(paired.scores.values())
            replicates = significance.bootstrap_average_precision(paired.rare, paired.weight, scores, seed, groups)
            self._replicates = dict(zip(paired.scores, replicates, strict=True))

    def average_precision(self, entry: Entry) -> Estimate:
        return self._estimate({entry: 1})

    def f1_interval(self, entry: Entry) -> tuple[float, float]:
        return significance.f1_interval(*np.nan_to_num([self._means[entry][key] for key in ("tp", "fp", "fn")]))

    def difference(self, entry: Entry, other: Entry) -> Estimate:
        return self._estimate({entry: 1, other: -1})

    def _estimate(self, signs: dict[Entry, int]) -> Estimate:
        value = sum(sign * self._means[entry]["average_precision"] for entry, sign in signs.items())
        if not signs.keys() <= self._replicates.keys():
            return Estimate(value, np.nan, 0)
        replicates = np.sum([sign * self._replicates[entry] for entry, sign in signs.items()], axis=0)
        return significance.bootstrap_estimate(value, replicates, self._rare_rows)


def _means(folds: pd.DataFrame) -> pd.DataFrame:
    metrics = folds.drop(columns=[*ENTRY_COLUMNS, *_FOLD_COLUMNS, "error"]).astype(float)
    entries = [folds[name] for name in ENTRY_COLUMNS]
    failed = folds["error"].fillna("").astype(bool)
    means = metrics.groupby(entries, sort=False).mean()
    return means.assign(failed_folds=failed.groupby(entries, sort=False).sum())


def _gain(entry: Entry, entries: list[Entry], evidence: _Folds | Bootstrap) -> Estimate:
    baseline = (BASELINE, compared_under(entry, classifiers_of(entries)))
    if entry == baseline or baseline not in entries:
        return Estimate(np.nan, np.nan, 0)
    return evidence.difference(entry, baseline)


def _distinct_pairs(summary: pd.DataFrame, evidence: _Folds | Bootstrap) -> set[tuple[Entry, Entry]]:
    """Each (better, worse) pair that the data can tell apart.

    Every pair counts as a test, because the verdict picks its leader after seeing the scores.
    """
    pairs = list(combinations(summary.index, 2))
    differences = [evidence.difference(*pair) for pair in pairs]
    p_values = significance.holm([difference.p_value for difference in differences])
    return {
        (first, second) if difference.value > 0 else (second, first)
        for (first, second), difference, p_value in zip(pairs, differences, p_values, strict=True)
        if p_value < LEVEL
    }
