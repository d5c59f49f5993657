"""Each row's nearest other rows, of any class: what the cleaning samplers decide by."""

from dataclasses import replace

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import hash_rows, rehash, uniform
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.neighbors.in_memory import exact_neighbors
from mcbc_spark.core.neighbors.recall import tuned_to
from mcbc_spark.core.neighbors.search import Index, build_index
from mcbc_spark.core.prepared import Prepared

APPROXIMATE = "Neighbours came from an IVF index, so a few rows may differ from an exact search's. See neighborRecall."
_TIE_BREAK = 1e-12
"""The most that is added to a squared distance, as a part of a point's usual squared length."""
_ROUNDING = 1e-5


def labelled_points(prepared: Prepared) -> Rows:
    """The rows with a `point`, and an `identity` that those of one class at one point share.

    Its last coordinate is 0. As a reference, a row has its `tie` there, so that of equally near rows the same one
    always comes first, and the commoner class before the rarer.
    """
    data, distances, classes = prepared.data, prepared.distances, len(prepared.data.counts)
    lengths = np.square(distances(data.sample_by_class(1_000).values), dtype=np.float64).sum(axis=1)
    slight = _TIE_BREAK * (np.median(lengths) or 1.0)

    def located(batch: Batch) -> Batch:
        point = distances(batch.values)
        identity = rehash(hash_rows(point) ^ batch.label, "identity")
        tie = np.sqrt(slight * (batch.label + uniform(identity, "ties") / 2) / classes).astype(np.float32)
        kept = batch.only("key", "label", "feature_hash", "synthetic")
        return kept.add(point=np.pad(point, [(0, 0), (0, 1)]), identity=identity, tie=tie)

    return prepared.backend.hold(data.rows.map(located), data.counts.sum() * data.row_bytes)


def nearest(queries: Rows, count: int, index: Index, reference_count: int, config: Config, notes: list[str]) -> Rows:
    """As `Index.nearest`, at the recall that the config asks for."""
    index = tuned_to(queries, count, index, reference_count, config)
    if index.centres is not None and index.probes < len(index.centres) and APPROXIMATE not in notes:
        notes.append(APPROXIMATE)
    return index.nearest(queries)


class Neighborhoods:
    def __init__(self, points: Rows, counts: np.ndarray, k: int, config: Config, notes: list[str]) -> None:
        self._points, self._counts, self._config, self._notes = points, counts, config, notes
        self._index = build_index(points.map(_as_reference), k + 1, ["identity", "label"], config)

    def of(self, queries: Rows) -> Rows:
        """Some of the points, with the `near_identity` and `near_label` of their k nearest others; -1 for none."""
        queries = queries.cached()
        if not (count := queries.extent()[0]):
            return queries
        found = nearest(queries, count, self._index, int(self._counts.sum()), self._config, self._notes)
        return found.map(_without_itself).cached()

    def maybe_mixed(self, classes: list[int]) -> Rows:
        """The rows of these classes, less many that surely have only their own class for neighbours.

        A row's neighbours within its own partition bound how far its true ones lie. Most rows of the commonest class
        have no other class that near, which is quick to see where the other classes are small.
        """
        points, others = self._points, int(self._counts[1:].sum())
        rows = points.filter(lambda batch: np.isin(batch.label, classes))
        centres = self._index.centres
        if centres is None or others > self._config.exact_rows or others * centres[0].nbytes > limits.BROADCAST_BYTES:
            return rows
        rare = points.filter(lambda batch: batch.label > 0).map(_as_reference).collect().point

        def near_a_rare_row(batch: Batch) -> Batch:
            reach = batch["distance"][:, -1] * (1 + _ROUNDING)
            near = exact_neighbors(batch.point, rare, 1)[0][:, 0] <= reach
            return batch.without("distance").take(near | (batch.label > 0))

        return replace(self._index, probes=1, carry=()).nearest(rows).map(near_a_rare_row)


def _as_reference(batch: Batch) -> Batch:
    return batch.add(point=np.column_stack([batch.point[:, :-1], batch["tie"]]))


def _without_itself(batch: Batch) -> Batch:
    """Where the row is not among those found, as many others are just as near, and the last one goes."""
    itself = batch["near_identity"] == batch["identity"][:, None]
    itself[:, -1] = True
    others = np.arange(itself.shape[1]) != itself.argmax(axis=1)[:, None]
    labels = np.where(np.isfinite(batch["distance"]), batch["near_label"], -1)
    return batch.without("point", "distance").add(
        near_identity=batch["near_identity"][others].reshape(len(batch), -1),
        near_label=labels[others].reshape(len(batch), -1),
    )
