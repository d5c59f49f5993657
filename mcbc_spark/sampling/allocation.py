"""Sharing out an exact count over rows, wherever they are."""

import numpy as np

from mcbc_spark.kernels.blocks import Block, take
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.kernels.interpolation import apportion
from mcbc_spark.runtime.rows import Rows


def allocate(rows: Rows, total: int) -> Rows:
    """The rows that get some of `total`, by their `share`: `count` each, numbered on from `first`."""

    def order_of(block: Block) -> np.ndarray:
        # Not the keys' own order, which the sample already follows.
        return uniform(block["key"], "allocation")

    groups = rows.group_count(rows.extent()[1])

    def group_of(block: Block) -> np.ndarray:
        return (order_of(block) * groups).astype(np.int64)

    shares = rows.total(lambda block: np.bincount(group_of(block), block["share"], groups))
    running = np.concatenate([[0.0], np.cumsum(shares)])
    edges = np.where(running == running[-1], total, running / running[-1] * total)

    def share_out(block: Block) -> list[Block]:
        block = take(block, np.argsort(order_of(block), kind="stable"))
        group = group_of(block)[0]
        first, count = apportion(block["share"], edges[group], edges[group + 1])
        return [take(block | {"first": first, "count": count}, count > 0)]

    return rows.add("group", group_of).regroup(share_out, groups).materialise()
