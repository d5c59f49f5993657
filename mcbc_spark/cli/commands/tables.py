"""A command's input and output, as its settings describe them."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import fields

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions
from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.files.writer import Output

log = logging.getLogger("mcbc_spark")


def open_input(
    spark: SparkSession, settings: Settings, which: str = "input", learned: Mapping[str, str] | None = None
) -> AbstractContextManager[DataFrame]:
    log.info("Reading %s", settings[which])
    csv = {field.name: settings[field.name.replace("_", "-")] for field in fields(CsvOptions)}
    keys = tuple(filter(None, (settings["id"], settings["group"])))
    hints = ColumnHints(
        expected=tuple(learned or [settings["label"]]),
        keys=keys,
        lenient=(*(settings["ignore"] or ()), *(settings["categorical"] or ())),
        used=(*settings["features"], *_with_roles(settings)) if settings["features"] else None,
        learned=learned,
    )
    return open_table(
        spark,
        settings[which],
        format=_lower(settings["format"]),
        where=settings["where"],
        csv=CsvOptions(**{name: value for name, value in csv.items() if value is not None}),
        hints=hints,
    )


def _with_roles(settings: Settings) -> list[str]:
    names = [settings["label"], settings["time"], settings["weight"], *(settings["scores"] or ())]
    return [name for name in names if name]


def _lower(name: str | None) -> str | None:
    return name.lower() if name else None


def output_of(spark: SparkSession, settings: Settings, path: str | None = None) -> Output:
    inputs = [settings[name] for name in ("input", "test", "model", "config") if settings[name]]
    overwrite = bool(settings["overwrite"])
    return Output(spark, path or settings["out"], overwrite, inputs, _lower(settings["out-format"]))
