"""The public names that need PySpark."""

from mcbc_spark.spark.comparison.compare import Comparison, compare
from mcbc_spark.spark.ml.classifier import MCBCClassificationModel, MCBCClassifier
from mcbc_spark.spark.ml.evaluator import AveragePrecisionEvaluator
from mcbc_spark.spark.ml.history_features import HistoryFeatures
from mcbc_spark.spark.ml.knn import KNNClassificationModel, KNNClassifier
from mcbc_spark.spark.ml.resampled import ResampledClassificationModel, ResampledClassifier
from mcbc_spark.spark.ml.samplers import (
    ADASYN,
    MCBCSMOTE,
    SMOTE,
    BorderlineSMOTE,
    ClusterSMOTE,
    KMeansSMOTE,
    RandomOverSampler,
    RandomUnderSampler,
    SafeLevelSMOTE,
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
    "MCBCSMOTE",
    "SMOTE",
    "AveragePrecisionEvaluator",
    "BorderlineSMOTE",
    "ClusterSMOTE",
    "Comparison",
    "CorrelationPruner",
    "CorrelationPrunerModel",
    "HistoryFeatures",
    "KMeansSMOTE",
    "KNNClassificationModel",
    "KNNClassifier",
    "MCBCClassificationModel",
    "MCBCClassifier",
    "MajorityClusterer",
    "MajorityClustererModel",
    "PValueSelector",
    "PValueSelectorModel",
    "RandomOverSampler",
    "RandomUnderSampler",
    "ResampledClassificationModel",
    "ResampledClassifier",
    "SafeLevelSMOTE",
    "TableEncoder",
    "TableEncoderModel",
    "compare",
]
