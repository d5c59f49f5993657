"""The one neighbour search: exact among few references, and by an inverted file (IVF) index among many.

Queries and references are rows with a `key` and a `point`. Neither need fit on one machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import hash_rows, uniform
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.neighbors.in_memory import exact_neighbors, nearest_partitions, partition_centres, probed_neighbors
from mcbc_spark.core.neighbors.joins import distinct
from mcbc_spark.core.neighbors.partitions import Shards, fit_partitions

_EXACT_PAIRS_PER_SQUARED_BOUND = 2
_TIE_BREAK = 1e-10
"""The most that is added to a squared distance, as a part of a point's usual squared length."""


@dataclass(frozen=True)
class Index:
    references: Rows
    centres: np.ndarray | None
    """Of the partitions. None for an exact search."""
    shards: Shards | None
    """Where the references are in Spark: which partitions are searched together."""
    probes: int
    k: int
    carry: tuple[str, ...]

    @classmethod
    def of(
        cls, references: Rows, centres: np.ndarray | None, row_bytes: float, probes: int, k: int, carry: Sequence[str]
    ) -> "Index":
        """Puts each reference into its partition, if there are partitions."""
        if centres is not None:
            references = references.add("partition", lambda batch: nearest_partitions(batch.point, centres, 1)[:, 0])
        if references.is_local or centres is None:
            return cls(LocalRows(references.collect()), centres, None, probes, k, tuple(carry))
        references = references.cached()
        return cls(references, centres, Shards.of(references, len(centres), row_bytes), probes, k, tuple(carry))

    def nearest(self, queries: Rows) -> Rows:
        """The queries, with `distance` and `near_<column>`: one row of k each, nearest first."""
        if self.shards and self.centres is not None:
            return self._nearest_by_shuffle(queries, self.shards, self.centres)
        byte_limit = 2**32 // max(self.probes, 64)  # Each query holds a list of its probes.
        return queries.flat_map(lambda batch: map(self._nearest_in_memory, batch.split(byte_limit)))

    def _nearest_in_memory(self, queries: Batch) -> Batch:
        references = self.references.collect()
        if self.centres is None or self.probes >= len(self.centres):
            found = exact_neighbors(queries.point, references.point, self.k)
        else:
            probed = nearest_partitions(queries.point, self.centres, self.probes)
            found = probed_neighbors(queries.point, probed, references.point, references["partition"], self.k)
        return _with_neighbors(queries, references, *found, self.carry)

    def _nearest_by_shuffle(self, queries: Rows, shards: Shards, centres: np.ndarray) -> Rows:
        """A query travels to the groups that hold its partitions, and their answers are merged."""
        probes, k, carry = self.probes, self.k, self.carry
        queries = self.references.beside(queries).cached()
        count, byte_count = queries.extent()
        asking = queries.beside(distinct(queries.only("key", "point"), lambda batch: batch.key))
        asking = asking.add("probed", lambda batch: nearest_partitions(batch.point, centres, probes)).cached()
        routes = shards.route(asking)

        def search_group(queries: Batch, references: Batch) -> list[Batch]:
            found = probed_neighbors(queries.point, queries["probed"], references.point, references["partition"], k)
            return [_with_neighbors(queries.only("key"), references, *found, carry)]

        references = self.references.flat_map(routes.references)
        answers = asking.flat_map(routes.queries).regroup(search_group, routes.group_count, references)
        return _merged(
            queries, answers, byte_count + count * min(probes, routes.group_count) * k * 8 * (1 + len(carry))
        )


def build_index(
    references: Rows, k: int, carry: Sequence[str], config: Config, query_count: int | None = None
) -> Index:
    """Prepare references for finding the k nearest. Each neighbour brings its columns in `carry`."""
    # No more than k identical rows can ever be found, so a table full of them shrinks here.
    references = distinct(references.only("key", "point", *carry), lambda batch: hash_rows(batch.point), k).cached()
    count, byte_count = references.extent()
    references = references.local_if_small(byte_count)
    exact = references.is_local and is_exact(count, query_count, config)
    centres = None if exact else fit_partitions(references, count)
    return Index.of(references, centres, byte_count / count, config.num_probes, min(k, count), carry)


def broadcast_search(
    queries: Rows,
    references: Rows,
    reference_count: int,
    sample: np.ndarray,
    k: int,
    carry: Sequence[str],
    config: Config,
) -> Rows:
    """As `Index.nearest`, for few queries that are asked once: the references are read once, and never shuffled.

    `sample` holds points drawn evenly from the references.
    """
    asking, probes = queries.only("key", "point").collect(), config.num_probes
    asking = asking.first_of_each(asking.key)
    # A reference is compared with every centre, and then with its partition's queries: this makes the costs equal.
    exact = is_exact(reference_count, len(asking), config)
    centres = partition_centres(sample, 1 if exact else int(np.sqrt(len(asking) * probes)))
    probed, points = nearest_partitions(asking.point, centres, probes), np.pad(asking.point, [(0, 0), (0, 1)])
    keys, slight = asking.only("key"), _TIE_BREAK * (np.median(np.square(sample, dtype=np.float64).sum(axis=1)) or 1.0)

    def answer(batch: Batch) -> Batch:
        partitions = nearest_partitions(batch.point, centres, 1)[:, 0]
        # A slight axis of their own parts equally near rows, whichever batch they are in.
        apart = np.column_stack([batch.point, np.sqrt(slight * uniform(batch.key, "ties"))])
        return _with_neighbors(keys, batch, *probed_neighbors(points, probed, apart, partitions, k), carry)

    batches = references.only("key", "point", *carry).in_batches_of(limits.GROUP_BYTES)
    batch_count = 1 + reference_count * points[0].nbytes / limits.GROUP_BYTES
    return _merged(queries, batches.map(answer), batch_count * len(keys) * k * 8 * (1 + len(carry)))


def is_exact(reference_count: int, query_count: int | None, config: Config) -> bool:
    most_pairs = _EXACT_PAIRS_PER_SQUARED_BOUND * config.exact_rows**2
    return reference_count <= config.exact_rows or reference_count * (query_count or np.inf) <= most_pairs


def _with_neighbors(
    queries: Batch, references: Batch, distances: np.ndarray, at: np.ndarray, carry: Sequence[str]
) -> Batch:
    return queries.add(distance=distances, **{f"near_{name}": references[name][at] for name in carry})


def _merged(queries: Rows, answers: Rows, byte_count: float) -> Rows:
    """Add to each query the k best among all the answers that it got."""
    groups = answers.group_count(byte_count)
    queries, answers = (rows.add("group", lambda batch: batch.key % groups) for rows in (queries, answers))
    return queries.regroup(_best_answers, groups, answers)


def _best_answers(queries: Batch, answers: Batch) -> list[Batch]:
    k = answers["distance"].shape[1]
    flat = {name: column.ravel() for name, column in answers.without("key").columns.items()}
    asker = np.repeat(answers.key, k)
    order = np.lexsort((*(flat[name] for name in flat if name != "distance"), flat["distance"], asker))
    best = order[np.c_[np.searchsorted(asker[order], queries.key)] + np.arange(k)]
    return [queries.add(**{name: column[best] for name, column in flat.items()})]
