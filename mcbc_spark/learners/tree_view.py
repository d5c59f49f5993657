"""What trees see: every column, with missing values left missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.features.encoder import LARGEST, Levels
from mcbc_spark.features.table import Table


@dataclass(frozen=True)
class TreeView:
    number_slots: np.ndarray
    levels: list[Levels]

    @classmethod
    def fit(cls, table: Table, max_levels: int) -> "TreeView":
        values = table.sample["values"]
        varies = ~(np.isnan(values).all(axis=0) | (values == values[0]).all(axis=0))
        numeric = ~table.schema.slots_of_kind("category")
        levels = Levels.fit(table, max_levels)
        slots = np.flatnonzero(numeric & varies)
        return cls(slots if len(slots) or levels else np.zeros(1, dtype=np.int64), levels)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "TreeView":
        levels = [Levels.from_json(category) for category in saved["levels"]]
        return cls(np.array(saved["number_slots"], dtype=np.int64), levels)

    @property
    def sources(self) -> list[list[int]]:
        """The slots behind each of the trees' columns."""
        return [[slot] for slot in self.number_slots.tolist()] + [
            [c.slot] for c in self.levels for _ in c.codes
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        numbers = (
            values if len(self.number_slots) == values.shape[1] else values.take(self.number_slots, axis=1)
        )
        numbers = numbers.clip(-LARGEST, LARGEST).astype(np.float32)
        return np.hstack([numbers, *(c.one_hot(values) for c in self.levels)]) if self.levels else numbers
