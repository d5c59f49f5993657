"""MCBC-SMOTE from a raw table to a model, in one call."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import DataFrame

from mcbc_spark.core.backend import Engine
from mcbc_spark.core.config import Objective
from mcbc_spark.core.fit import fit
from mcbc_spark.core.model import Model, amount_costs
from mcbc_spark.core.profile import profile_of
from mcbc_spark.core.recipe import mcbc_recipe
from mcbc_spark.core.search import SAMPLER_SPACE, fit_with_search
from mcbc_spark.core.source import Source
from mcbc_spark.core.summary import model_of
from mcbc_spark.errors import UsageError
from mcbc_spark.params.stages import MCBCClassifierParams
from mcbc_spark.spark.backend import learner_named
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.base import BaseEstimator
from mcbc_spark.spark.ml.operating import OperatingModel
from mcbc_spark.spark.ml.rare_event import fit_table


class MCBCClassificationModel(OperatingModel, MCBCClassifierParams):
    """Scores, explains and checks raw tables. Its threshold objective and its output columns' names can still be set.

    Example:
        >>> model = MCBCClassificationModel.load("fraud-model")
        >>> model.withThreshold(targetRecall=0.9).transform(table).columns[-4:]
        ['positiveProbability', 'rawPrediction', 'probability', 'prediction']
    """


class MCBCClassifier(BaseEstimator[MCBCClassificationModel], MCBCClassifierParams):
    """Finds the rare rows of a raw table: encodes, clusters, resamples, trains and calibrates.

    Example:
        >>> model = MCBCClassifier(labelCol="fraud", idCol="transaction_id").fit(table)
        >>> model.summary.rows
        3000
    """

    _model_class = MCBCClassificationModel

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Model:
        # What the search is free to vary stays unset, so that the settings repeat the run.
        settings = self._settings() | dict.fromkeys(self._searched_params())
        model = fit_table(context, dataset, settings, self._trainer(context, engine))
        model.summary.warnings += self._idle_warnings()
        return model

    def _trainer(self, context: ExecutionContext, engine: Engine) -> Callable[[Source], Model]:
        """Refuses wrong settings now, before the table is read."""
        config, searches = self._config(), self._value("search")
        if searches and self._value("preset") == "paper":
            raise UsageError('The paper preset has no search. Drop search=True or preset="paper".')
        config = replace(config, calibrate=config.calibrate or config.mix or config.objective != Objective())
        recipe = mcbc_recipe(config, learner_named(config.classifier, config, context, engine))

        def train(source: Source) -> Model:
            amount_costs(source.schema, config.objective)  # A wrong column is refused before the fit.
            if searches:
                fixed = self._declared().keys() - self._searched_params()
                result, note = fit_with_search(source.data, recipe, config, engine, fixed)
            else:
                result, note = fit(source.data, [recipe], config, engine)[0], None
            model = model_of(source, result, config)
            model.summary.notes += filter(None, [note])
            return replace(model, profile=profile_of(source, model.schema))

        return train

    def _searched_params(self) -> list[str]:
        return [one.name for one in SAMPLER_SPACE if self._value("search") and not self.isSet(one.name)]
