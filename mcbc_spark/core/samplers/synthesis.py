"""From base rows, their neighbours and their counts to synthetic rows.

Rows are numbered, and every draw follows from the number, so any stretch of them can be made anywhere,
and made again.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.backend import LOCAL, Backend
from mcbc_spark.core.data.batch import Batch, ranks_in_runs
from mcbc_spark.core.data.hashing import rehash
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.neighbors.joins import fetch, semi_join
from mcbc_spark.core.samplers.interpolation import FeatureRules, Interpolation, interpolate

_PIECES_A_TASK = 128


@dataclass(frozen=True)
class Synthetic:
    """The new rows of one class, which are made only when they are asked for."""

    label: int
    count: int
    base_rows: Rows
    """With their `neighbors`, and the `count` of new rows that each starts, numbered on from `first`."""
    parents: Rows
    rules: FeatureRules
    interpolation: Interpolation
    weight_factor: float
    seed: int
    kept: tuple[Rows, int] | None = None
    """Where a later sampler dropped some: the `key` and `weight` of those that are left, and how many they are."""

    @property
    def kept_count(self) -> int:
        return self.kept[1] if self.kept else self.count

    def rows(self, backend: Backend = LOCAL) -> Rows:
        """`backend` makes them where the plan is in process."""
        made = self._all_rows(backend)
        return semi_join(made, self.kept[0].only("key", "weight")) if self.kept else made

    def _all_rows(self, backend: Backend) -> Rows:
        make = partial(_children, self.label, self.rules, self.interpolation, self.weight_factor, self.seed)
        parents = self.parents.only("key", "values", "weight", "feature_hash", "passthrough", "majority_share")
        parent_count, parent_bytes = parents.extent()
        row_bytes, parents = parent_bytes // parent_count, parents.local_if_small(parent_bytes)
        groups = self.base_rows.group_count(parent_bytes + 2 * self.count * row_bytes)

        def complete(pairs: Rows) -> Rows:
            return fetch(fetch(pairs, "a", parents, groups), "b", parents, groups).map(make)

        if self.base_rows.is_local:
            return complete(_generated_pairs(self.base_rows.collect(), self.count, row_bytes, backend))
        stretches = self.base_rows.map(partial(_cut_at_multiples, -(-self.count // groups)))
        if parents.is_local:
            return stretches.regroup(lambda base: [complete(LocalRows(_all_pairs(base))).collect()], groups)
        return complete(stretches.regroup(lambda base: [_all_pairs(base)], groups))


def _children(
    label: int, rules: FeatureRules, how: Interpolation, weight_factor: float, seed: int, pairs: Batch
) -> Batch:
    keys = rehash(pairs["serial"] ^ rehash(np.array([seed]), f"class {label}"), "synthetic")
    row_w, w = how.draw(keys, rules)
    if how.gap_range:
        low, high = (bound[:, None] for bound in how.gap_range(pairs))
        row_w, w = (low + row_w[:, None] * (high - low))[:, 0], low + w * (high - low)
    return pairs.only("a_passthrough", "b_passthrough").add(
        key=keys,
        feature_hash=pairs["a_feature_hash"],  # By which a copy finds its row in the table.
        values=interpolate(pairs["a_values"], pairs["b_values"], w, rules),
        label=np.full(len(keys), label, dtype=np.int32),
        weight=(pairs["a_weight"] + row_w * (pairs["b_weight"] - pairs["a_weight"])) * weight_factor,
        nearer_b=w > 0.5,
    )


def _generated_pairs(base: Batch, count: int, row_bytes: int, backend: Backend) -> Rows:
    base = base.only("key", "neighbors", "neighbor_count", "first").take(np.argsort(base["first"]))
    piece_rows = max(1, limits.BATCH_BYTES // 4 // row_bytes)

    def piece(index: int) -> Batch:
        serials = np.arange(index * piece_rows, min((index + 1) * piece_rows, count))
        return _pairs(base, np.searchsorted(base["first"], serials, side="right") - 1, serials)

    pieces = -(-count // piece_rows)
    return backend.generate(pieces, piece, backend.slots * -(-pieces // (_PIECES_A_TASK * backend.slots)))


def _cut_at_multiples(step: int, base: Batch) -> Batch:
    """Split each base row's stretch of numbers between the groups that it runs through."""
    first_group = base["first"] // step
    spans = (base["first"] + base["count"] - 1) // step - first_group + 1
    cut = base.take(np.repeat(np.arange(len(spans)), spans))
    group = np.repeat(first_group, spans) + ranks_in_runs(spans)
    first, stop = (np.maximum(cut["first"], group * step), np.minimum(cut["first"] + cut["count"], (group + 1) * step))
    return cut.add(group=group, first=first, count=stop - first)


def _all_pairs(base: Batch) -> Batch:
    at = np.repeat(np.arange(len(base)), base["count"])
    return _pairs(base, at, base["first"][at] + ranks_in_runs(base["count"]))


def _pairs(base: Batch, at: np.ndarray, serials: np.ndarray) -> Batch:
    """A base row takes its neighbours in turn, from a random one on."""
    turn = ((rehash(base.key[at], "neighbor") >> 2) + serials) % base["neighbor_count"][at]
    return Batch(serial=serials, a=base.key[at], b=base["neighbors"][at, turn])
