"""One partition of a folder or a catalog table as the output, so that a rerun replaces its own rows and no others."""

import re
from dataclasses import dataclass
from typing import NoReturn

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcbc_spark.cli.files import catalog, table_folders, table_output
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column, quoted
from mcbc_spark.spark.storage.texts import reachable_storage

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class PartitionOutput(Output):
    key: str = ""
    value: str = ""

    def check(self, *, needs_storage: bool = False) -> None:
        if self.format == "table":
            super().check()
            if catalog.has_table(self.spark, self.path) and (keys := self._table_keys()) != [self.key.lower()]:
                self._refuse(f"is partitioned by {', '.join(keys) or 'nothing'}")
            return
        if self.is_csv or self.format == "delta" or table_folders.is_delta(self.spark, self.path):
            raise UsageError(
                "--replace-partition writes to a folder of Parquet, ORC or JSON, or to a catalog table. "
                "Give --out a folder, or a table's name with --out-format table."
            )
        storage = reachable_storage(self.spark, self.path)
        if storage.exists(folder := storage.resolve(self.path)):
            files = storage.files(folder) if storage.is_folder(folder) else [self.path]
            if other := next((f for f in files if not f.startswith((f"{self.key}=", "_", "."))), None):
                self._refuse(f"holds {other!r}")
        self._folder_in(self.path, self.format).check()

    def require_own_rows(self, table: DataFrame) -> None:
        """A table that has the column must have only this partition's value in it."""
        if not (name := self._column_in(table)):
            return
        if other := table.where(~column(name).cast("string").eqNullSafe(self.value)).select(column(name)).first():
            raise UsageError(
                f"The input has rows where {name!r} is {other[0]}, which are not of the partition {self.value}. "
                "Keep them out with --where, or name another partition column."
            )

    def write_table(self, table: DataFrame) -> None:
        self.check()
        rows = table.drop(self._column_in(table) or self.key)
        if self.format != "table":
            self._folder_in(self.path, self.format).write_table(rows)
            return
        value = F.lit(self.value).cast("date" if _DATE.fullmatch(self.value) else "string")
        name, whole = catalog.identifier(self.path), rows.select("*", value.alias(self.key))
        if is_new := not catalog.has_table(self.spark, self.path):
            table_output.create(self.spark.createDataFrame([], whole.schema), name, self.key)
        try:
            if differing := set(whole.dtypes) ^ set((stored := self.spark.table(name)).dtypes):
                raise UsageError(
                    f"The table {self.path} and these scores differ in the column {min(differing)[0]!r}. "
                    "Use the options and the types of the earlier runs, or choose another table."
                )
            details = catalog.details(self.spark, self.path)
            if (provider := details["Provider"].lower()) in table_output.TRANSACTIONAL:
                whole.select(*map(column, stored.columns)).writeTo(name).overwrite(column(self.key) == value)
                return
            # Spark's own INSERT OVERWRITE would delete the partition before it computes the new rows.
            self._folder_in(details["Location"], provider).write_table(rows)
            self.spark.sql(f"ALTER TABLE {name} ADD IF NOT EXISTS PARTITION ({quoted(self.key)} = '{self.value}')")
            self.spark.catalog.refreshTable(name)
        except BaseException:
            if is_new:
                self.spark.sql(f"DROP TABLE IF EXISTS {name}")
            raise

    def _folder_in(self, root: str, format: str | None) -> Output:
        return Output(self.spark, f"{root.rstrip('/')}/{self.key}={self.value}", True, self.inputs, format or "parquet")

    def _column_in(self, table: DataFrame) -> str | None:
        return next((name for name in table.columns if name.lower() == self.key.lower()), None)

    def _table_keys(self) -> list[str]:
        found = self.spark.catalog.listColumns(catalog.identifier(self.path))
        return [one.name.lower() for one in found if one.isPartition]

    def _refuse(self, fault: str) -> NoReturn:
        raise UsageError(f"{self.path} {fault}, so it has no partitions by {self.key}. Choose another output.")
