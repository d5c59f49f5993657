"""The correlation matrix of points, by Spark's `Correlation.corr` or in process."""

import numpy as np
from pyspark.ml.functions import array_to_vector
from pyspark.ml.stat import Correlation
from pyspark.sql import DataFrame

from mcbc_spark.kernels.selection import correlation_matrix
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.workspace import Workspace


def vector_frame(work: Workspace, points: Rows) -> DataFrame:
    """The column `point` as Spark ML's `features`."""
    work.require_spark_ml("Spark ML")
    frame = work.on_spark(points).to_frame("point array<double>", lambda b: {"point": b["point"].astype(np.float64)})
    return frame.select(array_to_vector(frame.point).alias("features"))


def correlations(points: Rows, spark_work: Workspace | None) -> np.ndarray:
    """The points are standardised, as they must be: Spark takes a tiny variance for none."""
    if spark_work is None:
        limits.require_room_on_driver(points.extent()[1], "The correlations", "Lower correlationRows.")
        return correlation_matrix(points.collect()["point"])
    with spark_work.scratch():
        vectors = spark_work.cache(vector_frame(spark_work, points))
        vectors.count()  # Spark first peeks at one row, which would kill a Python worker in mid-stream.
        return Correlation.corr(vectors, "features").collect()[0][0].toArray()
