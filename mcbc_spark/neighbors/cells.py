"""Cutting space into cells, and packing cells and their visitors into groups of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcbc_spark.kernels.blocks import Block, ranks_in_runs, size, take
from mcbc_spark.kernels.draws import rehash, uniform
from mcbc_spark.kernels.search import cell_centres
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import Rows

_CELLS_PER_ROOT = 1.0
_MOST_CELLS = 16_384
_SAMPLE_ROWS_A_CELL = 40


def cut_into_cells(references: Rows, count: int) -> np.ndarray:
    """The centres of about sqrt(count) cells, ordered so that neighbours in the list lie near each other."""
    cell_count = int(np.clip(_CELLS_PER_ROOT * np.sqrt(count), 1, _MOST_CELLS))
    rate = cell_count * _SAMPLE_ROWS_A_CELL / count
    drawn = references.filter(lambda block: uniform(block["key"], "cells") < rate)
    sample = drawn.map(lambda block: {"key": rehash(block["key"], "centres"), "point": block["point"]}).collect()
    centres = cell_centres(sample["point"], cell_count)
    return centres[_spatial_order(centres, np.arange(len(centres)))]


def _spatial_order(centres: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Halve along the widest coordinate, again and again, so that a query's cells fall into few groups."""
    if len(among) <= 2:
        return among
    along = among[np.argsort(centres[among, np.argmax(centres[among].var(axis=0))], kind="stable")]
    return np.concatenate([_spatial_order(centres, half) for half in np.array_split(along, 2)])


@dataclass(frozen=True)
class Cells:
    """Small cells share a bundle. A cell too large for one is dealt out over several, all of which are searched."""

    centres: np.ndarray
    first_bundle: np.ndarray
    bundle_counts: np.ndarray

    @classmethod
    def bundle(cls, references: Rows, centres: np.ndarray, row_bytes: float) -> "Cells":
        sizes = references.total(lambda block: np.bincount(block["search_cell"], minlength=len(centres)))
        room = max(1, int(limits.GROUP_BYTES / row_bytes))
        spans = np.maximum(1, -(-sizes // room))
        firsts, bundle, filled = [], 0, 0
        for cell_size, span in zip(sizes.tolist(), spans.tolist(), strict=True):
            if filled and filled + cell_size > room:
                bundle, filled = bundle + 1, 0
            firsts.append(bundle)
            bundle, filled = bundle + span - 1, filled + cell_size
        return cls(centres, np.array(firsts), spans)

    @property
    def bundles(self) -> int:
        return int(self.first_bundle[-1] + self.bundle_counts[-1])

    def visited_bundles(self, queries: Block) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of a query's position and a bundle that it must search, once."""
        cells = queries["visits"].ravel()
        spans = self.bundle_counts[cells]
        asker = np.repeat(np.arange(len(cells)) // queries["visits"].shape[1], spans)
        bundle = np.repeat(self.first_bundle[cells], spans) + ranks_in_runs(spans)
        return np.divmod(np.unique(asker * self.bundles + bundle), self.bundles)

    def route(self, queries: Rows) -> "Routes":
        def visiting_bytes(block: Block) -> np.ndarray:
            row_bytes = sum(column.nbytes for column in block.values()) / size(block)
            return np.bincount(self.visited_bundles(block)[1], minlength=self.bundles) * row_bytes

        load = np.zeros(self.bundles) + queries.total(visiting_bytes)
        return Routes(self, np.ceil(load / limits.GROUP_BYTES).astype(np.int64))


@dataclass(frozen=True)
class Routes:
    """A bundle with more visitors than one group holds is copied, and its visitors are dealt over the copies."""

    cells: Cells
    copies: np.ndarray

    @property
    def group_count(self) -> int:
        return max(1, int(self.copies.sum()))

    def visits(self, queries: Block) -> Iterator[Block]:
        asker, bundle = self.cells.visited_bundles(queries)
        copy = rehash(queries["key"], "copy")[asker] % self.copies[bundle]
        yield take(queries, asker) | {"group": self._first_group(bundle) + copy}

    def residences(self, references: Block) -> Iterator[Block]:
        cell = references["search_cell"]
        bundle = self.cells.first_bundle[cell] + rehash(references["key"], "bundle") % self.cells.bundle_counts[cell]
        for copy in range(self.copies[bundle].max()):
            needed = self.copies[bundle] > copy
            yield take(references, needed) | {"group": self._first_group(bundle[needed]) + copy}

    def _first_group(self, bundle: np.ndarray) -> np.ndarray:
        return (np.cumsum(self.copies) - self.copies)[bundle]
