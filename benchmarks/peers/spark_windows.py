"""History features as a user writes them: with Spark's window functions."""

from collections.abc import Mapping
from typing import Any

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from benchmarks import machine


def with_windows(log: DataFrame, params: Mapping[str, Any]) -> DataFrame:
    """Takes the Params of `HistoryFeatures`, and adds the same columns."""
    seconds, delay = F.unix_seconds(F.col(params["timeCol"]).cast("timestamp")), round(86_400 * params["labelDelay"])
    (value,), label, added = params["valueCols"], F.col(params["labelCol"]), {}
    log = log.withColumn("seconds", seconds)
    for entity in params["entityCols"]:
        ordered = Window.partitionBy(entity).orderBy("seconds")
        for days in params["historyWindows"]:
            rows, labels = (
                ordered.rangeBetween(-86_400 * days, -1),
                ordered.rangeBetween(-86_400 * days - delay, -delay),
            )
            added[f"{entity}_count_{days}d"] = F.count(F.lit(1)).over(rows)
            added[f"{entity}_mean_{value}_{days}d"] = F.avg(value).over(rows)
            added[f"{entity}_rare_count_{days}d"] = F.sum(label).over(labels)
            added[f"{entity}_rare_rate_{days}d"] = F.avg(label).over(labels)
    return log.withColumns(added).drop("seconds")


def fit_on_windows(log: DataFrame, params: Mapping[str, Any], labels_before: str) -> None:
    from xgboost.spark import SparkXGBClassifier

    featured = with_windows(log, params).where(F.col(params["timeCol"]) < labels_before)
    inputs = [*params["valueCols"], *featured.columns[len(log.columns) :]]
    vectors = VectorAssembler(inputCols=inputs, outputCol="features", handleInvalid="keep").transform(featured)
    SparkXGBClassifier(label_col=params["labelCol"], num_workers=machine.CORES, verbose=False).fit(vectors)
