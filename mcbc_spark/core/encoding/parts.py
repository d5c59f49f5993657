"""Cross-fitting: the rows are cut into parts, and a row is encoded from the labels of other parts only."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.selection.folds import Fold, ForwardFold, GroupFold

_LEAST_PARTS = 10
_PERIODS = 16


class Parts(ABC):
    kind: ClassVar[str]
    """Its name in a saved model."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def of(self, batch: Batch) -> np.ndarray:
        """Each row's part."""

    @abstractmethod
    def seen(self, fold: Fold | None = None) -> np.ndarray:
        """For each part, the parts that it is encoded from. Within a fold, those are among its training rows."""


@dataclass(frozen=True)
class GroupParts(Parts):
    """Keeps a group, or a row and its copies, in one part. Each inner fold is a whole number of parts."""

    kind = "groups"

    folds: GroupFold | None = None

    @property
    def _parts_a_fold(self) -> int:
        return 2 * -(-_LEAST_PARTS // (2 * self.folds.count)) if self.folds else _LEAST_PARTS

    def __len__(self) -> int:
        return self._parts_a_fold * (self.folds.count if self.folds else 1)

    def of(self, batch: Batch) -> np.ndarray:
        within = (uniform(batch.fold_group, "parts") * self._parts_a_fold).astype(np.int64)
        return within + self._parts_a_fold * self.folds.fold_of(batch) if self.folds else within

    def seen(self, fold: Fold | None = None) -> np.ndarray:
        held_out = fold.index if isinstance(fold, GroupFold) else -1
        return ~np.eye(len(self), dtype=bool) & (np.arange(len(self)) // self._parts_a_fold != held_out)


@dataclass(frozen=True)
class Periods(Parts):
    """A period is encoded from those that end at least `gap` before it begins."""

    kind = "periods"

    cuts: np.ndarray
    gap: float = 0.0

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def of(self, batch: Batch) -> np.ndarray:
        return np.searchsorted(self.cuts, batch.time, side="right")

    def seen(self, fold: Fold | None = None) -> np.ndarray:
        starts, stops = np.r_[-np.inf, self.cuts], np.r_[self.cuts, np.inf]
        end_of_training = fold.train_before if isinstance(fold, ForwardFold) else np.inf
        return stops <= np.minimum(starts - self.gap, end_of_training)[:, None]


def parts_for(sample: Batch, folds: Sequence[Fold], gap: float) -> Parts:
    if "time" not in sample:
        return GroupParts(next((fold for fold in folds if isinstance(fold, GroupFold)), None))
    bounds = [at for fold in folds if isinstance(fold, ForwardFold) for at in (fold.train_before, fold.start)]
    even = np.quantile(sample.time, np.arange(1, _PERIODS) / _PERIODS, method="higher")
    return Periods(np.unique([*bounds, *even, np.nextafter(sample.time.max(), np.inf)]), gap)
