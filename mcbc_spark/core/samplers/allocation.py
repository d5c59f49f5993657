"""Sharing out an exact count over rows, wherever they are."""

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.data.rows import Rows


def allocate(rows: Rows, total: int, bag: int = 0) -> Rows:
    """The rows that get some of `total`, by their `share`: `count` each, numbered on from `first`."""
    groups = rows.group_count(rows.extent()[1])

    def order_of(batch: Batch) -> np.ndarray:
        # Not the keys' own order, which the sample already follows.
        return uniform(batch.key, f"allocation{bag or ''}")

    def group_of(batch: Batch) -> np.ndarray:
        return (order_of(batch) * groups).astype(np.int64)

    shares = rows.total(lambda batch: np.bincount(group_of(batch), batch["share"], groups))
    running = np.concatenate([[0.0], np.cumsum(shares)])
    edges = np.where(running == running[-1], total, running / running[-1] * total)

    def share_out(batch: Batch) -> list[Batch]:
        batch = batch.take(np.argsort(order_of(batch), kind="stable"))
        group = group_of(batch)[0]
        first, count = apportion(batch["share"], edges[group], edges[group + 1])
        return [batch.add(first=first, count=count).take(count > 0)]

    return rows.add("group", group_of).regroup(share_out, groups).cached()


def lowest(rows: Rows, count: int) -> Rows:
    """The `count` rows with the lowest `score`, which is not negative, each with a `count` of 1.

    Such floats are ordered as their bits are, so two histograms find the cut with no sort.
    """

    def bits(batch: Batch) -> np.ndarray:
        return batch.score.astype(np.float32).view(np.int32).astype(np.int64)

    def histogram(prefix: int, shift: int) -> np.ndarray:
        within = rows.filter(lambda batch: bits(batch) >> (shift + 16) == prefix)
        return within.total(lambda batch: np.bincount((bits(batch) >> shift) & 0xFFFF, minlength=2**16))

    cut, missing = 0, count
    for shift in (16, 0):
        running = np.concatenate([[0], np.cumsum(histogram(cut, shift))])
        digit = int(np.searchsorted(running, missing)) - 1
        cut, missing = cut << 16 | digit, missing - int(running[digit])
    tied = rows.filter(lambda batch: bits(batch) == cut).add("share", lambda batch: np.ones(len(batch)))
    below = rows.filter(lambda batch: bits(batch) < cut).add("count", lambda batch: np.ones(len(batch), np.int64))
    return below.union(allocate(tied, missing).map(lambda batch: batch.without("share", "first"))).cached()


def apportion(shares: np.ndarray, start: float, stop: float) -> tuple[np.ndarray, np.ndarray]:
    """Split the stretch from `start` to `stop` of a count into whole numbers, in proportion to shares.

    Gives each row's first serial number and its count, which is its exact part rounded up or down.
    Adjoining stretches add up to the whole count exactly.
    """
    running = np.concatenate([[0.0], np.cumsum(shares, dtype=np.float64)])
    edges = np.minimum(start + running * ((stop - start) / (running[-1] or 1.0)), stop)
    edges[running == running[-1]] = stop
    serials = np.floor(edges + 0.499).astype(np.int64)
    return serials[:-1], np.diff(serials)
