"""The learners by name, at the settings of each preset."""

from collections.abc import Mapping
from typing import Any

from pyspark.ml.classification import LogisticRegression

from mcbc_spark.learners.base import Learner
from mcbc_spark.learners.boosting import Boosting
from mcbc_spark.learners.boosting_engines import require_distributed_boosting
from mcbc_spark.learners.knn import Voting
from mcbc_spark.learners.spark_ml import SparkML
from mcbc_spark.neighbors.search import Search
from mcbc_spark.runtime.workspace import Workspace

LEARNERS = ("xgboost", "knn", "logistic")

# Five votes give too few distinct scores to rank or to calibrate a rare class by.
_KNN_BY_PRESET = {"paper": (5, "uniform"), "default": (50, "rank")}


def learner_named(name: str, settings: Mapping[str, Any], work: Workspace) -> Learner:
    paper = settings["preset"] == "paper"
    if name == "xgboost":
        if work.engine == "spark":
            require_distributed_boosting(work)
        return Boosting.checked(settings["xgboostParams"] or {}, settings["k"] == 1, paper, settings["numWorkers"])
    if name == "knn":
        neighbors, weighting = _KNN_BY_PRESET[settings["preset"]]
        return Voting(settings["knnNeighbors"] or neighbors, weighting, Search.of(settings))
    work.require_spark_ml("Logistic regression")
    return SparkML(name, LogisticRegression() if paper else LogisticRegression(regParam=1e-4, maxIter=50), work)
