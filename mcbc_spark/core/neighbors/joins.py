"""Removing duplicates from rows, and joining rows by key, in groups of bounded size."""

from collections.abc import Callable

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import rehash
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.errors import TableChanged


def distinct(rows: Rows, identity: Callable[[Batch], np.ndarray], keep: int = 1) -> Rows:
    """Of the rows that share an identity, the `keep` with the smallest keys."""

    def deduplicate(batch: Batch) -> Batch:
        return batch.first_of_each(identity(batch), keep)

    if rows.is_local:
        return rows.map(deduplicate)
    # Doing each batch first keeps the group of a much repeated row small.
    rows = rows.map(deduplicate).cached()
    byte_count = rows.extent()[1]
    if (nearby := rows.local_if_small(byte_count)).is_local:
        return nearby.map(deduplicate)
    groups = rows.group_count(byte_count)
    return rows.add("group", lambda batch: identity(batch) % groups).regroup(lambda b: [deduplicate(b)], groups)


def fetch(rows: Rows, by: str, source: Rows, groups: int) -> Rows:
    """Add to each row the columns of the source row whose key is in its column `by`, as `<by>_<column>`."""

    def joined(batch: Batch, found: Batch) -> list[Batch]:
        at = np.minimum(found.key.searchsorted(batch[by]), len(found) - 1)
        if (found.key[at] != batch[by]).any():  # a cache was lost, and its rows came back changed
            raise TableChanged
        return [batch.add(**{f"{by}_{name}": column for name, column in found.without("key").take(at).columns.items()})]

    if source.is_local:
        everything = source.collect()
        return rows.flat_map(lambda batch: joined(batch, everything))
    addressed = source.add("group", lambda batch: rehash(batch.key, "fetch") % groups)
    return rows.add("group", lambda batch: rehash(batch[by], "fetch") % groups).regroup(joined, groups, addressed)


def semi_join(rows: Rows, others: Rows, by: str = "key") -> Rows:
    """The rows that share their `by` with one of the others, whose columns they take."""

    def matched(batch: Batch, found: Batch, at: np.ndarray) -> Batch:
        return batch.take(at >= 0).add(**found.take(at[at >= 0]).columns) if found else Batch()

    return _joined(rows, others.cached(), by, matched)


def anti_join(rows: Rows, others: Rows) -> Rows:
    """The rows whose key none of the others has."""
    return _joined(rows, others.only("key"), "key", lambda batch, _, at: batch.take(at < 0), every_group=True)


def _joined(
    rows: Rows, others: Rows, by: str, join: Callable[[Batch, Batch, np.ndarray], Batch], *, every_group: bool = False
) -> Rows:
    """`join` gets a batch, some of the others, and each row's position among those: -1 for none."""

    def in_order(found: Batch) -> Batch:
        return found.take(np.argsort(found[by], kind="stable")) if found else found

    def step(batch: Batch, found: Batch) -> list[Batch]:
        if not found:
            return [join(batch, found, np.full(len(batch), -1))]
        at = np.minimum(found[by].searchsorted(batch[by]), len(found) - 1)
        return [join(batch, found, np.where(found[by][at] == batch[by], at, -1))]

    byte_count = others.extent()[1]
    if (nearby := others.local_if_small(byte_count)).is_local:
        everything = in_order(nearby.collect())
        return rows.flat_map(lambda batch: step(batch, everything))
    groups = others.group_count(byte_count + rows.extent()[1])
    rows, others = (side.add("group", lambda batch: batch[by] % groups) for side in (rows, others))
    if every_group:  # A group runs only where both sides have a row, so each gets a key of no row's.
        others = others.union(LocalRows(Batch(key=np.zeros(groups, dtype=np.int64), group=np.arange(groups))))
    return rows.regroup(lambda batch, found: step(batch, in_order(found)), groups, others)
