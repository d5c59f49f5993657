"""The Params that several classes share."""

from collections.abc import Mapping, Sequence
from typing import Any

from mcbc_spark.core.config import DEFAULT
from mcbc_spark.params.declare import (
    COSTS,
    FLAG,
    LABEL,
    MAPPING,
    NAMES,
    OUTPUT,
    TEXT,
    HasSettings,
    Setting,
    accessors,
    integer,
    one_of,
    real,
    some_names,
)  # fmt: skip

Names = Sequence[str] | None
OBJECTIVE_PARAMS = ("targetPrecision", "targetRecall", "flagShare", "costs")


class HasSeed(HasSettings):
    seed: Setting[int] = Setting(
        DEFAULT.seed, integer(-(2**63), 2**63 - 1), "The same seed and rows give the same result."
    )
    getSeed, setSeed = accessors(seed)
    engine: Setting[str] = Setting(
        "auto", one_of("auto", "spark", "local"), "Where the work runs once the table is read: local is the driver."
    )
    getEngine, setEngine = accessors(engine)
    sampleRows: Setting[int] = Setting(
        DEFAULT.sample_rows, integer(0), "Rows of each class that estimates are made from; 0 for all."
    )
    getSampleRows, setSampleRows = accessors(sampleRows)


class HasLabel(HasSettings):
    labelCol: Setting[str] = Setting("label", TEXT, "The column to predict.")
    getLabelCol, setLabelCol = accessors(labelCol)
    positiveLabel: Setting[Any] = Setting(
        None, LABEL, 'The rare value, or a cut such as "<=-0.5". Default: the rarer of two.'
    )
    getPositiveLabel, setPositiveLabel = accessors(positiveLabel)


class HasFeatures(HasLabel, HasSeed):
    featuresCol: Setting[str] = Setting("features", TEXT, "The vector or array column to read.")
    getFeaturesCol, setFeaturesCol = accessors(featuresCol)


class HasColumns(HasLabel, HasSeed):
    inputCols: Setting[Names] = Setting(
        None, some_names(), "The features. Default: the vector `features`, or else all other columns."
    )
    getInputCols, setInputCols = accessors(inputCols)
    ignoreCols: Setting[Names] = Setting(None, NAMES, "Columns to leave out of the features.")
    getIgnoreCols, setIgnoreCols = accessors(ignoreCols)
    categoricalCols: Setting[Names] = Setting(None, NAMES, "Columns that hold categories, and no amounts, text or ids.")
    getCategoricalCols, setCategoricalCols = accessors(categoricalCols)
    caseSensitive: Setting[bool] = Setting(
        DEFAULT.case_sensitive, FLAG, "Levels that differ in letter case, padding or Unicode form stay apart."
    )
    getCaseSensitive, setCaseSensitive = accessors(caseSensitive)
    weightCol: Setting[str | None] = Setting(None, TEXT, "A row counts as this many rows.")
    getWeightCol, setWeightCol = accessors(weightCol)
    groupCol: Setting[str | None] = Setting(None, TEXT, "Rows that share this value stay in one fold.")
    getGroupCol, setGroupCol = accessors(groupCol)
    timeCol: Setting[str | None] = Setting(None, TEXT, "Folds validate forward along this date, timestamp or number.")
    getTimeCol, setTimeCol = accessors(timeCol)
    idCol: Setting[str | None] = Setting(None, TEXT, "Identifies a row. Synthetic rows name their parents by it.")
    getIdCol, setIdCol = accessors(idCol)
    maxLevels: Setting[int] = Setting(
        DEFAULT.max_levels,
        integer(1, 1000),
        "The most levels of one column that distances and one-hot vectors tell apart.",
    )
    getMaxLevels, setMaxLevels = accessors(maxLevels)
    pcaComponents: Setting[int | None] = Setting(
        None, integer(1), "Measure distances on this many principal components."
    )
    getPcaComponents, setPcaComponents = accessors(pcaComponents)


class HasEncodings(HasColumns):
    textCols: Setting[Names] = Setting(None, NAMES, "Columns to learn from by their words, whatever they look like.")
    getTextCols, setTextCols = accessors(textCols)

    def _idle_params(self) -> dict[str, str]:
        paper = "preset" in self._declared() and self._value("preset") == "paper"
        return super()._idle_params() | idle(paper, 'with preset="paper"', "textCols")


