"""The resampled table, in the user's own columns and types. Real rows never leave the JVM."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.features.labels import class_column
from mcbc_spark.features.reading import Source
from mcbc_spark.features.schema import Feature, Roles, Schema
from mcbc_spark.kernels.blocks import Block, matrix_to_arrow
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.columns import private_name
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace

Maker = Callable[[Block], pa.Array]

_EXACT_IN_A_DOUBLE = 2.0**52
_FLOATS = {"double": pa.float64(), "float": pa.float32()}


def payload_columns(schema: Schema, roles: Roles) -> list[str]:
    """The columns that a synthetic row cannot be rebuilt from as doubles."""
    features = [f.name for f in schema.features if f.type != "void" and not _lives_in_values(f)]
    return list(dict.fromkeys([*features, *filter(None, (roles.label, roles.group, roles.time, roles.id))]))


def synthetic_frame(rows: SparkRows, source: Source) -> DataFrame:
    """The table's columns by position, then the parents' ids if there is an id column."""
    frame, roles = source.scan.frame, source.scan.roles
    fields = frame.schema.fields
    payload = {name: at for at, name in enumerate(source.payload)}
    spans = {feature.name: (feature, span) for feature, span in source.table.schema.spans()}
    made: dict[str, tuple[Maker, T.DataType]] = {}
    for at, field in enumerate(fields):
        name, alias = field.name, f"c{at}"
        if name in (roles.label, roles.group, roles.time):
            made[alias] = _parent("a", payload[name]), field.dataType
        elif name == roles.weight:
            whole = isinstance(field.dataType, T.IntegralType)
            made[alias] = _weight(whole), T.DoubleType()
        elif name in spans and name != roles.id and not isinstance(field.dataType, T.NullType):
            made[alias] = _feature(*spans[name], payload.get(name), field.dataType)
    parents = ["a", "b"] if roles.id else []
    made |= {side: (_parent(side, payload[roles.id or ""]), frame.schema[roles.id or ""].dataType) for side in parents}
    makers = {alias: maker for alias, (maker, _) in made.items()}

    def columns(block: Block) -> Block:
        block = block | {"columns": np.ascontiguousarray(block["values"].T)}
        return {alias: maker(block) for alias, maker in makers.items()}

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


def kept_frame(work: Workspace, source: Source, kept: Rows, count: int, shrunk: list[int]) -> DataFrame:
    """The table, with only the chosen rows of the classes that shrink."""
    frame, scan = source.scan.frame, source.scan
    content, row_class, quota, turn = (private_name(frame, name) for name in ("content", "class", "quota", "turn"))
    chosen = work.on_spark(kept.only("content", "class"))
    quotas = chosen.to_frame(f"{content} long, {row_class} int", lambda block: block).groupBy(content, row_class)
    plan = quotas.agg(F.count(F.lit(1)).alias(quota))
    classes = class_column(scan.label, source.census.class_of)
    shrinks = F.coalesce(classes.isin(shrunk), F.lit(False))
    keyed = frame.where(shrinks).select("*", scan.content().alias(content), classes.alias(row_class))
    joined = keyed.join(F.broadcast(plan) if count * 32 < limits.SHIPPED_BYTES else plan, [content, row_class])
    # Rows with the same features may differ elsewhere, so the whole row decides which of them stay.
    in_turn = Window.partitionBy(content, row_class).orderBy(F.xxhash64(F.expr("string(struct(*))")))
    survivors = joined.withColumn(turn, F.row_number().over(in_turn)).where(F.col(turn) <= F.col(quota))
    return frame.where(~shrinks).union(survivors.drop(content, row_class, quota, turn))


def _lives_in_values(feature: Feature) -> bool:
    return feature.kind in ("vector", "array") or (feature.kind == "number" and feature.type in _FLOATS)


def _parent(side: str, field: int) -> Maker:
    return lambda block: block[f"{side}_payload"].field(field)


def _weight(whole: bool) -> Maker:
    return lambda block: pa.array(np.rint(block["weight"]) if whole else block["weight"])


def _feature(feature: Feature, span: slice, field: int | None, data_type: T.DataType) -> tuple[Maker, T.DataType]:
    slot = span.start
    if feature.kind in ("vector", "array"):
        return _sequence(span, nulls=feature.kind == "array"), T.ArrayType(T.DoubleType())
    if _lives_in_values(feature):
        return (lambda block: _numbers(block["columns"][slot]).cast(_FLOATS[feature.type], safe=False)), data_type
    first, second = _parent("a", field or 0), _parent("b", field or 0)

    def nearer_parent(block: Block) -> pa.Array:
        nearer_b = block["nearer_b"]
        return pc.if_else(pa.array(nearer_b[:, min(slot, nearer_b.shape[1] - 1)]), second(block), first(block))

    if feature.kind != "number" or isinstance(data_type, T.BooleanType):
        return nearer_parent, data_type
    exact_below = _EXACT_IN_A_DOUBLE / 10 ** getattr(data_type, "scale", 0)

    def between_parents(block: Block) -> pa.Array:
        # Past a double's precision, a value between the parents' cannot be told from one beyond them.
        values, fallback = block["columns"][slot], nearer_parent(block)
        exact = np.abs(values) < exact_below
        return pc.if_else(
            pa.array(exact), pa.array(np.where(exact, values, 0)).cast(fallback.type, safe=False), fallback
        )

    return between_parents, data_type


def _numbers(values: np.ndarray) -> pa.Array:
    missing = np.isnan(values)
    return pa.array(values, mask=missing if missing.any() else None)


def _sequence(span: slice, nulls: bool) -> Maker:
    def make(block: Block) -> pa.Array:
        matrix = block["values"][:, span]
        lists = matrix_to_arrow(matrix)
        if nulls:
            lists = pa.ListArray.from_arrays(lists.offsets, _numbers(matrix.ravel()))
        absent = np.isnan(matrix).all(axis=1)
        return lists.take(pa.array(np.arange(len(matrix)), mask=absent)) if absent.any() else lists

    return make
