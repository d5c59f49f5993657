"""Any sampler with any Spark ML classifier, resampling in `fit` only."""

from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.errors import UsageError
from mcbc_spark.estimators.model import HasScores, RareEventModel
from mcbc_spark.features.schema import kind_of
from mcbc_spark.kernels.thresholds import Aim
from mcbc_spark.learners.scoring import most_probable
from mcbc_spark.learners.spark_ml import FittedModel, SparkML, column_setting, is_binary_only
from mcbc_spark.runtime.columns import ColumnNames, column, private_name
from mcbc_spark.runtime.params import Setting, anything, flag
from mcbc_spark.runtime.persistence import Saveable
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.base import Sampler
from mcbc_spark.sampling.mcbc import MCBCSMOTE
from mcbc_spark.training import procedure
from mcbc_spark.training.params import HasAim, HasInnerFolds
from mcbc_spark.training.procedure import Course

_OWN_SETTINGS = ("numFolds", "enoughRareRows", "timeGap", "calibrate")


class _ResampledClassifierParams(HasInnerFolds, HasAim, HasScores, Saveable):
    sampler = Setting(None, anything, "The sampler. Its groupCol, timeCol, positiveLabel and seed hold for the fit.")
    classifier = Setting(None, anything, "The Spark ML classifier. Its features, label and weight columns are used.")
    calibrate = Setting(True, flag, "Calibrate and tune the threshold on inner folds. False fits once.")

    def copy(self, extra: Any = None) -> Self:
        """Passes `extra` on, so that a grid can hold the sampler's and the classifier's Params."""
        copied = super().copy(extra)
        wrapped = {name: copied._value(name) for name in ("sampler", "classifier")}
        return copied.setParams(**{name: stage.copy(extra) for name, stage in wrapped.items() if stage is not None})


class ResampledClassifier(Estimator, _ResampledClassifierParams):
    """Safe in a Pipeline or a CrossValidator: rows to score are never resampled."""

    def _fit(self, dataset: DataFrame) -> "ResampledClassificationModel":
        sampler, classifier = self._checked_stages()
        calibrate, aim, name = self._value("calibrate"), self._aim(), type(classifier).__name__
        if not calibrate and aim != Aim():
            raise UsageError("An aim for the threshold needs calibrate=True.")
        features = ColumnNames(dataset.columns).find(column_setting(classifier, "featuresCol") or "", "featuresCol")
        if kind_of(dataset.schema[features].dataType) not in ("vector", "array"):
            raise UsageError(f"{features!r} is no vector. Put TableEncoder or VectorAssembler before this.")
        settings = sampler._settings() | {key: self._value(key) for key in _OWN_SETTINGS}
        settings |= {role: column_setting(classifier, role) for role in ("labelCol", "weightCol")}
        settings |= {"inputCols": [features], "ignoreCols": None, "categoricalCols": None}
        # For a classifier that takes no weights, MCBC makes fewer rows instead of lighter ones.
        settings["unweighted"] = not classifier.hasParam("weightCol")
        with Workspace(dataset.sparkSession, settings["engine"], "ResampledClassifier") as work:
            learner = SparkML(name, classifier, work, dataset.schema[features].metadata)
            course = Course({type(sampler).__name__: sampler}, learner, aim, calibrate=calibrate, validate=calibrate)
            fit = procedure.fit(work, dataset, settings, course)
        model = self._copyValues(ResampledClassificationModel())
        for output in ("predictionCol", "probabilityCol", "rawPredictionCol"):
            if not self.isSet(output) and (own := column_setting(classifier, output)):
                model.setParams(**{output: own})
        model._fit = fit
        return model

    def _checked_stages(self) -> tuple[Sampler, Estimator]:
        sampler, classifier = self._value("sampler"), self._value("classifier")
        if not isinstance(sampler, Sampler) or not isinstance(classifier, Estimator):
            raise UsageError(
                "Give a sampler and a classifier, such as sampler=SMOTE(), classifier=LogisticRegression()."
            )
        if isinstance(sampler, MCBCSMOTE) and sampler._value("k") != 1 and is_binary_only(classifier):
            raise UsageError(
                f"{type(classifier).__name__} takes two classes, but MCBCSMOTE makes one for each cluster. "
                "Set k=1 on the sampler, or use a multi-class learner such as RandomForestClassifier."
            )
        return sampler, classifier


class ResampledClassificationModel(RareEventModel, _ResampledClassifierParams):
    @property
    def classifierModel(self) -> Any:
        """The classifier's own model. Its classes run from the most common to the rarest."""
        return self._predictor.model

    @property
    def _predictor(self) -> FittedModel:
        predictor = self._fit.ensemble.members[0].predictor
        assert isinstance(predictor, FittedModel)
        return predictor

    def _with_probabilities(self, frame: DataFrame, name: str) -> DataFrame:
        features = ColumnNames(frame.columns).find(self._fit.schema.features[0].name, "featuresCol")
        is_array = kind_of(frame.schema[features].dataType) == "array"
        return self._predictor.with_probabilities(
            frame, array_to_vector(column(features)) if is_array else column(features), name
        )

    def _judge(self, frame: DataFrame, name: str) -> tuple[DataFrame, Column, Column]:
        sigmoid, threshold = self._fit.ensemble.members[0].sigmoid, self.threshold
        score = F.element_at(name, -1)
        odds_against = F.pow((1 - score + sigmoid.cushion) / (score + sigmoid.cushion), sigmoid.slope)
        probability = 1 / (1 + odds_against * F.exp(F.lit(-sigmoid.intercept)))
        flagged = most_probable(name) == F.size(name) - 1 if threshold is None else probability >= threshold
        return self._with_probabilities(frame, name), probability, flagged

    def _transform(self, dataset: DataFrame) -> DataFrame:
        values = self._fit.labels.predictions
        if len(values) == 2:
            return super()._transform(dataset)
        self._require_free_outputs(dataset)
        name = private_name(dataset, "probabilities")
        in_label_order = array_to_vector(F.array(*(F.col(name)[values.index(value)] for value in sorted(values))))
        return self._with_outputs(
            self._with_probabilities(dataset, name),
            positiveProbabilityCol=F.element_at(name, -1),
            rawPredictionCol=in_label_order,
            probabilityCol=in_label_order,
            predictionCol=F.array(*map(F.lit, values))[most_probable(name)],
        ).drop(name)