class HasCorrelationPruning(HasSettings):
    correlationThreshold: Setting[float] = Setting(
        DEFAULT.correlation_threshold,
        real(0, 1),
        "Of two columns whose correlation is stronger than this, one is left out.",
    )
    getCorrelationThreshold, setCorrelationThreshold = accessors(correlationThreshold)
    correlationRows: Setting[int] = Setting(
        DEFAULT.correlation_rows, integer(0), "Rows that correlations are measured on; 0 for all."
    )
    getCorrelationRows, setCorrelationRows = accessors(correlationRows)


class HasPValueSelection(HasSettings):
    pValueThreshold: Setting[float] = Setting(
        DEFAULT.p_value_threshold, real(0, 1), "Columns with a p-value above this are left out."
    )
    getPValueThreshold, setPValueThreshold = accessors(pValueThreshold)


class HasElbow(HasSettings):
    k: Setting[int | None] = Setting(None, integer(1, 100), "The number of majority clusters. Default: at the elbow.")
    getK, setK = accessors(k)
    maxK: Setting[int] = Setting(DEFAULT.max_k, integer(3, 100), "The largest k that the elbow search tries.")
    getMaxK, setMaxK = accessors(maxK)
    elbowRows: Setting[int] = Setting(DEFAULT.elbow_rows, integer(0), "Majority rows that k-means runs on; 0 for all.")
    getElbowRows, setElbowRows = accessors(elbowRows)

    def _idle_params(self) -> dict[str, str]:
        return super()._idle_params() | idle(self._value("k"), "where k is set", "maxK")


class HasNeighborSearch(HasSettings):
    exactRows: Setting[int] = Setting(
        DEFAULT.exact_rows,
        integer(0),
        "Neighbours are exact among up to this many rows. Past it, an IVF index finds them.",
    )
    getExactRows, setExactRows = accessors(exactRows)
    numProbes: Setting[int] = Setting(
        DEFAULT.num_probes, integer(1), "How many of its nearest IVF partitions a row searches."
    )
    getNumProbes, setNumProbes = accessors(numProbes)


class HasInterpolation(HasNeighborSearch):
    numNeighbors: Setting[int] = Setting(
        DEFAULT.num_neighbors, integer(1, 1000), "A new row lies towards one of this many nearest rows of its class."
    )
    getNumNeighbors, setNumNeighbors = accessors(numNeighbors)
    gapShape: Setting[float] = Setting(
        DEFAULT.gap_shape, real(0.05, 20), "The shape of w: 1 is uniform, less nears the parents, more their middle."
    )
    getGapShape, setGapShape = accessors(gapShape)


class HasMCBC(HasCorrelationPruning, HasPValueSelection, HasElbow, HasInterpolation):
    preset: Setting[str] = Setting(
        "default", one_of("default", "paper"), "The gentler default, or the method as published."
    )
    getPreset, setPreset = accessors(preset)
    perFeatureRate: Setting[float] = Setting(
        DEFAULT.mcbc_per_feature_rate,
        real(0, 1),
        "The chance that a feature draws its own w. The paper preset has 0.",
        field="mcbc_per_feature_rate",
    )
    getPerFeatureRate, setPerFeatureRate = accessors(perFeatureRate)
    boundaryRule: Setting[bool] = Setting(
        DEFAULT.boundary_rule, FLAG, "Both parents have the same nearest majority cluster."
    )
    getBoundaryRule, setBoundaryRule = accessors(boundaryRule)
    syntheticWeight: Setting[float | None] = Setting(
        DEFAULT.synthetic_weight,
        real(0),
        "In training: the most that synthetic rows weigh, over the real minority. The paper preset has no limit.",
    )
    getSyntheticWeight, setSyntheticWeight = accessors(syntheticWeight)


class HasInnerFolds(HasSettings):
    numFolds: Setting[int] = Setting(
        DEFAULT.num_folds, integer(2, 20), "Inner folds, which set the rounds, the calibration and the threshold."
    )
    getNumFolds, setNumFolds = accessors(numFolds)
    enoughRareRows: Setting[int] = Setting(
        DEFAULT.enough_rare_rows,
        integer(0),
        "Stop fitting inner folds once this many rare rows are validated; 0 fits every fold.",
    )
    getEnoughRareRows, setEnoughRareRows = accessors(enoughRareRows)
    timeGap: Setting[float] = Setting(
        DEFAULT.time_gap,
        real(0),
        "With timeCol: the gap before each validation period, in days or its units; labelDelay, if that is set.",
    )
    getTimeGap, setTimeGap = accessors(timeGap)


