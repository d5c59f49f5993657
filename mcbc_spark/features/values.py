"""A table's features as one array of doubles, the same in training and in scoring.

Missing is NaN. A category is a 52-bit hash of its text, so that no string reaches Python.
"""

import re
from itertools import groupby
from typing import Any

from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.errors import UsageError
from mcbc_spark.features.schema import Feature, Schema, kind_of
from mcbc_spark.runtime.columns import ColumnNames, column, quoted
from mcbc_spark.runtime.workspace import refusal

_MISSING = "double('NaN')"
_READABLE_AS = {
    "number": {"number"},
    "category": {"category", "number"},
    "date": {"date", "timestamp"},
    "timestamp": {"timestamp"},
    "vector": {"vector", "array"},
    "array": {"vector", "array"},
}


def values_column(frame: DataFrame, schema: Schema) -> Column:
    known, types = ColumnNames(frame.columns), {f.name: f.dataType for f in frame.schema.fields}
    pieces: list[str | Column] = []
    for feature in schema.features:
        if feature.kind == "unused":
            pieces += [_MISSING] * feature.width
            continue
        name = known.find(feature.name, "a feature of this model")
        if isinstance(types[name], T.NullType):
            pieces += [_MISSING] * feature.width
        elif kind_of(types[name]) not in _READABLE_AS[feature.kind]:
            raise UsageError(
                f"The column {name!r} is a {types[name].simpleString()}, but was a {feature.type} in training. Cast it."
            )
        elif feature.kind in ("vector", "array"):
            pieces.append(_sequence(name, types[name], feature.width))
        else:
            slots = _scalars(quoted(name), types[name], feature, schema.time_zone)
            pieces += [f"coalesce(double({slot}), {_MISSING})" for slot in slots]
    # One SQL text for each run of scalars: a thousand Column calls would take seconds.
    arrays: list[Column] = []
    for scalar, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        items: list[Any] = list(run)
        arrays += [F.expr(f"array({', '.join(items)})")] if scalar else items
    return arrays[0] if len(arrays) == 1 else F.concat(*arrays)


def level_text(name: str, data_type: T.DataType) -> str:
    """SQL for a category's text, in which 3 and 3.0 are one level."""
    if not isinstance(data_type, T.FractionalType):
        return f"string({name})"
    return (
        f"CASE WHEN isnan({name}) THEN NULL WHEN {name} = rint({name}) AND abs({name}) < 9e15 "
        f"THEN string(bigint({name})) ELSE string({name}) END"
    )


def level_code(text: str) -> str:
    return f"CASE WHEN {text} IS NOT NULL THEN shiftright(xxhash64({text}), 12) END"


def _scalars(name: str, data_type: T.DataType, feature: Feature, time_zone: str) -> list[str]:
    if feature.kind == "category":
        return [level_code(level_text(name, data_type))]
    if feature.kind == "number":
        return [name]
    if feature.kind == "date":
        return [f"weekday({name})"]
    if isinstance(data_type, T.TimestampType):
        if not re.fullmatch(r"[\w/+:-]+", time_zone):
            raise UsageError(f"{time_zone!r} is no time zone.")
        name = f"convert_timezone('{time_zone}', {name})"
    return [f"hour({name})", f"weekday({name})"]


def _sequence(name: str, data_type: T.DataType, width: int) -> Column:
    missing = F.lit(float("nan"))
    if isinstance(data_type, T.ArrayType):
        present = F.transform(column(name), lambda item: F.coalesce(item.cast("double"), missing))
    else:
        present = vector_to_array(column(name))
    filled = F.when(column(name).isNull(), F.array_repeat(missing, width)).otherwise(present)
    ragged = refusal(f"The rows of {name!r} differ in length: {width} was expected. Give them all one length.")
    return F.when(F.size(filled) == width, filled).otherwise(ragged)
