"""MCBC-SMOTE (Arora et al. 2022)."""

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.prepared import Needs, Prepared
from mcbc_spark.core.samplers.base import Plan, Sampler
from mcbc_spark.core.samplers.interpolation import Interpolation
from mcbc_spark.core.samplers.minority import Minority

_SPARSE_SHARE_LIMITS = (0.25, 2.0)
_LEAST_SHARE_WHEN_SURROUNDED = 0.1
_MAJORITY_SHARE_NEIGHBORS = 10
_MAJORITY_SHARE_ROWS = 5_000


class MCBCSMOTE(Sampler):
    """Makes each majority cluster a class, and grows the minority only to the average cluster's size."""

    many_classes = False
    adds_rows = True

    @property
    def needs(self) -> Needs:
        return Needs(distances=True, cluster_counts=frozenset([self.config.k]))

    def plan(self, prepared: Prepared) -> Plan:
        config, data, clusters = self.config, prepared.data, prepared.clusters[self.config.k]
        plan = Plan(clusters=clusters)  # 4. Relabel
        if not clusters.elbow.clear and len(clusters.elbow.ks) > 1:
            plan.notes.append(f"The SSE curve has no clear elbow, so k = {len(clusters)} is one of several near ties.")

        majority_rows, minority_rows = data.counts.tolist()
        count, weight_factor = round(majority_rows / len(clusters)) - minority_rows, 1.0  # 5. SMOTE, up to the cap
        if count <= 0:
            plan.notes.append("The minority is already as large as the average cluster, so no row was made.")
            return plan
        if prepared.for_training and config.synthetic_weight is not None:
            weight_factor = min(1.0, config.synthetic_weight * minority_rows / count)
        if not config.learner_takes_weights:
            count, weight_factor = round(count * weight_factor), 1.0
        if not count * weight_factor:
            return plan

        minority = Minority(prepared, 1, config, plan.notes, self.bag)
        minority.add_points()
        if config.avoid_majority:
            balanced = data.with_rows(LocalRows(data.sample_by_class(_MAJORITY_SHARE_ROWS)))
            minority.add_majority_share(_MAJORITY_SHARE_NEIGHBORS, balanced)
        if config.boundary_rule:
            minority.keep_within(clusters.centres)
        base_rows = _favour_sparse_areas(minority.with_neighbors(), minority.count)
        interpolation = Interpolation(config.gap_shape, config.mcbc_per_feature_rate)
        plan.synthetic.append(minority.grow(base_rows, count, weight_factor, interpolation))
        return plan


def _favour_sparse_areas(rows: Rows, count: int) -> Rows:
    """A row is the base of more the farther its neighbours are, and of fewer if the majority surrounds it."""
    usual = float(np.float32(rows.total(lambda batch: batch["spacing"].sum()) / count)) or 1.0

    def share(batch: Batch) -> np.ndarray:
        safety = 1 - batch["majority_share"] if "majority_share" in batch else 1.0
        return np.clip(batch["spacing"] / usual, *_SPARSE_SHARE_LIMITS) * np.maximum(
            safety, _LEAST_SHARE_WHEN_SURROUNDED
        )

    return rows.add("share", share)
