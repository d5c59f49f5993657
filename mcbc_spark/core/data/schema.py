"""Which columns are features, and where each one's numbers lie in a row of values."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from mcbc_spark.core.data.columns import CategoryEncoder, ColumnEncoder, UnusedColumn


@dataclass(frozen=True)
class Schema:
    columns: list[ColumnEncoder]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def used(self) -> list[ColumnEncoder]:
        return [column for column in self.columns if not isinstance(column, UnusedColumn)]

    def spans(self) -> list[tuple[ColumnEncoder, slice]]:
        stops = accumulate(column.width for column in self.columns)
        return [(column, slice(stop - column.width, stop)) for column, stop in zip(self.columns, stops, strict=True)]

    def is_category(self) -> np.ndarray:
        """For each feature."""
        return np.repeat([isinstance(c, CategoryEncoder) for c in self.columns], [c.width for c in self.columns])

    def source_columns(self) -> list[str]:
        """The user's name for each feature."""
        return [column.name for column in self.columns for _ in range(column.width)]

    def sorted(self) -> "Schema":
        """By name, whatever its letter case and the marks between its words."""
        return Schema(sorted(self.columns, key=lambda c: (re.sub(r"[\W_]", "", c.name.casefold()), c.name)))

    def renamed(self, name: str) -> "Schema":
        """For a stage that reads one vector column, under the name that its Param now holds."""
        return Schema([replace(self.columns[0], name=name)])

    def without(self, names: Collection[str]) -> "Schema":
        return Schema([UnusedColumn(c.name, c.type, c.width, c.blocks) if c.name in names else c for c in self.columns])


@dataclass(frozen=True)
class Roles:
    """The table's own spelling of each column that has a role."""

    label: str | None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    id: str | None = None
    scores: tuple[str, ...] = ()
