"""Opens the INPUT of a command: a file, a folder, a pattern or a catalog table."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.cli.files import catalog
from mcbc_spark.cli.files.csv_table import open_csv
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions
from mcbc_spark.errors import UsageError, suggest
from mcbc_spark.runtime.staging import literal_path, spark_sees, storage_of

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
    with ExitStack() as stack:
        if format == "table" or (format is None and _names_a_table(spark, source)):
            table = catalog.read_table(spark, source)
        elif delta := _delta_folder(spark, source, format):
            table = catalog.read_delta(spark, delta)
        else:
            path = literal_path(source) if exists(spark, source) else source
            files = _data_files(spark, path, source)
            format = format or _format_of(files, source)
            if format == "csv":
                table = stack.enter_context(open_csv(spark, path, csv or CsvOptions(), hints or ColumnHints()))
            else:
                # JSON would otherwise turn a broken record into a row of nulls.
                table = spark.read.format(format).option("mode", "FAILFAST").load(path)
        yield _filtered(table, where) if where else table


def exists(spark: SparkSession, path: str) -> bool:
    storage = storage_of(spark, path)
    return storage.exists(storage.resolve(path)) if storage else spark_sees(spark, path)


def _names_a_table(spark: SparkSession, source: str) -> bool:
    return not exists(spark, source) and catalog.has_table(spark, source)


def _delta_folder(spark: SparkSession, source: str, format: str | None) -> str | None:
    storage = storage_of(spark, source)
    path = root = (storage.resolve(source) if storage else source).rstrip("/")
    # Data files lie in a Delta table's own folder, or in its partition folders.
    if root.endswith(".parquet") or "*" in root.rpartition("/")[2]:
        candidates = [root, root := root.rpartition("/")[0]]
    else:
        candidates = [root]
    while "=" in root.rpartition("/")[2]:
        candidates.append(root := root.rpartition("/")[0])
    delta = next((folder for folder in candidates if exists(spark, f"{folder}/_delta_log")), None)
    if delta and (delta != path or format not in (None, "delta")):
        raise UsageError(
            f"{source} belongs to the Delta table {delta}, whose files still hold deleted rows. "
            "Give that folder, without --format, and choose rows with --where."
        )
    return path if format == "delta" else delta


def _data_files(spark: SparkSession, path: str, source: str) -> list[str]:
    try:
        files = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        folder, name = os.path.split(source)
        neighbours = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        raise UsageError(
            f"There is no file, folder or table named {source}. {suggest(name, neighbours)}".strip()
        ) from None
    if not files:
        raise UsageError(f"{source} is empty, or its name starts with '_' or '.', which Spark skips.")
    return files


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
        cause = str(error).strip().splitlines()[0]
        raise UsageError(f"--where {condition!r} is not a valid SQL condition here: {cause}") from None
    return filtered
