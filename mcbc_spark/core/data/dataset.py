"""Labelled rows, wherever they are, with their counts and a bounded sample in process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.hashing import position
from mcbc_spark.core.data.labels import Labels
from mcbc_spark.core.data.rows import LocalRows, Mask, Rows
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.errors import TableChanged


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    labels: Labels
    rows: Rows
    counts: np.ndarray
    """Rows of each class."""
    weights: np.ndarray
    """Total weight of each class."""
    sample: Batch
    """The rows whose key lies below their class's rate, in key order. Negative sampling leaves it as it is."""
    sample_rates: np.ndarray
    row_bytes: int
    has_weights: bool = False
    """Whether the user gave weights, of which some may be 0."""
    minorities: Batch | None = None
    """All rows but the largest class's, where the pass that drew the sample brought them along."""
    time_column: str | None = None

    def map(self, change: Callable[[Batch], Batch]) -> "Dataset":
        """The same rows, with other columns."""
        sample = change(self.sample) if self.sample else self.sample
        same = isinstance(self.rows, LocalRows) and self.rows.batch is self.sample
        minorities = self.minorities and change(self.minorities)
        return replace(
            self, rows=LocalRows(sample) if same else self.rows.map(change), sample=sample, minorities=minorities
        )

    def with_rows(self, rows: Rows) -> "Dataset":
        counts, weights = rows.class_totals(len(self.counts))
        return replace(self, rows=rows, counts=counts, weights=weights, minorities=None)

    def where(self, wanted: Mask) -> "Dataset":
        return self.subsets([wanted])[0]

    def subsets(self, masks: Sequence[Mask]) -> "list[Dataset]":
        """One pass counts the rows of all."""
        classes = len(self.counts)

        def tally(batch: Batch) -> np.ndarray:
            counted = batch.only("label", "weight")
            return np.array([counted.take(wanted(batch)).class_totals(classes) for wanted in masks])

        def subset(wanted: Mask, totals: np.ndarray) -> Dataset:
            rows, sample = self.rows.filter(wanted), self.sample.take(wanted(self.sample))
            return replace(
                self, rows=rows, counts=totals[0].astype(int), weights=totals[1], sample=sample, minorities=None
            )

        return list(map(subset, masks, np.zeros((len(masks), 2, classes)) + self.rows.total(tally)))

    def require_unchanged(self) -> None:
        """Stop unless the rare rows of the sample, which an earlier pass drew, are among the rows as they were."""
        rates = self.sample_rates

        def sampled(batch: Batch) -> np.ndarray:
            return (batch.label > 0) & (position(batch.key) < rates[batch.label])

        now, then = (rows.only("key", "label").filter(sampled) for rows in (self.rows, LocalRows(self.sample)))
        if now.fingerprint() != then.fingerprint():
            raise TableChanged

    def constant_features(self) -> np.ndarray:
        """Those that hold one value, or none, throughout the sample."""
        values = self.sample.values
        return np.isnan(values).all(axis=0) | (values == values[0]).all(axis=0)

    def of_class(self, index: int) -> Rows:
        return (LocalRows(self.minorities) if index and self.minorities else self.rows).of_class(index)

    def sample_of_class(self, index: int, most: int) -> Batch:
        return self.sample.take(np.flatnonzero(self.sample.label == index)[:most])

    def sample_by_class(self, most: int) -> Batch:
        return concat(self.sample_of_class(index, most) for index in range(len(self.counts)))

    def uniform_sample(self, most: int) -> Batch:
        """Rows in the table's own proportions."""
        below_every_rate = int(np.searchsorted(position(self.sample.key), self.sample_rates.min()))
        return self.sample.take(np.arange(min(most, below_every_rate)))
