"""Slanted axes for trees.

A tree splits on one column at a time, so it is slow to find what lies between columns. A pair's difference or
sum, its ratio, and the first principal components put that within reach of one split.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from mcbc_spark.features.encoder import Encoder
from mcbc_spark.kernels.selection import correlation_matrix

_CORRELATED = 0.6
_SAME_COLUMN = 0.99999
_MOST_CORRELATED_PAIRS = 64
_COMPONENTS = 6
_SAME_UNIT_WITHIN = 2.0


@dataclass(frozen=True)
class Slants:
    pairs: np.ndarray
    """Two slots for each pair of columns."""
    factors: np.ndarray
    """What the second of a pair is multiplied by before it is subtracted."""
    numbers: Encoder
    axes: np.ndarray

    @classmethod
    def candidates(cls, rows: np.ndarray, numbers: Encoder, leading: np.ndarray) -> "Slants":
        """Each column with its most correlated one, and the `leading` slots with each other."""
        points = numbers(rows, np.float64)
        correlation = np.nan_to_num(correlation_matrix(points))
        strength = np.where(np.abs(correlation) < _SAME_COLUMN, np.abs(correlation), 0)
        closest = {(min(at, other), max(at, other)) for at, other in enumerate(strength.argmax(axis=1).tolist())}
        strong = sorted((pair for pair in closest if strength[pair] > _CORRELATED), key=lambda p: (-strength[p], p))
        signed = [(*pair, np.sign(correlation[pair])) for pair in strong[:_MOST_CORRELATED_PAIRS]]
        leaders = np.flatnonzero(np.isin(numbers.number_slots, leading)).tolist()
        signed += [(*pair, sign) for pair in combinations(leaders, 2) for sign in (1, -1)]
        first, second, signs = np.array(list(dict.fromkeys(signed)), dtype=np.int64).reshape(-1, 3).T
        factors = signs * numbers.scale[first] / numbers.scale[second]
        # Columns of like spread mostly share a unit, and then their plain difference has a meaning.
        factors[(factors > 1 / _SAME_UNIT_WITHIN) & (factors < _SAME_UNIT_WITHIN)] = 1
        axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, : -_COMPONENTS - 1 : -1]
        return cls(numbers.number_slots[np.column_stack([first, second])], factors, numbers, axes)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Slants":
        pairs = np.array(saved["pairs"], dtype=np.int64).reshape(-1, 2)
        return cls(pairs, np.array(saved["factors"]), Encoder.from_json(saved["numbers"]), np.array(saved["axes"]))

    def with_pairs(self, chosen: np.ndarray) -> "Slants":
        return replace(self, pairs=self.pairs[chosen], factors=self.factors[chosen])

    def by_pair(self, by_column: np.ndarray) -> np.ndarray:
        """Add up a figure of each pair's two columns. These axes are the last in `by_column`."""
        stop = len(by_column) - self.axes.shape[1]
        return by_column[stop - 2 * len(self.pairs) : stop].reshape(2, -1).sum(axis=0)

    @property
    def sources(self) -> list[dict[int, float]]:
        slots = self.numbers.number_slots.tolist()
        halves = [dict.fromkeys(pair, 0.5) for pair in self.pairs.tolist()]
        return 2 * halves + [dict(zip(slots, axis**2, strict=True)) for axis in self.axes.T]

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        first, second = values[:, self.pairs[:, 0]], values[:, self.pairs[:, 1]]
        # In doubles, so that a row's 32-bit result does not depend on its place in a batch.
        return [first - self.factors * second, first / second, self.numbers(values, np.float64) @ self.axes]
