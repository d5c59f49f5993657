"""Reading an event log for training: its late labels, and its history."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core import limits
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.encoding.tree_features import RANKED_LEVELS
from mcbc_spark.core.history.choice import MOST_FEATURES, Pace, value_columns, with_history
from mcbc_spark.core.history.definition import History
from mcbc_spark.core.history.late_labels import refuse_late_labels
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column, private_name, session_zone
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.history.log import group_count, log_of, log_struct, require_free_feature_names
from mcbc_spark.spark.reading.labels import cut_of
from mcbc_spark.spark.reading.resolve import CARRIED_MARK, refuse_resampled
from mcbc_spark.spark.reading.scan import time_column
from mcbc_spark.spark.reading.source import SparkSource, read_table
from mcbc_spark.spark.stability import cached_if_it_changes, pinned

Result = TypeVar("Result")

_NEEDING_TIME = ("timeGap", "entityCols", "labelDelay")
_ROUNDING_IN_DAYS = 1e-10


def read_for_training(
    context: ExecutionContext,
    frame: DataFrame,
    settings: Mapping[str, Any],
    train: Callable[[SparkSource], Result],
    *,
    many_classes: bool = False,
) -> Result:
    """Training reads the table again, and starts afresh on a cached copy if it has changed by then."""
    refuse_resampled(frame, settings)
    if (needing := [name for name in _NEEDING_TIME if settings.get(name)]) and not settings["timeCol"]:
        raise UsageError(f"{needing[0]} needs a timeCol. Name one, or drop {needing[0]}.")

    def read(frame: DataFrame) -> SparkSource:
        if settings.get("entityCols") or settings.get("labelDelay"):
            source = _read_log(context, pinned(context, frame), settings)
        else:
            source = read_table(context, frame, settings, many_classes=many_classes)
        if settings.get("labelDelay", 0) is None and settings["preset"] != "paper":
            refuse_late_labels(source.data)
        return source

    return cached_if_it_changes(context, frame, lambda one: train(read(one)))


def history_of(frame: DataFrame, settings: Mapping[str, Any], values: list[str]) -> History:
    """With the table's own spelling of each column, and no feature yet."""
    known, types = ColumnNames(frame.columns), dict(frame.dtypes)
    time, label = known.find(settings["timeCol"], "timeCol"), settings["labelCol"]
    entities = list(dict.fromkeys(known.find(name, "entityCols") for name in settings["entityCols"] or ()))
    if taken := [name for name in entities if name == time or label in ColumnNames([name])]:
        raise UsageError(
            f"{taken[0]!r} is the time or the label, so it cannot be an entity. Take it out of entityCols."
        )
    is_cut = label in known and cut_of(frame, known.find(label, "labelCol"), settings["positiveLabel"])
    return History(
        time,
        entities,
        values,
        {name: types[name] for name in (time, *entities, *values)},
        session_zone(frame),
        label=None if settings["labelDelay"] is None else label,
        cut=settings["positiveLabel"] if is_cut else None,
        delay=settings["labelDelay"],
        row_id=settings["idCol"],
    )


def _read_log(context: ExecutionContext, frame: DataFrame, settings: Mapping[str, Any]) -> SparkSource:
    context.progress("Measuring the log")
    history = history_of(frame, settings, [])
    time, distinct = time_column(frame, history.time), (F.approx_count_distinct(column(n)) for n in history.entities)
    count, first, last, *levels = frame.agg(F.count(F.lit(1)), F.min(time), F.max(time), *distinct).collect()[0]
    if last is None:
        raise UsageError(f"The table has no row with a value in {history.time!r}. Check timeCol and any filter.")
    pace, final, notes = Pace(count, last - first, dict(zip(history.entities, levels, strict=True))), frame, []
    if history.delay:
        if history.delay >= pace.span:
            span = history.in_words(float(f"{pace.span:.3g}"))
            raise UsageError(f"labelDelay is {history.delay:g}, but the log spans only {span}. Pass a longer log.")
        final = frame.where(F.coalesce(time <= last - history.delay + _ROUNDING_IN_DAYS, F.lit(True)))
    if history.entities:
        source = _with_entities(context, frame, final, settings, history, pace)
    else:
        source = read_table(context, final, settings)
    if young := count - source.unlabelled - int(source.data.counts.sum()):
        use = "They give history, but are" if history.entities else "They are"
        within = history.in_words(history.delay or 0)
        notes.append(f"{young:,} rows of the last {within} may not have their final label. {use} not learned from.")
    if history.delay is None:
        notes.append("Without labelDelay, history uses no labels, so it leaves out each entity's earlier rare rows.")
    return replace(source, notes=notes + source.notes)


def _with_entities(
    context: ExecutionContext,
    frame: DataFrame,
    final: DataFrame,
    settings: Mapping[str, Any],
    history: History,
    pace: Pace,
) -> SparkSource:
    """An entity with few levels is a category too. Any other reaches the model only through its history."""
    many, carried = [n for n in history.entities if pace.distinct[n] > RANKED_LEVELS], private_name(frame, "log")
    ignored, features = ColumnNames(settings["ignoreCols"] or ()), ColumnNames(settings["inputCols"] or frame.columns)
    few = [n for n in history.entities if n not in many and n not in ignored and n in features]
    own = {
        "ignoreCols": [*(settings["ignoreCols"] or ()), *many],
        "categoricalCols": [n for n in (*(settings["categoricalCols"] or ()), *few) if n not in ColumnNames(many)],
    }
    with_log = final.select("*", log_struct(final, history).alias(carried, metadata={CARRIED_MARK: True}))
    source = read_table(context, with_log, dict(settings) | own, passthrough=lambda *_: [carried])
    labels, count = source.data.labels, pace.rows
    history = history_of(frame, settings, value_columns(source.data))
    history = replace(history, classes=["" if labels.pools_values else labels.names[0], labels.names[1]])
    context.progress("Choosing history features")
    most_bytes = limits.COLLECTED_BYTES if source.data.rows.is_local else limits.BROADCAST_BYTES
    log = log_of(context, history, [frame], count, most_bytes, cached=True)
    groups = group_count(context, history, log, source.data.row_bytes + 8 * MOST_FEATURES)
    data, history = with_history(source.data, history, log, pace, settings["historyWindows"], groups, settings["seed"])
    require_free_feature_names(frame, history)
    dropped = source.dropped | dict.fromkeys(many, "an entity, read through its history")
    return replace(source, data=data, dropped=dropped, column_order=[*frame.columns, *history.names], history=history)
