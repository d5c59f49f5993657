"""The samplers that users import. Each joins a core sampler to its Params."""

from typing import ClassVar, NoReturn, Self

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.resample import resample
from mcbc_spark.core.samplers import base, catalog
from mcbc_spark.core.samplers.chain import Chain
from mcbc_spark.errors import UsageError
from mcbc_spark.params import samplers as params
from mcbc_spark.report.summaries import ResampleSummary
from mcbc_spark.spark.backend import engine_in
from mcbc_spark.spark.columns import require_free_names
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.persistence import Saveable
from mcbc_spark.spark.ml.resampled_table import resampled_table, weight_notes
from mcbc_spark.spark.ml.synthetic_rows import passthrough_columns
from mcbc_spark.spark.reading.source import read_table, require_dataframe

SAMPLER_STAGES: dict[str, type["SamplerStage"]] = {}
"""The classes below, by method name."""


class SamplerStage(Estimator, Saveable, params.SamplerParams):
    method: ClassVar[str]
    """Its name in `compare` and on the command line."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "method" in vars(cls):
            SAMPLER_STAGES[cls.method] = cls

    def fitResample(self, dataset: DataFrame) -> DataFrame:
        """The rows that are kept and the synthetic ones, in the table's own columns. The result is lazy."""
        require_dataframe(dataset)
        stage = self._resolved()
        settings, method = stage._settings(), stage._method(stage._config())
        added = ["syntheticCol", "classCol", *(["parentACol", "parentBCol"] if settings["idCol"] else [])]
        added += [] if settings["weightCol"] else ["outputWeightCol"]
        names = {param: settings[param] for param in added if param in settings}
        if "outputWeightCol" in names and (taken := names["outputWeightCol"]) in ColumnNames(dataset.columns):
            raise UsageError(
                f"The table already has a column {taken!r}. If it holds the rows' weights, name it as weightCol. "
                "If not, set outputWeightCol to another name for ours."
            )
        require_free_names(dataset, names)
        with ExecutionContext(dataset.sparkSession, type(self).__name__) as context:
            engine, real = engine_in(context, settings["engine"]), method.takes_real_rows
            passthrough = (lambda *_: []) if real else passthrough_columns
            source = read_table(
                context,
                dataset,
                settings,
                many_classes=method.many_classes,
                passthrough=passthrough,
                joins_back=real or isinstance(method, Chain),
            )
            plan, summary = resample(source, method, engine)
            resampled = resampled_table(context, source, plan, names, copies=real)
            plan.keep_cached()
            context.keep_cached(source.scan.frame)
        summary.warnings += stage._idle_warnings()
        summary.notes += weight_notes(source, plan)
        self._summary = summary
        return resampled

    @property
    def summary(self) -> ResampleSummary:
        """What the last `fitResample` did."""
        if "_summary" not in vars(self):
            raise AttributeError("There is no summary yet: call fitResample first.")
        return self._summary

    def _resolved(self) -> Self:
        """The stage that has all of the Params that hold."""
        return self

    def _steps(self) -> "list[SamplerStage]":
        return [self]

    def _method(self, config: Config) -> base.Sampler:
        if config.counts is not None and (not config.counts or self._departs("ratio")):
            raise UsageError("Give either ratio, or counts for at least one label value.")
        return catalog.SAMPLERS[self.method](config)

    def _fit(self, dataset: DataFrame) -> NoReturn:
        raise UsageError(
            f"{type(self).__name__} cannot be a Pipeline stage: it would resample at scoring time too. Use "
            "ResampledClassifier(sampler=..., classifier=...) there, or call fitResample for a resampled table."
        )


class MCBCSMOTE(SamplerStage, params.MCBCSMOTEParams):
    """Splits the majority into clusters, and grows the minority to the average cluster's size (Arora et al. 2022).

    Example:
        >>> balanced = MCBCSMOTE(labelCol="fraud", k=3).fitResample(table)
        >>> balanced.select("mcbc_class").distinct().count()
        4
    """

    method = "mcbc"


class SMOTE(SamplerStage, params.SMOTEParams):
    """New rows lie between a rare row and one of its nearest rare rows (Chawla et al. 2002).

    Example:
        >>> balanced = SMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "smote"


class BorderlineSMOTE(SamplerStage, params.BorderlineSMOTEParams):
    """SMOTE from the rows in danger: half or more of their neighbours, but not all, are common (Han et al. 2005).

    Example:
        >>> balanced = BorderlineSMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "borderline"


