"""Nearest neighbours among rows in memory: exactly, or in the nearest few partitions of an IVF index."""

import numpy as np
from threadpoolctl import threadpool_limits

from mcbc_spark.core.data.batch import members
from mcbc_spark.core.threads import cores, in_threads

_LLOYD_STEPS = 4
_PAIRS_AT_ONCE = 2**17
_ROUNDING = 1e-4
"""Of two points' squared lengths: more than rounding can add to their squared distance."""


def exact_neighbors(queries: np.ndarray, references: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and positions of each query's k nearest references (fewer if there are fewer)."""
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    with config_context(assume_finite=True, skip_parameter_validation=True):
        searcher = NearestNeighbors(n_neighbors=min(k, len(references)), algorithm="brute")
        return searcher.fit(references).kneighbors(queries.astype(references.dtype, copy=False))


def nearest_partitions(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    return exact_neighbors(points, centres, count)[1].astype(np.int32)


def partition_centres(sample: np.ndarray, count: int) -> np.ndarray:
    """A few steps of k-means, started from the sample's first rows.

    Starting from rows drawn at random, not from k-means++, gives a dense spot as many centres as its
    share of the rows, which keeps partitions about equal in size.
    """
    centres = np.unique(sample[:count], axis=0)
    for _ in range(_LLOYD_STEPS):
        partitions = nearest_partitions(sample, centres, 1)[:, 0]
        centres = np.array([sample[rows].mean(axis=0, dtype=np.float64) for _, rows in members(partitions)])
        centres = centres.astype(sample.dtype)
    return centres


def probed_neighbors(
    queries: np.ndarray, probes: np.ndarray, references: np.ndarray, partitions: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `exact_neighbors`, among the references in the partitions that each query probes.

    A place left unfilled has an infinite distance.
    """
    distances = np.full((len(queries), k), np.inf)
    positions = np.zeros((len(queries), k), dtype=np.int64)
    references_in = dict(members(partitions))

    def search(asking: np.ndarray, inside: np.ndarray) -> None:
        points = references[inside]
        asking = asking[_may_have_one_within(queries[asking], points, distances[asking, -1])]
        if len(asking):
            found, where = exact_neighbors(queries[asking], points, k)
            merged, candidates = np.hstack([distances[asking], found]), np.hstack([positions[asking], inside[where]])
            best = np.argsort(merged, axis=1, kind="stable")[:, :k]
            distances[asking] = np.take_along_axis(merged, best, axis=1)
            positions[asking] = np.take_along_axis(candidates, best, axis=1)

    def search_all(part: np.ndarray) -> None:
        # Threads inside each of so many small searches would mostly wait for each other, above all on a busy machine.
        with threadpool_limits(1, "openmp"):
            # Its nearest partition gives a query such good neighbours that most others can be ruled out cheaply.
            for some_probes in (probes[part, :1], probes[part, 1:]):
                for partition, probing in members(some_probes.ravel()):
                    if partition in references_in:
                        search(part[probing // some_probes.shape[1]], references_in[partition])

    with threadpool_limits(1, "blas"):
        in_threads(search_all, np.array_split(np.argsort(probes[:, 0]), min(cores(), len(queries))), cores())
    return distances, positions


def _may_have_one_within(queries: np.ndarray, references: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """A matrix product in the points' own precision: several times as fast as a search, and never wrongly false."""
    if np.isinf(radii).all():
        return np.ones(len(queries), dtype=bool)
    asking, answering = ((1 - _ROUNDING) * np.einsum("ij,ij->i", points, points) for points in (queries, references))
    left, right = np.column_stack([-2 * references, answering]), np.pad(queries, [(0, 0), (0, 1)], constant_values=1)
    step = max(16, _PAIRS_AT_ONCE // len(references))
    least = np.concatenate([(left @ right[at : at + step].T).min(axis=0) for at in range(0, len(queries), step)])
    return asking + least <= radii**2
