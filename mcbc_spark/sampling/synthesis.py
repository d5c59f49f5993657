"""The one synthesis engine: from seeds, their partners and their counts to synthetic rows.

Rows are numbered, and every draw follows from the number, so any stretch of them can be made anywhere,
and made again.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcbc_spark.kernels.blocks import Block, only, ranks_in_runs, take
from mcbc_spark.kernels.draws import rehash
from mcbc_spark.kernels.interpolation import Interpolation, Slots, interpolate
from mcbc_spark.neighbors.joins import fetch
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import LocalRows, Rows
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace

Reach = Callable[[Block], tuple[np.ndarray | float, np.ndarray | float]]
"""For pairs of parents, the least and the greatest w."""

_PIECES_A_TASK = 32


@dataclass(frozen=True)
class Recipe:
    """How a pair of parents becomes a row. Plain values only, since it travels to the tasks."""

    index: int
    seed: int
    slots: Slots
    interpolation: Interpolation
    reach: Reach | None
    weight_factor: float

    def child(self, pairs: Block) -> Block:
        keys = rehash(pairs["serial"] ^ rehash(np.array([self.seed]), f"class {self.index}"), "synthetic")
        row_w, w = self.interpolation.draw(keys, self.slots)
        if self.reach:
            low, high = (np.reshape(bound, (-1, 1)) for bound in self.reach(pairs))
            row_w, w = (low + row_w[:, None] * (high - low))[:, 0], low + w * (high - low)
        weight = pairs["a_weight"] + row_w * (pairs["b_weight"] - pairs["a_weight"])
        return only(pairs, "a_payload", "b_payload") | {
            "key": keys,
            "values": interpolate(pairs["a_values"], pairs["b_values"], w, self.slots),
            "class": np.full(len(keys), self.index, dtype=np.int32),
            "weight": weight * self.weight_factor,
            "nearer_b": w > 0.5,
        }


@dataclass(frozen=True)
class Growth:
    """The plan for one class. Its rows are made only when they are asked for."""

    seeds: Rows
    parents: Rows
    count: int
    recipe: Recipe

    def rows(self, work: Workspace | None = None) -> Rows:
        """With a workspace, the rows are made in Spark even if the plan is in process."""
        recipe, count = self.recipe, self.count
        parents = self.parents.only("key", "values", "weight", "payload", "crowding")
        parent_count, parent_bytes = parents.extent()
        row_bytes = parent_bytes // parent_count
        parents = parents.shipped_if_small(parent_bytes)
        groups = self.seeds.group_count(parent_bytes + 2 * count * row_bytes)

        def complete(pairs: Rows) -> Rows:
            return fetch(fetch(pairs, "a", parents, groups), "b", parents, groups).map(recipe.child)

        if isinstance(self.seeds, LocalRows):
            return complete(_pairs_from_plan(self.seeds.block, count, row_bytes, work))
        per_group = -(-count // groups)
        stretches = self.seeds.map(lambda block: _cut_at_multiples(block, per_group))
        if isinstance(parents, LocalRows):
            return stretches.regroup(lambda seeds: [complete(LocalRows(_pair_up(seeds))).collect()], groups)
        return complete(stretches.regroup(lambda seeds: [_pair_up(seeds)], groups))


def _pairs_from_plan(seeds: Block, count: int, row_bytes: int, work: Workspace | None) -> Rows:
    seeds = only(seeds, "key", "partners", "partner_count", "first", "count")
    if work is None:
        return LocalRows(_pair_up(seeds))
    piece_rows = max(1, limits.BLOCK_BYTES // 4 // row_bytes)
    seeds = take(seeds, np.argsort(seeds["first"]))

    def piece(index: int) -> Block:
        serials = np.arange(index * piece_rows, min((index + 1) * piece_rows, count))
        return _pairs(seeds, np.searchsorted(seeds["first"], serials, side="right") - 1, serials)

    pieces = -(-count // piece_rows)
    tasks = work.slots * -(-pieces // (4 * _PIECES_A_TASK * work.slots))
    return SparkRows.of_pieces(work, pieces, piece, tasks)


def _cut_at_multiples(seeds: Block, step: int) -> Block:
    """Split each seed's stretch of numbers between the groups that it runs through."""
    first_group = seeds["first"] // step
    spans = (seeds["first"] + seeds["count"] - 1) // step - first_group + 1
    cut = take(seeds, np.repeat(np.arange(len(spans)), spans))
    group = np.repeat(first_group, spans) + ranks_in_runs(spans)
    first, stop = (np.maximum(cut["first"], group * step), np.minimum(cut["first"] + cut["count"], (group + 1) * step))
    return cut | {"group": group, "first": first, "count": stop - first}


def _pair_up(seeds: Block) -> Block:
    seed = np.repeat(np.arange(len(seeds["count"])), seeds["count"])
    return _pairs(seeds, seed, seeds["first"][seed] + ranks_in_runs(seeds["count"]))


def _pairs(seeds: Block, seed: np.ndarray, serials: np.ndarray) -> Block:
    """A seed takes its partners in turn, from a random one on."""
    keys = seeds["key"][seed]
    turn = ((rehash(keys, "partner") >> 2) + serials) % seeds["partner_count"][seed]
    return {"serial": serials, "a": keys, "b": seeds["partners"][seed, turn]}
