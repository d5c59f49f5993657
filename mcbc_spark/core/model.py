"""A fitted model. Spark's `transform` runs it in a UDF, and `LocalModel` runs it with no Spark."""

from dataclasses import dataclass, replace

import pandas as pd

from mcbc_spark.core.config import Objective
from mcbc_spark.core.data.labels import Labels
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.ensemble import AmountCosts, Ensemble
from mcbc_spark.core.history.definition import History
from mcbc_spark.core.metrics.scores import DECISION_METRICS, confusion_metrics
from mcbc_spark.core.objective import AmountObjective
from mcbc_spark.core.profile import Profile
from mcbc_spark.core.selection.thresholds import UNREACHABLE, OperatingPoints, ScoreCounts
from mcbc_spark.errors import UsageError, suggest
from mcbc_spark.report.summaries import ModelSummary

_BY_AMOUNT = (
    "A row is flagged by its own amount. The threshold, and the precision and recall shown with it, are those of a row "
    "with no amount. A back-test measures the real decisions."
)


@dataclass(frozen=True)
class Model:
    schema: Schema
    labels: Labels
    ensemble: Ensemble
    points: OperatingPoints | None
    counts: ScoreCounts | None
    """Of the rows that the summary's scores come from."""
    summary: ModelSummary
    profile: Profile | None = None
    history: History | None = None

    @property
    def input_types(self) -> dict[str, str]:
        types = {column.name: column.type for column in self.schema.used if column.kind != "history"}
        types |= self.history.types if self.history else {}
        return {name: types[name] for name in self.summary.columns.used if name in types} | types

    @property
    def operating_points(self) -> pd.DataFrame:
        points = self._points()
        measures = {name: getattr(points, name) for name in ("precision", "recall", "f1", "flagged", "tp", "fp")}
        return pd.DataFrame({"threshold": points.thresholds} | measures)

    def with_objective(self, objective: Objective) -> "Model":
        threshold, warning = self._points().choose(objective)
        return self.with_threshold(threshold, str(objective), warning).with_costs(objective)

    def with_costs(self, objective: Objective) -> "Model":
        if (costs := amount_costs(self.schema, objective)) is None:
            return self
        summary = replace(self.summary, notes=[*self.summary.notes, _BY_AMOUNT])
        return replace(self, ensemble=replace(self.ensemble, costs=costs), summary=summary)

    def with_threshold(
        self, threshold: float, objective: str = "a given threshold", warning: str | None = None
    ) -> "Model":
        moved = confusion_metrics(self.counts.confusion_at(threshold)) if self.counts else {}
        metrics = self.summary.metrics | {name: moved[name] for name in DECISION_METRICS if moved}
        warnings = [*filter(None, [warning]), *(old for old in self.summary.warnings if UNREACHABLE not in old)]
        notes = [note for note in self.summary.notes if note != _BY_AMOUNT]
        summary = replace(
            self.summary,
            notes=notes,
            threshold=threshold,
            aim=objective,
            metrics=metrics,
            warnings=warnings,
            picture=None,
        )
        return replace(self, ensemble=replace(self.ensemble, threshold=threshold, costs=None), summary=summary)

    def _points(self) -> OperatingPoints:
        if self.points is None:
            raise UsageError(
                "This model was fitted with calibrate=False, so it has no operating points. Fit it with True."
            )
        return self.points


def amount_costs(schema: Schema, objective: Objective) -> AmountCosts | None:
    if not isinstance(objective, AmountObjective):
        return None
    numbers = {column.name: span.start for column, span in schema.spans() if column.kind == "number"}
    if objective.amount not in (known := ColumnNames(numbers)):
        raise UsageError(
            f"costs names {objective.amount!r} as the cost of a miss, but that is not among the model's numeric "
            f"features. Name one of those, or give a number. {suggest(objective.amount, numbers)}".strip()
        )
    return AmountCosts(objective.false_alarm, numbers[known.find(objective.amount, "costs")])
