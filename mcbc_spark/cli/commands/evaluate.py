import hashlib
import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark import compare
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import fitting_hints, open_input, output_of
from mcbc_spark.cli.console import show, with_flags
from mcbc_spark.cli.files.options import ColumnHints
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.spark.storage.file_systems import LocalStorage, storage_of


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    output = output_of(spark, settings)
    output.check(needs_storage=True)
    checkpoint = _checkpoint_folder(spark, output.path)
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, checkpoint)
        hints = fitting_hints(settings)
        table, test = stack.enter_context(open_input(spark, settings, hints)), None
        if settings["test"]:
            test = stack.enter_context(open_input(spark, settings, _hints_to_match(table, hints), "test"))
        result = with_flags(compare(table, test=test, checkpointDir=str(checkpoint), **settings.params()))
    output.write_texts(result.files())
    shutil.rmtree(checkpoint, ignore_errors=True)
    show(f"{result}\n\nReport: {output.path.rstrip('/')}/report.html")
    return result.to_dict()


def _hints_to_match(table: DataFrame, hints: ColumnHints) -> ColumnHints:
    """The test table is read with the training table's columns and types."""
    ids = ColumnNames(hints.ids)
    features = hints.features or tuple(name for name in table.columns if name not in ids)
    return replace(hints, features=features, learned=dict(table.dtypes))


def _checkpoint_folder(spark: SparkSession, out: str) -> Path:
    """Beside the output, or in the working folder where the output is remote."""
    storage = storage_of(spark, out)
    if isinstance(storage, LocalStorage):
        target = Path(storage.resolve(out))
        return target.with_name(f".{target.name}.unfinished")
    return Path(f".mcbc-{hashlib.sha256(out.encode()).hexdigest()[:12]}.unfinished").resolve()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
