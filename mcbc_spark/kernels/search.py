"""Nearest neighbours among rows in memory: exactly, or in the nearest few cells."""

import numpy as np

from mcbc_spark.kernels.blocks import members

_LLOYD_STEPS = 4


def exact_neighbors(queries: np.ndarray, references: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and positions of each query's k nearest references (fewer if there are fewer)."""
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    with config_context(assume_finite=True, skip_parameter_validation=True):
        searcher = NearestNeighbors(n_neighbors=min(k, len(references)), algorithm="brute")
        return searcher.fit(references).kneighbors(queries.astype(references.dtype, copy=False))


def nearest_cells(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    return exact_neighbors(points, centres, count)[1].astype(np.int32)


def cell_centres(sample: np.ndarray, count: int) -> np.ndarray:
    """A few steps of k-means, started from the sample's first rows.

    Starting from rows drawn at random, not from k-means++, gives a dense spot as many centres as its
    share of the rows, which keeps cells about equal in size.
    """
    centres = np.unique(sample[:count], axis=0)
    for _ in range(_LLOYD_STEPS):
        cells = nearest_cells(sample, centres, 1)[:, 0]
        centres = np.array([sample[rows].mean(axis=0, dtype=np.float64) for _, rows in members(cells)])
        centres = centres.astype(sample.dtype)
    return centres


def neighbors_in_cells(
    queries: np.ndarray, visits: np.ndarray, references: np.ndarray, cells: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `exact_neighbors`, among the references in the cells that each query visits.

    A place left unfilled has an infinite distance.
    """
    distances = np.full((len(queries), k), np.inf)
    positions = np.zeros((len(queries), k), dtype=np.int64)
    residents = dict(members(cells))
    for cell, visitors in members(visits.ravel()):
        if cell not in residents:
            continue
        asking = visitors // visits.shape[1]
        found, where = exact_neighbors(queries[asking], references[residents[cell]], k)
        improved = found[:, 0] < distances[asking, -1]
        asking = asking[improved]
        merged = np.hstack([distances[asking], found[improved]])
        candidates = np.hstack([positions[asking], residents[cell][where[improved]]])
        best = np.argsort(merged, axis=1, kind="stable")[:, :k]
        distances[asking] = np.take_along_axis(merged, best, axis=1)
        positions[asking] = np.take_along_axis(candidates, best, axis=1)
    return distances, positions
