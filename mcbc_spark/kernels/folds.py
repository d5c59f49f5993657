"""Which rows train and which validate."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.draws import rehash, uniform


@dataclass(frozen=True)
class DealtFold:
    """Keeps each unit (a group, or a row with its copies) whole.

    Units in the sample are dealt out to balance the classes; any others go by their hash.
    """

    units: np.ndarray
    folds: np.ndarray
    count: int
    purpose: str
    index: int

    def validates(self, block: Block) -> np.ndarray:
        at = np.minimum(np.searchsorted(self.units, block["unit"]), len(self.units) - 1)
        by_hash = (uniform(block["unit"], self.purpose) * self.count).astype(np.int64)
        return np.where(self.units[at] == block["unit"], self.folds[at], by_hash) == self.index

    def trains(self, block: Block) -> np.ndarray:
        return ~self.validates(block)


@dataclass(frozen=True)
class ForwardFold:
    """Trains on the past and validates on the period after it."""

    train_before: float
    start: float
    stop: float

    def validates(self, block: Block) -> np.ndarray:
        return (block["time"] >= self.start) & (block["time"] < self.stop)

    def trains(self, block: Block) -> np.ndarray:
        return block["time"] < self.train_before


Fold = DealtFold | ForwardFold


def dealt_folds(sample: Block, count: int, purpose: str) -> list[Fold]:
    """Stratified folds. A different `purpose` deals the same rows afresh."""
    units, where, sizes = np.unique(sample["unit"], return_inverse=True, return_counts=True)
    rare_rows = np.bincount(where, sample["class"] == 1)
    # Large units first, by powers of two so that chance still decides among those of like size.
    order = np.lexsort((rehash(units, purpose), -np.frexp(sizes)[1], -np.frexp(rare_rows)[1]))
    lap, seat = np.divmod(np.arange(len(units)), count)
    folds = np.empty(len(units), dtype=np.int8 if count < 128 else np.int64)
    folds[order] = np.where(lap % 2, count - 1 - seat, seat)
    return [DealtFold(units, folds, count, purpose, index) for index in range(count)]


def forward_folds(sample: Block, count: int, gap: float) -> list[Fold]:
    """`count` periods after a first one that only trains, cut so that each holds as many rare rows."""
    rare_times = sample["time"][sample["class"] == 1]
    cuts = np.unique(np.quantile(rare_times, np.arange(1, count + 1) / (count + 1), method="higher"))
    return [ForwardFold(start - gap, start, stop) for start, stop in pairwise([*cuts, np.inf])]
