"""The over-samplers that users know from imbalanced-learn and the literature."""

from abc import abstractmethod

import numpy as np
from scipy.spatial.distance import pdist

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import hash_rows
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.numeric import kmeans, nearest_centre
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.samplers.base import Plan, Sampler
from mcbc_spark.core.samplers.interpolation import Interpolation
from mcbc_spark.core.samplers.minority import Minority

_KMEANS_ROWS = 10_000
_SPARSITY_ROWS = 500


class OverSampler(Sampler):
    """Grows each smaller class to its target. A subclass says only which rows the new ones start from."""

    adds_rows = True

    @abstractmethod
    def base_rows(self, minority: Minority) -> Rows:
        """`minority.with_neighbors()`, and a column `share`: in what proportion each row starts new ones."""

    def interpolation(self) -> Interpolation:
        return Interpolation(self.config.gap_shape, self.config.per_feature_rate)

    def plan(self, prepared: Prepared) -> Plan:
        plan = Plan()
        for label, (count, weight_factor) in self._shortfalls(prepared).items():
            minority = Minority(prepared, label, self.config, plan.notes, self.bag)
            if not self.takes_real_rows:
                minority.add_points()
            plan.synthetic.append(minority.grow(self.base_rows(minority), count, weight_factor, self.interpolation()))
        if not plan.synthetic:
            plan.notes.append("No class is below its target, so no row was made.")
        return plan

    def _shortfalls(self, prepared: Prepared) -> dict[int, tuple[int, float]]:
        """By class: rows to make, and the factor on their weight that meets the ratio in weighted counts."""
        rows, sizes, ratio = prepared.data.counts, prepared.class_sizes, self.config.ratio
        if (counts := self.counts_wanted(prepared, grows=True)) is not None:
            return {at: (round(count - rows[at]), 1.0) for at, count in counts.items() if round(count - rows[at]) > 0}
        shortfalls = {}
        for label in np.flatnonzero(rows)[1:].tolist():
            if (missing := int(ratio * sizes[0] + 1e-6) - sizes[label]) > 0:
                # After negative sampling, fewer and heavier rows stand for the rows that the ratio asks for.
                count = int(ratio * rows[0] + 1e-6) - int(rows[label])
                count = count if count > 0 else int(rows[label])
                shortfalls[label] = count, float(missing / count / (sizes[label] / rows[label]))
        return shortfalls


class RandomOverSampler(OverSampler):
    takes_real_rows = True

    def base_rows(self, minority: Minority) -> Rows:
        def own_neighbor(batch: Batch) -> Batch:
            ones, kept = np.ones(len(batch), dtype=np.int64), batch.only("key", "feature_hash", "label")
            return kept.add(neighbors=batch.key[:, None], neighbor_count=ones, share=ones)

        return minority.rows.map(own_neighbor)


class SMOTE(OverSampler):
    def base_rows(self, minority: Minority) -> Rows:
        return minority.with_neighbors().add("share", lambda batch: np.ones(len(batch)))


class BorderlineSMOTE(OverSampler):
    def base_rows(self, minority: Minority) -> Rows:
        minority.add_majority_share(self.config.num_danger_neighbors)
        rows = minority.with_neighbors()
        return rows.add("share", lambda batch: 1.0 * ((batch["majority_share"] >= 0.5) & (batch["majority_share"] < 1)))


class ADASYN(OverSampler):
    def base_rows(self, minority: Minority) -> Rows:
        minority.add_majority_share(self.config.num_neighbors)
        return minority.with_neighbors().add("share", lambda batch: batch["majority_share"])


class SafeLevelSMOTE(OverSampler):
    def base_rows(self, minority: Minority) -> Rows:
        minority.add_majority_share(self.config.num_neighbors)
        return minority.with_neighbors().add("share", lambda batch: 1.0 * (batch["majority_share"] < 1))

    def interpolation(self) -> Interpolation:
        return Interpolation(self.config.gap_shape, self.config.per_feature_rate, _towards_the_safer)


class ClusterSMOTE(SMOTE):
    def base_rows(self, minority: Minority) -> Rows:
        sample = minority.prepared.data.sample_of_class(minority.label, _KMEANS_ROWS)
        _keep_within_clusters(minority, sample, self.config.minority_clusters)
        return super().base_rows(minority)


class KMeansSMOTE(OverSampler):
    def base_rows(self, minority: Minority) -> Rows:
        points, cluster, rare, rare_rows, sizes = _cluster_all_rows(minority)
        richness = rare_rows / np.maximum(sizes, 1) * (rare_rows >= 2)
        used = (richness >= self.config.balance_threshold) & (richness > 0)
        if not used.any():
            used = (richness >= richness.max() / 2) & (richness > 0)
            minority.notes.append(
                f"No cluster is mostly {minority.name!r}, so the {used.sum()} richest in it were used."
            )
        log_sparsity = np.full(len(sizes), -np.inf)
        for at in np.flatnonzero(used):
            distances = pdist(points[rare & (cluster == at)][:_SPARSITY_ROWS])
            # The paper's exponent, the dimension, gives one cluster everything; this is imbalanced-learn's.
            exponent = 0.16 * (np.log(rare_rows[at]) / np.log(1.6)) ** 1.8
            spread = max(distances.mean() if len(distances) else 0.0, 1e-9)
            log_sparsity[at] = exponent * np.log(spread) - np.log(rare_rows[at])
        share = np.exp(log_sparsity - max(log_sparsity.max(), -1e300)) / np.maximum(rare_rows, 1)
        return minority.with_neighbors().add("share", lambda batch: share[batch["cluster"]])


class SmallClusterSMOTE(OverSampler):
    """A cluster of all rows gets new ones in proportion to what it lacks of the largest cluster's size."""

    def base_rows(self, minority: Minority) -> Rows:
        *_, rare_rows, sizes = _cluster_all_rows(minority)
        share = (sizes.max() - sizes) / np.maximum(rare_rows, 1) * (rare_rows >= 2)
        return minority.with_neighbors().add("share", lambda batch: share[batch["cluster"]])


def _cluster_all_rows(minority: Minority) -> tuple[np.ndarray, ...]:
    """For each sampled row its point, its cluster and whether it is rare; for each cluster its rare and all rows."""
    data = minority.prepared.data
    _keep_within_clusters(minority, data.uniform_sample(_KMEANS_ROWS), minority.config.table_clusters)
    points = minority.prepared.distances(data.sample.values)
    cluster, rare = nearest_centre(points, minority.centres), data.sample.label == minority.label
    stands_for, clusters = 1 / data.sample_rates[data.sample.label], len(minority.centres)
    return points, cluster, rare, *(np.bincount(cluster, rows, clusters) for rows in (stands_for * rare, stands_for))


def _towards_the_safer(pairs: Batch) -> tuple[np.ndarray, np.ndarray]:
    ratio = (1 - pairs["a_majority_share"] + 1e-12) / (1 - pairs["b_majority_share"] + 1e-12)
    return np.maximum(1 - ratio, 0), np.minimum(1 / ratio, 1)


def _keep_within_clusters(minority: Minority, sample: Batch, count: int) -> None:
    points = minority.prepared.distances(sample.values).astype(np.float64)
    minority.keep_within(kmeans(points, min(count, len(np.unique(hash_rows(points)))), minority.config.seed)[0])
