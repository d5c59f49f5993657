"""A table's log columns, sent to the core's history, and the features that come back."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core import limits
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.rows import LocalRows, Rows, union_of
from mcbc_spark.core.history.attach import Log, attach, feature_column
from mcbc_spark.core.history.coverage import require_coverage
from mcbc_spark.core.history.definition import History
from mcbc_spark.core.history.log import read_struct, refuse_mixed_keys
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import as_text, column
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.reading.resolve import refuse_resampled
from mcbc_spark.spark.reading.scan import time_column
from mcbc_spark.spark.reading.values import kind_of
from mcbc_spark.spark.rows import SparkRows
from mcbc_spark.spark.stability import pinned

_ZONE_MARGIN_DAYS = 2
"""More than any two time zones differ by, so that a filter on the raw column loses no row."""


def log_struct(frame: DataFrame, history: History, **others: Column) -> Column:
    """What `read_struct` reads."""
    known = ColumnNames(frame.columns)
    time = known.find(history.time, "the time of the history")
    time_column(frame, time)  # It refuses a column of another kind.
    fields = {"time": column(time)}
    for at, name in enumerate(history.entities):
        fields[f"e{at}"] = _hashed(frame, known.find(name, "an entity"))
    for at, name in enumerate(history.values):
        if kind_of(frame.schema[name := known.find(name, "a value of the history")].dataType) != "number":
            raise UsageError(f"History sums {name!r}, which does not hold numbers here. Cast it.")
        fields[f"v{at}"] = column(name).cast("double")
    return F.struct(*(one.alias(name) for name, one in (fields | others).items()))


def log_of(
    context: ExecutionContext,
    history: History,
    frames: Sequence[DataFrame],
    count: int,
    most_bytes: int,
    features: Sequence[str] = (),
    *,
    cached: bool = False,
) -> Log:
    """Of the rows to score or train on, and perhaps their history. `features` tell rows apart where ids cannot."""
    sides, row_bytes = list[Rows](), log_row_bytes(history) + 8 * (len(frames) > 1)
    for frame in frames:
        known, others = ColumnNames(frame.columns), {}
        if history.label:
            label = column(known.find(history.label, "the label")) if history.label in known else F.lit(None)
            others["label"] = label.cast("string")
        if len(frames) > 1:
            others["identity"] = _identity(frame, frames, history, features)
        sent = SparkRows.of_frame(context, frame.select(log_struct(frame, history, **others).alias("log")))
        # Read on the driver where that is possible, so that a bad row gets a plain error.
        small = LocalRows(sent.collect()) if count * row_bytes <= most_bytes else sent
        sides.append(small.map(partial(_read, history, not sides)))
    return Log.of(union_of(sides).cached() if cached else union_of(sides), count, row_bytes, most_bytes)


def log_row_bytes(history: History) -> int:
    return 10 + 8 * (len(history.entities) + len(history.values))


def group_count(context: ExecutionContext, history: History, log: Log, row_bytes: int) -> int:
    if log.rows.is_local:
        return 1
    return max(2 * context.slots, log.rows.group_count(log.count * (log_row_bytes(history) + row_bytes)) // 2)


def with_history(frame: DataFrame, history: History, past: DataFrame | None, features: Sequence[str] = ()) -> DataFrame:
    """The table, with a column for each feature. The log is read now, and the features are computed lazily."""
    if frame.isStreaming or (past is not None and past.isStreaming):
        raise UsageError("History needs stored rows. Score a stream inside foreachBatch, with withHistory.")
    require_free_feature_names(frame, history)
    with ExecutionContext(frame.sparkSession, "history") as context:
        context.progress("Reading the history")
        frame = pinned(context, frame)
        time = time_column(frame, ColumnNames(frame.columns).find(history.time, "the time of the history"))
        count, first, last = frame.agg(F.count(F.lit(1)), F.min(time), F.max(time)).collect()[0]
        if not count:
            return frame.select("*", *(F.lit(None).cast("double").alias(name) for name in history.names))
        frames = [frame]
        if past is not None and first is not None:
            frames.append(_needed_part(past, frame, history, first - history.reach, last))
            count += frames[1].count()
        log = log_of(context, history, frames, count, limits.BROADCAST_BYTES, features)
        require_coverage(history, log.survey)
        context.keep_cached(frame)
        return _attached(context, frame, history, log)


def require_free_feature_names(frame: DataFrame, history: History) -> None:
    if taken := [name for name in history.names if name.casefold() in map(str.casefold, frame.columns)]:
        raise UsageError(f"The table already has a column {taken[0]!r}, which history adds. Rename or drop it.")


def _attached(context: ExecutionContext, frame: DataFrame, history: History, log: Log) -> DataFrame:
    """The table's own columns stay in Arrow, untouched."""
    plain = frame.select(log_struct(frame, history), "*").toDF(
        "log", *(own := [f"c{at}" for at in range(len(frame.columns))])
    )
    plain = plain.coalesce(context.slots) if log.rows.is_local else plain  # Each task sorts the whole log.
    rows = SparkRows.of_frame(context, plain.select("log", F.struct(*own).alias("passthrough")))
    rows_with_log = rows.map(lambda batch: _read(history, True, batch).add(passthrough=batch.passthrough))
    groups = group_count(context, history, log, 16 * len(own) + 8 * len(history.features))

    def columns(batch: Batch) -> Batch:
        added = {
            f"h{at}": pa.array(batch[feature_column(history, one)], from_pandas=True)
            for at, one in enumerate(history.features)
        }
        return Batch(dict(zip(own, batch.passthrough.flatten(), strict=True)) | added)

    fields = [
        T.StructField(name, one.dataType, one.nullable, one.metadata)
        for name, one in zip(own, frame.schema, strict=True)
    ]
    fields += [T.StructField(f"h{at}", T.DoubleType()) for at in range(len(history.features))]
    found = SparkRows.of(context, attach(history, rows_with_log, log, groups)).to_frame(T.StructType(fields), columns)
    return found.toDF(*frame.columns, *history.names)


