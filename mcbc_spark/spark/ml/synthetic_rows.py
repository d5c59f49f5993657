"""Synthetic rows, in the user's own columns and types."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core.data.batch import Batch, matrix_to_arrow
from mcbc_spark.core.data.columns import ColumnEncoder
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.spark.reading.source import SparkSource
from mcbc_spark.spark.rows import SparkRows

Maker = Callable[[Batch], pa.Array]

_FLOATS = {"double": pa.float64(), "float": pa.float32()}


def passthrough_columns(schema: Schema, roles: Roles) -> list[str]:
    """The columns that a synthetic row cannot be rebuilt from as doubles."""
    features = [f.name for f in schema.columns if f.type != "void" and not _lives_in_values(f)]
    return list(dict.fromkeys([*features, *filter(None, (roles.label, roles.group, roles.time, roles.id))]))


def synthetic_frame(rows: SparkRows, source: SparkSource) -> DataFrame:
    """The table's columns by position, then the parents' ids if there is an id column."""
    frame, roles = source.scan.frame, source.scan.roles
    fields = frame.schema.fields
    passthrough = {name: at for at, name in enumerate(source.passthrough)}
    spans = {feature.name: (feature, span) for feature, span in source.data.schema.spans()}
    made: dict[str, tuple[Maker, T.DataType]] = {}
    for at, field in enumerate(fields):
        name, alias = field.name, f"c{at}"
        if name in (roles.label, roles.group, roles.time):
            made[alias] = _parent("a", passthrough[name]), field.dataType
        elif name == roles.weight:
            whole = isinstance(field.dataType, T.IntegralType)
            made[alias] = _weight(whole), T.DoubleType()
        elif name in spans and name != roles.id and not isinstance(field.dataType, T.NullType):
            made[alias] = _feature(*spans[name], passthrough.get(name), field.dataType)
    parents = ["a", "b"] if roles.id else []
    made |= {
        side: (_parent(side, passthrough[roles.id or ""]), frame.schema[roles.id or ""].dataType) for side in parents
    }
    makers = {alias: maker for alias, (maker, _) in made.items()}

    def columns(batch: Batch) -> Batch:
        batch = batch.add(by_feature=np.ascontiguousarray(batch.values.T))
        return Batch({alias: maker(batch) for alias, maker in makers.items()})

    emitted = rows.to_frame(T.StructType([T.StructField(a, kind) for a, (_, kind) in made.items()]), columns)

    def restored(alias: str, wanted: T.DataType) -> Column | str:
        if alias not in made:
            return F.lit(None).cast(wanted)
        if made[alias][1] == wanted:
            return alias
        if isinstance(wanted, T.UserDefinedType):
            return F.when(F.col(alias).isNotNull(), array_to_vector(F.col(alias)))
        return F.col(alias).cast(T.ArrayType(wanted.elementType) if isinstance(wanted, T.ArrayType) else wanted)

    return emitted.select(*(restored(f"c{at}", field.dataType) for at, field in enumerate(fields)), *parents)


def _lives_in_values(feature: ColumnEncoder) -> bool:
    """Whether a double holds each of its values exactly."""
    if feature.type.startswith("array"):
        return not feature.type.startswith(("array<bigint", "array<decimal"))
    return feature.kind == "vector" or (feature.kind == "number" and feature.type in _FLOATS)


def _parent(side: str, field: int) -> Maker:
    return lambda batch: batch.columns[f"{side}_passthrough"].field(field)


def _weight(whole: bool) -> Maker:
    return lambda batch: pa.array(np.rint(batch.weight) if whole else batch.weight)


def _feature(feature: ColumnEncoder, span: slice, field: int | None, data_type: T.DataType) -> tuple[Maker, T.DataType]:
    index = span.start
    if feature.kind == "vector" and _lives_in_values(feature):
        return _sequence(span, nulls=isinstance(data_type, T.ArrayType)), T.ArrayType(T.DoubleType())
    if _lives_in_values(feature):
        return (lambda batch: _numbers(batch["by_feature"][index]).cast(_FLOATS[feature.type], safe=False)), data_type
    first, second = _parent("a", field or 0), _parent("b", field or 0)

    def nearer_b(batch: Batch) -> np.ndarray:
        return batch["nearer_b"][:, np.minimum(np.arange(span.start, span.stop), batch["nearer_b"].shape[1] - 1)]

    def nearer_parent(batch: Batch) -> pa.Array:
        return pc.if_else(pa.array(nearer_b(batch)[:, 0]), second(batch), first(batch))

    def number(batch: Batch) -> pa.Array:
        return _between(first(batch), second(batch), batch["by_feature"][index], nearer_b(batch)[:, 0])

    def array(batch: Batch) -> pa.Array:
        values = batch.values[:, span]
        a, b = (_elements(parent(batch), feature.width) for parent in (first, second))
        return _lists(values, _between(a, b, values.ravel(), nearer_b(batch).ravel()))

    if isinstance(data_type, T.ArrayType):
        return array, T.ArrayType(data_type.elementType)
    return number if feature.kind == "number" and not isinstance(data_type, T.BooleanType) else nearer_parent, data_type


def _between(a: pa.Array, b: pa.Array, values: np.ndarray, nearer_b: np.ndarray) -> pa.Array:
    """Doubles as the parents' exact type. Rounding can carry one past a parent, which then bounds it."""
    if pa.types.is_decimal(a.type):
        largest = 10.0 ** (a.type.precision - a.type.scale)
    else:
        largest = 2.0 ** (a.type.bit_width - 1)
    fits = np.abs(values) < largest * (1 - 1e-15)
    typed = pa.array(np.where(fits, values, 0)).cast(a.type, safe=False)
    a_is_less = pc.less(a, b)
    low, high = pc.if_else(a_is_less, a, b), pc.if_else(a_is_less, b, a)
    bounded = pc.if_else(pc.less(typed, low), low, pc.if_else(pc.greater(typed, high), high, typed))
    return pc.if_else(pc.and_(pa.array(fits), bounded.is_valid()), bounded, pc.if_else(pa.array(nearer_b), b, a))


def _elements(lists: pa.Array, width: int) -> pa.Array:
    """Row after row, with nulls for a row that has no list."""
    present = np.repeat(lists.is_valid().to_numpy(zero_copy_only=False), width)
    return lists.flatten().take(pa.array(np.cumsum(present) - 1, mask=~present))


def _numbers(values: np.ndarray) -> pa.Array:
    missing = np.isnan(values)
    return pa.array(values, mask=missing if missing.any() else None)


def _lists(matrix: np.ndarray, elements: pa.Array) -> pa.Array:
    """The elements in the matrix's shape, and null for a row that has no value at all."""
    lists = pa.ListArray.from_arrays(matrix_to_arrow(matrix).offsets, elements)
    absent = np.isnan(matrix).all(axis=1)
    return lists.take(pa.array(np.arange(len(matrix)), mask=absent)) if absent.any() else lists


def _sequence(span: slice, nulls: bool) -> Maker:
    def make(batch: Batch) -> pa.Array:
        matrix = batch.values[:, span]
        return _lists(matrix, _numbers(matrix.ravel()) if nulls else pa.array(matrix.ravel()))

    return make
