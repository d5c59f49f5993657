"""Steps 2 to 4 as stages for a user's own Pipeline."""

from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.ml.feature import VectorSlicer
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.backend import Engine
from mcbc_spark.core.clustering import cluster_majority
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.encoding.distances import DistanceTransform, f_test, significant, uncorrelated_features
from mcbc_spark.core.encoding.standardizer import fit_standardizer
from mcbc_spark.core.saved import format as saved
from mcbc_spark.params import stages as params
from mcbc_spark.report.facts import Elbow
from mcbc_spark.spark.columns import private_name
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.base import BaseEstimator, BaseModel
from mcbc_spark.spark.ml.scoring import output_name, with_cluster
from mcbc_spark.spark.reading.labels import is_among
from mcbc_spark.spark.reading.slots import as_vector
from mcbc_spark.spark.reading.values import values_of

Learned = dict[str, Any]
"""With the fields of the stage's saved form."""


def _slots(data: Dataset) -> list[str]:
    return list(getattr(data.schema.columns[0], "slots", ()))


class _SlicingModel(BaseModel[Learned]):
    _scoring_params = ("featuresCol", "outputCol")

    @property
    def selectedFeatures(self) -> list[int]:
        """The positions that are kept, in the vector that is read."""
        return self._learned["selected"]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        output = output_name(self, dataset)
        whole = private_name(dataset, "features")
        sliced = private_name(dataset, "sliced")
        vectors = dataset.select(
            "*", as_vector(dataset, self._value("featuresCol"), self._learned["slots"]).alias(whole)
        )
        slicer = VectorSlicer(inputCol=whole, outputCol=sliced, indices=self.selectedFeatures)
        return slicer.transform(vectors).drop(whole).withColumnRenamed(sliced, output)


class CorrelationPrunerModel(_SlicingModel, params.CorrelationPrunerParams):
    """Adds the vector of the features that a `CorrelationPruner` kept.

    Example:
        >>> model = CorrelationPruner(labelCol="fraud").fit(vectors)
        >>> len(model.transform(vectors).first().prunedFeatures) == len(model.selectedFeatures)
        True
    """

    _saved_form = saved.CORRELATION_PRUNER


class CorrelationPruner(BaseEstimator[CorrelationPrunerModel], params.CorrelationPrunerParams):
    """Of each pair of highly correlated features, keeps the one more related to the label (or else the first).

    Example:
        >>> CorrelationPruner(labelCol="fraud").fit(vectors).transform(vectors).columns[-1]
        'prunedFeatures'
    """

    _model_class = CorrelationPrunerModel

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Learned:
        data = self._read_vectors(dataset, context, many_classes=True, labelCol=self._label_if_any(dataset)).data
        engine.progress("Measuring correlations")
        rows = min(self._value("correlationRows") or np.inf, data.counts.sum())
        return {
            "selected": uncorrelated_features(data, self._config(), engine.place(int(rows), data.row_bytes)).tolist(),
            "slots": _slots(data),
        }


class PValueSelectorModel(_SlicingModel, params.PValueSelectorParams):
    """Adds the vector of the features that a `PValueSelector` kept.

    Example:
        >>> PValueSelector(labelCol="fraud").fit(vectors).transform(vectors).columns[-1]
        'selectedFeatures'
    """

    _saved_form = saved.P_VALUE_SELECTOR

    @property
    def pValues(self) -> list[float]:
        """Of every feature in the vector that is read."""
        return self._learned["p_values"]


class PValueSelector(BaseEstimator[PValueSelectorModel], params.PValueSelectorParams):
    """Keeps the features whose mean differs between the classes, by a one-way F test on every row.

    Example:
        >>> model = PValueSelector(labelCol="fraud").fit(vectors)
        >>> all(model.pValues[at] <= 0.05 for at in model.selectedFeatures)
        True
    """

    _model_class = PValueSelectorModel

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Learned:
        _, p_values = f_test(data := self._read_vectors(dataset, context, many_classes=True).data)
        return {
            "selected": significant(p_values, self._value("pValueThreshold")).tolist(),
            "slots": _slots(data),
            "p_values": p_values.tolist(),
        }


class MajorityClustererModel(BaseModel[Learned], params.MajorityClustererParams):
    """Adds each row's nearest majority cluster or, if the table has the label, k for a rare row.

    Example:
        >>> model = MajorityClusterer(labelCol="fraud", k=3).fit(vectors)
        >>> model.transform(vectors).where("fraud = 1").first().mcbc_class
        3
    """

    _saved_form, _scoring_params = saved.MAJORITY_CLUSTERER, ("featuresCol", "labelCol", "outputCol")

    @property
    def elbow(self) -> Elbow:
        """The SSE curve, and the k chosen."""
        return self._learned["clusters"].elbow

    def _transform(self, dataset: DataFrame) -> DataFrame:
        label, known, rare = self._value("labelCol"), ColumnNames(dataset.columns), F.lit(False)
        if label in known:
            rare = is_among(
                dataset, known.find(label, "labelCol"), self._value("positiveLabel"), self._learned["rare_values"]
            )
        values = values_of(dataset, self._learned["schema"].renamed(self._value("featuresCol")))
        return with_cluster(dataset, output_name(self, dataset), values, self._learned["clusters"], rare)


class MajorityClusterer(BaseEstimator[MajorityClustererModel], params.MajorityClustererParams):
    """Clusters the majority's vectors as they are, so standardise them first.

    Example:
        >>> MajorityClusterer(labelCol="fraud", k=3).fit(vectors).elbow.k
        3
    """

    _model_class = MajorityClustererModel

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Learned:
        source = self._read_vectors(dataset, context, many_classes=False)
        config = replace(self._config(), standardize=False)
        engine.progress("Clustering the majority")
        data, rows = source.data, min(config.elbow_rows or np.inf, source.data.counts[0])
        distances, backend = DistanceTransform(fit_standardizer(data, config)), engine.place(int(rows), data.row_bytes)
        return {
            "schema": data.schema,
            "clusters": cluster_majority(data, distances, config.k, config, backend),
            "rare_values": [value for value, index in source.class_of.items() if index == 1],
        }
