"""Few queries, asked once: they go to the references, which are read in one pass and never shuffled."""

from collections.abc import Sequence

import numpy as np

from mcbc_spark.kernels.blocks import Block, first_of_each, size
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.kernels.search import cell_centres, nearest_cells, neighbors_in_cells
from mcbc_spark.neighbors.search import Search, findings, merge_answers
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import Rows

_TIE_BREAK = 1e-10
"""The most that is added to a squared distance, as a part of a point's usual squared length."""


def nearest_in_one_pass(
    queries: Rows,
    references: Rows,
    reference_count: int,
    sample: np.ndarray,
    k: int,
    carry: Sequence[str],
    search: Search,
) -> Rows:
    """As `Index.nearest`. `sample` holds points drawn evenly from the references."""
    asking = queries.only("key", "point").collect()
    asking = first_of_each(asking, asking["key"])
    # A reference is compared with every centre, and then with its cell's visitors: this makes the two costs equal.
    cell_count = 1 if search.is_exact(reference_count, size(asking)) else int(np.sqrt(size(asking) * search.probes))
    centres = cell_centres(sample, cell_count)
    visits, points = nearest_cells(asking["point"], centres, search.probes), np.pad(asking["point"], [(0, 0), (0, 1)])
    keys, slight = asking["key"], _TIE_BREAK * (np.median(np.square(sample, dtype=np.float64).sum(axis=1)) or 1.0)

    def answer(block: Block) -> Block:
        cells = nearest_cells(block["point"], centres, 1)[:, 0]
        # A slight axis of their own parts equally near rows, whichever block they are in.
        apart = np.column_stack([block["point"], np.sqrt(slight * uniform(block["key"], "ties"))])
        return {"key": keys} | findings(block, *neighbors_in_cells(points, visits, apart, cells, k), carry)

    blocks = references.only("key", "point", *carry).in_blocks_of(limits.GROUP_BYTES)
    block_count = 1 + reference_count * points[0].nbytes / limits.GROUP_BYTES
    return merge_answers(queries, blocks.map(answer), block_count * len(keys) * k * 8 * (1 + len(carry)))