class ADASYN(SamplerStage, params.SMOTEParams):
    """SMOTE from each row in proportion to its neighbours from other classes (He et al. 2008).

    Example:
        >>> balanced = ADASYN(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "adasyn"


class SafeLevelSMOTE(SamplerStage, params.SMOTEParams):
    """SMOTE with new rows nearer the parent that has more rare neighbours (Bunkhumpornpat et al. 2009).

    Example:
        >>> balanced = SafeLevelSMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "safe-level"


class ClusterSMOTE(SamplerStage, params.ClusterSMOTEParams):
    """SMOTE within each k-means cluster of the rare rows (Cieslak et al. 2006).

    Example:
        >>> balanced = ClusterSMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "cluster-smote"


class KMeansSMOTE(SamplerStage, params.KMeansSMOTEParams):
    """SMOTE within the mostly rare clusters of all rows, and most where they are sparse (Douzas et al. 2018).

    Example:
        >>> balanced = KMeansSMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "kmeans-smote"


class RandomOverSampler(SamplerStage, params.RandomSamplerParams):
    """Copies rare rows, each as often as the others.

    Example:
        >>> balanced = RandomOverSampler(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "oversample"


class RandomUnderSampler(SamplerStage, params.RandomSamplerParams):
    """Keeps a random part of the larger classes.

    Example:
        >>> balanced = RandomUnderSampler(labelCol="fraud", counts={0: 500}).fitResample(table)
        >>> balanced.where("fraud = 0").count()
        500
    """

    method = "undersample"


class CURESMOTE(SamplerStage, params.CURESMOTEParams):
    """New rows lie between the edge and the centre of a CURE cluster of rare rows (Ma and Fan 2017).

    Example:
        >>> balanced = CURESMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "cure-smote"


class SmallClusterSMOTE(SamplerStage, params.SmallClusterSMOTEParams):
    """SMOTE within k-means clusters of all rows, and most in the smallest (after Santos et al. 2015).

    Example:
        >>> balanced = SmallClusterSMOTE(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> balanced.where("fraud = 1").count()
        500
    """

    method = "small-cluster-smote"


class NearMiss(SamplerStage, params.NearMissParams):
    """Keeps the rows of the larger classes that lie nearest to rare rows (version 1; Mani and Zhang 2003).

    Example:
        >>> balanced = NearMiss(labelCol="fraud", counts={0: 500}).fitResample(table)
        >>> balanced.where("fraud = 0").count()
        500
    """

    method = "near-miss"


class NegativeSampler(SamplerStage, params.NegativeSamplerParams):
    """Keeps a part of the majority, most surely the rows that look rare, with weights that stand for all of it.

    Give the classifier the weights as its `weightCol`. After Wang, Zhang and Wang (2021).

    Example:
        >>> few = NegativeSampler(labelCol="fraud", counts={0: 500}).fitResample(table)
        >>> few.count() < 1000 and 2500 < few.groupBy().sum("weight").first()[0] < 3500
        True
    """

    method = "negative"


class TomekLinks(SamplerStage, params.TomekLinksParams):
    """Removes a common row where it and a row of another class are each other's nearest (Tomek 1976).

    Example:
        >>> cleaned = TomekLinks(labelCol="fraud").fitResample(table)
        >>> 2000 < cleaned.count() < table.count()
        True
    """

    method = "tomek"


class EditedNearestNeighbours(SamplerStage, params.EditedNearestNeighboursParams):
    """Removes a common row that has another class among its nearest rows (Wilson 1972).

    Example:
        >>> cleaned = EditedNearestNeighbours(labelCol="fraud").fitResample(table)
        >>> 2000 < cleaned.count() < table.count()
        True
    """

    method = "enn"


class SMOTETomek(SamplerStage, params.SMOTETomekParams):
    """SMOTE, and then both rows of each Tomek link are removed (Batista et al. 2003).

    Example:
        >>> balanced = SMOTETomek(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> 250 < balanced.where("fraud = 1").count() <= 500
        True
    """

    method = "smote-tomek"


class SMOTEENN(SamplerStage, params.SMOTEENNParams):
    """SMOTE, and then edited nearest neighbours on every class (Batista et al. 2004).

    Example:
        >>> balanced = SMOTEENN(labelCol="fraud", counts={1: 500}).fitResample(table)
        >>> 250 < balanced.where("fraud = 1").count() <= 500
        True
    """

    method = "smote-enn"
