"""Logs a saved model to MLflow, so that serving gives `positiveProbability` as well as `prediction`.

    model.save(folder)
    info = log_model(folder, "mcbc-spark[local] @ git+https://...")

MLflow keeps this file with the model, and runs it to serve. Serving starts a local Spark, and so needs Java.
"""

import os
import sys
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models.model import ModelInfo
from mlflow.pyfunc import PythonModel
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from mcbc_spark import MCBCClassificationModel

ROW = "_row_of_request"
OUTPUTS = ["positiveProbability", "prediction"]

# By the start of a Spark type's name. MLflow's integers and booleans cannot be null, so they are doubles.
SERVED_AS = {
    ("string", "char", "varchar"): (DataType.string, T.StringType()),
    ("timestamp", "date"): (DataType.datetime, T.TimestampNTZType()),
    ("vector", "array"): (Array(DataType.double), T.ArrayType(T.DoubleType())),
    ("",): (DataType.double, T.DoubleType()),
}


def served_as(spark_type: str) -> tuple[Any, T.DataType]:
    return next(types for starts, types in SERVED_AS.items() if spark_type.startswith(starts))


def spark_schema(model: MCBCClassificationModel) -> T.StructType:
    fields = [T.StructField(name, served_as(kind)[1]) for name, kind in model.inputTypes.items()]
    return T.StructType([*fields, T.StructField(ROW, T.LongType())])


class RareEventScorer(PythonModel):
    def load_context(self, context: Any) -> None:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        self.spark = SparkSession.builder.config("spark.sql.execution.arrow.pyspark.enabled", "true").getOrCreate()
        self.model = MCBCClassificationModel.load(f"file:{Path(context.artifacts['model']).resolve()}")

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        rows = model_input[list(self.model.inputTypes)].assign(**{ROW: range(len(model_input))})
        scored = self.model.transform(self.spark.createDataFrame(rows, spark_schema(self.model)).coalesce(1))
        return scored.select(ROW, *OUTPUTS).toPandas().sort_values(ROW, ignore_index=True)[OUTPUTS]


def log_model(folder: str, requirement: str, name: str = "model") -> ModelInfo:
    """`folder` holds a saved model. `requirement` is the line with which pip installs mcbc-spark[local]."""
    model = MCBCClassificationModel.load(folder)
    scored = model.transform(SparkSession.active().createDataFrame([], spark_schema(model)))
    output_types = {column: kind for column, kind in scored.dtypes if column in OUTPUTS}
    inputs, outputs = (
        Schema([ColSpec(served_as(kind)[0], column) for column, kind in types.items()])
        for types in (model.inputTypes, output_types)
    )
    return mlflow.pyfunc.log_model(
        name,
        python_model=__file__,
        artifacts={"model": folder},
        signature=mlflow.models.ModelSignature(inputs, outputs),
        pip_requirements=[requirement],
    )


mlflow.models.set_model(RareEventScorer())
