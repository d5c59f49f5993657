"""What trees see: numbers with their missing values, categories as ranks, and any derived features.

A tree splits on one column at a time, so it is slow to find what lies between columns. A pair's difference or
sum, its ratio, and the first principal components put that within reach of one split.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.encoding.standardizer import LARGEST, Levels, Standardizer, fit_levels
from mcbc_spark.core.numeric import correlation_matrix

RANKED_LEVELS = 64
_PRIOR_RARE_ROWS = 2
_CORRELATED = 0.6
_SAME_COLUMN = 0.99999
_MOST_CORRELATED_PAIRS = 64
_COMPONENTS = 6
_SAME_UNIT_WITHIN = 2.0


@dataclass(frozen=True)
class DerivedFeatures:
    pairs: np.ndarray
    """Two features for each pair."""
    factors: np.ndarray
    """What the second of a pair is multiplied by before it is subtracted."""
    standardizer: Standardizer
    axes: np.ndarray

    @classmethod
    def candidates(cls, rows: np.ndarray, standardizer: Standardizer, leading: np.ndarray) -> "DerivedFeatures":
        """Each column with its most correlated one, and the `leading` features with each other."""
        points = standardizer(rows, np.float64)
        correlation = np.nan_to_num(correlation_matrix(points))
        strength = np.where(np.abs(correlation) < _SAME_COLUMN, np.abs(correlation), 0)
        closest = {(min(at, other), max(at, other)) for at, other in enumerate(strength.argmax(axis=1).tolist())}
        strong = sorted((pair for pair in closest if strength[pair] > _CORRELATED), key=lambda p: (-strength[p], p))
        signed = [(*pair, np.sign(correlation[pair])) for pair in strong[:_MOST_CORRELATED_PAIRS]]
        leaders = np.flatnonzero(np.isin(standardizer.numbers, leading)).tolist()
        signed += [(*pair, sign) for pair in combinations(leaders, 2) for sign in (1, -1)]
        first, second, signs = np.array(list(dict.fromkeys(signed)), dtype=np.int64).reshape(-1, 3).T
        factors = signs * standardizer.scale[first] / standardizer.scale[second]
        # Columns of like spread mostly share a unit, and then their plain difference has a meaning.
        factors[(factors > 1 / _SAME_UNIT_WITHIN) & (factors < _SAME_UNIT_WITHIN)] = 1
        axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, : -_COMPONENTS - 1 : -1]
        return cls(standardizer.numbers[np.column_stack([first, second])], factors, standardizer, axes)

    def with_pairs(self, chosen: np.ndarray) -> "DerivedFeatures":
        return replace(self, pairs=self.pairs[chosen], factors=self.factors[chosen])

    def by_pair(self, by_column: np.ndarray) -> np.ndarray:
        """Add up a figure of each pair's two columns. The derived columns are the last in `by_column`."""
        stop = len(by_column) - self.axes.shape[1]
        return by_column[stop - 2 * len(self.pairs) : stop].reshape(2, -1).sum(axis=0)

    @property
    def sources(self) -> list[dict[int, float]]:
        features = self.standardizer.numbers.tolist()
        halves = [dict.fromkeys(pair, 0.5) for pair in self.pairs.tolist()]
        return 2 * halves + [dict(zip(features, axis**2, strict=True)) for axis in self.axes.T]

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        first, second = values[:, self.pairs[:, 0]], values[:, self.pairs[:, 1]]
        # In doubles, so that a row's 32-bit result does not depend on its place in a batch.
        return [first - self.factors * second, first / second, self.standardizer(values, np.float64) @ self.axes]


@dataclass(frozen=True)
class TreeFeatures:
    kind = "trees"

    numbers: np.ndarray
    levels: list[Levels]
    ranks: list[np.ndarray]
    """Each category's levels, and last its pool, ranked by their share of rare rows: one split parts them best."""
    derived: DerivedFeatures | None = None

    @classmethod
    def fit(cls, data: Dataset) -> "TreeFeatures":
        """Every column as it is."""
        values, rare = data.sample.values, data.sample.label == 1
        numbers = np.flatnonzero(~data.schema.is_category() & ~data.constant_features())
        levels, ranks = fit_levels(data, RANKED_LEVELS), []
        for category in levels:
            rare_rows, rows = (np.bincount(category.index(values), w, len(category.codes) + 1) for w in (rare, None))
            share = (rare_rows + _PRIOR_RARE_ROWS) / (rows + _PRIOR_RARE_ROWS / max(rare.mean(), 1e-9))
            ranks.append(np.unique(share, return_inverse=True)[1])
        return cls(numbers if len(numbers) or levels else np.zeros(1, dtype=np.int64), levels, ranks)

    def with_numbers(self, features: np.ndarray) -> "TreeFeatures":
        return replace(self, numbers=np.sort(features))

    @property
    def sources(self) -> list[dict[int, float]]:
        """The features behind each of the trees' columns, with their shares."""
        own = [*self.numbers.tolist(), *(category.feature for category in self.levels)]
        return [{feature: 1.0} for feature in own] + (self.derived.sources if self.derived else [])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        parts = [values if len(self.numbers) == values.shape[1] else values.take(self.numbers, axis=1)]
        parts += [ranks[c.index(values), None] for c, ranks in zip(self.levels, self.ranks, strict=True)]
        with np.errstate(all="ignore"):
            parts += self.derived(values) if self.derived else []
            columns = np.concatenate(parts, axis=1, dtype=np.float32, casting="unsafe")
        return columns.clip(-LARGEST, LARGEST, out=columns)
