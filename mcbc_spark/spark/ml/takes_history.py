"""Where a stage gets its history from: `withHistory`, or the Param `historyTable`."""

from typing import Any, Self

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from mcbc_spark.errors import UsageError, first_line
from mcbc_spark.spark.ml.persistence import Saveable
from mcbc_spark.spark.reading.source import require_dataframe


class TakesHistory(Saveable):
    def withHistory(self, log: DataFrame) -> Self:
        """A copy that reads earlier rows, and the labels known so far, from this log. The log is never saved."""
        require_dataframe(log)
        copied = self.copy()
        vars(copied)["_given_history"] = log
        return copied

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_given_history"}

    def _past(self, spark: SparkSession) -> DataFrame | None:
        """A `historyTable` is read afresh at each call, so that it is never stale."""
        if "_given_history" in vars(self) or not (name := self._value("historyTable")):
            return vars(self).get("_given_history")
        try:
            past = spark.read.load(name) if "/" in name else spark.read.table(name)
            past.schema  # noqa: B018 (Spark Connect checks lazily)
        except (AnalysisException, ParseException) as error:
            remedy = "Give a table's name, or a path with a slash in it."
            raise UsageError(f"historyTable {name!r} cannot be read: {first_line(error)}. {remedy}") from None
        return past
