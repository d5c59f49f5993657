"""Which rows train and which validate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import rehash, uniform
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.errors import UsageError

_VALIDATION_ROWS_A_CLASS = 200_000
_STOPPING_ROWS_A_CLASS = 20_000
_STOPPING_BYTES_A_CLASS = 2**24
_MOST_PARTS = 10
_NEARLY_WHOLE_FROM_PARTS = 8


@dataclass(frozen=True)
class GroupFold:
    """Keeps each fold group whole. Those in the sample are placed to balance the classes, and others by hash."""

    groups: np.ndarray
    folds: np.ndarray
    count: int
    purpose: str
    index: int

    def fold_of(self, batch: Batch) -> np.ndarray:
        at = np.minimum(np.searchsorted(self.groups, batch.fold_group), len(self.groups) - 1)
        by_hash = (uniform(batch.fold_group, self.purpose) * self.count).astype(np.int64)
        return np.where(self.groups[at] == batch.fold_group, self.folds[at], by_hash)

    def validates(self, batch: Batch) -> np.ndarray:
        return self.fold_of(batch) == self.index

    def trains(self, batch: Batch) -> np.ndarray:
        return ~self.validates(batch)


@dataclass(frozen=True)
class ForwardFold:
    """Trains on the past and validates on the period after it."""

    train_before: float
    start: float
    stop: float

    def validates(self, batch: Batch) -> np.ndarray:
        return (batch.time >= self.start) & (batch.time < self.stop)

    def trains(self, batch: Batch) -> np.ndarray:
        return batch.time < self.train_before


Fold = GroupFold | ForwardFold


@dataclass(frozen=True)
class FoldPlan:
    """The inner folds that are fitted."""

    chosen: Sequence[Fold] = ()
    stand_for: float = 1.0
    """All folds, over those."""
    nearly_whole: bool = False
    """Whether there is one only, which holds out so little that its model can stand for one of all rows."""


@dataclass(frozen=True)
class InnerFold:
    training: Dataset
    validation: Rows
    """Real rows, of a bounded number."""
    early_stopping: Batch
    nearly_whole: bool


def stratified_group_folds(sample: Batch, count: int, purpose: str) -> list[Fold]:
    """Another `purpose` gives other folds of the same rows."""
    groups, where, sizes = np.unique(sample.fold_group, return_inverse=True, return_counts=True)
    rare_rows = np.bincount(where, sample.label == 1)
    # Large groups first, by powers of two so that chance still decides among those of like size.
    order = np.lexsort((rehash(groups, purpose), -np.frexp(sizes)[1], -np.frexp(rare_rows)[1]))
    lap, place = np.divmod(np.arange(len(groups)), count)
    folds = np.empty(len(groups), dtype=np.int8 if count < 128 else np.int64)
    folds[order] = np.where(lap % 2, count - 1 - place, place)
    return [GroupFold(groups, folds, count, purpose, index) for index in range(count)]


def forward_folds(sample: Batch, count: int, gap: float) -> list[Fold]:
    """`count` periods after a first one that only trains, cut so that each holds as many rare rows."""
    cuts = np.unique(
        np.quantile(sample.time[sample.label == 1], np.arange(1, count + 1) / (count + 1), method="higher")
    )
    return [ForwardFold(start - gap, start, stop) for start, stop in pairwise([*cuts, np.inf])]


def make_folds(sample: Batch, count: int, gap: float, purpose: str) -> list[Fold]:
    """Forward in time where the rows have one. Folds that lack a class to train on are left out."""
    folds = forward_folds(sample, count, gap) if "time" in sample else stratified_group_folds(sample, count, purpose)
    usable = [f for f in folds if len(np.unique(sample.label[f.trains(sample)])) == 2 and f.validates(sample).any()]
    validated = np.any([fold.validates(sample) for fold in usable], axis=0)
    if not usable or len(np.unique(sample.label[validated])) < 2:
        cause = "times (timeCol, timeGap)" if "time" in sample else "groups or distinct rows"
        raise UsageError(
            f"The rare rows have too few {cause} to train on some and validate on others. "
            "Add rare rows, or do without that column."
        )
    return usable


def plan_folds(sample: Batch, config: Config, purpose: str = "inner") -> FoldPlan:
    if not config.cross_validate:
        return FoldPlan()
    parts, needed = _parts_and_folds_needed(sample, config.num_folds, config.enough_rare_rows)
    every = make_folds(sample, parts, config.time_gap, purpose)
    return FoldPlan(every[:needed], len(every) / len(every[:needed]), needed == 1 and parts >= _NEARLY_WHOLE_FROM_PARTS)


def inner_fold(data: Dataset, fold: Fold, plan: FoldPlan) -> InnerFold:
    bounds = (_VALIDATION_ROWS_A_CLASS, min(_STOPPING_ROWS_A_CLASS, _STOPPING_BYTES_A_CLASS // data.row_bytes))
    stand_for, training = plan.stand_for, data.where(fold.trains)

    def for_scoring(batch: Batch) -> Batch:
        return batch.only("key", "fold_group", "label", "values", "time").add(weight=batch.weight * stand_for)

    held_out = data.rows.filter(fold.validates).map(for_scoring)
    counts = held_out.class_totals(2)[0] if isinstance(fold, ForwardFold) else data.counts - training.counts
    validation, stopping = (held_out.at_most(most, counts, "validation") for most in bounds)
    return InnerFold(training, validation, stopping.collect(), plan.nearly_whole)


def _parts_and_folds_needed(sample: Batch, least_parts: int, enough: int) -> tuple[int, int]:
    """With many rare rows (or groups with some), fewer and smaller folds validate on enough of them."""
    rare_groups = len(np.unique(sample.fold_group[sample.label == 1]))
    # No period can stand for the others: the latest, for one, may still lack labels.
    if not enough or rare_groups <= enough or "time" in sample:
        return least_parts, least_parts
    parts = max(least_parts, min(_MOST_PARTS, rare_groups // enough))
    return parts, -(-parts * enough // rare_groups)
