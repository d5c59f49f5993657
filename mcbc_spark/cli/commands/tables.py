"""A command's input and output, as its settings describe them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.console import show
from mcbc_spark.cli.files.as_written import after_condition
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions
from mcbc_spark.cli.files.partitions import PartitionOutput
from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.report.backtest import BackTestReport
from mcbc_spark.report.check import CheckResult

log = logging.getLogger("mcbc_spark")


@contextmanager
def open_input(
    spark: SparkSession, settings: Settings, hints: ColumnHints, which: str = "input", output: Output | None = None
) -> Iterator[DataFrame]:
    """`output` is where the rows will be written, after `as_written`."""
    log.info("Reading %s", settings[which])
    csv = {field.name: settings[field.name.replace("_", "-")] for field in fields(CsvOptions)}
    where = None if which == "history" else settings["where"]  # The rows to score have a past outside the condition.
    hints = replace(hints, condition=where or "")
    if output:
        hints = replace(hints, output="csv" if output.is_csv else "typed")
    with open_table(
        spark,
        settings[which],
        format=None if which == "history" else settings["format"],
        where=where,
        csv=CsvOptions(**{name: value for name, value in csv.items() if value is not None}),
        hints=hints,
    ) as table:
        yield after_condition(table)


def fitting_hints(settings: Settings) -> ColumnHints:
    """The columns that train, resample and evaluate use."""
    return ColumnHints(
        required=named(settings, "label"),
        roles=named(settings, "label", "time", "weight", "scores", "group", "entities"),
        features=named(settings, "features") or None,
        ignored=named(settings, "ignore"),
        ids=named(settings, "id"),
        categories=named(settings, "categorical", "group", "text", "entities"),
    )


def named(settings: Settings, *options: str) -> tuple[str, ...]:
    """The columns that these options name."""
    given = [settings[option] or () for option in options]
    return tuple(name for names in given for name in ([names] if isinstance(names, str) else names))


def output_of(spark: SparkSession, settings: Settings, path: str | None = None) -> Output:
    inputs = [settings[name] for name in ("input", "test", "history", "model", "config") if settings[name]] + (
        settings["models"] or []
    )
    if partition := settings["replace-partition"]:
        return PartitionOutput(spark, settings["out"], True, inputs, settings["out-format"], *partition)
    return Output(spark, path or settings["out"], bool(settings["overwrite"]), inputs, settings["out-format"])


def report_folder(spark: SparkSession, settings: Settings) -> Output | None:
    """For a command that can do without --out. It is checked now, before the work."""
    if not settings["out"]:
        return None
    (output := output_of(spark, settings)).check(needs_storage=True)
    return output


def show_report(result: CheckResult | BackTestReport, output: Output | None) -> None:
    if output:
        output.write_texts(result.files())
    show(f"{result}\n\nReport: {output.path.rstrip('/')}/report.html" if output else result)
