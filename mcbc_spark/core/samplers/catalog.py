"""The samplers by their method names, as `compare` and the command take them."""

from collections.abc import Callable

from mcbc_spark.core.config import Config
from mcbc_spark.core.samplers import chain, cleaning, oversampling, undersampling
from mcbc_spark.core.samplers.base import Sampler
from mcbc_spark.core.samplers.cure import CURESMOTE
from mcbc_spark.core.samplers.mcbc import MCBCSMOTE
from mcbc_spark.core.samplers.negative import NegativeSampler

SAMPLERS: dict[str, Callable[[Config], Sampler]] = {
    "negative": NegativeSampler,
    "near-miss": undersampling.NearMiss,
    "tomek": cleaning.TomekLinks,
    "enn": cleaning.EditedNearestNeighbours,
    "undersample": undersampling.RandomUnderSampler,
    "oversample": oversampling.RandomOverSampler,
    "smote": oversampling.SMOTE,
    "borderline": oversampling.BorderlineSMOTE,
    "safe-level": oversampling.SafeLevelSMOTE,
    "cluster-smote": oversampling.ClusterSMOTE,
    "kmeans-smote": oversampling.KMeansSMOTE,
    "adasyn": oversampling.ADASYN,
    "cure-smote": CURESMOTE,
    "small-cluster-smote": oversampling.SmallClusterSMOTE,
    "smote-tomek": chain.smote_tomek,
    "smote-enn": chain.smote_enn,
    "mcbc": MCBCSMOTE,
}
