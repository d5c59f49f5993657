"""What trees see: numbers with their gaps, categories as ranks, and any slanted axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.features.encoder import LARGEST, Levels
from mcbc_spark.features.table import Table
from mcbc_spark.learners.slants import Slants

_PRIOR_RARE_ROWS = 2


@dataclass(frozen=True)
class TreeView:
    number_slots: np.ndarray
    levels: list[Levels]
    ranks: list[np.ndarray]
    """Each category's levels, and last its pool, ranked by their share of rare rows: one split parts them best."""
    slants: Slants | None = None

    @classmethod
    def fit(cls, table: Table, max_levels: int) -> "TreeView":
        values, rare = table.sample["values"], table.sample["class"] == 1
        slots = np.flatnonzero(~table.schema.slots_of_kind("category") & ~table.constant_slots())
        levels, ranks = Levels.fit(table, max_levels), []
        for category in levels:
            rare_rows, rows = (np.bincount(category.index(values), w, len(category.codes) + 1) for w in (rare, None))
            share = (rare_rows + _PRIOR_RARE_ROWS) / (rows + _PRIOR_RARE_ROWS / max(rare.mean(), 1e-9))
            ranks.append(np.unique(share, return_inverse=True)[1])
        return cls(slots if len(slots) or levels else np.zeros(1, dtype=np.int64), levels, ranks)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "TreeView":
        return cls(
            np.array(saved["number_slots"], dtype=np.int64),
            [Levels.from_json(category) for category in saved["levels"]],
            [np.array(ranks) for ranks in saved["ranks"]],
            saved["slants"] and Slants.from_json(saved["slants"]),
        )

    @property
    def sources(self) -> list[dict[int, float]]:
        """The slots behind each of the trees' columns, with their shares."""
        own = [*self.number_slots.tolist(), *(category.slot for category in self.levels)]
        return [{slot: 1.0} for slot in own] + (self.slants.sources if self.slants else [])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        parts = [values if len(self.number_slots) == values.shape[1] else values.take(self.number_slots, axis=1)]
        parts += [ranks[c.index(values), None] for c, ranks in zip(self.levels, self.ranks, strict=True)]
        with np.errstate(all="ignore"):
            parts += self.slants(values) if self.slants else []
            columns = np.concatenate(parts, axis=1, dtype=np.float32, casting="unsafe")
        return columns.clip(-LARGEST, LARGEST, out=columns)
