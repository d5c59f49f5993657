"""Any sampler with any Spark ML classifier, resampling in `fit` only."""

from dataclasses import replace
from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.special import expit

from mcbc_spark.core.backend import Engine
from mcbc_spark.core.config import Objective
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.fit import fit
from mcbc_spark.core.learners.base import Predictor
from mcbc_spark.core.model import Model
from mcbc_spark.core.recipe import Candidate, Recipe
from mcbc_spark.core.source import Source
from mcbc_spark.core.summary import model_of
from mcbc_spark.errors import UsageError
from mcbc_spark.params.shared import idle
from mcbc_spark.params.stages import ResampledClassifierParams
from mcbc_spark.spark.bagging import Bagging
from mcbc_spark.spark.columns import private_name
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.base import BaseEstimator
from mcbc_spark.spark.ml.rare_event import RareEventModel, fit_table
from mcbc_spark.spark.ml.sampler_chain import as_one_sampler
from mcbc_spark.spark.ml.samplers import MCBCSMOTE, SamplerStage
from mcbc_spark.spark.ml.scoring import most_probable, output_names, with_outputs
from mcbc_spark.spark.reading.slots import as_vector
from mcbc_spark.spark.reading.values import Values, kind_of
from mcbc_spark.spark.spark_ml_learner import SparkMLLearner, SparkMLModel, column_setting

_WRAPPED = ("sampler", "classifier")
_THRESHOLDS = ("threshold", "thresholds")
_BINARY_ONLY = ("GBTClassifier", "LinearSVC", "FMClassifier")
_UNSUPPORTED = ("leafCol", "validationIndicatorCol", "validation_indicator_col", "base_margin_col", "pred_contrib_col")
_OF_A_TABLE = (
    "inputCols",
    "ignoreCols",
    "categoricalCols",
    "caseSensitive",
    "maxLevels",
    "syntheticCol",
    "classCol",
    "parentACol",
    "parentBCol",
    "outputWeightCol",
)


class _AlreadyPredicted(Predictor):
    """Stands in for a Spark ML model, whose probabilities arrive as the rows' values."""

    def predict(self, rows: Rows) -> Rows:
        return rows.add("probabilities", lambda batch: batch.values)


class ResampledClassificationModel(RareEventModel, ResampledClassifierParams):
    """Scores vectors with the wrapped classifier's model, and maps its classes back to the label's values.

    Example:
        >>> from pyspark.ml.classification import LogisticRegression
        >>> learner = LogisticRegression(labelCol="fraud", maxIter=5)
        >>> model = ResampledClassifier(sampler=SMOTE(), classifier=learner, calibrate=False).fit(vectors)
        >>> model.classifierModel.numClasses
        2
    """

    @property
    def classifierModel(self) -> Any:
        """The classifier's own model. Its classes run from the most common to the rarest.

        With `numBags`, a PipelineModel whose `stages` are the bags' models. Use them one by one.
        """
        return self._predictor.model

    def copy(self, extra: Any = None) -> Self:
        copied = super().copy(extra)
        sampler, classifier = map(self._value, _WRAPPED)
        for stage in (sampler, *sampler._steps(), classifier):
            for param, value in (extra or {}).items():
                if param in stage.params and not (stage.isDefined(param) and stage.getOrDefault(param) == value):
                    raise self._needs_refit(param.name)
        return copied

    @property
    def _predictor(self) -> SparkMLModel:
        predictor = self._learned.ensemble.members[0].predictor
        assert isinstance(predictor, SparkMLModel)
        return predictor

    def _inputs(self, dataset: DataFrame) -> tuple[DataFrame, Values, Ensemble]:
        name, ensemble = private_name(dataset, "probabilities"), self._learned.ensemble
        (vector,) = self._learned.schema.columns
        frame = self._predictor.with_probabilities(
            dataset, as_vector(dataset, vector.name, getattr(vector, "slots", ())), name
        )
        members = [replace(ensemble.members[0], predictor=_AlreadyPredicted())]
        return frame, Values(F.col(name)), replace(ensemble, members=members)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        labels = self._learned.labels
        if len(labels.names) == 2:
            return super()._transform(dataset)
        outputs, frame, values = output_names(self, dataset), self._inputs(dataset)[0], labels.predictions
        name = frame.columns[-1]
        in_label_order = array_to_vector(F.array(*(F.col(name)[values.index(value)] for value in sorted(values))))
        return with_outputs(
            frame,
            outputs,
            labels,
            positiveProbabilityCol=F.element_at(name, -1),
            rawPredictionCol=in_label_order,
            probabilityCol=in_label_order,
            predictionCol=F.array(*map(F.lit, values))[most_probable(name)],
        ).drop(name)


