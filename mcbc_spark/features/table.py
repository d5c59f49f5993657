"""Labelled rows, wherever they are, with their counts and a bounded sample in process."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcbc_spark.features.schema import Schema
from mcbc_spark.kernels.blocks import Block, concat, size, take
from mcbc_spark.kernels.draws import position
from mcbc_spark.runtime.rows import LocalRows, Rows


@dataclass(frozen=True)
class Table:
    schema: Schema
    rows: Rows
    counts: np.ndarray
    """Rows of each class."""
    mass: np.ndarray
    """Weight of each class."""
    sample: Block
    """The rows whose key lies below their class's rate, in key order. Thinning leaves it as it is."""
    rates: np.ndarray
    row_bytes: int
    minorities: Block | None = None
    """All rows but the largest class's, where the pass that drew the sample brought them along."""

    def with_rows(self, rows: Rows) -> "Table":
        counts, mass = rows.class_totals(len(self.counts))
        return replace(self, rows=rows, counts=counts, mass=mass, minorities=None)

    def where(self, wanted: Callable[[Block], np.ndarray]) -> "Table":
        return replace(self, sample=take(self.sample, wanted(self.sample))).with_rows(self.rows.filter(wanted))

    def constant_slots(self) -> np.ndarray:
        """Slots that hold one value, or none, throughout the sample."""
        values = self.sample["values"]
        return np.isnan(values).all(axis=0) | (values == values[0]).all(axis=0)

    def of_class(self, index: int) -> Rows:
        return (LocalRows(self.minorities) if index and self.minorities else self.rows).where_equal("class", index)

    def sample_of_class(self, index: int, most: int) -> Block:
        return take(self.sample, np.flatnonzero(self.sample["class"] == index)[:most])

    def sample_by_class(self, most: int) -> Block:
        return concat(self.sample_of_class(index, most) for index in range(len(self.counts)))

    def uniform_sample(self, most: int) -> Block:
        """Rows in the table's own proportions."""
        below_every_rate = int(np.searchsorted(position(self.sample["key"]), self.rates.min()))
        return take(self.sample, np.arange(min(most, below_every_rate, size(self.sample))))
