"""The Params of each estimator and stage, which its model shares, and those of `compare`."""

from collections.abc import Mapping
from typing import Any

from mcbc_spark.core.config import DEFAULT, PAPER
from mcbc_spark.params import shared
from mcbc_spark.params.declare import (
    FLAG,
    LABEL,
    MAPPING,
    NAMES,
    STAGE,
    TEXT,
    Setting,
    accessors,
    integer,
    one_of,
    real,
    some_names,
)
from mcbc_spark.params.history import HasHistory, HasHistoryTable
from mcbc_spark.params.samplers import SAMPLER_PARAMS, Methods
from mcbc_spark.params.shared import Names, idle

METHODS = ("none", "weights", *SAMPLER_PARAMS, "auto")
CLASSIFIERS = ("xgboost", "knn")


class MCBCClassifierParams(
    HasHistoryTable, shared.HasScores, shared.HasInnerFolds, shared.HasTraining, shared.HasMCBC, shared.HasEncodings
):
    classifier: Setting[str] = Setting(DEFAULT.classifier, one_of(*CLASSIFIERS), "The learner.")
    getClassifier, setClassifier = accessors(classifier)
    mix: Setting[bool] = Setting(
        DEFAULT.mix, FLAG, "Also fit without resampling, and blend the two by their out-of-fold scores."
    )
    getMix, setMix = accessors(mix)
    search: Setting[bool] = Setting(False, FLAG, "Look by evolution for models that improve the blend.")
    getSearch, setSearch = accessors(search)
    searchTrials: Setting[int] = Setting(
        DEFAULT.search_trials, integer(1, 10_000), "The most trials that the search runs."
    )
    getSearchTrials, setSearchTrials = accessors(searchTrials)
    searchSeconds: Setting[float | None] = Setting(
        None, real(1), "The search starts no new generation after this time."
    )
    getSearchSeconds, setSearchSeconds = accessors(searchSeconds)

    def _idle_params(self) -> dict[str, str]:
        in_training = self._idle_in_training([self._value("classifier")], blends=self._value("mix"))
        unsearched = idle(not self._value("search"), "without search=True", "searchTrials", "searchSeconds")
        return super()._idle_params() | in_training | unsearched


class CompareParams(HasHistory, shared.HasInnerFolds, shared.HasTraining, shared.HasMCBC, shared.HasEncodings):
    methods: Setting[Names] = Setting(
        None,
        Methods("names", 1, choices=METHODS),
        "The methods to compare. Samplers chain, as in smote+undersample. Default: by the preset.",
    )
    getMethods, setMethods = accessors(methods)
    samplerParams: Setting[Mapping[str, Mapping[str, Any]] | None] = Setting(
        None, MAPPING, 'Params of single samplers, by method name, such as {"smote": {"ratio": 0.1}}.'
    )
    getSamplerParams, setSamplerParams = accessors(samplerParams)
    classifiers: Setting[Names] = Setting(
        None, some_names(*CLASSIFIERS, "logistic"), "The learners. Default: by the preset."
    )
    getClassifiers, setClassifiers = accessors(classifiers)
    folds: Setting[int] = Setting(5, integer(2, 100), "The number of folds or, with timeCol, of periods.")
    getFolds, setFolds = accessors(folds)
    repeats: Setting[int] = Setting(1, integer(1, 100), "How often the folds are drawn afresh.")
    getRepeats, setRepeats = accessors(repeats)
    scoreCols: Setting[Names] = Setting(
        None, NAMES, "Scores from a present model, higher for the rare class, to compare with."
    )
    getScoreCols, setScoreCols = accessors(scoreCols)


class ResampledClassifierParams(shared.HasScores, shared.HasInnerFolds):
    sampler: Setting[Any] = Setting(
        None, STAGE, "The sampler, or a list of them. Its groupCol, timeCol, positiveLabel and seed hold for the fit."
    )
    getSampler, setSampler = accessors(sampler)
    classifier: Setting[Any] = Setting(
        None, STAGE, "The Spark ML classifier. Its features, label and weight columns are used.", field="-"
    )
    getClassifier, setClassifier = accessors(classifier)
    calibrate: Setting[bool] = Setting(
        DEFAULT.calibrate, FLAG, "Calibrate and tune the threshold on inner folds. False fits once."
    )
    getCalibrate, setCalibrate = accessors(calibrate)
    numBags: Setting[int] = Setting(
        1,
        integer(1, 1000),
        "Fit this many classifiers, each on a resampling of its own, and average their probabilities.",
    )
    getNumBags, setNumBags = accessors(numBags)

    def _idle_params(self) -> dict[str, str]:
        return idle(not self._value("calibrate"), "with calibrate=False", "numFolds", "enoughRareRows", "timeGap")


class KNNParams(shared.HasOutputs, shared.HasNeighborSearch, shared.HasFeatures):
    numNeighbors: Setting[int] = Setting(
        PAPER.knn_neighbors, integer(1, 1000), "How many neighbours vote.", field="knn_neighbors"
    )
    getNumNeighbors, setNumNeighbors = accessors(numNeighbors)
    weights: Setting[str] = Setting(
        PAPER.knn_weights,
        one_of("uniform", "distance"),
        "Whether nearer neighbours count for more.",
        field="knn_weights",
    )
    getWeights, setWeights = accessors(weights)
    weightCol: Setting[str | None] = Setting(None, TEXT, "Multiplies a row's vote.")
    getWeightCol, setWeightCol = accessors(weightCol)


class TableEncoderParams(shared.HasEncodings):
    targetEncoding: Setting[bool] = Setting(
        False, FLAG, "Add cross-fitted scores of text, and rates of many-level categories, from the label."
    )
    getTargetEncoding, setTargetEncoding = accessors(targetEncoding)
    outputCol: Setting[str] = Setting("features", TEXT, "The vector column to add.")
    getOutputCol, setOutputCol = accessors(outputCol)

    def _idle_params(self) -> dict[str, str]:
        return idle(not self._value("targetEncoding"), "without targetEncoding=True", "positiveLabel", "textCols")


class CorrelationPrunerParams(shared.HasCorrelationPruning, shared.HasFeatures):
    outputCol: Setting[str] = Setting("prunedFeatures", TEXT, "The vector column to add.")
    getOutputCol, setOutputCol = accessors(outputCol)


class PValueSelectorParams(shared.HasPValueSelection, shared.HasFeatures):
    outputCol: Setting[str] = Setting("selectedFeatures", TEXT, "The vector column to add.")
    getOutputCol, setOutputCol = accessors(outputCol)


class MajorityClustererParams(shared.HasElbow, shared.HasFeatures):
    outputCol: Setting[str] = Setting(
        "mcbc_class", TEXT, "The column to add: the cluster, or k for a row labelled rare."
    )
    getOutputCol, setOutputCol = accessors(outputCol)


class EvaluatorParams(shared.HasLabel):
    positiveLabel: Setting[Any] = Setting(
        None, LABEL, "The value, or a cut. Default: our model's rare class, or else 1 or true."
    )
    scoreCol: Setting[str] = Setting(
        "probability", TEXT, "The rare class's score, or a vector with one for each class."
    )
    getScoreCol, setScoreCol = accessors(scoreCol)
    weightCol: Setting[str | None] = Setting(None, TEXT, "A row counts as this many rows.")
    getWeightCol, setWeightCol = accessors(weightCol)
    metricName: Setting[str] = Setting(
        "average_precision", one_of("average_precision", "roc_auc", "brier"), "What to measure."
    )
    getMetricName, setMetricName = accessors(metricName)
