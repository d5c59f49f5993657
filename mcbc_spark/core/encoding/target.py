"""Target encoding: the rare rate and the count of each level of a column or a pair, from all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import level_keys, uniform
from mcbc_spark.core.encoding.encodings import Encoding
from mcbc_spark.core.encoding.parts import Parts

_PRIOR_RARE_ROWS = 0.2
# One integer holds the encoding's position, the level's hash and the part, so that one sort groups by all three.
_LEVEL_BITS, _PART_BITS = 44, 6
_ENTRY_BYTES = 24
_PRIORITIES = 2**14


@dataclass(frozen=True)
class TargetEncoding(Encoding):
    kind = "target"

    levels: np.ndarray
    """Sorted hashes."""
    table: np.ndarray
    """By level and part: the log of its rate over the usual one, and perhaps the log of 1 + its count."""

    @property
    def width(self) -> int:
        return self.table.shape[2]

    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        """Both are 0 for a level that was never seen."""
        wanted = _levels(batch.values, self.features)
        at = np.minimum(np.searchsorted(self.levels, wanted), len(self.levels) - 1)
        return np.where((self.levels[at] == wanted)[:, None], self.table[at, part], 0)

    def describe(self, others: Sequence[str]) -> str:
        return f"paired with {others[0]!r}" if others else f"target encoded ({len(self.levels):,} levels)"


@dataclass(frozen=True)
class LevelCounts:
    """The weight of all rows and of rare rows, by level and part."""

    features: Sequence[int]
    levels: np.ndarray
    rows: np.ndarray
    rare: np.ndarray
    totals: np.ndarray
    """Of all rows and of rare rows, by part."""

    def encoding(self, seen: np.ndarray, *, with_count: bool) -> TargetEncoding:
        """`seen` has a row for each part that is encoded, which marks the parts that it is encoded from."""
        rows, rare, totals = (counts @ seen.T.astype(np.float32) for counts in (self.rows, self.rare, self.totals))
        # Against the usual rate, so that no value tells which part or period a row is in.
        expected = rows * (totals[1] / np.maximum(totals[0], 1e-30))
        table = np.empty((*rows.shape, 1 + with_count), dtype=np.float16)
        table[:, :, 0] = np.log((rare + _PRIOR_RARE_ROWS) / (expected + _PRIOR_RARE_ROWS))
        if with_count:
            table[:, :, 1] = np.log1p(rows)
        return TargetEncoding(self.features, self.levels, table)


def count_levels(data: Dataset, categories: Sequence[Sequence[int]], parts: Parts) -> list[LevelCounts]:
    """One pass. Past the limit, the commonest levels are kept, whatever their labels."""
    keyed, part_count, count = [(), *categories], len(parts), int(data.counts.sum())  # The first counts every row.
    groups, mean_weight = data.rows.group_count(count * len(keyed) * _ENTRY_BYTES), data.weights.sum() / count

    def entries(batch: Batch) -> list[Batch]:
        part, weight = parts.of(batch), batch.weight / mean_weight
        keys = (((at << _LEVEL_BITS | _levels(batch.values, one)) << _PART_BITS) | part for at, one in enumerate(keyed))
        summed = (_summed(Batch(key=key, rows=weight, rare=weight * (batch.label == 1))) for key in keys)
        return [one.add(group=(one.key >> _PART_BITS) % groups) for one in summed]

    def prioritised(batch: Batch) -> list[Batch]:
        batch = _summed(batch)
        levels, at = np.unique(batch.key >> _PART_BITS, return_inverse=True)
        # A little chance parts the levels of equal count.
        priority = 256 * np.log2(1 + np.bincount(at, batch["rows"])) + 64 * uniform(levels, "levels")
        return [batch.add(priority=priority.astype(np.int16)[at], first=np.diff(at, prepend=-1) > 0)]

    def by_level(batch: Batch) -> Batch:
        levels, at = np.unique(batch.key >> _PART_BITS, return_inverse=True)
        rows, rare = np.zeros((2, len(levels), part_count), dtype=np.float32)
        place = at, batch.key & (2**_PART_BITS - 1)
        rows[place], rare[place] = batch["rows"], batch["rare"]
        return Batch(key=levels, rows=rows, rare=rare)

    tallied = data.rows.in_batches_of(limits.GROUP_BYTES).flat_map(entries).regroup(prioritised, groups).cached()
    from_each = np.cumsum(tallied.total(lambda b: np.bincount(b["priority"], b["first"], _PRIORITIES))[::-1])[::-1]
    least = int(np.argmax(from_each <= limits.MAX_ENCODED_LEVELS))
    kept = tallied.filter(lambda batch: batch["priority"] >= least).map(by_level)
    found = kept.collect(from_each[least] * 8 * (1 + part_count))
    bounds, totals = np.searchsorted(found.key >> _LEVEL_BITS, np.arange(len(keyed) + 1)), found.take(np.arange(1))
    return [
        LevelCounts(
            features,
            found.key[start:stop] & (2**_LEVEL_BITS - 1),
            found["rows"][start:stop],
            found["rare"][start:stop],
            np.vstack([totals["rows"], totals["rare"]]),
        )
        for features, start, stop in zip(categories, bounds[1:-1], bounds[2:], strict=True)
        if stop > start
    ]


def _levels(values: np.ndarray, features: Sequence[int]) -> np.ndarray:
    return level_keys(values, features) & (2**_LEVEL_BITS - 1)


def _summed(batch: Batch) -> Batch:
    keys, at = np.unique(batch.key, return_inverse=True)
    return Batch(key=keys, rows=np.bincount(at, batch["rows"]), rare=np.bincount(at, batch["rare"]))
