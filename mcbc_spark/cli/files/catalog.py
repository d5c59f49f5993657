"""Catalog tables and Delta folders."""

import re
import uuid
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.errors import UsageError
from mcbc_spark.runtime.columns import quoted

_PART = r"\w+|`(?:[^`]|``)+`"
_OURS = "mcbc_spark.output"
# These replace a table in one commit, and keep its history and grants.
_TRANSACTIONAL = ("delta", "iceberg")


def is_table_name(text: str) -> bool:
    return bool(re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", text))


def _parts(name: str) -> list[str]:
    if not is_table_name(name):
        raise UsageError(f"{name!r} is not a table name, such as sales.payments.")
    return [part if part.startswith("`") else quoted(part) for part in re.findall(_PART, name)]


def _identifier(name: str) -> str:
    return ".".join(_parts(name))


def has_table(spark: SparkSession, name: str) -> bool:
    return is_table_name(name) and spark.catalog.tableExists(_identifier(name))


def _details(spark: SparkSession, table: str) -> dict[str, str]:
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    return {row.col_name: row.data_type for row in rows}


def _latest_version(spark: SparkSession, table: str) -> int:
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0].version


def read_table(spark: SparkSession, name: str) -> DataFrame:
    table = _identifier(name)
    if not spark.catalog.tableExists(table):
        raise UsageError(f"There is no table named {name}.")
    if _details(spark, table).get("Provider", "").lower() == "delta":
        return spark.read.option("versionAsOf", _latest_version(spark, table)).table(table)
    return spark.table(table)


def read_delta(spark: SparkSession, folder: str) -> DataFrame:
    """At one version, so that every pass sees the same rows while others write."""
    try:
        spark.read.format("delta").load(folder).schema  # noqa: B018 (Spark Connect loads lazily)
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise UsageError(
            f"{folder} is a Delta table, and this Spark has no Delta Lake. Run the job with spark-submit "
            "--packages io.delta:delta-spark_<scala>:<version> and Delta's settings. "
            "Reading it as Parquet would bring back deleted rows."
        ) from None
    version = _latest_version(spark, f"delta.{quoted(folder)}")
    return spark.read.format("delta").option("versionAsOf", version).load(folder)


def check_table_output(spark: SparkSession, name: str, *, overwrite: bool, inputs: Sequence[str]) -> None:
    table = _identifier(name)
    if not spark.catalog.tableExists(table):
        return
    for source in inputs:
        if has_table(spark, source) and _full_name(spark, source) == _full_name(spark, name):
            raise UsageError(f"The output {name} is the input {source}. Choose another table.")
    if _OURS not in {row.key for row in spark.sql(f"SHOW TBLPROPERTIES {table}").collect()}:
        raise UsageError(
            f"The table {name} exists and mcbc-spark did not write it, so it is never overwritten. "
            "Choose another name, or drop it yourself."
        )
    if not overwrite:
        raise UsageError(f"The table {name} already exists. Choose another name, or pass --overwrite.")


def _full_name(spark: SparkSession, name: str) -> tuple[object, ...]:
    table = spark.catalog.getTable(_identifier(name))
    return table.catalog, table.namespace, table.name.lower()


def write_table(frame: DataFrame, name: str) -> None:
    spark, table = frame.sparkSession, _identifier(name)
    exists = spark.catalog.tableExists(table)
    provider = _details(spark, table).get("Provider", "").lower() if exists else ""
    if not exists:
        frame.write.saveAsTable(table)
    elif provider in _TRANSACTIONAL:
        frame.write.saveAsTable(table, format=provider, mode="overwrite", overwriteSchema="true")
    else:
        _replace_by_renaming(frame, name)
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('{_OURS}' = 'true')")


def _replace_by_renaming(frame: DataFrame, name: str) -> None:
    """Spark would drop the old table before it computes the new one."""
    spark, table = frame.sparkSession, _identifier(name)
    staged = ".".join([*_parts(name)[:-1], f"mcbc_partial_{uuid.uuid4().hex[:12]}"])
    try:
        frame.write.saveAsTable(staged)
    except BaseException:
        spark.sql(f"DROP TABLE IF EXISTS {staged}")
        raise
    spark.sql(f"DROP TABLE {table}")
    spark.sql(f"ALTER TABLE {staged} RENAME TO {table}")
