"""What samplers ask of a row's surroundings: who may partner it, and how crowded it is by other classes."""

import numpy as np

from mcbc_spark.features.space import Space
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block, only, without
from mcbc_spark.neighbors.joins import distinct
from mcbc_spark.neighbors.passing import nearest_in_one_pass
from mcbc_spark.neighbors.search import Search
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import Rows

_ROWS_TO_CUT_CELLS_FROM = 10_000


def with_crowding(rows: Rows, count: int, among: Table, space: Space, neighbors: int, search: Search) -> Rows:
    """Add `crowding`: the share of a row's nearest other rows that are not of its class."""

    def crowding(block: Block) -> Block:
        itself = block["near_key"] == block["key"][:, None]
        itself &= np.cumsum(itself, axis=1) == 1
        counted = _first(~itself & np.isfinite(block["distance"]), neighbors)
        strangers = counted & (block["near_class"] != block["class"][:, None])
        share = strangers.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
        return without(block, "distance", "near_key", "near_class") | {"crowding": share}

    everyone, k, carry = space.locate(among.rows), neighbors + 1, ["key", "class"]
    if everyone.is_local or count > search.exact_rows or count * space.width * 4 > limits.SHIPPED_BYTES:
        return search.index(everyone, k, carry, count).nearest(rows).map(crowding)
    sample = space(among.uniform_sample(_ROWS_TO_CUT_CELLS_FROM)["values"])
    return nearest_in_one_pass(rows, everyone, int(among.counts.sum()), sample, k, carry, search).map(crowding)


def with_partners(rows: Rows, count: int, neighbors: int, search: Search, cells: int = 1) -> tuple[Rows, int]:
    """Add `partners` (keys), `partner_count` and `spacing`, the mean distance to them.

    A row's copies are no partners, and a row with no other to go to partners itself. With several `cells`,
    partners share the row's `cell`, unless it is alone there. Also gives the most partners that a row can have.
    """
    apart = 0.0
    if cells > 1:
        # Cells are set far apart on axes of their own, so one search finds those in the same cell first.
        apart = _reach(rows)
        axes = np.eye(cells, dtype=np.float32) * np.float32(apart)
        rows = rows.add("point", lambda block: np.hstack([block["point"], axes[block["cell"]]]))
    else:
        rows = rows.add("cell", lambda block: np.zeros(len(block["key"]), dtype=np.int64))
    references = distinct(rows.only("key", "point", "content", "cell"), lambda b: b["content"])
    index = search.index(references, neighbors + 1, ["key", "content", "cell"], count)

    def choose(block: Block) -> Block:
        others = (block["near_content"] != block["content"][:, None]) & np.isfinite(block["distance"])
        same_cell = block["near_cell"] == block["cell"][:, None]
        at_home = (others & same_cell).any(axis=1, keepdims=True)
        usable = _first(others & (same_cell | ~at_home), neighbors)
        found = usable.sum(axis=1)
        distances = np.sqrt(np.maximum(np.where(usable, block["distance"], 0) ** 2 - 2 * apart**2 * ~same_cell, 0))
        partners = np.take_along_axis(block["near_key"], np.argsort(~usable, axis=1, kind="stable"), axis=1)
        return only(block, "key", "crowding", "cell") | {
            "partners": np.where(found[:, None] > 0, partners[:, :neighbors], block["key"][:, None]),
            "partner_count": np.maximum(found, 1),
            "spacing": distances.sum(axis=1) / np.maximum(found, 1),
        }

    return index.nearest(rows.map(lambda b: without(b, "values", "payload"))).map(choose), index.k - 1


def _first(mask: np.ndarray, count: int) -> np.ndarray:
    return mask & (np.cumsum(mask, axis=1) <= count)


def _reach(rows: Rows) -> float:
    """A power of two beyond the distance between any two rows."""

    def by_magnitude(block: Block) -> np.ndarray:
        lengths = np.linalg.norm(block["point"].astype(np.float64), axis=1)
        return np.bincount(np.frexp(lengths)[1].clip(0, 99), minlength=100)

    return float(2.0 ** (np.flatnonzero(rows.total(by_magnitude))[-1] + 1))
