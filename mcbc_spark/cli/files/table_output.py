"""Catalog tables as output."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.cli.files import catalog
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column, quoted
from mcbc_spark.spark.storage.file_systems import restore_files, storage_of
from mcbc_spark.spark.storage.overlap import refuse_overlap
from mcbc_spark.spark.storage.replacement import RestoreError, discard, replace

_OURS = "mcbc_spark.output"
# These replace a table in one commit, and keep its history, properties and grants.
TRANSACTIONAL = ("delta", "iceberg")
_SESSION_CATALOG = "spark_catalog"


def check_table_output(spark: SparkSession, name: str, *, overwrite: bool, inputs: Sequence[str]) -> None:
    exists = spark.catalog.tableExists(catalog.identifier(name))
    location = catalog.details(spark, name).get("Location") if exists else _future_location(spark, name)
    for source in inputs:
        is_table = catalog.has_table(spark, source)
        for table in catalog.tables_behind(spark, source) if is_table and exists else ():
            if _folded_name(spark, table) == _folded_name(spark, name):
                relation = "is" if table == source else "is read by"
                raise UsageError(f"The output {name} {relation} the input {source}. Choose another table.")
        if location:
            for path in {source, *(catalog.locations(spark, source) if is_table else ())}:
                refuse_overlap(spark, location, path, names=(f"{name}, stored in {location},", source))
    if not exists:
        return
    if _OURS not in catalog.properties(spark, name):
        raise UsageError(
            f"The table {name} exists and mcbc-spark did not write it, so it is never overwritten. "
            "Choose another name, or drop it yourself."
        )
    if not overwrite:
        raise UsageError(f"The table {name} already exists. Choose another name, or pass --overwrite.")


def _folded_name(spark: SparkSession, name: str) -> list[str]:
    return [part.lower() for part in catalog.full_name(spark, name)]


def _future_location(spark: SparkSession, name: str) -> str | None:
    """Spark's own catalog keeps a table in its database's folder. Other catalogs do not say beforehand."""
    *namespace, table = catalog.name_parts(name)
    database = ".".join(namespace) or quoted(spark.catalog.currentDatabase())
    with suppress(PySparkException):  # The write itself reports a database that is missing.
        found = spark.catalog.getDatabase(database)
        if found.catalog == _SESSION_CATALOG and found.locationUri:
            return f"{catalog.decoded(spark, found.locationUri)}/{table.strip('`').lower()}"
    return None


def write_table(frame: DataFrame, name: str) -> None:
    spark, table = frame.sparkSession, catalog.identifier(name)
    if not spark.catalog.tableExists(table):
        create(frame, table)
        return
    provider = catalog.details(spark, name).get("Provider", "").lower()
    if provider in TRANSACTIONAL:
        frame.write.saveAsTable(
            table, format=provider, mode="overwrite", overwriteSchema="true", partitionOverwriteMode="static"
        )
        return
    # Spark's own overwrite would drop the old table before it computes the new one.
    store = _TableStore(spark, name)
    try:
        create(frame, store.new)
        replace(store, store.new, store.target, store.backup, store.restore)
    except RestoreError:
        raise
    except BaseException:
        discard(store, store.new)
        raise


def create(frame: DataFrame, table: str, partition_key: str | None = None) -> None:
    """With the marker in the same statement, so that no table of ours is ever without it."""
    writer = frame.writeTo(table).tableProperty(_OURS, "true")
    with suppress(PySparkException):  # Serverless compute hides the setting, and applies its own default.
        writer = writer.using(str(frame.sparkSession.conf.get("spark.sql.sources.default")))
    (writer.partitionedBy(column(partition_key)) if partition_key else writer).create()


class _TableStore:
    """The three tables of one replacement.

    Renaming a managed table also renames its folder, which on an object store can stop halfway.
    """

    def __init__(self, spark: SparkSession, name: str) -> None:
        *namespace, table = catalog.full_name(spark, name)
        run = uuid.uuid4().hex[:12]
        names = (table, f"mcbc_partial_{run}", f"mcbc_backup_{table[:100]}_{run}")
        self._spark, self._catalog = spark, quoted(namespace[0])
        self.target, self.new, self.backup = tables = [".".join(map(quoted, [*namespace, name])) for name in names]
        found = catalog.details(spark, name)
        parent, _, folder = found.get("Location", "").rpartition("/")
        managed = namespace[0] == _SESSION_CATALOG and found.get("Type") == "MANAGED" and folder == table.lower()
        self._storage = storage_of(spark, parent) if managed else None
        self._folders = dict(zip(tables, (f"{parent}/{name.lower()}" for name in names), strict=True))

    def exists(self, name: str) -> bool:
        return self._spark.catalog.tableExists(name)

    def rename(self, source: str, target: str) -> None:
        if self.exists(target):
            raise FileExistsError(target)
        # RENAME TO takes no catalog.
        self._spark.sql(f"ALTER TABLE {source} RENAME TO {target.removeprefix(f'{self._catalog}.')}")
        if self._has_unused_folder(source):  # Spark does not check the result of its rename.
            raise OSError(f"The catalog did not move the files in {self._folders[source]}")

    def delete(self, name: str) -> None:
        self._spark.sql(f"DROP TABLE IF EXISTS {name}")
        if self._storage and self._has_unused_folder(name):
            self._storage.delete(self._storage.resolve(self._folders[name]))

    def restore(self, backup: str, target: str) -> None:
        if self.exists(backup):
            try:
                self.rename(backup, target)
            except Exception:
                self._return_files(target, backup)
                raise
        else:
            self._return_files(backup, target)

    def _return_files(self, taker: str, owner: str) -> None:
        """Those that a failed rename took from a table that is still in the catalog."""
        if self._storage and self.exists(owner):
            restore_files(self._storage, *(self._storage.resolve(self._folders[name]) for name in (taker, owner)))
            self._spark.catalog.refreshTable(owner)

    def _has_unused_folder(self, name: str) -> bool:
        """Some catalogs leave a renamed table's files where they were, and go on using them."""
        folder = self._folders[name]
        if not self._storage or not self._storage.exists(self._storage.resolve(folder)):
            return False
        tables = filter(self.exists, self._folders)
        return all(catalog.details(self._spark, table).get("Location") != folder for table in tables)
