"""The one neighbour search: exact among few references, by cells among many.

Queries and references are rows with a `key` and a `point`. Neither need fit on one machine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.kernels.blocks import Block, only
from mcbc_spark.kernels.draws import hash_rows
from mcbc_spark.kernels.search import exact_neighbors, nearest_cells, neighbors_in_cells
from mcbc_spark.neighbors.cells import Cells, cut_into_cells
from mcbc_spark.neighbors.joins import distinct
from mcbc_spark.runtime.params import Configurable, Setting, integer
from mcbc_spark.runtime.rows import Rows, bounded_blocks

_EXACT_PAIRS_PER_SQUARED_BOUND = 2


class HasSearch(Configurable):
    exactRows = Setting(30_000, integer(0), "Neighbours are exact among up to this many rows; past it, by cells.")
    numProbes = Setting(16, integer(1), "How many of its nearest cells a row searches.")


@dataclass(frozen=True)
class Search:
    exact_rows: int = 30_000
    probes: int = 16

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Search":
        return cls(settings["exactRows"], settings["numProbes"])

    def is_exact(self, reference_count: int, query_count: int | None) -> bool:
        most_pairs = _EXACT_PAIRS_PER_SQUARED_BOUND * self.exact_rows**2
        return reference_count <= self.exact_rows or reference_count * (query_count or np.inf) <= most_pairs

    def index(self, references: Rows, k: int, carry: Sequence[str], query_count: int | None = None) -> "Index":
        """Prepare references for finding the k nearest. Each neighbour brings its columns in `carry`."""
        references = references.only("key", "point", *carry)
        # No more than k identical rows can ever be found, so a table full of them shrinks here.
        references = distinct(references, lambda block: hash_rows(block["point"]), keep=k).materialise()
        count, byte_count = references.extent()
        nearby = references.shipped_if_small(byte_count)
        centres = None if nearby.is_local and self.is_exact(count, query_count) else cut_into_cells(nearby, count)
        return self.arrange(nearby, centres, byte_count / count, min(k, count), carry)

    def arrange(
        self, references: Rows, centres: np.ndarray | None, row_bytes: float, k: int, carry: Sequence[str]
    ) -> "Index":
        """Put each reference into its cell, if there are cells."""
        if centres is not None:
            references = references.add("search_cell", lambda block: nearest_cells(block["point"], centres, 1)[:, 0])
        if references.is_local or centres is None:
            return LocalIndex(references.collect(), centres, self.probes, k, tuple(carry))
        references = references.materialise()
        return SpreadIndex(references, Cells.bundle(references, centres, row_bytes), self.probes, k, tuple(carry))


@dataclass(frozen=True)
class LocalIndex:
    """References in memory. Queries are answered wherever they are."""

    references: Block
    centres: np.ndarray | None
    probes: int
    k: int
    carry: tuple[str, ...]

    def answer(self, queries: Block) -> Block:
        """The queries, with `distance` and `near_<column>`: one row of k each, nearest first."""
        points, references = queries["point"], self.references
        if self.centres is None:
            found = exact_neighbors(points, references["point"], self.k)
        else:
            visits = nearest_cells(points, self.centres, self.probes)
            found = neighbors_in_cells(points, visits, references["point"], references["search_cell"], self.k)
        return queries | findings(references, *found, self.carry)

    def nearest(self, queries: Rows) -> Rows:
        return queries.flat_map(lambda block: map(self.answer, bounded_blocks(block, 2**26)))


@dataclass(frozen=True)
class SpreadIndex:
    """References in Spark. A query travels to the groups that hold its cells, and their answers are merged."""

    references: Rows
    cells: Cells
    probes: int
    k: int
    carry: tuple[str, ...]

    @property
    def centres(self) -> np.ndarray:
        return self.cells.centres

    def nearest(self, queries: Rows) -> Rows:
        cells, probes, k, carry = self.cells, self.probes, self.k, self.carry
        queries = self.references.beside(queries).materialise()
        count, byte_count = queries.extent()
        asking = distinct(queries.only("key", "point"), lambda block: block["key"])
        asking = queries.beside(asking).add("visits", lambda b: nearest_cells(b["point"], cells.centres, probes))
        asking = asking.materialise()
        routes = cells.route(asking)

        def search_group(visitors: Block, residents: Block) -> list[Block]:
            found = neighbors_in_cells(
                visitors["point"], visitors["visits"], residents["point"], residents["search_cell"], k
            )
            return [only(visitors, "key") | findings(residents, *found, carry)]

        answers = asking.flat_map(routes.visits).regroup(
            search_group, routes.group_count, self.references.flat_map(routes.residences)
        )
        answer_bytes = count * min(probes, routes.group_count) * k * 8 * (1 + len(carry))
        return merge_answers(queries, answers, byte_count + answer_bytes)


Index = LocalIndex | SpreadIndex


def findings(references: Block, distances: np.ndarray, positions: np.ndarray, carry: Sequence[str]) -> Block:
    return {"distance": distances} | {f"near_{name}": references[name][positions] for name in carry}


def merge_answers(queries: Rows, answers: Rows, byte_count: float) -> Rows:
    """Add to each query the k best among all the answers that it got."""
    groups = answers.group_count(byte_count)

    def by_key(block: Block) -> np.ndarray:
        return block["key"] % groups

    return queries.add("group", by_key).regroup(_best_answers, groups, answers.add("group", by_key))


def _best_answers(queries: Block, answers: Block) -> list[Block]:
    k = answers["distance"].shape[1]
    flat = {name: column.ravel() for name, column in answers.items() if name != "key"}
    asker = np.repeat(answers["key"], k)
    order = np.lexsort((*(flat[name] for name in flat if name != "distance"), flat["distance"], asker))
    best = order[np.c_[np.searchsorted(asker[order], queries["key"])] + np.arange(k)]
    return [queries | {name: column[best] for name, column in flat.items()}]
