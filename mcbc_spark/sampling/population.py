"""The rows that a sampler works on, with what is learned from them once for all samplers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mcbc_spark.clustering.majority import Clusters, cluster_majority
from mcbc_spark.features.encoder import Encoder
from mcbc_spark.features.labels import Labels
from mcbc_spark.features.space import Space, fit_encoder, select_space
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.interpolation import Slots
from mcbc_spark.runtime.rows import LocalRows, Rows
from mcbc_spark.runtime.workspace import Workspace


class Population:
    def __init__(
        self,
        table: Table,
        labels: Labels,
        settings: Mapping[str, Any],
        spark_work: Workspace | None,
        *,
        for_training: bool,
        whole: "Population | None" = None,
    ) -> None:
        """`spark_work` is None for the local engine. `whole` is the population that this is a fold of."""
        self.table, self.labels, self.settings, self.spark_work = table, labels, settings, spark_work
        self.for_training, self._whole = for_training, whole
        self._shared: dict[str, Any] = {}
        self._clusters: dict[int | None, Clusters] = {}

    def part(self, table: Table) -> "Population":
        return Population(table, self.labels, self.settings, self.spark_work, for_training=True, whole=self)

    @property
    def whole(self) -> "Population":
        return self._whole or self

    @property
    def share_of_whole(self) -> float:
        return float(self.table.counts.sum() / self.whole.table.counts.sum())

    @property
    def mass(self) -> np.ndarray:
        """What ratios refer to: weight in training, rows in a resampled table."""
        return self.table.mass if self.for_training else self.table.counts

    @cached_property
    def encoder(self) -> Encoder:
        return fit_encoder(self.table, self.settings)

    @cached_property
    def space(self) -> Space:
        """Step 2 belongs to the method, so only stages with its Params select columns."""
        if "pValueThreshold" not in self.settings:
            return Space(self.encoder)
        return select_space(self.table, self.encoder, self.settings, self.spark_work)

    @cached_property
    def slots(self) -> Slots:
        schema, values = self.table.schema, self.table.sample["values"]
        inherited, leader = np.zeros(schema.width, dtype=bool), np.arange(schema.width)
        for feature, span in schema.spans():
            for start, stop in feature.blocks:
                block = slice(span.start + start, span.start + stop)
                inherited[block], leader[block] = True, block.start
        whole = ((values == np.rint(values)) | np.isnan(values)).all(axis=0)
        return Slots(whole & ~inherited, inherited, leader)

    def shared(self, name: str, learn: Callable[[], Any]) -> Any:
        """Something that learners learn from these rows once."""
        if name not in self._shared:
            self._shared[name] = learn()
        return self._shared[name]

    def clusters(self, k: int | None) -> Clusters:
        """A fold finds its own centres, but as many as the elbow gave on all training rows."""
        if k is None and self._whole:
            of_whole = self._whole.clusters(None)
            return replace(self.clusters(len(of_whole)), elbow=of_whole.elbow)
        if k not in self._clusters:
            settings = self.settings
            self._clusters[k] = cluster_majority(
                self.table, self.space, k, settings["maxK"], settings["elbowRows"], settings["seed"], self.spark_work
            )
        return self._clusters[k]

    def rows_of(self, index: int) -> Rows:
        """The rows of a class that is to grow, in the engine's place."""
        return self.settle(self.table.of_class(index))

    def settle(self, rows: Rows) -> Rows:
        return self.spark_work.on_spark(rows).materialise() if self.spark_work else LocalRows(rows.collect())
