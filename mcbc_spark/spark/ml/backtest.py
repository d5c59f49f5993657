"""A back-test: saved models score labelled rows, with no refit."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from mcbc_spark.core import limits
from mcbc_spark.core.comparison.backtest import Layout, back_test
from mcbc_spark.core.data.labels import Found, Labels, match_classes, meaning
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.model import Model
from mcbc_spark.errors import UsageError
from mcbc_spark.report.backtest import BackTestReport
from mcbc_spark.spark.columns import column
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.alerts import Budget, Segment, row_hash
from mcbc_spark.spark.reading.labels import class_column, cut_of, label_column
from mcbc_spark.spark.reading.scan import weight_column
from mcbc_spark.spark.rows import SparkRows
from mcbc_spark.spark.storage.texts import write_texts

_MOST_SEGMENTS = 2_000
_NO_VALUE = "(no value)"


@dataclass(repr=False)
class BackTest(BackTestReport):
    """What `evaluate` found. Print it, show it in a notebook, or save it.

    Example:
        >>> result = MCBCClassificationModel.load("fraud-model").evaluate(table, by="month")
        >>> list(result.segments["segment"])
        ['2026-01-01', '2026-02-01', '2026-03-01']
    """

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write `report.html`, `summary.csv` and, with `by`, `segments.csv`: all or none."""
        write_texts(SparkSession.active(), os.fspath(folder), self.files(), overwrite=overwrite)


def run_back_test(
    table: DataFrame,
    scored: DataFrame,
    decisions: list[tuple[Column, Column]],
    models: Mapping[str, Model],
    roles: Mapping[str, str | None],
    budget: Budget,
    by: Segment | None,
) -> BackTest:
    """`scored` is the table with what `decisions` read: each model's probability, and whether it flags the row."""
    champion, known = next(iter(models.values())), ColumnNames(table.columns)
    _require_one_question(models)
    notes, found = [], {}
    for role, asked in roles.items():
        name = asked or (champion.labels.column if role == "labelCol" else champion.summary.settings.get(role))
        if name and (asked or role == "labelCol" or name in known):
            found[role] = known.find(name, f"the {role[:-3]} of a back-test")
        elif name:
            notes.append(f"The table has no column {name!r}, which was the {role[:-3]} in training, so none is used.")
    group = found.get("groupCol")
    with ExecutionContext(table.sparkSession, "evaluate") as context:
        context.progress("Counting the labels")
        label, unlabelled = _classes(table, found["labelCol"], champion.labels)
        notes += [f"{unlabelled:,} rows have no label, and were left out."] * bool(unlabelled)
        segments = _segments(table.where(label.isNotNull()), by) if by else []
        key, amount = row_hash(table), F.lit(0.0) if budget.amount is None else budget.amount
        named = {
            "key": key,
            "fold_group": F.when(column(group).isNotNull(), F.xxhash64(column(group))).otherwise(key) if group else key,
            "label": label,
            "weight": weight_column(table, found.get("weightCol")),
            "amount": amount,
            "period": budget.per.value if budget.per else F.lit(0),
            "segment": _position(by, segments) if by else F.lit(0),
            "scores": F.array(*(probability for probability, _ in decisions)),
            "flags": F.array(*(flagged.cast("byte") for _, flagged in decisions)),
        }
        context.progress("Scoring")
        narrow = scored.select(*(value.alias(name) for name, value in named.items())).where("label IS NOT NULL")
        narrow = context.cache(narrow)
        if budget.amount is not None and (absent := narrow.where("amount IS NULL").count()):
            notes.append(f"{absent:,} rows have no amount. They rank last, and count as an amount of 0.")
        alerts = _alert_sums(narrow, budget, len(models), len(segments) or 1)
        rows = SparkRows.of_frame(context, narrow.drop("period").fillna(0.0, "amount"))
        names = [_NO_VALUE if one is None else one for one in segments]
        layout = Layout(
            str(budget), budget.amount is not None, by.name if by else None, bool(by and by.is_period), names
        )
        return BackTest(
            **vars(back_test(rows, alerts, {name: one.summary for name, one in models.items()}, layout, notes))
        )


def _require_one_question(models: Mapping[str, Model]) -> None:
    questions = {(m.labels.column.casefold(), meaning(m.labels.names[1])): m.labels for m in models.values()}
    if len(questions) > 1:
        asked = " and ".join(f"{labels.column} {labels.names[1]}" for labels in questions.values())
        raise UsageError(f"The models predict different things: {asked}. Test each on its own.")


def _classes(table: DataFrame, name: str, labels: Labels) -> tuple[Column, int]:
    """Each row's class as in training, and how many rows have none."""
    label, is_cut = label_column(table, name, labels.names[1]), cut_of(table, name, labels.names[1])
    found: Found = dict(table.groupBy(label.alias("label")).count().limit(limits.MAX_LABEL_VALUES + 1).collect())
    if len(found) > limits.MAX_LABEL_VALUES:
        raise UsageError(f"The label {name!r} has over {limits.MAX_LABEL_VALUES:,} values. Pass it as in training.")
    known = {meaning(value): at for at, value in enumerate([False, True] if is_cut else labels.names)}
    if not (class_of := match_classes(name, found, known, 0 if labels.pools_values else None)):
        raise UsageError(f"No row has a label in {name!r}. Give a back-test rows whose outcome is known.")
    return class_column(label, class_of), sum(rows for value, rows in found.items() if value not in class_of)


def _segments(table: DataFrame, by: Segment) -> list[str | None]:
    """As text, in the order of their values."""
    values = table.select(by.value.alias("value")).distinct().orderBy(F.col("value").asc_nulls_last())
    found = [row[0] for row in values.limit(_MOST_SEGMENTS + 1).select(F.col("value").cast("string")).collect()]
    if len(found) > _MOST_SEGMENTS:
        raise UsageError(f"Going by {by.name!r} makes over {_MOST_SEGMENTS:,} segments. Take fewer, or longer periods.")
    return found


def _position(by: Segment, segments: list[str | None]) -> Column:
    texts = F.array(*(F.lit(one) for one in segments if one is not None)).cast("array<string>")
    found = F.call_function("array_position", texts, by.value.cast("string"))  # Spark 3.5's own takes no column.
    return F.coalesce(found, F.lit(len(segments))) - 1


def _alert_sums(narrow: DataFrame, budget: Budget, models: int, segments: int) -> np.ndarray:
    """By segment and model: the weight of the alerts, that of the rare ones, and the rare ones' amount."""
    period = budget.per and replace(budget.per, value=F.col("period"))
    budget, sums = (
        Budget(budget.top, period, None if budget.amount is None else F.col("amount")),
        np.zeros((segments, models, 3)),
    )
    totals = [F.expr(f"sum(weight{factors})") for factors in ("", " * label", " * label * coalesce(amount, 0)")]
    for at in range(models):
        ranked = budget.ranked(narrow, F.col("scores")[at], F.col("key"), "rank")
        for segment, *found in ranked.groupBy("segment").agg(*totals).collect():
            sums[segment, at] = found
    return sums
