"""Opens the INPUT of a command: a file, a folder, a pattern or a catalog table."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from urllib.parse import unquote

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mcbc_spark.cli.files import catalog, table_folders
from mcbc_spark.cli.files.archive import unpacked
from mcbc_spark.cli.files.csv_table import open_csv
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions, fold
from mcbc_spark.cli.files.parts import check_parts
from mcbc_spark.errors import UsageError, first_line, suggest
from mcbc_spark.spark.columns import column
from mcbc_spark.spark.storage.file_systems import exists, literal_path
from mcbc_spark.spark.storage.staging import backup_advice

_COMPRESSED = re.compile(r"\.(gz|bz2|zst|lz4|snappy|deflate)$")
_FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".orc": "orc",
    ".avro": "avro",
}
_UNREADABLE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet. Save it as CSV"),
    **dict.fromkeys((".zip", ".7z", ".tar", ".xz"), "an archive that Spark cannot open. Unpack it"),
}


@contextmanager
def open_table(
    spark: SparkSession,
    source: str,
    *,
    format: str | None = None,
    where: str | None = None,
    csv: CsvOptions | None = None,
    hints: ColumnHints | None = None,
) -> Iterator[DataFrame]:
    """The table, for as long as the block lasts."""
    hints = hints or ColumnHints()
    with ExitStack() as stack:
        if format == "table" or (format is None and names_a_table(spark, source)):
            table = catalog.read_table(spark, source)
        elif format in (None, "delta") and table_folders.is_delta(spark, source):
            table = table_folders.read_delta(spark, source)
        elif format == "iceberg" and exists(spark, source):
            table = table_folders.read_iceberg(spark, source)
        else:
            table = stack.enter_context(_open_files(spark, source, format, csv or CsvOptions(), hints))
        yield _filtered(table, where) if where else table


def names_a_table(spark: SparkSession, source: str) -> bool:
    return not exists(spark, source) and catalog.has_table(spark, source)


@contextmanager
def _open_files(
    spark: SparkSession, source: str, format: str | None, csv: CsvOptions, hints: ColumnHints
) -> Iterator[DataFrame]:
    path = literal_path(source) if exists(spark, source) else source
    files = _data_files(spark, path, source)
    table_folders.refuse_table_files(spark, source, files)
    with ExitStack() as stack:
        if any(file.lower().endswith(".zip") for file in files):
            files = [stack.enter_context(unpacked(spark, source, files))]
            path = literal_path(files[0])
        format = format or _format_of(files, source)
        if format == "csv":
            yield stack.enter_context(open_csv(spark, path, csv, hints))
            return
        # JSON would otherwise turn a broken record into a row of nulls.
        table = spark.read.format(format).option("mode", "FAILFAST").load(path)
        check_parts(spark, source, format, files, table)
        yield _with_empty_columns_typed(table, hints.learned or {})


def _with_empty_columns_typed(table: DataFrame, learned: Mapping[str, str]) -> DataFrame:
    """A column that is null throughout has no type in its file. Spark says string for JSON, and int for Parquet."""
    wanted = {fold(name): "array<double>" if kind == "vector" else kind for name, kind in learned.items()}
    typed = {
        name: F.lit(None).cast(wanted[fold(name)])
        for name, kind in table.dtypes
        if kind in ("string", "int")
        and wanted.get(fold(name), kind) not in (kind, "void")
        and table.where(column(name).isNotNull()).isEmpty()
    }
    return table.withColumns(typed) if typed else table


def _data_files(spark: SparkSession, path: str, source: str) -> list[str]:
    try:
        files = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        folder, name = os.path.split(source)
        neighbours = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        advice = backup_advice(spark, source) or suggest(name, neighbours)
        raise UsageError(f"There is no file, folder or table named {source}. {advice}".strip()) from None
    if not files:
        raise UsageError(f"{source} is empty, or its name starts with '_' or '.', which Spark skips.")
    return [unquote(file) for file in files]


def _format_of(files: list[str], source: str) -> str:
    suffixes = Counter(PurePosixPath(_COMPRESSED.sub("", file.lower())).suffix for file in files)
    suffix = suffixes.most_common(1)[0][0]
    if suffix in _UNREADABLE:
        raise UsageError(f"{source} is {_UNREADABLE[suffix]} first.")
    return _FORMATS.get(suffix, "csv")


def _filtered(table: DataFrame, condition: str) -> DataFrame:
    try:
        filtered = table.where(condition)
        filtered.schema  # noqa: B018 (Spark Connect checks lazily)
    except (AnalysisException, ParseException) as error:
        cause = first_line(error)
        raise UsageError(f"--where {condition!r} is not a valid SQL condition here: {cause}") from None
    return filtered
