"""Rows in process or in Spark, behind one interface, so that each step is written once.

A step is a function on blocks. `LocalRows` calls it on the spot; `SparkRows` runs it in tasks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from mcbc_spark.kernels.blocks import Block, concat, in_key_order, members, nbytes, only, size, take, without
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.runtime import limits

Step = Callable[[Block], Iterable[Block]]
GroupStep = Callable[..., Iterable[Block]]


class Rows(ABC):
    @abstractmethod
    def flat_map(self, step: Step) -> "Rows":
        """The blocks that `step` gives for each block. It never sees an empty one."""

    @abstractmethod
    def regroup(self, step: GroupStep, groups: int, other: "Rows | None" = None) -> "Rows":
        """Call `step` on all rows that share a value of the column "group", in key order.

        With `other`, it also gets that side's rows of the group, and runs only where both have some.
        `groups` is about how many there are. The caller keeps each one within bounds.
        """

    @abstractmethod
    def union(self, other: "Rows") -> "Rows": ...

    @abstractmethod
    def beside(self, other: "Rows") -> "Rows":
        """`other`, moved to Spark if these rows are there."""

    @abstractmethod
    def total(self, measure: Callable[[Block], Any]) -> Any:
        """The sum of `measure` over the blocks: 0 where there are no rows."""

    @abstractmethod
    def collect(self) -> Block:
        """All rows, in key order. The caller has bounded them."""

    @abstractmethod
    def materialise(self) -> "Rows":
        """The same rows, computed only once where the platform allows."""

    @abstractmethod
    def group_count(self, byte_count: float) -> int:
        """How many groups this much data should be cut into."""

    @property
    def is_local(self) -> bool:
        return isinstance(self, LocalRows)

    @staticmethod
    def union_of(parts: Sequence["Rows"]) -> "Rows":
        return reduce(lambda first, second: first.union(second), parts)

    def map(self, change: Callable[[Block], Block]) -> "Rows":
        return self.flat_map(lambda block: [change(block)])

    def add(self, name: str, compute: Callable[[Block], np.ndarray]) -> "Rows":
        return self.map(lambda block: {**block, name: compute(block)})

    def filter(self, wanted: Callable[[Block], np.ndarray]) -> "Rows":
        return self.map(lambda block: take(block, wanted(block)))

    def where_equal(self, name: str, value: int) -> "Rows":
        return self.filter(lambda block: block[name] == value)

    def only(self, *names: str) -> "Rows":
        return self.map(lambda block: only(block, *names))

    def at_most(self, most: int | np.ndarray, counts: np.ndarray, purpose: str) -> "Rows":
        """About `most` of each class's `counts` rows, weighted to stand for all."""
        rates = np.minimum(1, most / np.maximum(counts, 1))

        def draw(block: Block) -> Block:
            rate = rates[block["class"]]
            return take(block | {"weight": block["weight"] / rate}, uniform(block["key"], purpose) < rate)

        return self.map(draw)

    def extent(self) -> tuple[int, int]:
        """Rows and bytes."""
        rows, byte_count = np.zeros(2, int) + self.total(lambda block: np.array([size(block), nbytes(block)]))
        return int(rows), int(byte_count)

    def class_totals(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weight by class."""
        counts, mass = np.zeros((2, classes)) + self.total(
            lambda block: np.array([np.bincount(block["class"], w, classes) for w in (None, block["weight"])])
        )
        return counts.astype(np.int64), mass

    def fingerprint(self) -> int:
        """Changes with any row's key, but not with the rows' order."""
        return self.total(lambda block: int(block["key"].sum())) % 2**64

    def gathered(self, byte_count: float) -> "LocalRows":
        """All rows in process. They come in slices, each of which a driver's JVM of the default size can pass on."""
        slices = int(byte_count // limits.WHOLE_TABLE_BYTES) + 1
        if slices == 1 or self.is_local:
            return LocalRows(self.collect())
        rows = self.materialise()
        parts = (rows.filter(lambda block, at=at: block["key"] % slices == at).collect() for at in range(slices))  # type: ignore[misc]
        return LocalRows(in_key_order(concat(parts)))

    def in_blocks_of(self, byte_count: int) -> "Rows":
        """For a step that costs much for each block: small ones are joined."""
        return self

    def keep_cached(self) -> None:  # noqa: B027
        """Keep materialised rows past the end of the call."""

    def shipped_if_small(self, byte_count: float) -> "Rows":
        """The rows in process, where they are few enough to travel with a task's function."""
        return self


class LocalRows(Rows):
    def __init__(self, block: Block) -> None:
        self.block = block

    def flat_map(self, step: Step) -> Rows:
        return LocalRows(concat(step(self.block)) if size(self.block) else {})

    def regroup(self, step: GroupStep, groups: int, other: Rows | None = None) -> Rows:
        if other is not None and not isinstance(other, LocalRows):
            return other.beside(self).regroup(step, groups, other)
        sides = [dict(split_by_group(side.collect())) for side in (self, other) if side is not None]
        shared = [group for group in sides[0] if group in sides[-1]]
        return LocalRows(concat(made for group in shared for made in step(*(side[group] for side in sides))))

    def union(self, other: Rows) -> Rows:
        if isinstance(other, LocalRows):
            return LocalRows(concat([self.block, other.block]))
        return other.union(self)

    def beside(self, other: Rows) -> Rows:
        return other

    def total(self, measure: Callable[[Block], Any]) -> Any:
        return measure(self.block) if size(self.block) else 0

    def collect(self) -> Block:
        keys = self.block.get("key")
        return self.block if keys is None or (keys[1:] >= keys[:-1]).all() else in_key_order(self.block)

    def materialise(self) -> Rows:
        return self

    def group_count(self, byte_count: float) -> int:
        return 1


def split_by_group(block: Block) -> Iterator[tuple[int, Block]]:
    if size(block):
        for group, rows in members(block["group"]):
            yield group, without(block if len(rows) == size(block) else take(block, rows), "group")


def bounded_blocks(block: Block, byte_limit: int = limits.BLOCK_BYTES) -> Sequence[Block]:
    pieces = min(size(block), -(-nbytes(block) // byte_limit))
    if pieces <= 1:
        return [block]
    return [take(block, rows) for rows in np.array_split(np.arange(size(block)), pieces)]
