"""What both classifiers share: fitting on a table, and a model that scores one and moves its threshold."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.config import Objective
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.learners.boosting import Trees
from mcbc_spark.core.model import Model
from mcbc_spark.core.objective import objective_of
from mcbc_spark.core.saved.format import MODEL
from mcbc_spark.core.source import Source
from mcbc_spark.core.summary import package_versions
from mcbc_spark.errors import UsageError
from mcbc_spark.params.shared import OBJECTIVE_PARAMS, HasScores
from mcbc_spark.report.summaries import ModelSummary
from mcbc_spark.spark.columns import private_name, require_free_names
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.history.training import read_for_training
from mcbc_spark.spark.ml.base import BaseModel
from mcbc_spark.spark.ml.scoring import OUTPUT_PARAMS, output_names, with_outputs, with_scores
from mcbc_spark.spark.reading.values import Values, values_of


def fit_table(
    context: ExecutionContext,
    frame: DataFrame,
    settings: dict[str, Any],
    train: Callable[[Source], Model],
    *,
    many_classes: bool = False,
) -> Model:
    started = time.monotonic()
    model = read_for_training(context, frame, settings, train, many_classes=many_classes)
    model.summary.settings, model.summary.seconds = settings, time.monotonic() - started
    model.summary.versions = package_versions() | {"spark": context.spark.version}
    return model


class RareEventModel(BaseModel[Model], HasScores):
    _saved_form = MODEL
    _scoring_params: ClassVar[tuple[str, ...]] = (*OBJECTIVE_PARAMS, *OUTPUT_PARAMS)

    @property
    def summary(self) -> ModelSummary:
        """What the fit kept, dropped, chose and measured."""
        return self._learned.summary

    @property
    def threshold(self) -> float | None:
        """A row is flagged from this probability up. None where the most probable class decides."""
        return self._learned.ensemble.threshold

    @property
    def inputTypes(self) -> dict[str, str]:
        """The columns that scoring needs, with their Spark types in training."""
        return self._learned.input_types

    @property
    def numTrees(self) -> int:
        """The trees of all its boosters."""
        return sum(m.predictor.tree_count for m in self._learned.ensemble.members if isinstance(m.predictor, Trees))

    @property
    def operatingPoints(self) -> pd.DataFrame:
        """The out-of-fold precision, recall, F1 and share of rows flagged, at each threshold."""
        return self._learned.operating_points

    def withThreshold(
        self,
        threshold: float | None = None,
        *,
        targetPrecision: float | None = None,
        targetRecall: float | None = None,
        flagShare: float | None = None,
        costs: Sequence[float | str] | None = None,
    ) -> Self:
        """This model with another threshold: a given one, one for an objective or, with no argument, the best F1's."""
        given = zip(OBJECTIVE_PARAMS, (targetPrecision, targetRecall, flagShare, costs), strict=True)
        objective = {name: self._declared()[name].convert(value) for name, value in given}
        in_range = isinstance(threshold, Real) and 0 <= threshold <= 1
        if threshold is not None and (not in_range or objective_of(*objective.values()) != Objective()):
            raise UsageError("Give either a threshold from 0 to 1, or one objective.")
        model = self.copy()
        model._move_threshold(objective, threshold)
        return model

    def _change(self, values: dict[str, Any]) -> None:
        """A new objective replaces the one before it, and moves the threshold."""
        named = [name for name in OBJECTIVE_PARAMS if name in values] if self._state else []
        super()._change({name: value for name, value in values.items() if name not in named})
        if any(values[name] is not None or self.isSet(name) for name in named):
            self._move_threshold({name: values.get(name) for name in OBJECTIVE_PARAMS}, None)

    def _move_threshold(self, objective: dict[str, Any], threshold: float | None) -> None:
        model = self._learned
        model = (
            model.with_objective(objective_of(*objective.values()))
            if threshold is None
            else model.with_threshold(float(threshold))
        )
        self._state = replace(model, summary=replace(model.summary, settings=model.summary.settings | objective))
        super()._change(objective)

    def _inputs(self, dataset: DataFrame) -> tuple[DataFrame, Values, Ensemble]:
        """The table with any columns that scoring needs, what goes to Python, and what scores it there."""
        return dataset, values_of(dataset, self._learned.schema), self._learned.ensemble

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._with_outputs(dataset, *self._decided(*self._inputs(dataset)), {})

    def _decided(self, frame: DataFrame, values: Values, ensemble: Ensemble) -> tuple[DataFrame, Column, Column]:
        """The frame with one more column, and from that each row's probability and whether it is flagged."""
        name = private_name(frame, "score")
        # One number for each row is quicker to bring back than an array.
        both = ensemble.threshold is None or ensemble.costs is not None
        result = (lambda b: np.column_stack([b.score, b.flagged])) if both else (lambda b: b.score)
        scored = with_scores(
            frame, name, values, ensemble.score, result, in_memory=ensemble.in_memory, gives_matrix=both
        )
        if both:
            return scored, F.col(name)[0], F.col(name)[1] > 0
        return scored, F.col(name), F.col(name) >= F.lit(ensemble.threshold)

    def _with_outputs(
        self,
        dataset: DataFrame,
        frame: DataFrame,
        probability: Column,
        flagged: Column,
        added: Mapping[str, tuple[str, Column]],
    ) -> DataFrame:
        """The frame's columns that the dataset has, and ours. `added` holds more of those, by what names them."""
        outputs, labels = output_names(self, dataset), self._learned.labels
        require_free_names(dataset, outputs | {param: name for param, (name, _) in added.items()})
        pair = [1 - probability, probability][:: 1 if labels.rare_position else -1]
        scored = with_outputs(
            frame,
            outputs,
            labels,
            positiveProbabilityCol=probability,
            rawPredictionCol=array_to_vector(F.array(*(F.log(F.greatest(p, F.lit(1e-300))) for p in pair))),
            probabilityCol=array_to_vector(F.array(*pair)),
            predictionCol=F.when(flagged, F.lit(labels.predictions[1])).otherwise(F.lit(labels.predictions[0])),
        )
        scored = scored.select("*", *(value.alias(name) for name, value in added.values()))
        return scored.drop(*frame.columns[len(dataset.columns) :])
