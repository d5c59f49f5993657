"""The Params of each sampler."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcbc_spark.core.config import DEFAULT
from mcbc_spark.errors import require_choice
from mcbc_spark.params.declare import FLAG, MAPPING, TEXT, Check, HasSettings, Setting, accessors, integer, one_of, real
from mcbc_spark.params.shared import HasColumns, HasInterpolation, HasMCBC, HasNeighborSearch, idle

_CLEANED = one_of("not minority", "majority", "not majority", "all")


class SamplerParams(HasColumns):
    syntheticCol: Setting[str] = Setting("synthetic", TEXT, "The column to add that marks synthetic rows.")
    getSyntheticCol, setSyntheticCol = accessors(syntheticCol)
    parentACol: Setting[str] = Setting("parent_a", TEXT, "With idCol: the column to add for the first parent's id.")
    getParentACol, setParentACol = accessors(parentACol)
    parentBCol: Setting[str] = Setting("parent_b", TEXT, "With idCol: the column to add for the second parent's id.")
    getParentBCol, setParentBCol = accessors(parentBCol)

    def _idle_params(self) -> dict[str, str]:
        return super()._idle_params() | idle(not self._value("idCol"), "without idCol", "parentACol", "parentBCol")


class HasTarget(SamplerParams):
    ratio: Setting[float] = Setting(
        DEFAULT.ratio, real(1e-9, 1), "The smaller classes' size after resampling, over the largest's."
    )
    getRatio, setRatio = accessors(ratio)
    counts: Setting[Mapping[Any, int] | None] = Setting(
        None, MAPPING, "In place of a ratio: the rows wanted for each label value named."
    )
    getCounts, setCounts = accessors(counts)


class RandomSamplerParams(HasTarget):
    def _idle_params(self) -> dict[str, str]:
        return super()._idle_params() | idle(
            True, "on a sampler that measures no distance", "pcaComponents", "maxLevels"
        )


class NegativeSamplerParams(RandomSamplerParams):
    ratio: Setting[float | None] = Setting(  # type: ignore[assignment]
        None,
        real(1e-9, 1),
        "Rare rows over the majority rows that are kept, roughly. "
        "Default: keep a quarter, from 20,000 to 100,000 rows, and at least 10 for each rare row.",
        field="negative_ratio",
    )
    outputWeightCol: Setting[str] = Setting("weight", TEXT, "Without weightCol: the column to add for the weights.")
    getOutputWeightCol, setOutputWeightCol = accessors(outputWeightCol)

    def _idle_params(self) -> dict[str, str]:
        return super()._idle_params() | idle(self._value("weightCol"), "with weightCol", "outputWeightCol")


class HasStandardize(HasSettings):
    standardize: Setting[bool] = Setting(
        DEFAULT.standardize, FLAG, "False measures distances in the columns' own units, as imbalanced-learn does."
    )
    getStandardize, setStandardize = accessors(standardize)


class HasSelection(HasStandardize, HasNeighborSearch):
    neighborRecall: Setting[float] = Setting(
        DEFAULT.neighbor_recall,
        real(0, 1),
        "Past exactRows, numProbes is raised until a trial finds this share of the true neighbours. 1 is exact.",
    )
    getNeighborRecall, setNeighborRecall = accessors(neighborRecall)


class NearMissParams(HasSelection, HasTarget):
    numNeighbors: Setting[int] = Setting(
        DEFAULT.selection_neighbors,
        integer(1, 1000),
        "Rows are ranked by their mean distance to this many nearest rare rows.",
        field="selection_neighbors",
    )
    getNumNeighbors, setNumNeighbors = accessors(numNeighbors)


class TomekLinksParams(HasSelection, SamplerParams):
    cleanClasses: Setting[str | None] = Setting(
        None, _CLEANED, "The classes that may lose rows. Default: not minority, or all in SMOTETomek and SMOTEENN."
    )
    getCleanClasses, setCleanClasses = accessors(cleanClasses)


class HasEditing(TomekLinksParams):
    kindSel: Setting[str] = Setting(
        DEFAULT.kind_sel, one_of("all", "mode"), "A row stays if all its neighbours are of its class, or their mode is."
    )
    getKindSel, setKindSel = accessors(kindSel)
    maxIter: Setting[int] = Setting(
        DEFAULT.max_iter, integer(1), "Editing repeats up to this often, until no row goes or a class is the smallest."
    )
    getMaxIter, setMaxIter = accessors(maxIter)


def _voters() -> Setting[int]:
    doc = "How many neighbours decide whether a row stays."
    return Setting(DEFAULT.selection_neighbors, integer(1, 1000), doc, field="selection_neighbors")


class EditedNearestNeighboursParams(HasEditing):
    numNeighbors: Setting[int] = _voters()
    getNumNeighbors, setNumNeighbors = accessors(numNeighbors)


class SMOTEParams(HasStandardize, HasInterpolation, HasTarget):
    perFeatureRate: Setting[float] = Setting(
        DEFAULT.per_feature_rate, real(0, 1), "The chance that a feature draws its own w, which leaves the line."
    )
    getPerFeatureRate, setPerFeatureRate = accessors(perFeatureRate)


class SMOTETomekParams(TomekLinksParams, SMOTEParams):
    pass


class SMOTEENNParams(HasEditing, SMOTEParams):
    numEditNeighbors: Setting[int] = _voters()
    getNumEditNeighbors, setNumEditNeighbors = accessors(numEditNeighbors)


class CURESMOTEParams(SMOTEParams):
    numClusters: Setting[int] = Setting(
        DEFAULT.cure_clusters, integer(1, 1000), "The most clusters of the rare rows.", field="cure_clusters"
    )
    getNumClusters, setNumClusters = accessors(numClusters)
    numRepresentatives: Setting[int] = Setting(
        DEFAULT.num_representatives, integer(1, 1000), "The scattered rows of a cluster that new rows start from."
    )
    getNumRepresentatives, setNumRepresentatives = accessors(numRepresentatives)
    shrinkage: Setting[float] = Setting(
        DEFAULT.shrinkage, real(0, 1), "In clustering, representatives move this part of the way to their centre."
    )
    getShrinkage, setShrinkage = accessors(shrinkage)

    def _idle_params(self) -> dict[str, str]:
        why = "on CURESMOTE, which searches for no neighbours"
        return super()._idle_params() | idle(True, why, "numNeighbors", "exactRows", "numProbes")


class BorderlineSMOTEParams(SMOTEParams):
    numDangerNeighbors: Setting[int] = Setting(
        DEFAULT.num_danger_neighbors,
        integer(1, 1000),
        "How many neighbours of any class tell whether a row is in danger.",
    )
    getNumDangerNeighbors, setNumDangerNeighbors = accessors(numDangerNeighbors)


class ClusterSMOTEParams(SMOTEParams):
    numClusters: Setting[int] = Setting(
        DEFAULT.minority_clusters, integer(1, 1000), "Clusters of the rare rows.", field="minority_clusters"
    )
    getNumClusters, setNumClusters = accessors(numClusters)


class SmallClusterSMOTEParams(SMOTEParams):
    numClusters: Setting[int] = Setting(
        DEFAULT.table_clusters, integer(1, 1000), "Clusters of all rows.", field="table_clusters"
    )
    getNumClusters, setNumClusters = accessors(numClusters)


class KMeansSMOTEParams(SmallClusterSMOTEParams):
    balanceThreshold: Setting[float] = Setting(
        DEFAULT.balance_threshold, real(0, 1), "A cluster is used if at least this share of it is rare."
    )
    getBalanceThreshold, setBalanceThreshold = accessors(balanceThreshold)


class MCBCSMOTEParams(HasMCBC, SamplerParams):
    classCol: Setting[str] = Setting(
        "mcbc_class", TEXT, "The column to add: the majority's cluster, or k for the minority."
    )
    getClassCol, setClassCol = accessors(classCol)

    def _idle_params(self) -> dict[str, str]:
        return super()._idle_params() | {"syntheticWeight": "on a resampled table, only in training"}


SAMPLER_PARAMS: dict[str, type[SamplerParams]] = {
    "negative": NegativeSamplerParams,
    "near-miss": NearMissParams,
    "tomek": TomekLinksParams,
    "enn": EditedNearestNeighboursParams,
    "undersample": RandomSamplerParams,
    "oversample": RandomSamplerParams,
    "smote": SMOTEParams,
    "borderline": BorderlineSMOTEParams,
    "safe-level": SMOTEParams,
    "cluster-smote": ClusterSMOTEParams,
    "kmeans-smote": KMeansSMOTEParams,
    "adasyn": SMOTEParams,
    "cure-smote": CURESMOTEParams,
    "small-cluster-smote": SmallClusterSMOTEParams,
    "smote-tomek": SMOTETomekParams,
    "smote-enn": SMOTEENNParams,
    "mcbc": MCBCSMOTEParams,
}
"""By method name, as `compare` and the command take it."""


@dataclass(frozen=True)
class Methods(Check):
    """Takes a chain in place of any name: samplers joined by "+", or in a list of their own."""

    def __call__(self, name: str, value: Any) -> Any:
        if self.kind == "choice":
            return self._method(name, value)
        items = value if isinstance(value, list | tuple) else [value] if isinstance(value, str) else None
        return [self._method("method", item) for item in items] if items else super().__call__(name, value)

    def _method(self, name: str, value: Any) -> str:
        steps = list(value) if isinstance(value, list | tuple) and value else str(value).split("+")
        for step in steps:
            require_choice(name, step, SAMPLER_PARAMS if len(steps) > 1 else self.choices)
        return "+".join(steps)
