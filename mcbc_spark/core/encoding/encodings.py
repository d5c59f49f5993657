"""Features that are added to a row's values: from several columns, from the sample, or from other rows' labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import NumberEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.encoding.parts import Parts


@dataclass(frozen=True)
class Encoding(ABC):
    kind: ClassVar[str]
    """Its name in a saved model."""

    features: Sequence[int]
    """Those that it reads."""

    @property
    def width(self) -> int:
        return 1

    @abstractmethod
    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        """A matrix of `width` columns. What is learned from labels differs by the row's cross-fitting `part`."""

    @abstractmethod
    def describe(self, others: Sequence[str]) -> str:
        """What it adds to one of its columns, for the summary. `others` names its other columns."""


@dataclass(frozen=True)
class Rescaling:
    """Trees work in 32 bits, which would lose a number that is huge, tiny, or far from 0 for its spread."""

    features: Sequence[int] = ()
    offsets: Sequence[float] = ()
    scales: Sequence[float] = ()


@dataclass(frozen=True)
class Encodings:
    added: Sequence[Encoding] = ()
    hidden: Sequence[int] = ()
    """The features that learners see only through what is added."""
    rescaling: Rescaling = field(default_factory=Rescaling)
    parts: Parts | None = None
    """None once they are frozen: every row is then encoded from all training rows."""

    def __bool__(self) -> bool:
        return bool(self.added or self.hidden or self.rescaling.features)

    def __call__(self, batch: Batch) -> Batch:
        if not self:
            return batch
        part = self.parts.of(batch) if self.parts else np.zeros(len(batch), dtype=np.int64)
        values = np.concatenate([batch.values, *(one(batch, part) for one in self.added)], axis=1, dtype=np.float64)
        if rescaled := list(self.rescaling.features):
            with np.errstate(over="ignore"):
                values[:, rescaled] = (values[:, rescaled] - self.rescaling.offsets) / self.rescaling.scales
        values[:, list(self.hidden)] = np.nan
        return batch.without(*(name for name in batch.columns if name.startswith("text"))).add(values=values)

    def applied_to(self, data: Dataset) -> Dataset:
        if not self:
            return data
        schema = self.schema_after(data.schema)
        row_bytes = data.row_bytes + 8 * (schema.width - data.schema.width)
        return replace(data.map(self), schema=schema, row_bytes=row_bytes)

    def schema_after(self, schema: Schema) -> Schema:
        """An added feature has the name of the first column that it reads."""
        names = schema.source_columns()
        return Schema(schema.columns + [NumberEncoder(names[a.features[0]], "double", a.width) for a in self.added])

    def sources(self, schema: Schema) -> list[Sequence[int]]:
        """The schema's features behind each encoded one."""
        return [[at] for at in range(schema.width)] + [one.features for one in self.added for _ in range(one.width)]

    def unread_columns(self, schema: Schema) -> list[str]:
        unread = set(self.hidden).difference(*(one.features for one in self.added))
        return [column.name for column, span in schema.spans() if unread.issuperset(range(span.start, span.stop))]

    def descriptions(self, schema: Schema) -> dict[str, list[str]]:
        names, by_column = schema.source_columns(), dict[str, list[str]]()
        for one in self.added:
            for feature in one.features:
                others = [names[other] for other in one.features if other != feature]
                by_column.setdefault(names[feature], []).append(one.describe(others))
        return by_column
