"""CURE clustering (Guha et al. 1998), and CURE-SMOTE (Ma and Fan 2017) on it."""

import numpy as np
from scipy.spatial.distance import cdist

from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.neighbors.joins import distinct
from mcbc_spark.core.samplers.minority import Minority
from mcbc_spark.core.samplers.oversampling import OverSampler

_CLUSTERED_ROWS = 1_000
_NOISE_STAGE = 3
"""A row is noise if it is still alone when the clusters are down to one for this many rows."""


class CURESMOTE(OverSampler):
    """New rows lie between a cluster's representatives and the row nearest to its centre."""

    def base_rows(self, minority: Minority) -> Rows:
        config, rows = self.config, distinct(minority.rows.only("key", "point", "feature_hash"), _feature_hash)
        rate = _CLUSTERED_ROWS / rows.extent()[0]
        sample = rows.filter(lambda batch: uniform(batch.key, "CURE") < rate).collect()
        points, bases = sample.point.astype(np.float64), []
        clusters = cure(points, config.cure_clusters, config.num_representatives, config.shrinkage)
        for members in clusters:
            centre = members[cdist(points[members], points[members].mean(axis=0, keepdims=True)).argmin()]
            outer = members[members != centre] if len(members) > 1 else members
            chosen = outer[scattered(points[outer], config.num_representatives)]
            ones = np.ones(len(chosen), dtype=np.int64)
            neighbors, share = sample.key[centre] * ones[:, None], ones * len(members) / len(chosen)
            bases.append(Batch(key=sample.key[chosen], neighbors=neighbors, neighbor_count=ones, share=share))
        if len(points) == 1:
            minority.notes.append(f"All rows of {minority.name!r} are identical, so its new rows are copies.")
        elif sum(map(len, clusters)) < len(points):
            minority.notes.append(f"Outlying rows of {minority.name!r} were taken for noise, and are no parents.")
        return minority.prepared.backend.hold(LocalRows(concat(bases)))


def cure(points: np.ndarray, count: int, representatives: int, shrinkage: float) -> list[np.ndarray]:
    """The positions in each of at most `count` clusters. Noise is in none.

    The two clusters whose representatives are nearest merge, again and again.
    """
    members = {at: np.array([at]) for at in range(len(points))}
    # A cluster's representatives take the places of some of its members.
    shrunk, owner = points.copy(), np.arange(len(points))
    gaps = cdist(points, points) + np.diag(np.full(len(points), np.inf))

    def merge_down_to(target: int) -> None:
        while len(members) > target:
            kept, merged = divmod(int(gaps.argmin()), len(points))
            inside = members[kept] = np.concatenate([members[kept], members.pop(merged)])
            chosen = inside[scattered(points[inside], representatives)]
            shrunk[chosen] = points[chosen] + shrinkage * (points[inside].mean(axis=0) - points[chosen])
            owner[inside] = -1
            nearest, others = np.full(len(points), np.inf), owner >= 0
            np.minimum.at(nearest, owner[others], cdist(shrunk[chosen], shrunk[others]).min(axis=0, initial=np.inf))
            owner[chosen] = kept
            gaps[kept] = gaps[:, kept] = nearest
            gaps[merged] = gaps[:, merged] = np.inf

    merge_down_to(max(1, len(points) // _NOISE_STAGE))
    for alone in [at for at, inside in members.items() if len(inside) == 1 < len(points)]:
        del members[alone]
        owner[alone], gaps[alone], gaps[:, alone] = -1, np.inf, np.inf
    merge_down_to(count)
    return list(members.values())


def scattered(points: np.ndarray, count: int) -> np.ndarray:
    """The point farthest from the mean, and then each time the one farthest from those chosen."""
    if len(points) <= count:
        return np.arange(len(points))
    chosen, gaps = [int(cdist(points, points.mean(axis=0, keepdims=True)).argmax())], np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, cdist(points, points[chosen[-1:]])[:, 0])
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)


def _feature_hash(batch: Batch) -> np.ndarray:
    return batch.feature_hash
