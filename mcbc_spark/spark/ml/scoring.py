"""Adding a model's results to a user's table, whose rows and columns all stay."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.clustering import Clusters
from mcbc_spark.core.data.batch import Batch, matrix_to_arrow
from mcbc_spark.core.data.labels import Labels
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.neighbors.joins import distinct
from mcbc_spark.errors import TableChanged
from mcbc_spark.spark.closures import Closures
from mcbc_spark.spark.columns import private_name, require_free_names
from mcbc_spark.spark.context import ExecutionContext, refusal
from mcbc_spark.spark.ml.params import Configurable
from mcbc_spark.spark.reading.values import Values
from mcbc_spark.spark.rows import SparkRows

_LABELS_MARK = "mcbc_spark_labels"
OUTPUT_PARAMS = ("positiveProbabilityCol", "rawPredictionCol", "probabilityCol", "predictionCol")


def output_names(stage: Configurable, frame: DataFrame) -> dict[str, str]:
    """By Param, those that are wanted. The table must not have them yet."""
    names = {param: stage._value(param) for param in OUTPUT_PARAMS if stage.hasParam(param) and stage._value(param)}
    require_free_names(frame, names)
    return names


def output_name(stage: Configurable, frame: DataFrame) -> str:
    require_free_names(frame, {"outputCol": stage._value("outputCol")})
    return stage._value("outputCol")


def with_outputs(frame: DataFrame, names: dict[str, str], labels: Labels | None, **by_param: Column) -> DataFrame:
    """With `labels`, the columns' metadata says which classes the scores are for."""
    metadata = {_LABELS_MARK: json.dumps([labels.column, labels.names, labels.predictions])} if labels else {}
    return frame.select("*", *(by_param[param].alias(name, metadata=metadata) for param, name in names.items()))


def labels_behind(frame: DataFrame, name: str) -> Labels | None:
    mark = frame.schema[name].metadata.get(_LABELS_MARK)
    return Labels(*json.loads(mark)) if mark else None


def most_probable(probabilities: str) -> Column:
    """The position of the largest number in an array column."""
    return F.expr(f"int(array_position({probabilities}, array_max({probabilities}))) - 1")


def with_scores(
    frame: DataFrame,
    name: str,
    values: Values,
    score: Callable[[Rows], Rows],
    result: Callable[[Batch], np.ndarray],
    *,
    in_memory: bool,
    gives_matrix: bool = True,
) -> DataFrame:
    """Add what `result` takes from the scored rows. A predictor travels to the rows unless it is too large."""
    if in_memory:
        return with_computed(frame, name, values, lambda batch: result(score(LocalRows(batch)).collect()), gives_matrix)
    # Each distinct row goes to the predictor, and its result is joined back.
    key = private_name(frame, "key")
    with ExecutionContext(frame.sparkSession, "scoring") as context:
        keyed = frame.select(values.column.alias("values")).withColumn("key", F.xxhash64("values"))
        scored = score(distinct(SparkRows.of_frame(context, keyed, values.decode), lambda batch: batch.key))
        schema = f"{key} long, {name} {'array<double>' if gives_matrix else 'double'}"
        results = SparkRows.of(context, scored).to_frame(schema, lambda b: Batch({key: b.key, name: result(b)}))
    joined = frame.select("*", F.xxhash64(values.column).alias(key)).join(results, key, "left").drop(key)
    return joined.withColumn(name, F.coalesce(F.col(name), refusal(str(TableChanged()))))


def with_computed(
    frame: DataFrame, name: str, values: Values, compute: Callable[[Batch], np.ndarray], gives_matrix: bool
) -> DataFrame:
    """Add a column of doubles, or of arrays of them, computed a batch at a time from the encoded features."""

    def to_arrow(batch: Batch) -> pa.Array:
        result = compute(batch).astype(np.float64, copy=False)
        return matrix_to_arrow(result) if gives_matrix else pa.array(result)

    return with_arrow(frame, name, values, to_arrow, "array<double>" if gives_matrix else "double")


def with_arrow(
    frame: DataFrame, name: str, values: Values, compute: Callable[[Batch], pa.Array], returns: str
) -> DataFrame:
    """The same for a column of any type."""
    compute, decode = Closures(frame.sparkSession).sendable(compute), values.decode

    def on_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return (compute(decode(sent)) for sent in batches)

    def on_pandas(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        for result in on_arrow(batches):
            yield (pa.RecordBatch.from_struct_array(result) if pa.types.is_struct(result.type) else result).to_pandas()

    if not hasattr(F, "arrow_udf"):  # from Spark 4.1; it spares one Python object for each row
        return frame.select("*", F.pandas_udf(on_pandas, returns)(values.column).alias(name))  # type: ignore[call-overload]
    # Spark 4.3 hands a scan's column batches straight to a UDF. That is slower, and fails if the table has a vector.
    # A filter in between prevents it. This one keeps every row, reads no column, and is not optimised away.
    by_rows = frame.where("exists(array(true), kept -> kept)")
    return by_rows.select("*", F.arrow_udf(on_arrow, returns)(values.column).alias(name))  # type: ignore[call-overload]


def with_cluster(frame: DataFrame, name: str, values: Values, clusters: Clusters, rare: Column) -> DataFrame:
    """Step 4 as a column: the cluster, k where `rare` is true, and null where it is null."""
    cluster = private_name(frame, "cluster")
    row_class = F.when(rare, len(clusters)).when(~rare, F.col(cluster).cast("int"))
    return (
        with_computed(frame, cluster, values, lambda batch: clusters.of(batch.values), False)
        .select("*", row_class.alias(name))
        .drop(cluster)
    )