class ResampledClassifier(BaseEstimator[ResampledClassificationModel], ResampledClassifierParams):
    """A sampler and a Spark ML classifier, safe in a Pipeline or a CrossValidator: rows to score are never resampled.

    Example:
        >>> from pyspark.ml.classification import LogisticRegression
        >>> learner = LogisticRegression(labelCol="fraud", maxIter=5)
        >>> model = ResampledClassifier(sampler=SMOTE(ratio=0.5), classifier=learner, calibrate=False).fit(vectors)
        >>> model.transform(vectors).count()
        3000
    """

    _model_class = ResampledClassificationModel

    def copy(self, extra: Any = None) -> Self:
        """Passes `extra` on, so that a grid can hold the sampler's and the classifier's Params."""
        copied = super().copy(extra)
        wrapped = {name: as_one_sampler(copied._value(name)) for name in _WRAPPED}
        return copied.setParams(**{name: stage.copy(extra) for name, stage in wrapped.items() if stage is not None})

    def _change(self, values: dict[str, Any]) -> None:
        super()._change({name: as_one_sampler(value) if name == "sampler" else value for name, value in values.items()})

    def _fit(self, dataset: DataFrame) -> ResampledClassificationModel:
        classifier = self._checked_stages()[1]
        cut, model = self._own_threshold(classifier), super()._fit(dataset)
        for output in ("predictionCol", "probabilityCol", "rawPredictionCol"):
            if not self.isSet(output) and (own := column_setting(classifier, output)):
                model.setParams(**{output: own})
        if cut is None:
            return model
        if len((labels := model._learned.labels).names) != 2:
            raise UsageError("The classifier's threshold needs a label of two classes. Clear it.")
        return model.withThreshold(cut if labels.rare_position else 1 - cut)

    def _engine_name(self) -> str:
        return self._value("sampler")._resolved()._value("engine")

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Model:
        sampler, classifier = self._value("sampler")._resolved(), self._value("classifier").copy()
        for param in filter(classifier.hasParam, _THRESHOLDS):  # It sees other classes than the user's.
            classifier.clear(classifier.getParam(param))
        features = ColumnNames(dataset.columns).find(column_setting(classifier, "featuresCol") or "", "featuresCol")
        if kind_of(dataset.schema[features].dataType) != "vector":
            raise UsageError(f"{features!r} is no vector. Put TableEncoder or VectorAssembler before this.")
        config = replace(
            self._config(sampler._config()),
            cross_validate=self._value("calibrate"),
            learner_takes_weights=classifier.hasParam("weightCol"),
            encode=False,
            negative_sampling=False,
            drop_incomplete_rows=False,
        )
        if not config.calibrate and config.objective != Objective():
            raise UsageError("An objective for the threshold needs calibrate=True.")
        settings = sampler._settings() | {
            name: self._value(name) for name in ("numFolds", "enoughRareRows", "timeGap", "calibrate", "numBags")
        }
        settings |= {role: _shared_column(sampler, classifier, role) for role in ("labelCol", "weightCol")}
        settings |= {"inputCols": [features], "ignoreCols": None, "categoricalCols": None}
        learner = SparkMLLearner(type(classifier).__name__, classifier, context, dataset.schema[features].metadata)
        method, bags = sampler._method(config), self._value("numBags")
        if bags > 1 and not method.is_random:
            raise UsageError(f"{method.name} gives the same rows in every bag. Drop numBags, or add a random sampler.")
        candidate = Candidate(
            method.name, method, Bagging(learner.name, learner, method, bags) if bags > 1 else learner
        )

        def train(source: Source) -> Model:
            return model_of(source, fit(source.data, [Recipe(candidate)], config, engine)[0], config)

        model = fit_table(
            context, dataset, settings, train, many_classes=candidate.sampler.many_classes and not config.calibrate
        )
        unused = idle(True, "inside ResampledClassifier", *_OF_A_TABLE)
        unused |= idle(not config.calibrate, "with calibrate=False", "groupCol", "timeCol")
        model.summary.warnings += self._idle_warnings() + sampler._idle_warnings(unused)
        return model

    def _own_threshold(self, classifier: Estimator) -> float | None:
        """The classifier's `threshold` or `thresholds`, as a cut on the second class's probability."""
        given = {name: classifier.getOrDefault(name) for name in _THRESHOLDS if _is_set(classifier, name)}
        if not given:
            return None
        if self._config().objective != Objective():
            raise UsageError("The classifier has a threshold of its own, and an objective is set too. Keep one.")
        if "thresholds" in given:
            if len(given["thresholds"]) != 2:
                raise UsageError("ResampledClassifier takes thresholds for two classes only. Clear them.")
            return given["thresholds"][1] / sum(given["thresholds"])
        if classifier.hasParam("probabilityCol"):
            return given["threshold"]
        if self._value("calibrate"):
            raise UsageError(
                f"The threshold of {type(classifier).__name__} is a margin, which calibration replaces. "
                "Set calibrate=False, or clear it and call withThreshold on the model."
            )
        return float(expit(2 * given["threshold"]))  # the softmax of a margin and its negative

    def _checked_stages(self) -> tuple[SamplerStage, Estimator]:
        sampler, classifier = map(self._value, _WRAPPED)
        if not isinstance(sampler, SamplerStage) or not isinstance(classifier, Estimator):
            raise UsageError(
                "Give a sampler and a classifier, such as sampler=SMOTE(), classifier=LogisticRegression()."
            )
        binary_only = column_setting(classifier, "family") == "binomial" or type(classifier).__name__ in _BINARY_ONLY
        if binary_only and any(isinstance(step, MCBCSMOTE) and step.getK() != 1 for step in sampler._steps()):
            raise UsageError(
                f"{type(classifier).__name__} takes two classes, but MCBCSMOTE makes one for each cluster. "
                "Set k=1 on the sampler, or use a multi-class learner such as RandomForestClassifier."
            )
        if name := next((name for name in _UNSUPPORTED if _is_set(classifier, name)), None):
            raise UsageError(f"ResampledClassifier cannot honour the classifier's {name}. Clear it.")
        return sampler, classifier


def _is_set(stage: Estimator, name: str) -> bool:
    return stage.hasParam(name) and stage.isSet(name) and stage.getOrDefault(name) not in (None, "")


def _shared_column(sampler: SamplerStage, classifier: Estimator, role: str) -> str | None:
    """Either of the two may name it."""
    own, theirs = sampler._value(role), column_setting(classifier, role)
    if not sampler.isSet(role):
        return theirs
    if _is_set(classifier, role) and own not in ColumnNames([theirs or ""]):
        raise UsageError(f"The sampler's {role} is {own!r}, but the classifier's is {theirs!r}. Set only one.")
    return own
