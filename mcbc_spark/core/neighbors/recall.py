"""Choosing how many IVF partitions to search, from the share of true neighbours that they hold."""

from dataclasses import replace

import numpy as np

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.neighbors.in_memory import nearest_partitions
from mcbc_spark.core.neighbors.search import Index, is_exact

_TRIAL_QUERIES = 2_000


def tuned_to(queries: Rows, query_count: int, index: Index, reference_count: int, config: Config) -> Index:
    """The index with enough probes for `neighbor_recall`, by an exact search for some of these queries.

    Few queries search every partition.
    """
    if index.centres is None:
        return index
    exact = replace(index, probes=len(index.centres))
    if is_exact(reference_count, query_count, config):
        return exact
    if not config.neighbor_recall:
        return index
    if query_count <= _TRIAL_QUERIES or config.neighbor_recall == 1:
        return exact
    trial = queries.only("key", "point").filter(lambda b: uniform(b.key, "recall") < _TRIAL_QUERIES / query_count)
    found = replace(exact, carry=("partition",)).nearest(LocalRows(trial.collect())).collect()
    ranks = np.argsort(nearest_partitions(found.point, index.centres, exact.probes), axis=1)
    # The farthest neighbour is the hardest to find, and the nearest may be the query itself.
    needed = 1 + ranks[np.arange(len(found)), found["near_partition"][:, -1]]
    return replace(index, probes=max(index.probes, int(np.quantile(needed, config.neighbor_recall, method="higher"))))
