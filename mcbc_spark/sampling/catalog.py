"""The samplers by their method names."""

from mcbc_spark.sampling import samplers
from mcbc_spark.sampling.base import Sampler
from mcbc_spark.sampling.mcbc import MCBCSMOTE

SAMPLERS: dict[str, type[Sampler]] = {
    "undersample": samplers.RandomUnderSampler,
    "oversample": samplers.RandomOverSampler,
    "smote": samplers.SMOTE,
    "borderline": samplers.BorderlineSMOTE,
    "safe-level": samplers.SafeLevelSMOTE,
    "cluster-smote": samplers.ClusterSMOTE,
    "kmeans-smote": samplers.KMeansSMOTE,
    "adasyn": samplers.ADASYN,
    "mcbc": MCBCSMOTE,
}