def _read(history: History, scored: bool, batch: Batch) -> Batch:
    return read_struct(history, batch.columns["log"]).add(scored=np.full(len(batch), scored))


def _needed_part(past: DataFrame, frame: DataFrame, history: History, first: float, last: float) -> DataFrame:
    """Filtered on the time column as it is stored, so that files and partitions can be skipped."""
    refuse_resampled(past, {"labelCol": history.label})
    known, own = ColumnNames(past.columns), ColumnNames(frame.columns)
    if history.label and history.label not in known:
        raise UsageError(f"The history has no column {history.label!r}. Pass the log with the labels known so far.")
    for name in (name for name in (*history.entities, history.row_id) if name and name in known and name in own):
        types = [one.schema[names.find(name, name)].dataType for one, names in ((past, known), (frame, own))]
        refuse_mixed_keys(name, [kind_of(one) == "category" for one in types if one != T.NullType()])
    time = known.find(history.time, "the time of the history")
    time_column(past, time)
    bounds = [F.lit(first - 1e-9 * abs(first)), F.lit(last + 1e-9 * abs(last))]
    if kind_of(stored := past.schema[time].dataType) != "number":
        seconds = (86_400 * int(days) for days in (first - _ZONE_MARGIN_DAYS - 1, last + _ZONE_MARGIN_DAYS + 1))
        bounds = [F.timestamp_seconds(F.lit(one)).cast(stored) for one in seconds]
    return past.where(column(time).between(*bounds) | column(time).isNull())


def _hashed(frame: DataFrame, name: str) -> Column:
    data_type = frame.schema[name].dataType
    if not isinstance(data_type, T.AtomicType | T.NullType):
        raise UsageError(f"{name!r} is a {data_type.simpleString()}, which cannot be an entity or an id. Cast it.")
    missing = column(name).isNull() | (
        F.isnan(column(name)) if isinstance(data_type, T.FractionalType) else F.lit(False)
    )
    return F.when(~missing, F.xxhash64(as_text(frame, name)))


def _identity(frame: DataFrame, frames: Sequence[DataFrame], history: History, features: Sequence[str]) -> Column:
    """The id or, for a row without one, its time, its entities and the features that both tables have."""
    every, known = [ColumnNames(one.columns) for one in frames], ColumnNames(frame.columns)
    names = [known.find(name, name) for name in (*history.entities, *features) if all(name in one for one in every)]
    time = known.find(history.time, history.time)
    atomic = [n for n in names if n != time and isinstance(frame.schema[n].dataType, T.AtomicType | T.NullType)]
    content = F.xxhash64(time_column(frame, time), *(F.coalesce(_hashed(frame, name), F.lit(0)) for name in atomic))
    if history.row_id and all(history.row_id in one for one in every):
        return F.coalesce(_hashed(frame, known.find(history.row_id, "idCol")), content)
    return content
