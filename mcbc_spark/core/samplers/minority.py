"""The steps that over-samplers take on a class that is to grow. Each adds columns to its rows."""

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.neighbors.joins import distinct
from mcbc_spark.core.neighbors.search import broadcast_search, build_index
from mcbc_spark.core.numeric import nearest_centre
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.samplers.allocation import allocate
from mcbc_spark.core.samplers.interpolation import FeatureRules, Interpolation
from mcbc_spark.core.samplers.synthesis import Synthetic
from mcbc_spark.errors import UsageError

_ROWS_TO_FIT_PARTITIONS_ON = 10_000


class Minority:
    def __init__(self, prepared: Prepared, label: int, config: Config, notes: list[str], bag: int = 0) -> None:
        self.prepared, self.label, self.config, self.notes, self.bag = prepared, label, config, notes, bag
        self.name, self.count = prepared.data.labels.names[label], int(prepared.data.counts[label])
        self.rows = prepared.backend.hold(prepared.data.of_class(label), self.count * prepared.data.row_bytes)
        self.centres = np.zeros((1, 0))

    def add_points(self) -> None:
        if self.count < 2 and not self.prepared.for_training:
            raise UsageError(
                f"The class {self.name!r} has {self.count} row, and a synthetic row needs two parents. "
                "Add rows, or use RandomOverSampler."
            )
        self.rows = self.prepared.distances.with_points(self.rows)

    def add_majority_share(self, neighbors: int, among: Dataset | None = None) -> None:
        """Add `majority_share`: the share of a row's nearest other rows that are not of its class."""

        def with_share(batch: Batch) -> Batch:
            itself = batch["near_key"] == batch.key[:, None]
            itself &= np.cumsum(itself, axis=1) == 1
            counted = _first(~itself & np.isfinite(batch["distance"]), neighbors)
            others = counted & (batch["near_label"] != batch.label[:, None])
            share = others.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
            return batch.without("distance", "near_key", "near_label").add(majority_share=share)

        data, distances, config = among or self.prepared.data, self.prepared.distances, self.config
        everyone, k, carry = distances.with_points(data.rows), neighbors + 1, ["key", "label"]
        query_bytes = self.count * len(distances.standardizer.centre) * 4
        if everyone.is_local or self.count > config.exact_rows or query_bytes > limits.BROADCAST_BYTES:
            found = build_index(everyone, k, carry, config, self.count).nearest(self.rows)
        else:
            sample = distances(data.uniform_sample(_ROWS_TO_FIT_PARTITIONS_ON).values)
            found = broadcast_search(self.rows, everyone, int(data.counts.sum()), sample, k, carry, config)
        self.rows = self.prepared.backend.hold(found.map(with_share), self.count * data.row_bytes)

    def keep_within(self, centres: np.ndarray) -> None:
        """Add `cluster`, the nearest of these centres, which a row's neighbours will share."""
        self.centres = centres
        self.rows = self.rows.add("cluster", lambda batch: nearest_centre(batch.point, centres))

    def with_neighbors(self) -> Rows:
        """The rows with `neighbors` (keys), `neighbor_count` and `spacing`, the mean distance to them.

        A row's copies are no neighbours, and a row with no other to go to is its own. Neighbours share the
        row's cluster, unless it is alone there.
        """
        rows, wanted, apart = self.rows, self.config.num_neighbors, 0.0
        if len(self.centres) > 1:
            # Clusters are set far apart on axes of their own, so one search finds those in the same one first.
            apart = _beyond_every_distance(rows)
            axes = np.eye(len(self.centres), dtype=np.float32) * np.float32(apart)
            rows = rows.add("point", lambda batch: np.hstack([batch.point, axes[batch["cluster"]]]))
        else:
            rows = rows.add("cluster", lambda batch: np.zeros(len(batch), dtype=np.int64))
        carry = ["key", "feature_hash", "cluster"]
        references = distinct(rows.only("point", *carry), lambda batch: batch.feature_hash)
        index = build_index(references, wanted + 1, carry, self.config, self.count)
        if index.k == 1:
            self.notes.append(f"All rows of {self.name!r} are identical, so its new rows are copies.")
        elif index.k <= wanted:
            self.notes.append(
                f"{self.name!r} has few distinct rows, so {index.k - 1} neighbours were used, not {wanted}."
            )

        def choose(batch: Batch) -> Batch:
            others = (batch["near_feature_hash"] != batch.feature_hash[:, None]) & np.isfinite(batch["distance"])
            same_cluster = batch["near_cluster"] == batch["cluster"][:, None]
            usable = _first(others & (same_cluster | ~(others & same_cluster).any(axis=1, keepdims=True)), wanted)
            found = usable.sum(axis=1)
            distances = np.sqrt(
                np.maximum(np.where(usable, batch["distance"], 0) ** 2 - 2 * apart**2 * ~same_cluster, 0)
            )
            neighbors = np.take_along_axis(batch["near_key"], np.argsort(~usable, axis=1, kind="stable"), axis=1)
            return batch.only("key", "majority_share", "cluster").add(
                neighbors=np.where(found[:, None] > 0, neighbors[:, :wanted], batch.key[:, None]),
                neighbor_count=np.maximum(found, 1),
                spacing=distances.sum(axis=1) / np.maximum(found, 1),
            )

        return self.prepared.backend.hold(
            index.nearest(rows.map(lambda b: b.without("values", "passthrough"))).map(choose)
        )

    def grow(self, base_rows: Rows, count: int, weight_factor: float, interpolation: Interpolation) -> Synthetic:
        """Plan `count` rows, from base rows in proportion to their `share`."""
        if count > limits.MAX_SYNTHETIC_ROWS:
            raise UsageError(
                f"{count:,} synthetic rows are past the limit of {limits.MAX_SYNTHETIC_ROWS:,}. Ask for fewer."
            )
        if not base_rows.total(lambda batch: batch["share"].sum()) > 0:
            self.notes.append(f"No row of {self.name!r} meets this method's rule for base rows, so all are used.")
            base_rows = base_rows.add("share", lambda batch: np.ones(len(batch)))
        data = self.prepared.data
        if self.prepared.for_training and base_rows.is_local:
            limits.require_room_on_driver(
                count * data.row_bytes, "The synthetic rows", 'Ask for fewer, or use engine="spark".'
            )
        allocated, rules = allocate(base_rows, count, self.bag), FeatureRules.of(data)
        seed = self.config.seed ^ self.bag << 32
        return Synthetic(self.label, count, allocated, self.rows, rules, interpolation, weight_factor, seed)


def _first(mask: np.ndarray, count: int) -> np.ndarray:
    return mask & (np.cumsum(mask, axis=1) <= count)


def _beyond_every_distance(rows: Rows) -> float:
    """A power of two."""

    def by_magnitude(batch: Batch) -> np.ndarray:
        lengths = np.linalg.norm(batch.point.astype(np.float64), axis=1)
        return np.bincount(np.frexp(lengths)[1].clip(0, 99), minlength=100)

    return float(2.0 ** (np.flatnonzero(rows.total(by_magnitude))[-1] + 1))