class HasTraining(HasSettings):
    thinning: Setting[bool] = Setting(
        DEFAULT.negative_sampling,
        FLAG,
        "Negative sampling: train on a weighted part of a large majority.",
        field="negative_sampling",
    )
    getThinning, setThinning = accessors(thinning)
    thinRows: Setting[int | None] = Setting(
        None,
        integer(100),
        "Majority rows that negative sampling keeps. Default: 20,000, or 10 for each rare row.",
        field="majority_rows",
    )
    getThinRows, setThinRows = accessors(thinRows)
    auditionRows: Setting[int] = Setting(
        DEFAULT.pilot_rows,
        integer(0),
        "Pilot comparison: on a large table, resampling must first help on this many rows; 0 for all.",
        field="pilot_rows",
    )
    getAuditionRows, setAuditionRows = accessors(auditionRows)
    xgboostParams: Setting[Mapping[str, Any] | None] = Setting(
        None, MAPPING, "XGBoost's own settings, which replace the defaults."
    )
    getXgboostParams, setXgboostParams = accessors(xgboostParams)
    numWorkers: Setting[int | None] = Setting(
        None, integer(1), "The most xgboost.spark workers. Default: one for each task slot."
    )
    getNumWorkers, setNumWorkers = accessors(numWorkers)
    knnNeighbors: Setting[int | None] = Setting(
        None, integer(1, 1000), "How many neighbours vote in KNN. Default: 50, or 5 under the paper preset."
    )
    getKnnNeighbors, setKnnNeighbors = accessors(knnNeighbors)

    def _idle_in_training(self, learners: Sequence[str], *, blends: bool) -> dict[str, str]:
        return (
            idle(self._value("engine") == "local", 'with engine="local"', "numWorkers")
            | idle("xgboost" not in learners, "without XGBoost", "xgboostParams", "numWorkers")
            | idle("knn" not in learners, "without KNN", "knnNeighbors")
            | idle(not self._value("thinning"), "without negative sampling", "thinRows")
            | idle(not blends, "without the blend", "auditionRows")
        )


class HasObjective(HasSettings):
    targetPrecision: Setting[float | None] = Setting(
        None, real(0, 1), "Set the threshold for this precision, in place of the best F1."
    )
    getTargetPrecision, setTargetPrecision = accessors(targetPrecision)
    targetRecall: Setting[float | None] = Setting(None, real(0, 1), "Set the threshold for this recall.")
    getTargetRecall, setTargetRecall = accessors(targetRecall)
    flagShare: Setting[float | None] = Setting(None, real(0, 1), "Set the threshold to flag this share of the rows.")
    getFlagShare, setFlagShare = accessors(flagShare)
    costs: Setting[Sequence[float | str] | None] = Setting(
        None,
        COSTS,
        "Flag for the least cost, given a false alarm's and a miss's. The second may name an amount column.",
    )
    getCosts, setCosts = accessors(costs)


class HasOutputs(HasSettings):
    rawPredictionCol: Setting[str] = Setting(
        "rawPrediction", OUTPUT, "The vector of raw scores to add; empty for none."
    )
    getRawPredictionCol, setRawPredictionCol = accessors(rawPredictionCol)
    probabilityCol: Setting[str] = Setting("probability", OUTPUT, "The vector of probabilities to add; empty for none.")
    getProbabilityCol, setProbabilityCol = accessors(probabilityCol)
    predictionCol: Setting[str] = Setting("prediction", OUTPUT, "The column to add for the decision; empty for none.")
    getPredictionCol, setPredictionCol = accessors(predictionCol)


class HasScores(HasObjective, HasOutputs):
    positiveProbabilityCol: Setting[str] = Setting(
        "positiveProbability", OUTPUT, "The column to add for the rare class's probability; empty for none."
    )
    getPositiveProbabilityCol, setPositiveProbabilityCol = accessors(positiveProbabilityCol)


class HasModelId(HasSettings):
    modelIdCol: Setting[str] = Setting("", OUTPUT, "The column to add for the model's id; empty for none.")
    getModelIdCol, setModelIdCol = accessors(modelIdCol)


def idle(condition: Any, why: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, why) if condition else {}
