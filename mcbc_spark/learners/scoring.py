"""Adding a predictor's results to a user's table, whose rows and columns all stay."""

from collections.abc import Callable

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.neighbors.joins import distinct
from mcbc_spark.runtime.columns import private_name, require_free_names
from mcbc_spark.runtime.params import Configurable, Setting, text
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace


class HasOutputs(Configurable):
    rawPredictionCol = Setting("rawPrediction", text, "The vector of raw scores to add; empty for none.")
    probabilityCol = Setting("probability", text, "The vector of probabilities to add; empty for none.")
    predictionCol = Setting("prediction", text, "The decision to add; empty for none.")

    def _output_names(self) -> dict[str, str]:
        params = ("positiveProbabilityCol", "rawPredictionCol", "probabilityCol", "predictionCol")
        return {param: self._value(param) for param in params if self.hasParam(param) and self._value(param)}

    def _require_free_outputs(self, frame: DataFrame) -> None:
        require_free_names(frame, self._output_names())

    def _with_outputs(self, frame: DataFrame, **by_param: Column) -> DataFrame:
        return frame.select("*", *(by_param[param].alias(name) for param, name in self._output_names().items()))


def most_probable(probabilities: str) -> Column:
    """The position of the largest number in an array column."""
    return F.expr(f"int(array_position({probabilities}, array_max({probabilities}))) - 1")


def joined_back(
    frame: DataFrame, values: Column, score: Callable[[Rows], Rows], result: Callable[[Block], np.ndarray], output: str
) -> DataFrame:
    """For a predictor too large to travel: each distinct row goes to it, and its array of results comes back."""
    key = private_name(frame, "key")
    with Workspace(frame.sparkSession, title="scoring") as work:
        rows = SparkRows.of_frame(work, frame.select(values.alias("values")).withColumn("key", F.xxhash64("values")))
        scored = work.on_spark(score(distinct(rows, lambda block: block["key"])))
        results = scored.to_frame(f"{key} long, {output} array<double>", lambda b: {key: b["key"], output: result(b)})
    return frame.select("*", F.xxhash64(values).alias(key)).join(results, key, "left").drop(key)
