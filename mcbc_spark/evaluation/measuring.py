"""Every metric of scored rows, computed where the rows are: nothing here collects the scores."""

from dataclasses import dataclass

import numpy as np

from mcbc_spark.kernels import metrics
from mcbc_spark.kernels.blocks import Block, size
from mcbc_spark.kernels.draws import hash_rows, position
from mcbc_spark.runtime.rows import Rows

_CUT_SAMPLE_A_GROUP = 200


@dataclass(frozen=True)
class Measures:
    values: dict[str, float]
    precision_by_recall: np.ndarray
    calibration_sums: np.ndarray


def measure(rows: Rows) -> Measures:
    """The rows have `score`, `flagged`, `class` and `weight`."""
    rows = rows.only("score", "flagged", "class", "weight").materialise()

    def additive(block: Block) -> np.ndarray:
        score, rare, weights = block["score"], block["class"] == 1, block["weight"]
        outside = ((score < 0) | (score > 1)).sum()
        calibration = metrics.calibration_sums(score, rare, weights).ravel()
        return np.r_[
            size(block),
            outside,
            weights @ (score - rare) ** 2,
            metrics.confusion(block["flagged"], rare, weights),
            calibration,
        ]

    totals = rows.total(additive)
    (count, outside, squared_error), confusion, calibration = (totals[:3], totals[3:7], totals[7:].reshape(3, -1))
    positives, negatives = confusion[2:].sum(), confusion[:2].sum()
    sums = _ranking_sums(rows, int(count), positives)
    values = metrics.confusion_metrics(confusion) | metrics.ranking_metrics(sums, positives, negatives)
    # Scores that are no probabilities rank, but have no Brier score or calibration.
    values["brier"] = np.nan if outside else float(squared_error / confusion.sum())
    return Measures(values, sums[2:], calibration * (not outside))


def _ranking_sums(rows: Rows, count: int, positives: float) -> np.ndarray:
    """Each group takes a range of scores, and learns from one small pass how much weight lies above it."""

    def tallied(block: Block) -> Block:
        rare = block["class"] == 1
        return metrics.tally(block["score"], block["weight"] * rare, block["weight"] * ~rare)

    tallies, groups, cuts = rows.map(tallied), rows.group_count(24 * count), np.zeros(0)
    if groups > 1:
        rate = groups * _CUT_SAMPLE_A_GROUP / count
        drawn = tallies.filter(lambda block: position(hash_rows(block["score"][:, None])) < rate).collect()
        cuts = np.quantile(-drawn["score"], np.arange(1, groups) / groups) if drawn else cuts

    def group_of(block: Block) -> np.ndarray:
        return np.searchsorted(cuts, -block["score"])

    above = np.zeros((groups, 2))
    if groups > 1:
        within = tallies.total(
            lambda b: np.array([np.bincount(group_of(b), b[side], groups) for side in ("positives", "negatives")]).T
        )
        above[1:] = np.cumsum(within, axis=0)[:-1]

    def contribution(block: Block) -> list[Block]:
        merged = metrics.tally(block["score"], block["positives"], block["negatives"])
        return [{"sums": metrics.ranking_sums(merged, above[group_of(merged)[0]], positives)[None]}]

    return tallies.add("group", group_of).regroup(contribution, groups).collect()["sums"].sum(axis=0)
