"""Steps 1 and 2 together: the space in which rows are near or far."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mcbc_spark.features.correlation import correlations
from mcbc_spark.features.encoder import Encoder
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.selection import anova, class_moments, correlated_columns, significant_columns
from mcbc_spark.runtime.rows import LocalRows, Rows, bounded_blocks
from mcbc_spark.runtime.workspace import Workspace


@dataclass(frozen=True)
class Space:
    encoder: Encoder
    selected: np.ndarray | None = None
    """The encoder's coordinates that are kept; None for all."""
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Space":
        selected = None if saved["selected"] is None else np.array(saved["selected"], dtype=np.int64)
        return cls(Encoder.from_json(saved["encoder"]), selected, saved["left_out"])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        points = self.encoder(values)
        if not points.shape[1]:  # nothing varies among these training rows, so all rows are equally near
            return np.zeros((len(values), 1), dtype=np.float32)
        return points if self.selected is None else points.take(self.selected, axis=1)

    def locate(self, rows: Rows) -> Rows:
        return rows.add("point", lambda block: self(block["values"]))

    def points(self, rows: Rows) -> Rows:
        return rows.map(lambda block: {"key": block["key"], "point": self(block["values"])})

    @property
    def width(self) -> int:
        """At most."""
        return len(self.encoder.centre)

    @property
    def sources(self) -> list[dict[int, float]]:
        """The slots behind each coordinate: none for a principal component."""
        if self.encoder.components is not None:
            return []
        slots = self.encoder.slots
        return [{slot: 1.0} for slot in (slots if self.selected is None else slots[self.selected]).tolist()]


def fit_encoder(table: Table, settings: Mapping[str, Any]) -> Encoder:
    scaling = "plain" if settings.get("preset") == "paper" else "robust"
    if not settings.get("standardize", True):
        scaling = "none"
    return Encoder.fit(table, settings.get("maxLevels", 1), settings.get("pcaComponents"), scaling)


def select_space(table: Table, encoder: Encoder, settings: Mapping[str, Any], spark_work: Workspace | None) -> Space:
    """Prune correlated coordinates, then those that fail the test against the label."""
    everything = Space(encoder)
    if len(encoder.centre) < 2:
        return everything
    moments = sum(
        class_moments(encoder(block["values"]), block["class"], len(table.counts))
        for block in bounded_blocks(table.sample, 2**20)
    )
    relevance, p_values = anova(np.asarray(moments))
    bound = settings["correlationRows"]
    rows = LocalRows(table.uniform_sample(bound)) if bound else table.rows
    repeats = correlated_columns(
        correlations(everything.points(rows), spark_work), relevance, settings["correlationThreshold"]
    )
    unpruned = np.setdiff1d(np.arange(len(relevance)), list(repeats))
    selected = unpruned[significant_columns(p_values[unpruned], settings["pValueThreshold"])]
    if encoder.components is not None:
        return Space(encoder, selected)
    owners = np.array(table.schema.owners(), dtype=object)[encoder.slots]
    reasons = {owners[at]: f"p-value {p_values[at]:.2g}" for at in np.argsort(-p_values)}
    reasons |= {
        owners[at]: f"correlated with {owners[kept]!r}" for at, kept in repeats.items() if owners[at] != owners[kept]
    }
    represented = set(owners[selected])
    return Space(encoder, selected, {name: reasons[name] for name in dict.fromkeys(owners) if name not in represented})
