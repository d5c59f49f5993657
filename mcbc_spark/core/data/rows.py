"""Rows in process or in Spark, behind one interface, so that each step is written once.

A step is a function on batches. `LocalRows` calls it on the spot; `SparkRows` runs it in tasks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.hashing import uniform

Step = Callable[[Batch], Iterable[Batch]]
GroupStep = Callable[..., Iterable[Batch]]
Mask = Callable[[Batch], np.ndarray]


class Rows(ABC):
    @abstractmethod
    def flat_map(self, step: Step) -> "Rows":
        """The batches that `step` gives for each batch. It never sees an empty one."""

    @abstractmethod
    def regroup(self, step: GroupStep, groups: int, other: "Rows | None" = None, *, outer: bool = False) -> "Rows":
        """Call `step` on all rows that share a value of the column `group`, in key order.

        With `other`, it also gets that side's rows of the group, and runs only where both have some or, with
        `outer`, wherever this side has.
        `groups` is about how many there are. The caller keeps each one within bounds.
        """

    @abstractmethod
    def union(self, other: "Rows") -> "Rows": ...

    @abstractmethod
    def total(self, measure: Callable[[Batch], Any]) -> Any:
        """The sum of `measure` over the batches: 0 where there are no rows."""

    @abstractmethod
    def collect(self, byte_count: float = 0) -> Batch:
        """All rows, in key order. The caller has bounded them, and gives their size where it may be large."""

    # The next six do nothing for rows in process.

    def beside(self, other: "Rows") -> "Rows":
        """`other`, moved to Spark if these rows are there."""
        return other

    def cached(self) -> "Rows":
        """The same rows, computed only once where the platform allows."""
        return self

    def keep_cached(self) -> None:  # noqa: B027
        """Keep cached rows past the end of the call."""

    def group_count(self, byte_count: float) -> int:
        """How many groups this much data should be cut into."""
        return 1

    def in_batches_of(self, byte_count: int) -> "Rows":
        """For a step that costs much for each batch: small ones are joined."""
        return self

    def local_if_small(self, byte_count: float) -> "Rows":
        """The rows in process, where they are few enough to travel with a task's function."""
        return self

    @property
    def is_local(self) -> bool:
        return isinstance(self, LocalRows)

    def map(self, change: Callable[[Batch], Batch]) -> "Rows":
        return self.flat_map(lambda batch: [change(batch)])

    def add(self, name: str, compute: Callable[[Batch], np.ndarray]) -> "Rows":
        return self.map(lambda batch: batch.add(**{name: compute(batch)}))

    def filter(self, wanted: Mask) -> "Rows":
        return self.map(lambda batch: batch.take(wanted(batch)))

    def of_class(self, index: int) -> "Rows":
        return self.filter(lambda batch: batch.label == index)

    def only(self, *names: str) -> "Rows":
        return self.map(lambda batch: batch.only(*names))

    def at_most(self, most: int | np.ndarray, counts: np.ndarray, purpose: str) -> "Rows":
        """About `most` of each class's `counts` rows, weighted to stand for all."""
        rates = np.minimum(1, most / np.maximum(counts, 1))

        def draw(batch: Batch) -> Batch:
            rate = rates[batch.label]
            return batch.add(weight=batch.weight / rate).take(uniform(batch.key, purpose) < rate)

        return self.map(draw)

    def extent(self) -> tuple[int, int]:
        """Rows and bytes."""
        rows, byte_count = np.zeros(2, int) + self.total(lambda batch: np.array([len(batch), batch.nbytes]))
        return int(rows), int(byte_count)

    def class_totals(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weight by class."""
        counts, weights = np.zeros((2, classes)) + self.total(lambda batch: batch.class_totals(classes))
        return counts.astype(np.int64), weights

    def fingerprint(self) -> int:
        """Changes with any row's key, but not with the rows' order."""
        return self.total(lambda batch: int(batch.key.sum())) % 2**64


class LocalRows(Rows):
    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def flat_map(self, step: Step) -> Rows:
        return LocalRows(concat(step(self.batch) if self.batch else ()))

    def regroup(self, step: GroupStep, groups: int, other: Rows | None = None, *, outer: bool = False) -> Rows:
        if other is not None and not other.is_local:
            return other.beside(self).regroup(step, groups, other, outer=outer)
        sides = [dict(side.collect().by_group()) for side in (self, other) if side is not None]
        shared = [group for group in sides[0] if outer or group in sides[-1]]
        return LocalRows(
            concat(made for group in shared for made in step(*(side.get(group, Batch()) for side in sides)))
        )

    def union(self, other: Rows) -> Rows:
        return LocalRows(concat([self.batch, other.batch])) if isinstance(other, LocalRows) else other.union(self)

    def total(self, measure: Callable[[Batch], Any]) -> Any:
        return measure(self.batch) if self.batch else 0

    def collect(self, byte_count: float = 0) -> Batch:
        return self.batch.in_key_order()


def union_of(parts: Sequence[Rows]) -> Rows:
    return reduce(lambda first, second: first.union(second), parts)
