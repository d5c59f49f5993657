"""Catalog tables as input: their names, where their rows lie, and reading them at one version."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.errors import UsageError, first_line
from mcbc_spark.spark.columns import quoted
from mcbc_spark.spark.storage.file_systems import SPARK_ERRORS, exists

log = logging.getLogger("mcbc_spark")

_PART = r"\w+|`(?:[^`]|``)+`"


def is_table_name(text: str) -> bool:
    return bool(re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", text))


def name_parts(name: str) -> list[str]:
    """Each in backticks."""
    if not is_table_name(name):
        raise UsageError(f"{name!r} is not a table name, such as sales.payments.")
    return [part if part.startswith("`") else quoted(part) for part in re.findall(_PART, name)]


def identifier(name: str) -> str:
    return ".".join(name_parts(name))


def has_table(spark: SparkSession, name: str) -> bool:
    return is_table_name(name) and spark.catalog.tableExists(identifier(name))


def full_name(spark: SparkSession, name: str) -> list[str]:
    """The catalog, namespace and name of a table that exists."""
    table = spark.catalog.getTable(identifier(name))
    return [part for part in (table.catalog, *(table.namespace or ()), table.name) if part]


def details(spark: SparkSession, name: str) -> dict[str, str]:
    """Such as Provider and Location. The rows before the heading are columns, which can have those names too."""
    rows = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {identifier(name)}").collect()]
    start = next((i for i, (key, _) in enumerate(rows) if key.startswith("# Detailed")), len(rows))
    return {key: decoded(spark, value) if key == "Location" else value for key, value in rows[start:]}


def decoded(spark: SparkSession, location: str) -> str:
    """Some catalogs and Spark versions give a location percent-encoded, and others do not."""
    return unquote(location) if "%" in location and not exists(spark, location) else location


def properties(spark: SparkSession, name: str) -> dict[str, str]:
    return {row.key: row.value for row in spark.sql(f"SHOW TBLPROPERTIES {identifier(name)}").collect()}


def tables_behind(spark: SparkSession, name: str) -> list[str]:
    """The table itself or, for a view, also every table that it reads."""
    if "Location" in details(spark, name):
        return [name]
    plan = spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {identifier(name)}").collect()[0][0]
    aliases = set(re.findall(r"SubqueryAlias (.+\..+)$", plan, re.MULTILINE))
    return [name, *sorted(alias for alias in aliases if has_table(spark, alias))]


def locations(spark: SparkSession, name: str) -> set[str]:
    """The folders and files that reading a table or view reads, as far as the catalog tells."""
    found = [details(spark, table).get("Location") for table in tables_behind(spark, name)]
    if not found[0]:
        with suppress(*SPARK_ERRORS):  # Unity Catalog hides the files of its tables.
            files = spark.table(identifier(name)).inputFiles()
            found += [re.sub(r"(/[^/]*=[^/]*)*/part-[^/]*$", "", unquote(file)) for file in files]
    return {location for location in found if location}


def latest_delta_version(spark: SparkSession, table: str) -> int:
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0].version


def read_table(spark: SparkSession, name: str) -> DataFrame:
    table = identifier(name)
    if not spark.catalog.tableExists(table):
        raise UsageError(f"There is no table named {name}.")
    provider, current = details(spark, name).get("Provider", "").lower(), spark.table(table)

    def read(version: int | str) -> DataFrame:
        # Spark 3.5 silently ignores the reader's option versionAsOf for an Iceberg table.
        return spark.sql(f"SELECT * FROM {table} VERSION AS OF {int(version)}")

    if provider == "delta":
        return at_one_version(name, current, lambda: read(latest_delta_version(spark, table)))
    if provider == "iceberg" and (snapshot := properties(spark, name).get("current-snapshot-id", "none")) != "none":
        return at_one_version(name, current, lambda: read(snapshot))
    return current


def at_one_version(name: str, current: DataFrame, read_version: Callable[[], DataFrame]) -> DataFrame:
    """So that every pass sees the same rows while others write. Row filters and column masks refuse this."""
    try:
        pinned = read_version()
        # An Iceberg snapshot has the columns of the time when it was written.
        if pinned.dtypes == current.dtypes:
            return pinned
        cause = "its columns changed after its last snapshot"
    except SPARK_ERRORS as error:
        cause = first_line(error)
    log.warning("%s cannot be read at one version (%s), so it must not change during this run.", name, cause)
    return current
