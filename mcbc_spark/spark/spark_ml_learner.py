"""Any Spark ML classifier as a learner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyspark.ml import Estimator, Model, PipelineModel
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.learners.base import Learner, Predictor, TrainingSet
from mcbc_spark.core.prepared import Needs
from mcbc_spark.errors import UsageError
from mcbc_spark.params.declare import HasSettings
from mcbc_spark.spark.columns import private_name
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.rows import SparkRows

_OUTPUTS = ("predictionCol", "probabilityCol", "rawPredictionCol")
_FEATURES = "_mcbc_features"
_CARRIED = {"key": "long", "fold_group": "long", "label": "int", "weight": "double", "log_odds": "double"}
_ROWS_A_PARTITION = 50_000


def column_setting(stage: Any, name: str) -> str | None:
    return (stage.getOrDefault(name) or None) if stage.hasParam(name) and stage.isDefined(name) else None


@dataclass
class SparkMLModel(Predictor):
    kind = "spark_ml"

    model: Model
    """For bags, a PipelineModel with a stage for each."""
    distances: DistanceTransform | None = None
    context: ExecutionContext | None = None

    @classmethod
    def loaded(cls, model: Any) -> "SparkMLModel":
        """Spark's metadata has no checksum."""
        if not all(
            isinstance(m, Model) and column_setting(m, "featuresCol") in (None, _FEATURES) for m in _bags(model)
        ):
            raise ValueError("it holds another Spark ML model than the one that was saved")
        return cls(model)

    def __deepcopy__(self, memo: Any) -> "SparkMLModel":
        return replace(self, model=self.model.copy())

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self.model, HasSettings):
            kind = type(self.model).__name__
            raise UsageError(f"This model holds Spark's {kind}, which cannot be pickled. Use its save and load.")
        return vars(self) | {"context": None}

    @property
    def in_memory(self) -> bool:
        return False

    def with_probabilities(self, frame: DataFrame, features: Column, output: str) -> DataFrame:
        """Add an array with a probability for each class: the mean over the bags."""
        scored, bags = frame.select("*", features.alias(_FEATURES)), _bags(self.model)
        each = [private_name(frame, f"bag_{at}") for at in range(len(bags))]
        for model, name in zip(bags, each, strict=True):
            scored = _with_probabilities(model, scored, name)
        mean = F.expr(
            f"transform({each[0]}, (p, i) -> aggregate(array({', '.join(each)}), 0D, (s, b) -> s + b[i]) / {len(bags)})"
        )
        return scored.select("*", (mean if len(bags) > 1 else F.col(each[0])).alias(output)).drop(_FEATURES, *each)

    def predict(self, rows: Rows) -> Rows:
        assert self.context
        distances = self.distances

        def columns(batch: Batch) -> Batch:
            carried = {name: batch[name] if name in batch else np.zeros(len(batch)) for name in _CARRIED}
            return Batch(carried, values=batch.values, point=_points(distances, batch))

        schema = ", ".join(f"{name} {kind}" for name, kind in _CARRIED.items())
        frame = SparkRows.of(self.context, rows).to_frame(
            f"{schema}, values array<double>, point array<double>", columns
        )
        scored = self.with_probabilities(frame, array_to_vector(frame.point), "probabilities")
        return SparkRows.of_frame(self.context, scored.drop("point"))


@dataclass(frozen=True)
class SparkMLLearner(Learner):
    name: str
    classifier: Estimator
    context: ExecutionContext
    metadata: dict[str, Any] | None = None
    """That of the user's vectors, which the classifier then sees as they are. Without it, it sees what distances do."""

    @property
    def needs(self) -> Needs:
        return Needs(distances=self.metadata is None)

    def fit(
        self, training: TrainingSet, early_stopping: Batch | None = None, rounds: int | None = None
    ) -> SparkMLModel:
        context, classifier = self.context, self.classifier
        context.require_spark_ml(self.name)
        distances = training.prepared.distances if self.metadata is None else None
        frame = SparkRows.of(context, training.rows).to_frame(
            "key long, weight double, label double, point array<double>",
            lambda batch: batch.only("key", "weight").add(
                label=batch.label.astype(np.float64), point=_points(distances, batch)
            ),
        )
        # The same rows in the same places make a learner that draws by partition repeatable.
        partitions = max(
            int(training.counts.sum()) // _ROWS_A_PARTITION, column_setting(classifier, "num_workers") or 1
        )
        frame = frame.repartition(int(partitions), "key").sortWithinPartitions("key")
        frame = frame.select(
            array_to_vector(frame.point).alias(_FEATURES, metadata=self.metadata or {}), "label", "weight"
        )
        names = {"featuresCol": _FEATURES, "labelCol": "label"} | {name: private_name(frame, name) for name in _OUTPUTS}
        if not np.allclose(training.weights, training.counts) or column_setting(classifier, "weightCol"):
            if not classifier.hasParam("weightCol"):
                raise UsageError(f"{self.name} takes no weights, which these rows have. Choose a classifier that does.")
            names["weightCol"] = "weight"
        configured = classifier.copy({classifier.getParam(n): v for n, v in names.items() if classifier.hasParam(n)})
        with context.scratch():
            return SparkMLModel(configured.fit(context.cache(frame)), distances, context)


def _bags(model: Any) -> list[Any]:
    return model.stages if isinstance(model, PipelineModel) else [model]


def _with_probabilities(model: Model, frame: DataFrame, output: str) -> DataFrame:
    """A model that has only margins gets their softmax."""
    scored = model.transform(frame)
    if name := column_setting(model, "probabilityCol"):
        probabilities = vector_to_array(F.col(name))
    else:
        raw = vector_to_array(F.col(column_setting(model, "rawPredictionCol") or ""))
        powers = F.transform(raw, lambda margin: F.exp(margin - F.array_max(raw)))
        total = F.aggregate(powers, F.lit(0.0), lambda so_far, power: so_far + power)
        probabilities = F.transform(powers, lambda power: power / total)
    added = [name for name in scored.columns if name not in frame.columns]
    return scored.select("*", probabilities.alias(output)).drop(*added)


def _points(distances: DistanceTransform | None, batch: Batch) -> np.ndarray:
    return distances(batch.values).astype(np.float64) if distances else batch.values
