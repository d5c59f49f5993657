"""The public names that need PySpark."""

from mcbc_spark.spark.comparison.compare import Comparison, compare
from mcbc_spark.spark.ml.classifier import MCBCClassificationModel, MCBCClassifier
from mcbc_spark.spark.ml.evaluator import AveragePrecisionEvaluator
from mcbc_spark.spark.ml.history_features import HistoryFeatures
from mcbc_spark.spark.ml.knn import KNNClassificationModel, KNNClassifier
from mcbc_spark.spark.ml.resampled import ResampledClassificationModel, ResampledClassifier
from mcbc_spark.spark.ml.sampler_chain import SamplerChain
from mcbc_spark.spark.ml.samplers import (
    ADASYN,
    CURESMOTE,
    MCBCSMOTE,
    SMOTE,
    SMOTEENN,
    BorderlineSMOTE,
    ClusterSMOTE,
    EditedNearestNeighbours,
    KMeansSMOTE,
    NearMiss,
    NegativeSampler,
    RandomOverSampler,
    RandomUnderSampler,
    SafeLevelSMOTE,
    SmallClusterSMOTE,
    SMOTETomek,
    TomekLinks,
)
from mcbc_spark.spark.ml.stages import (
    CorrelationPruner,
    CorrelationPrunerModel,
    MajorityClusterer,
    MajorityClustererModel,
    PValueSelector,
    PValueSelectorModel,
)
from mcbc_spark.spark.ml.table_encoder import TableEncoder, TableEncoderModel

__all__ = [
    "ADASYN",
    "CURESMOTE",
    "MCBCSMOTE",
    "SMOTE",
    "SMOTEENN",
    "AveragePrecisionEvaluator",
    "BorderlineSMOTE",
    "ClusterSMOTE",
    "Comparison",
    "CorrelationPruner",
    "CorrelationPrunerModel",
    "EditedNearestNeighbours",
    "HistoryFeatures",
    "KMeansSMOTE",
    "KNNClassificationModel",
    "KNNClassifier",
    "MCBCClassificationModel",
    "MCBCClassifier",
    "MajorityClusterer",
    "MajorityClustererModel",
    "NearMiss",
    "NegativeSampler",
    "PValueSelector",
    "PValueSelectorModel",
    "RandomOverSampler",
    "RandomUnderSampler",
    "ResampledClassificationModel",
    "ResampledClassifier",
    "SMOTETomek",
    "SafeLevelSMOTE",
    "SamplerChain",
    "SmallClusterSMOTE",
    "TableEncoder",
    "TableEncoderModel",
    "TomekLinks",
    "compare",
]
