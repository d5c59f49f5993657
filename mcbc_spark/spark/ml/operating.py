"""What a model does beyond a score: reasons, checks, alert budgets and back-tests."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.findings import check_result, profile_in
from mcbc_spark.core.history.coverage import missing_history
from mcbc_spark.core.reasons import Explainer
from mcbc_spark.errors import UsageError
from mcbc_spark.params.shared import HasModelId
from mcbc_spark.report.check import CheckResult
from mcbc_spark.spark.columns import column, private_name
from mcbc_spark.spark.history.log import with_history
from mcbc_spark.spark.ml.alerts import EXPECTED_LOSS, RANK, Budget, Segment, amount_in, row_hash, time_in
from mcbc_spark.spark.ml.backtest import BackTest, run_back_test
from mcbc_spark.spark.ml.checks import score_totals, tally_table
from mcbc_spark.spark.ml.rare_event import RareEventModel
from mcbc_spark.spark.ml.scoring import with_arrow
from mcbc_spark.spark.ml.takes_history import TakesHistory
from mcbc_spark.spark.reading.source import require_dataframe
from mcbc_spark.spark.reading.values import Values, values_of

REASONS = "reasons"
_EXPLAINED = (
    "struct<score double, flagged boolean, reasons array<struct<column string, value string, contribution double>>>"
)


class OperatingModel(RareEventModel, TakesHistory, HasModelId):
    _scoring_params = (*RareEventModel._scoring_params, "modelIdCol", "historyTable")

    @property
    def modelId(self) -> str:
        """Identifies the fit. Saving, loading and moving the threshold leave it as it is."""
        return self.summary.model_id

    @property
    def baseline(self) -> float:
        """The log-odds that a row's contributions are added to."""
        return Explainer(self._learned.schema, self._learned.ensemble).baseline

    def explain(
        self, dataset: DataFrame, top: int | None = 3, *, allRows: bool = False, reasonsCol: str = REASONS
    ) -> DataFrame:
        """`transform`'s columns and `reasons`: the `top` columns that raised the row's score most.

        A reason has the `column`, the row's `value` as text, and its `contribution` to the log-odds. `top=None` gives
        every column, also those that lowered the score. Rows that are not flagged get null, unless `allRows` is set.

        Example:
            >>> model = MCBCClassificationModel.load("fraud-model")
            >>> flagged = model.explain(table, top=2).where("prediction = 1")
            >>> flagged.first().reasons[0].contribution > 0
            True
        """
        return self._scored(dataset, reasons=(reasonsCol, top, allRows))

    def check(self, dataset: DataFrame) -> CheckResult:
        """Compare the table and its scores with the model's profile of its training rows.

        Example:
            >>> MCBCClassificationModel.load("fraud-model").check(table).broken
            []
        """
        return self._checked(dataset, scores=True)

    def alerts(
        self,
        dataset: DataFrame,
        top: int = 100,
        per: str | None = None,
        amountCol: str | None = None,
        *,
        timeCol: str | None = None,
        reasons: int | None = None,
    ) -> DataFrame:
        """The `top` rows, whatever the threshold, in order: `transform`'s columns, and `alertRank` from 1.

        `per` gives each period (hour, day, week, month, quarter or year) or each value of a column a budget of its
        own. Periods are those of `timeCol`, by default the model's. With `amountCol`, rows rank by `expectedLoss`,
        the probability times the amount. `reasons` adds that many reasons to each alert.

        Example:
            >>> model = MCBCClassificationModel.load("fraud-model")
            >>> model.alerts(table, top=5, per="month", amountCol="amount").count()
            15
        """
        require_dataframe(dataset)
        budget = self._budget(dataset, top, per, amountCol, timeCol)
        return self._scored(dataset, budget, None if reasons is None else (REASONS, reasons, True))

    def evaluate(
        self,
        dataset: DataFrame,
        by: str | None = None,
        *,
        challengers: "Mapping[str, OperatingModel] | None" = None,
        name: str = "champion",
        top: int = 100,
        per: str | None = None,
        amountCol: str | None = None,
        timeCol: str | None = None,
        labelCol: str | None = None,
        weightCol: str | None = None,
        groupCol: str | None = None,
    ) -> BackTest:
        """Test this model, and any `challengers` by their names, on labelled rows, with no refit.

        `by` is a period or a column, as `per` is in `alerts`. `top`, `per` and `amountCol` give the alert budget,
        which by default is for each day if the rows have a time. The other columns are by default this model's.

        Example:
            >>> model = MCBCClassificationModel.load("fraud-model")
            >>> model.evaluate(table, challengers={"strict": model.withThreshold(0.9)}).winner
            'champion'
        """
        _require_stored(dataset, "back-tested")
        others = {} if challengers is None else challengers
        if not isinstance(others, Mapping) or not all(isinstance(one, OperatingModel) for one in others.values()):
            raise UsageError('Give challengers as fitted models by name, such as {"new": model}.')
        if name in others:
            raise UsageError(f"A challenger has the champion's name, {name!r}. Rename one.")
        models, time = {name: self, **others}, time_in(dataset, timeCol, self._value("timeCol"))
        budget = self._budget(dataset, top, per or (time and "day"), amountCol, time)
        segment = Segment.of(dataset, by, time) if by else None
        scored, decisions = dataset, []
        for model in models.values():
            if model._learned.history and model._past(dataset.sparkSession) is None:
                past = self._past(dataset.sparkSession)
                model = model if past is None else model.withHistory(past)
            frame, probability, flagged = model._decided(*model._inputs(scored))
            kept = private_name(frame, "decision")
            scored = frame.select(
                *map(column, scored.columns), F.struct(probability.alias("p"), flagged.alias("f")).alias(kept)
            )
            decisions.append((F.col(kept)["p"], F.col(kept)["f"]))
        roles = {"labelCol": labelCol, "weightCol": weightCol, "groupCol": groupCol}
        learned = {str(key): model._learned for key, model in models.items()}
        return run_back_test(dataset, scored, decisions, learned, roles, budget, segment)

    def _inputs(self, dataset: DataFrame) -> tuple[DataFrame, Values, Ensemble]:
        if history := self._learned.history:
            if (past := self._past(dataset.sparkSession)) is None:
                raise missing_history(history, "withHistory, historyTable or --history")
            dataset = with_history(dataset, history, past, list(self.inputTypes))
        return super()._inputs(dataset)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._scored(dataset)

    def _scored(
        self,
        dataset: DataFrame,
        budget: Budget | None = None,
        reasons: tuple[str, int | None, bool] | None = None,
        observation: Observation | None = None,
    ) -> DataFrame:
        """`reasons` is their column, how many, and whether for all rows. `observation` counts every row scored."""
        require_dataframe(dataset)
        frame, values, ensemble = self._inputs(dataset)
        added: dict[str, tuple[str, Column]] = {}
        if reasons and not budget:
            frame, explained = self._explained(frame, values, ensemble, *reasons[1:])
            probability, flagged = explained["score"], explained["flagged"]
        else:
            frame, probability, flagged = self._decided(frame, values, ensemble)
        if observation:
            frame = frame.observe(observation, *score_totals(probability, flagged))
        if budget:
            _require_stored(dataset, "ranked")
            frame = budget.ranked(frame, probability, row_hash(dataset), rank := private_name(frame, "rank"))
            frame = frame.orderBy(budget.per.value, rank) if budget.per else frame
            if taken := {RANK, EXPECTED_LOSS}.intersection(dataset.columns):
                raise UsageError(f"The table already has a column {min(taken)!r}, which alerts add. Rename or drop it.")
            if budget.amount is not None:
                added[EXPECTED_LOSS] = EXPECTED_LOSS, probability * budget.amount
            added[RANK] = RANK, F.col(rank)
            if reasons:  # After the ranking, so that only the alerts pay for them.
                frame, explained = self._explained(frame, values, ensemble, *reasons[1:])
        if reasons:
            added["reasonsCol"] = reasons[0], explained["reasons"]
        if name := self._value("modelIdCol"):
            added["modelIdCol"] = name, F.lit(self.modelId)
        return self._with_outputs(dataset, frame, probability, flagged, added)

    def _explained(
        self, frame: DataFrame, values: Values, ensemble: Ensemble, top: int | None, all_rows: bool
    ) -> tuple[DataFrame, Column]:
        explain, name = Explainer(self._learned.schema, ensemble, top, all_rows), private_name(frame, "explained")
        values = replace(values, decode=replace(values.decode, every_level=True))
        return with_arrow(frame, name, values, explain, _EXPLAINED), F.col(name)

    def _checked(self, dataset: DataFrame, *, scores: bool) -> CheckResult:
        _require_stored(dataset, "checked")
        profile = profile_in(self._learned)
        model = self._learned
        if scores and model.ensemble.in_memory:
            frame, values, ensemble = self._inputs(dataset)
            return check_result(model, *tally_table(frame, values, profile, ensemble))
        # History has no profile, so it is not computed. A model that is too large to travel scores in its own pass.
        values = values_of(dataset, model.schema.without(model.history.names if model.history else ()))
        tally, totals = tally_table(dataset, values, profile, None)[0], self._totals(dataset) if scores else None
        return check_result(model, tally, totals)

    def _totals(self, dataset: DataFrame) -> np.ndarray:
        frame, probability, flagged = self._decided(*self._inputs(dataset))
        return np.array(frame.select(*score_totals(probability, flagged)).collect()[0])

    def _budget(self, dataset: DataFrame, top: int, per: str | None, amount: str | None, time: str | None) -> Budget:
        segment = Segment.of(dataset, per, time_in(dataset, time, self._value("timeCol"))) if per else None
        return Budget(top, segment, amount_in(dataset, amount) if amount else None)


def _require_stored(dataset: DataFrame, how: str) -> None:
    require_dataframe(dataset)
    if dataset.isStreaming:
        raise UsageError(
            f"A stream has no end, so it cannot be {how}. Do that to each of its batches, in foreachBatch."
        )
