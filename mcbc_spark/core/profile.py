"""What a model keeps of its inputs, and the counts of another table that are set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import CategoryEncoder
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.source import Source

UNIT_FACTOR = 20
"""Numbers that are this many times their usual size, or that much smaller, are in another unit."""
_BINS = 10
_MOST_LEVELS = 10_000
_LATEST_SHARE = 0.2
_MOST_VALUES = 2**21


@dataclass(frozen=True)
class FeatureProfile:
    """Of a date or a text, only how often it is missing."""

    kind: ClassVar[str] = "presence"

    feature: int
    shares: np.ndarray
    """What `tally` gave on held-out rows, over their number."""

    def tally(self, ordered: np.ndarray) -> np.ndarray:
        """Counts that add up over batches, from the sorted values: the missing, those in each bin, then any others."""
        present = ordered[: np.searchsorted(ordered, np.nan)]
        return np.concatenate([[len(ordered) - len(present)], *self._counts(present)])

    @property
    def bins(self) -> slice:
        return slice(1, None)

    def _counts(self, present: np.ndarray) -> Sequence[Sequence[int] | np.ndarray]:
        return [[len(present)]]


@dataclass(frozen=True)
class NumberProfile(FeatureProfile):
    """After the bins come the numbers that are not 0, the far larger, the far smaller, and those with a fraction."""

    kind = "number"

    edges: np.ndarray
    """The highest value in each bin but the last."""
    size: float
    """The median absolute value, without the zeros."""

    @property
    def bins(self) -> slice:
        return slice(1, -4)

    def _counts(self, present: np.ndarray) -> Sequence[Sequence[int] | np.ndarray]:
        def within(size: float) -> int:
            return int(np.searchsorted(present, size, "right") - np.searchsorted(present, -size))

        bins = np.diff(np.searchsorted(present, self.edges, "right"), prepend=0, append=len(present))
        zeros, fractions = within(0), int(np.count_nonzero(present != np.floor(present)))
        larger, smaller = len(present) - within(self.size * UNIT_FACTOR), within(self.size / UNIT_FACTOR) - zeros
        return bins, [len(present) - zeros, larger, smaller, fractions]


@dataclass(frozen=True)
class LevelProfile(FeatureProfile):
    """The bins are the commonest levels, the other known ones, and the unknown."""

    kind = "levels"

    commonest: np.ndarray
    others: np.ndarray

    def _counts(self, present: np.ndarray) -> Sequence[Sequence[int] | np.ndarray]:
        commonest, others = (
            np.searchsorted(present, codes, "right") - np.searchsorted(present, codes)
            for codes in (self.commonest, self.others)
        )
        return commonest, [others.sum(), len(present) - commonest.sum() - others.sum()]


@dataclass(frozen=True)
class Profile:
    rows: int
    """How many it was measured on."""
    features: Sequence[FeatureProfile]

    def tally(self, values: np.ndarray) -> np.ndarray:
        """The number of rows, and then each feature's counts."""
        ordered = values.T[[one.feature for one in self.features]]
        ordered.sort(axis=1)
        return np.concatenate([[len(values)], *map(lambda one, row: one.tally(row), self.features, ordered)])

    def by_feature(self, tally: np.ndarray) -> list[tuple[FeatureProfile, np.ndarray]]:
        stops = np.cumsum([len(one.shares) for one in self.features], dtype=np.int64)
        return list(zip(self.features, np.split(tally[1:], stops), strict=False))


def profile_of(source: Source, schema: Schema) -> Profile:
    """Of the columns that the model reads. New ids, groups and times are in every new table, so those are left out."""
    data, roles = source.data, source.roles
    exempt = {roles.id, roles.group, roles.time, *(source.history.entities if source.history else ())}
    rows = data.uniform_sample(max(1_000, _MOST_VALUES // data.schema.width))
    features: list[FeatureProfile] = []
    for column, span in schema.spans():
        if column.name in exempt:
            continue
        if column.kind in ("number", "vector"):
            features += [_of_numbers(rows.values[:, at], at) for at in range(span.start, span.stop)]
        elif column.kind in ("text", "moment", "date", "timestamp"):
            missing = np.isnan(rows.values[:, span.start]).mean()
            features.append(FeatureProfile(span.start, np.array([missing, 1 - missing])))
        elif isinstance(column, CategoryEncoder):
            features.append(_of_levels(rows, span.start))
    return Profile(len(rows), features)


def _of_numbers(values: np.ndarray, feature: int) -> FeatureProfile:
    finite = values[np.isfinite(values)]
    sizes = np.abs(finite[finite != 0])
    edges = np.quantile(finite, np.arange(1, _BINS) / _BINS, method="lower") if len(finite) else finite
    empty = NumberProfile(feature, np.zeros(0), np.unique(edges), float(np.median(sizes)) if len(sizes) else 1.0)
    return replace(empty, shares=empty.tally(np.sort(values)) / len(values))


def _of_levels(rows: Batch, feature: int) -> FeatureProfile:
    values = rows.values[:, feature]
    rows, codes = rows.without("values", "texts").take(~np.isnan(values)), values[~np.isnan(values)]
    levels, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    known = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    empty = LevelProfile(feature, np.zeros(0), levels[known[:_BINS]], np.sort(levels[known[_BINS:]]))
    shares = empty.tally(np.sort(values)) / len(values)
    if len(codes):
        unknown = _unknown_share(rows, level, np.isin(level, known))
        shares[1:-1] *= (1 - unknown) * (1 - shares[0]) / shares[1:-1].sum()
        shares[-1] = unknown * (1 - shares[0])
    return replace(empty, shares=shares)


def _unknown_share(rows: Batch, level: np.ndarray, kept: np.ndarray) -> float:
    """Of held-out rows. Each fold group is held out in turn and, with a time, so are the latest rows together."""
    groups = np.bincount(np.unique(np.column_stack([level, rows.fold_group]), axis=0)[:, 0])
    unknown = (~kept | (groups[level] == 1)).mean()
    if "time" in rows and (latest := rows.time > np.quantile(rows.time, 1 - _LATEST_SHARE)).any():
        unknown = max(unknown, np.isin(level[latest], level[~latest], invert=True).mean())
    return float(unknown)
