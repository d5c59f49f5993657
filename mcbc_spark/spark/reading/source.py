"""The first passes over a user's table: resolve its columns, count it, and sample it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core import limits
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import position
from mcbc_spark.core.data.labels import ClassOf, Found, Labels, match_classes, meaning
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.core.review import review_columns, with_review
from mcbc_spark.core.source import Source, empty_columns
from mcbc_spark.errors import TableChanged, UsageError
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.reading.labels import class_column
from mcbc_spark.spark.reading.resolve import learns_encodings, require_features, resolve_columns
from mcbc_spark.spark.reading.scan import ClassCounts, Scan
from mcbc_spark.spark.reading.values import kind_of, values_of
from mcbc_spark.spark.rows import SparkRows
from mcbc_spark.spark.stability import cached_if_it_changes, pinned

_NAMING_FEATURES = ("inputCols", "categoricalCols", "textCols")
_KEY_BYTES = 48
_MODEST_SAMPLE_ROWS = 100_000
"""A larger sampleRows is a wish that wide rows do not cut down."""


@dataclass(frozen=True)
class SparkSource(Source):
    scan: Scan
    class_of: ClassOf
    passthrough: list[str]
    idle: list[str]
    """Warnings of column Params that have no effect."""

    @property
    def row_class(self) -> Column:
        return class_column(self.scan.label, self.class_of)

    def warnings_of_reading(self) -> list[str]:
        return self.idle + super().warnings_of_reading()


def require_dataframe(table: object) -> None:
    # Before Spark 4, Connect's DataFrame is no subclass of the classic one.
    if not isinstance(table, DataFrame) and type(table).__module__ != "pyspark.sql.connect.dataframe":
        kind = f"{type(table).__module__.partition('.')[0]}.{type(table).__name__}"
        remedy = "table.to_spark()" if hasattr(type(table), "to_spark") else "spark.createDataFrame(table)"
        raise UsageError(f"A Spark DataFrame is needed, not a {kind}. Convert it with {remedy}.")


def read_table(
    context: ExecutionContext,
    frame: DataFrame,
    settings: Mapping[str, Any],
    *,
    many_classes: bool = False,
    passthrough: Callable[[Schema, Roles], list[str]] | None = None,
    keep_order: bool = False,
    joins_back: bool = False,
) -> SparkSource:
    """`settings` are a stage's Params. `passthrough` names columns that a sampler needs in their own types.

    Features are sorted by name, so that the columns' order changes no result, unless `keep_order` is set.
    """
    if frame.isStreaming:
        raise UsageError("A stream cannot be fitted on. Fit on a stored table; the model can then score a stream.")
    every_column, roles, unused = resolve_columns(frame, settings)
    features = ColumnNames(c.name for c in every_column.columns)
    listed = [(param, name) for param in _NAMING_FEATURES for name in settings.get(param) or ()]
    named = {features.find(name, param) for param, name in listed if name in features}
    idle = [
        f"{param} has no effect on {name!r}, which is no feature."
        for param, name in listed
        if name not in features and param != "inputCols"
    ]
    how = {"learns": learns_encodings(settings), "finds_serials": settings.get("preset") != "paper"}

    def read(frame: DataFrame) -> SparkSource:
        schema, dropped = every_column if keep_order else every_column.sorted(), unused
        while True:
            context.progress("Counting the rows")
            scan = Scan(frame, schema, roles, settings.get("positiveLabel"), settings["seed"])
            carried = passthrough(schema, roles) if passthrough else []
            texts = [
                n for n in (*carried, *(c.name for c in schema.used)) if kind_of(frame.schema[n].dataType) == "category"
            ]
            counted = scan.count(many_classes=many_classes, texts=texts)
            context.progress(f"Sampling {counted.counts.sum():,} rows")
            keyed = scan.keyed(context, counted, carried)
            data = _sampled(context, scan, keyed, schema, counted, settings, carried if passthrough else None)
            review = review_columns(data, named, **how)
            if not review.changes_values:
                break
            # An id makes copies look different, which would let them straddle folds: read again without it.
            dropped, schema = dropped | review.ids, review.schema
            require_features(schema, dropped, settings)
        data = with_review(data, review)
        if not data.rows.is_local:
            data = replace(data, rows=SparkRows.of_frame(context, keyed, values_of(frame, review.schema).decode))
        dropped = dropped | empty_columns(data)
        require_features(schema.without(dropped), dropped, settings)
        dated = bool(roles.time) and kind_of(frame.schema[roles.time or ""].dataType) != "number"
        facts = frame.columns, dropped, counted.unlabelled, review.notes, named
        return SparkSource(data, roles, *facts, scan, counted.class_of, carried, idle, dated=dated)

    return cached_if_it_changes(context, pinned(context, frame, joins_back=joins_back), read)


def read_like(context: ExecutionContext, source: SparkSource, frame: DataFrame, seed: int) -> Rows:
    """Another table's labelled rows, read with the source's features, which it must have, and its classes."""
    roles, known, labels = source.roles, ColumnNames(frame.columns), source.data.labels
    label, weight = (
        name and known.find(name, f"the {role} of the test table")
        for role, name in (("label", roles.label), ("weight", roles.weight))
    )
    group, row_id = (known.find(name, name) if name and name in known else None for name in (roles.group, roles.id))
    scores = tuple(known.find(name, "a score in the test table") for name in roles.scores)

    def as_in_training(found: Found) -> tuple[Labels, ClassOf]:
        class_of = match_classes(f"{label}", found, {meaning(value): at for value, at in source.class_of.items()}, None)
        if absent := [name for at, name in enumerate(labels.names) if at not in class_of.values()]:
            raise UsageError(f"The test table has no row of the class {absent[0]!r}. Give it rows of both classes.")
        return labels, class_of

    scan = Scan(
        pinned(context, frame),
        source.data.schema,
        Roles(label, weight, group, None, row_id, scores),
        labels.names[1],
        seed,
    )
    return SparkRows.of_frame(context, scan.keyed(context, scan.count(like=as_in_training)), scan.values.decode)


def _sampled(
    context: ExecutionContext,
    scan: Scan,
    keyed: DataFrame,
    schema: Schema,
    counted: ClassCounts,
    settings: Mapping[str, Any],
    passthrough: list[str] | None,
) -> Dataset:
    counts, wanted = counted.counts, settings["sampleRows"]
    decode = replace(scan.values.decode, every_text=True)
    row_bytes = 8 * (schema.width + len(passthrough or ())) + _KEY_BYTES
    sent_bytes = row_bytes + counted.text_bytes
    affordable = limits.COLLECTED_BYTES // sent_bytes // len(counts)
    rates = np.minimum(
        1.0, (min(wanted, affordable) if 0 < wanted <= _MODEST_SAMPLE_ROWS else wanted or counts.max()) / counts
    )
    limits.require_room_on_driver(rates @ counts * sent_bytes, "The sample", "Lower sampleRows.")
    rows: Rows = SparkRows.of_frame(context, keyed, decode)
    with_minorities = passthrough is not None and counts[1:].sum() * sent_bytes <= limits.BROADCAST_BYTES
    if counts.sum() * sent_bytes <= limits.COLLECTED_BYTES and settings["engine"] != "spark":
        rows, complete = LocalRows(drawn := rows.collect()), np.ones(len(counts), dtype=bool)
    else:
        # The JVM drops most rows before they cost anything; the exact cut follows.
        complete = (rates == 1) | (with_minorities & (np.arange(len(counts)) > 0))
        rate = F.element_at(F.array(*map(F.lit, np.where(complete, 1.0, rates).tolist())), F.col("label") + 1)
        drawn = SparkRows.of_frame(context, keyed.where(F.col("key") / 2.0**64 + 0.5 <= rate + 1e-12), decode).collect()
    if not drawn or (np.bincount(drawn.label, minlength=len(counts)) != counts)[complete].any():
        raise TableChanged
    return Dataset(
        schema,
        counted.labels,
        rows,
        counts,
        counted.weights,
        drawn.take(position(drawn.key) < rates[drawn.label]),
        rates,
        sent_bytes if passthrough else row_bytes,
        has_weights=bool(scan.roles.weight),
        minorities=drawn.take(drawn.label > 0) if with_minorities and not rows.is_local else None,
        time_column=scan.roles.time,
    )
