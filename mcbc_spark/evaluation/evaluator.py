"""True average precision, and our other metrics, for `CrossValidator`."""

from pyspark.ml.evaluation import Evaluator
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcbc_spark.evaluation.measuring import measure
from mcbc_spark.features.labels import class_column
from mcbc_spark.features.params import HasLabel
from mcbc_spark.features.scan import Scan, number_column, required
from mcbc_spark.features.schema import Roles, Schema, kind_of
from mcbc_spark.runtime.columns import ColumnNames, column
from mcbc_spark.runtime.params import Setting, one_of, text
from mcbc_spark.runtime.persistence import Saveable
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace


class AveragePrecisionEvaluator(Evaluator, HasLabel, Saveable):
    """Exact, with ties and weights, where Spark's `areaUnderPR` is binned and trapezoidal."""

    scoreCol = Setting("probability", text, "The rare class's score, or a vector with one for each of two classes.")
    weightCol = Setting(None, text, "A row counts as this many rows.")
    metricName = Setting("average_precision", one_of("average_precision", "roc_auc", "brier"), "What to measure.")

    def isLargerBetter(self) -> bool:
        return self._value("metricName") != "brier"

    def _evaluate(self, dataset: DataFrame) -> float:
        known = ColumnNames(dataset.columns)
        label, scores = (known.find(self._value(param), param) for param in ("labelCol", "scoreCol"))
        weight = self._value("weightCol") and known.find(self._value("weightCol"), "weightCol")
        with Workspace(dataset.sparkSession, title="evaluating") as work:
            scan = Scan(dataset, Schema([], "UTC"), Roles(label, weight), self._value("positiveLabel"), 0)
            census = scan.count(many_classes=False)
            if kind_of(dataset.schema[scores].dataType) == "vector":
                score = required(vector_to_array(column(scores))[census.labels.rare_position], scores, "score")
            else:
                score = number_column(dataset, scores, "score")
            row_class = class_column(scan.label, census.class_of)
            named = {"score": score, "class": row_class, "weight": scan.weight, "flagged": F.lit(False)}
            frame = dataset.where(row_class.isNotNull()).select([value.alias(name) for name, value in named.items()])
            return measure(SparkRows.of_frame(work, frame)).values[self._value("metricName")]
