"""The user's table as keyed rows, counted in one pass. The JVM hashes and filters; the encoders interpret."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core import limits
from mcbc_spark.core.data.labels import ClassOf, Found, Labels, assign_classes
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column, quoted
from mcbc_spark.spark.context import ExecutionContext, refusal
from mcbc_spark.spark.reading.duplicates import number_duplicates
from mcbc_spark.spark.reading.labels import as_stored, class_column, cut_of, label_column
from mcbc_spark.spark.reading.values import Values, kind_of, values_of

_BUCKETS = 4096
_TOLERATED_DUPLICATION = 1.25
_TELLING_COLUMNS = 4

Classify = Callable[[Found], tuple[Labels, ClassOf]]


@dataclass(frozen=True)
class ClassCounts:
    labels: Labels
    class_of: ClassOf
    counts: np.ndarray
    weights: np.ndarray
    unlabelled: int
    text_bytes: int
    """Of an average row, in the categories and in what is passed through."""
    duplication: float
    """How many rows have the features of the average row, itself included, in the worst class."""


class Scan:
    """Builds the columns that everything else reads from the table."""

    def __init__(self, frame: DataFrame, schema: Schema, roles: Roles, positive: Any, seed: int) -> None:
        self.frame, self.roles, self._schema, self._positive, self._seed = frame, roles, schema, positive, seed
        self.values = values_of(frame, schema) if schema.columns else Values(F.lit(0))
        self.feature_hash = self._hash(*self.values.comparable(self.values.column))
        self.label = label_column(frame, roles.label, positive) if roles.label else F.lit(0)
        self.weight = weight_column(frame, roles.weight)

    def count(
        self, *, many_classes: bool = False, texts: Sequence[str] = (), like: Classify | None = None
    ) -> ClassCounts:
        """Also finds whether duplicates are many enough to need numbers, and how long the columns `texts` are."""

        def classify(found: Found) -> tuple[Labels, ClassOf]:
            if name := self.roles.label:
                positive, is_cut = as_stored(self.frame, name, self._positive), cut_of(self.frame, name, self._positive)
                return assign_classes(name, found, positive, is_cut=bool(is_cut), many=many_classes)
            if not found:
                raise UsageError("The table has no rows. Check the path and any filter.")
            return Labels("", ["all"], [0.0]), {0: 0}

        fractions = [one for one in self._schema.used if one.kind == "number" and one.type in ("double", "float")]
        if len(fractions) >= _TELLING_COLUMNS and self._schema.width >= 3 * _TELLING_COLUMNS:
            # Rows that differ in a few columns are no duplicates, and then the others need not be read.
            telling = Schema(fractions[:: len(fractions) // _TELLING_COLUMNS][:_TELLING_COLUMNS])
            counted = self._count(self._hash(values_of(self.frame, telling).column), like or classify, texts)
            if counted.duplication <= _TOLERATED_DUPLICATION:
                return counted
        return self._count(self.feature_hash, like or classify, texts)

    def _count(self, feature_hash: Column, classify: Classify, texts: Sequence[str]) -> ClassCounts:
        lengths = ", ".join(f"coalesce(octet_length({quoted(name)}), 0)" for name in texts)
        text_bytes = F.expr(f"aggregate(array({lengths}), 0L, (total, one) -> total + one)") if texts else F.lit(0)
        # Unchecked here, where rows without a label are still among the others.
        weight = F.nanvl(column(self.roles.weight).cast("double"), F.lit(None)) if self.roles.weight else self.weight
        buckets = self.frame.groupBy(self.label.alias("label"), feature_hash.bitwiseAND(_BUCKETS - 1).alias("bucket"))
        sums = buckets.agg(
            F.count(F.lit(1)).alias("rows"), F.sum(weight).alias("weight"), F.sum(text_bytes).alias("text")
        )
        totals = sums.groupBy("label").agg(F.sum("rows"), F.sum("weight"), F.sum(F.pow("rows", 2)), F.sum("text"))
        found = totals.limit(limits.MAX_LABEL_VALUES + 1).collect()
        labels, class_of = classify({label: rows for label, rows, *_ in found})
        by_class, all_rows = np.zeros((len(labels.names), 3)), sum(row[1] for row in found)
        for label, rows, total_weight, squares, _ in found:
            if label in class_of:
                # Duplicates fall into one bucket, so the buckets' excess variance measures them without a shuffle.
                by_class[class_of[label]] += rows, total_weight or 0.0, squares - rows**2 / _BUCKETS
        counts, text_length = by_class[:, 0].astype(np.int64), sum(row[-1] for row in found) // all_rows
        duplication = float((by_class[:, 2] / np.maximum(counts, 1)).max())
        return ClassCounts(
            labels, class_of, counts, by_class[:, 1], all_rows - int(counts.sum()), text_length, duplication
        )

    def keyed(self, context: ExecutionContext, counted: ClassCounts, passthrough: Sequence[str] = ()) -> DataFrame:
        """The labelled rows, with the columns of a `Batch`."""
        label, has_duplicates = class_column(self.label, counted.class_of), counted.duplication > _TOLERATED_DUPLICATION
        named, roles = {"values": self.values.column, "label": label, "weight": self.weight}, self.roles
        if roles.time:
            named["time"] = required(time_column(self.frame, roles.time), roles.time, "time")
        for alias, name in (("group_hash", roles.group), ("row_id", has_duplicates and roles.id)):
            if isinstance(name, str):
                named[alias] = F.when(column(name).isNotNull(), self._hash(column(name)))
        if roles.scores:
            named["given_scores"] = F.array(*(number_column(self.frame, name, "score") for name in roles.scores))
        if passthrough:
            named["passthrough"] = F.expr(
                f"struct({', '.join(f'{quoted(n)} AS p{i}' for i, n in enumerate(passthrough))})"
            )
        rows = self.frame.where(label.isNotNull()).select([one.alias(name) for name, one in named.items()])
        rows = rows.withColumn("feature_hash", self._hash(*self.values.comparable(F.col("values"))))
        rows = rows.withColumns(
            {"key": F.xxhash64("feature_hash", *list(named)[1:]), "fold_group": F.col("feature_hash")}
        )
        if has_duplicates:
            one_category = [one.kind for one in self._schema.used] == ["level"]
            rows = number_duplicates(context, rows, one_category=one_category).drop("row_id")
        by_group = {
            "fold_group": F.coalesce("group_hash", "fold_group"),
            "group_hash": F.coalesce("group_hash", F.lit(0)),
        }
        return rows.withColumns(by_group) if roles.group else rows

    def _hash(self, *of: Column) -> Column:
        return seeded_hash(self._seed, *of)


def seeded_hash(seed: int, *of: Column) -> Column:
    return F.xxhash64(F.lit(seed).cast("long"), *of)


def weight_column(frame: DataFrame, name: str | None) -> Column:
    if name is None:
        return F.lit(1.0)
    weight = number_column(frame, name, "weight")
    invalid = refusal(f"The weight column {name!r} has a negative or infinite value. Fix or drop that row.")
    return F.when((weight >= 0) & (weight < float("inf")), weight).otherwise(invalid)


def time_column(frame: DataFrame, name: str) -> Column:
    """Dates and timestamps in days."""
    kind = kind_of(frame.schema[name].dataType)
    if kind not in ("number", "date", "timestamp"):
        raise UsageError(f"The time column {name!r} must hold dates, timestamps or numbers. Cast it.")
    return column(name).cast("double") if kind == "number" else F.unix_micros(column(name).cast("timestamp")) / 864e8


def number_column(frame: DataFrame, name: str, role: str) -> Column:
    if kind_of(frame.schema[name].dataType) != "number":
        raise UsageError(f"The {role} column {name!r} does not hold numbers. Cast it.")
    return required(column(name).cast("double"), name, role)


def required(number: Column, name: str, role: str) -> Column:
    missing = refusal(f"The {role} column {name!r} has a missing value. Fill or drop that row.")
    return F.coalesce(F.nanvl(number, F.lit(None)), missing)
