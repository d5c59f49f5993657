"""What trees see: every column, with missing values left missing, and a few slanted axes.

A tree splits on one column at a time, so it is slow to find what lies between correlated columns. Their
difference, their ratio and the first principal components put that within reach of one split.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.features.encoder import LARGEST, Encoder, Levels
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.selection import correlation_matrix

_ROWS_TO_FIT_ON = 5_000
_CORRELATED = 0.8
_SAME_COLUMN = 0.99999
_MOST_PAIRS = 16
_COMPONENTS = 6
_SAME_UNIT_WITHIN = 2.0
_PRIOR_RARE_ROWS = 2


@dataclass(frozen=True)
class Slants:
    pairs: np.ndarray
    """Two slots for each pair of correlated columns."""
    factors: np.ndarray
    """What the second of a pair is multiplied by before it is subtracted."""
    numbers: Encoder
    axes: np.ndarray

    @classmethod
    def fit(cls, table: Table, encoder: Encoder) -> "Slants | None":
        numbers, rows = encoder.of_numbers(), table.uniform_sample(_ROWS_TO_FIT_ON)["values"]
        if min(len(numbers.number_slots), len(rows)) < 2:
            return None
        points = numbers(rows, np.float64)
        correlation = np.nan_to_num(correlation_matrix(points))
        strength = np.where(np.abs(correlation) < _SAME_COLUMN, np.abs(correlation), 0)
        closest = {(min(at, other), max(at, other)) for at, other in enumerate(strength.argmax(axis=1).tolist())}
        strong = sorted((pair for pair in closest if strength[pair] > _CORRELATED), key=lambda p: (-strength[p], p))
        first, second = np.array(strong[:_MOST_PAIRS], dtype=np.int64).reshape(-1, 2).T
        factors = np.sign(correlation[first, second]) * numbers.scale[first] / numbers.scale[second]
        # Columns of like spread mostly share a unit, and then their plain difference has a meaning.
        factors[(factors > 1 / _SAME_UNIT_WITHIN) & (factors < _SAME_UNIT_WITHIN)] = 1
        axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, : -_COMPONENTS - 1 : -1]
        return cls(numbers.number_slots[np.column_stack([first, second])], factors, numbers, axes)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Slants":
        pairs = np.array(saved["pairs"], dtype=np.int64).reshape(-1, 2)
        return cls(pairs, np.array(saved["factors"]), Encoder.from_json(saved["numbers"]), np.array(saved["axes"]))

    @property
    def sources(self) -> list[dict[int, float]]:
        slots = self.numbers.number_slots.tolist()
        halves = [dict.fromkeys(pair, 0.5) for pair in self.pairs.tolist()]
        return 2 * halves + [dict(zip(slots, axis**2, strict=True)) for axis in self.axes.T]

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        first, second = values[:, self.pairs[:, 0]], values[:, self.pairs[:, 1]]
        # In doubles, so that a row's 32-bit result does not depend on its place in a batch.
        return [first - self.factors * second, first / second, self.numbers(values, np.float64) @ self.axes]


@dataclass(frozen=True)
class TreeView:
    number_slots: np.ndarray
    levels: list[Levels]
    ranks: list[np.ndarray]
    """Each category's levels, and last its pool, ranked by their share of rare rows: one split parts them best."""
    slants: Slants | None

    @classmethod
    def fit(cls, table: Table, max_levels: int, slanted_by: Encoder | None) -> "TreeView":
        values, rare = table.sample["values"], table.sample["class"] == 1
        slots = np.flatnonzero(~table.schema.slots_of_kind("category") & ~table.constant_slots())
        levels, ranks = Levels.fit(table, max_levels), []
        for category in levels:
            rare_rows, rows = (np.bincount(category.index(values), w, len(category.codes) + 1) for w in (rare, None))
            share = (rare_rows + _PRIOR_RARE_ROWS) / (rows + _PRIOR_RARE_ROWS / max(rare.mean(), 1e-9))
            ranks.append(np.unique(share, return_inverse=True)[1])
        slants = Slants.fit(table, slanted_by) if slanted_by else None
        return cls(slots if len(slots) or levels else np.zeros(1, dtype=np.int64), levels, ranks, slants)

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
