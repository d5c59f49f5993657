"""`compare`: did resampling help on this table?"""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark import __version__
from mcbc_spark.core.comparison.fold_results import Checkpoint
from mcbc_spark.core.comparison.report import assemble
from mcbc_spark.core.comparison.run import SplitRunner, recipes_for
from mcbc_spark.core.comparison.splits import fold_splits, given_split
from mcbc_spark.core.config import Config
from mcbc_spark.errors import UsageError, require_choice
from mcbc_spark.params.samplers import SamplerParams
from mcbc_spark.params.shared import idle
from mcbc_spark.params.stages import CompareParams
from mcbc_spark.report.summaries import ComparisonReport
from mcbc_spark.spark.backend import engine_in, learner_named
from mcbc_spark.spark.comparison.overlap import overlap_warnings
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.history.log import with_history
from mcbc_spark.spark.history.training import read_for_training
from mcbc_spark.spark.ml.params import Configurable
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from mcbc_spark.spark.reading.resolve import refuse_resampled
from mcbc_spark.spark.reading.source import SparkSource, read_like, require_dataframe
from mcbc_spark.spark.storage.texts import write_texts

P = ParamSpec("P")
R = TypeVar("R")

_BY_PRESET = {
    "default": {"methods": ["none", "weights", "smote", "kmeans-smote", "mcbc", "auto"], "classifiers": ["xgboost"]},
    "paper": {"methods": ["none", "oversample", "kmeans-smote", "mcbc"], "classifiers": ["xgboost", "knn"]},
}


@dataclass(repr=False)
class Comparison(ComparisonReport):
    """What `compare` found. Print it, show it in a notebook, or save it.

    Example:
        >>> result = compare(table, labelCol="fraud", methods=["none", "smote"], folds=2)
        >>> list(result.summary["method"])
        ['none', 'smote']
    """

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write `report.html`, `summary.csv` and `folds.csv`, all or none."""
        write_texts(SparkSession.active(), os.fspath(folder), self.files(), overwrite=overwrite)


class ComparisonSettings(Configurable, CompareParams):
    _public_name = "compare"

    def _value(self, name: str) -> Any:
        by_preset = _BY_PRESET[self.getOrDefault("preset")]
        return (
            list(dict.fromkeys(super()._value(name) or by_preset[name])) if name in by_preset else super()._value(name)
        )

    def _config(self, base: Config | None = None) -> Config:
        config = super()._config(base)
        # MCBC-SMOTE's own default is not the other samplers'. Only what the user set goes to all.
        rate = config.mcbc_per_feature_rate if self.isSet("perFeatureRate") else config.per_feature_rate
        return replace(config, per_feature_rate=rate, cross_validate=config.calibrate)

    def _samplers(self) -> set[str]:
        return {name for method in self._value("methods") for name in method.split("+")}

    def _sampler_configs(self) -> dict[str, Config]:
        """The common config, with each sampler's own Params."""
        configs, common = {}, self._config()
        for method, params in (self._value("samplerParams") or {}).items():
            require_choice("method in samplerParams", method, SAMPLER_STAGES)
            if method not in self._samplers() or not isinstance(params, Mapping):
                raise UsageError(f"samplerParams needs {method!r} among the methods, and a dict of its Params.")
            stage = SAMPLER_STAGES[method](**params)
            if method == "mcbc" or any(name in (*SamplerParams._declared(), "outputWeightCol") for name in params):
                raise UsageError("The Params of the table's columns and of mcbc hold for all. Give them to compare.")
            if "standardize" in params:
                raise UsageError("In compare, all methods share one standardised distance. Drop standardize.")
            fields = {stage._declared()[name].field: stage._value(name) for name in params}
            configs[method] = replace(common, **fields)
            stage._method(configs[method])  # refuses Params that contradict each other
        return configs

    def _idle_params(self) -> dict[str, str]:
        methods, paper = self._samplers(), self._value("preset") == "paper"
        of_mcbc = ("k", "maxK", "elbowRows", "boundaryRule", "syntheticWeight")
        interpolates = methods - {
            "none",
            "weights",
            "oversample",
            "undersample",
            "negative",
            "near-miss",
            "tomek",
            "enn",
        }
        return (
            super()._idle_params()
            | self._idle_in_training(self._value("classifiers"), blends="auto" in methods)
            | idle(paper, 'with preset="paper", which fits no inner folds', "numFolds", "enoughRareRows")
            | idle(not methods & {"mcbc", "auto"}, "without the methods mcbc and auto", *of_mcbc)
            | idle(not interpolates, "on these methods", "numNeighbors", "gapShape", "perFeatureRate")
        )


