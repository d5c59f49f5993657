"""Sending a table's feature columns to their encoders, the same in training and in scoring.

Numbers travel as one array of doubles, which is several times as quick as a column each, and so do dates and
timestamps, as days and seconds. Categories travel beside that array. The encoders decide what a value means.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core.data.batch import Batch, matrix_from_arrow, with_texts
from mcbc_spark.core.data.columns import CategoryEncoder, ColumnEncoder, VectorEncoder
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.spark.columns import column, quoted
from mcbc_spark.spark.context import refusal
from mcbc_spark.spark.reading.slots import as_array

_MISSING = "double('NaN')"


def kind_of(data_type: T.DataType) -> str | None:
    if isinstance(data_type, T.NumericType | T.BooleanType | T.NullType):
        return "number"
    if isinstance(data_type, T.StringType | T.CharType | T.VarcharType):
        return "category"
    if isinstance(data_type, T.DateType):
        return "date"
    if isinstance(data_type, T.TimestampType | T.TimestampNTZType):
        return "timestamp"
    is_array = isinstance(data_type, T.ArrayType) and kind_of(data_type.elementType) == "number"
    return "vector" if is_array or isinstance(data_type, VectorUDT) else None


@dataclass(frozen=True)
class _Decoder:
    """From what was sent, in Arrow or before Spark 4.1 in pandas, to the encoded features."""

    categories: tuple[tuple[ColumnEncoder, slice], ...] = ()
    moments: tuple[tuple[ColumnEncoder, slice, pa.DataType], ...] = ()
    others: tuple[str, ...] = ()
    """The names of further columns for the batch."""
    every_text: bool = False
    """Whether categories that are strings keep their text too, for a review."""
    every_level: bool = False
    """Whether all categories do, for reasons."""

    def __call__(self, sent: Any) -> Batch:
        fields = [sent]
        if self.categories or self.others:
            fields = [sent[name] for name in sent] if isinstance(sent, pd.DataFrame) else sent.flatten()
        in_pandas = isinstance(fields[0], pd.Series)
        matrix = np.concatenate(fields[0].values).reshape(len(sent), -1) if in_pandas else matrix_from_arrow(fields[0])
        matrix, texts = matrix.copy() if self.categories or self.moments else matrix, {}
        beside = (pa.Array.from_pandas(field) if in_pandas else field for field in fields[1:])
        for (encoder, span), levels in zip(self.categories, beside, strict=False):
            matrix[:, span] = encoder(levels)
            if (
                encoder.kind == "text"
                or self.every_level
                or (self.every_text and encoder.type.startswith(("string", "char", "varchar")))
            ):
                texts[span.start] = levels
        for encoder, span, kind in self.moments:
            matrix[:, span] = encoder(pa.array(matrix[:, span.start], from_pandas=True).cast(pa.int64()).cast(kind))
        others = {name: one.to_numpy(False) for name, one in zip(self.others, beside, strict=True)}
        return with_texts(matrix, texts).add(**others)


@dataclass(frozen=True)
class Values:
    column: Column
    decode: _Decoder = _Decoder()

    def comparable(self, sent: Column) -> list[Column]:
        """What a row's hash is made from, so that the case and the padding of a level change no fold."""
        if not self.decode.categories:
            return [sent]
        levels = [(sent[f"c{at}"], encoder) for at, (encoder, _) in enumerate(self.decode.categories)]
        return [
            sent["numbers"],
            *(
                F.lower(F.trim(one)) if c.type == "string" and not getattr(c, "case_sensitive", True) else one
                for one, c in levels
            ),
        ]


def values_of(frame: DataFrame, schema: Schema, **others: Column) -> Values:
    """`others` go along, as further columns of the batch."""
    known, types = ColumnNames(frame.columns), {field.name: field.dataType for field in frame.schema.fields}
    pieces: list[str | Column] = []
    levels: list[str] = []
    categories, moments = [], []
    for encoder, span in schema.spans():
        name = None if encoder.kind == "unused" else known.find(encoder.name, "a feature of this model")
        if name is None or isinstance(data_type := types[name], T.NullType):
            pieces += [_MISSING] * encoder.width
            continue
        encoder.require_readable(kind_of(data_type), name, data_type.simpleString())
        if isinstance(encoder, VectorEncoder):
            pieces.append(_sequence(frame, name, encoder))
            continue
        sent = quoted(name)
        if isinstance(encoder, CategoryEncoder):
            categories.append((encoder, span))
            # pandas would round a long beside a null.
            as_text = isinstance(data_type, T.LongType) and encoder.type != "boolean"
            levels.append(f"{f'string({sent})' if as_text else sent} AS c{len(levels)}")
            sent = f"isnull({sent})"  # Spark's hash skips nulls, which would make some different rows equal.
        elif encoder.kind not in ("number", "history"):
            zoned = encoder.kind != "date" and isinstance(data_type, T.TimestampType)
            moments.append((encoder, span, pa.timestamp("s", "UTC" if zoned else None)))
            clock = f" + 3600 * hour({sent}) + 60 * minute({sent}) + second({sent})" * (encoder.kind != "date")
            sent = f"unix_seconds({sent})" if zoned else f"86400L * unix_date(date({sent})){clock}"
        pieces += [f"coalesce(double({sent}), {_MISSING})", *[_MISSING] * (encoder.width - 1)]
    # One SQL text for each run of scalars: a thousand Column calls would take seconds.
    arrays: list[Any] = []
    for scalar, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        items = list(run)
        arrays += [F.expr(f"array({', '.join(map(str, items))})")] if scalar else items
    numbers = arrays[0] if len(arrays) == 1 else F.concat(*arrays)
    beside = [*map(F.expr, levels), *(one.alias(name) for name, one in others.items())]
    everything = F.struct(numbers.alias("numbers"), *beside) if beside else numbers
    return Values(everything, _Decoder(tuple(categories), tuple(moments), tuple(others)))


def _sequence(frame: DataFrame, name: str, encoder: VectorEncoder) -> Column:
    missing, present = F.lit(float("nan")), as_array(frame, name, encoder.slots)
    if isinstance(frame.schema[name].dataType, T.ArrayType):
        present = F.transform(present, lambda item: F.coalesce(item.cast("double"), missing))
    filled = F.when(column(name).isNull(), F.array_repeat(missing, encoder.width)).otherwise(present)
    return F.when(F.size(filled) == encoder.width, filled).otherwise(refusal(encoder.ragged_message))
