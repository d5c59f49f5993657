"""A user's table as it was read, and what became of each column."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from mcbc_spark.core.cautions import leaks
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.history.definition import History
from mcbc_spark.report.facts import ColumnFacts

_WORRYING_UNLABELLED_SHARE = 0.1


@dataclass(frozen=True)
class Source:
    data: Dataset
    roles: Roles
    column_order: list[str]
    dropped: dict[str, str]
    """Why each other column is no feature."""
    unlabelled: int
    notes: list[str]
    named: Collection[str]
    """The features that the user asked for by name."""
    dated: bool = field(default=False, kw_only=True)
    """Whether the rows' `time` is in days since 1970."""
    history: History | None = field(default=None, kw_only=True)

    @property
    def schema(self) -> Schema:
        """Without the columns that turned out to be of no use, which scoring therefore does not need."""
        return self.data.schema.without(self.dropped)

    def without_unread(self, encodings: Encodings) -> "Source":
        """Drops the columns in which the fit found no signal, unless that would leave none."""
        unread = {
            name: "the time column" if name == self.roles.time else "no signal found"
            for name in encodings.unread_columns(self.data.schema)
            if name not in self.named
        }
        return replace(self, dropped=unread | self.dropped) if self.schema.without(unread).used else self

    def column_facts(self, left_out_of_distances: dict[str, str], encodings: Encodings | None = None) -> ColumnFacts:
        spans = {c.name: (c, span) for c, span in self.schema.spans() if c.kind != "unused"}
        encodings, values = encodings or Encodings(), self.data.sample.values
        added = encodings.descriptions(self.schema)
        added |= {name: ["no signal found"] for name in encodings.unread_columns(self.schema)}
        used = {
            name: ", ".join([spans[name][0].describe(values[:, spans[name][1]]), *added.get(name, ())])
            for name in self.column_order
            if name in spans
        }
        return ColumnFacts(used, self.dropped, {n: why for n, why in left_out_of_distances.items() if n in used})

    def warnings(self) -> list[str]:
        return leaks(self.data) + self.warnings_of_reading()

    def warnings_of_reading(self) -> list[str]:
        share = self.unlabelled / (self.unlabelled + self.data.counts.sum())
        if share < _WORRYING_UNLABELLED_SHARE:
            return []
        return [
            f"{share:.0%} of the rows have no label, and nothing is learned from them. "
            "If no label means the common class, fill it in."
        ]


def empty_columns(data: Dataset) -> dict[str, str]:
    missing, constant = np.isnan(data.sample.values[0]), data.constant_features()
    return {
        column.name: "no values" if missing[span].all() else "constant"
        for column, span in data.schema.spans()
        if column.kind != "unused" and constant[span].all()
    }