class _Keywords(CompareParams):
    """Those of `compare`, for type checkers."""

    test: DataFrame | None = None
    checkpointDir: str | None = None


def _takes_params(_: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[Concatenate[DataFrame, P], R]]:
    """Spells out a function's `**params` for type checkers, `help` and notebooks."""

    def spelled_out(function: Callable[..., R]) -> Any:
        own, params = inspect.signature(function), inspect.signature(ComparisonSettings).parameters.values()
        vars(function)["__signature__"] = own.replace(parameters=[*list(own.parameters.values())[:-1], *params])
        function.__doc__ = ComparisonSettings._with_params(function.__doc__)
        return function

    return spelled_out


@_takes_params(_Keywords)
def compare(
    dataset: DataFrame, *, test: DataFrame | None = None, checkpointDir: str | None = None, **params: Any
) -> Comparison:
    """Run methods and learners on the same splits, and say whether any beats doing nothing.

    With `test`, that table is the one split. Finished results are kept in the local folder `checkpointDir`,
    from which the same call resumes.

    Example:
        >>> compare(table, labelCol="fraud", methods=["none", "mcbc"], folds=2).split
        '2 stratified folds'
    """
    chosen = ComparisonSettings(**params)
    settings, config = chosen._settings(), chosen._config()
    if settings["preset"] == "paper" and "auto" in settings["methods"]:
        raise UsageError('The method auto needs inner folds, which preset="paper" does not fit. Drop one of the two.')
    if settings["repeats"] > 1 and (test is not None or settings["timeCol"]):
        raise UsageError("Repeats need random folds: a test table and a split by time are the same each time.")
    require_dataframe(dataset)
    if test is not None:
        require_dataframe(test)
        refuse_resampled(test, settings)
    with ExecutionContext(dataset.sparkSession, "compare") as context:
        engine = engine_in(context, settings["engine"])
        learners = [learner_named(name, config, context, engine) for name in settings["classifiers"]]
        recipes = recipes_for(settings["methods"], learners, config, chosen._sampler_configs())

        def run(source: SparkSource) -> ComparisonReport:
            if source.history:  # Each split reads the rows, whose history should be computed once.
                source = replace(source, data=replace(source.data, rows=source.data.rows.cached()))
            if test is None:
                splits = fold_splits(source, settings["folds"], settings["repeats"], config.time_gap)
            else:
                features = [one.name for one in source.schema.used]
                tested = with_history(test, source.history, dataset, features) if source.history else test
                splits = given_split(
                    source.data, read_like(context, source, tested, config.seed), overlap_warnings(source, test)
                )
            identity = checkpointDir and [__version__, settings, source.data.rows.fingerprint(), splits.fingerprint]
            runner = SplitRunner(splits, recipes, settings["scoreCols"] or [], config, engine)
            return assemble(source, splits, list(runner.results(Checkpoint(checkpointDir, identity))), settings)

        result = Comparison(**vars(read_for_training(context, dataset, settings, run)))
    result.versions["spark"] = context.spark.version
    result.warnings[:0] = chosen._idle_warnings(
        chosen._idle_params() | idle(test is not None, "with a test table", "folds")
    )
    return result
