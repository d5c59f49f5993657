import logging
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, Observation, SparkSession

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.history import open_for_models
from mcbc_spark.cli.commands.tables import named, output_of
from mcbc_spark.cli.console import show
from mcbc_spark.cli.failures import BrokenInput
from mcbc_spark.cli.files.as_written import as_written
from mcbc_spark.cli.files.options import ColumnHints
from mcbc_spark.cli.files.partitions import PartitionOutput
from mcbc_spark.cli.options import OBJECTIVES
from mcbc_spark.core import findings
from mcbc_spark.core.selection.thresholds import UNREACHABLE
from mcbc_spark.report.check import CheckResult
from mcbc_spark.report.wording import counted
from mcbc_spark.spark.ml.checks import observed
from mcbc_spark.spark.ml.operating import REASONS

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    output = output_of(spark, settings)
    output.check()
    model = MCBCClassificationModel.load(settings["model"])
    if objective := settings.params(*OBJECTIVES):
        model = model.withThreshold(**objective)
    for warning in model.summary.warnings:
        if UNREACHABLE in warning:
            log.warning("%s", warning)
    hints = scoring_hints(
        model, named(settings, "id", "group"), budget_columns(model, settings) if settings["top"] else ()
    )
    with open_for_models(spark, settings, [model], hints, output) as (table, (model,)):
        scored = with_scores(model, table, settings, observation := Observation())
        if isinstance(output, PartitionOutput):
            output.require_own_rows(table)
        check = None if settings["check"] is False else _unbroken(model, table)
        log.info("Scoring")
        output.write_table(scored)
        totals = np.array(observed(observation) or model._totals(table))
    if check:
        for warning in findings.with_scores(check, model._learned, totals).drift_warnings:
            log.warning("%s", warning)
    rows, flagged = map(int, totals[:2])
    written = "Alerts" if settings["top"] else "Scores"
    show(f"Model {model.modelId} read {counted(rows, 'row')} and flagged {flagged:,}.\n{written}: {output.path}")
    return {"model_id": model.modelId, "threshold": model.threshold, "rows": rows, "flagged": flagged, "check": check}


def _unbroken(model: MCBCClassificationModel, table: DataFrame) -> CheckResult | None:
    """Before anything is written, and without the scores, which the write itself counts."""
    if model._learned.profile is None:
        log.warning("%s Scoring goes on without the check.", findings.NO_PROFILE)
        return None
    log.info("Checking the columns")
    if (check := model._checked(table, scores=False)).broken:
        raise BrokenInput(check, "Nothing was written. Repair the input, or score it as it is with --no-check.")
    return check


def budget_columns(model: MCBCClassificationModel, settings: Settings) -> tuple[str, ...]:
    """Those that an alert budget reads by their types."""
    return named(settings, "amount") + (named(settings, "time") or tuple(filter(None, [model.getTimeCol()])))


def scoring_hints(model: MCBCClassificationModel, ids: tuple[str, ...], roles: tuple[str, ...] = ()) -> ColumnHints:
    features = tuple(model.inputTypes)
    categories = tuple(name for name, kind in model.summary.columns.used.items() if kind.startswith("category"))
    return ColumnHints(features, roles, features, ids=ids, categories=categories, learned=model.inputTypes)


def with_scores(
    model: MCBCClassificationModel, table: DataFrame, settings: Settings, observation: Observation | None = None
) -> DataFrame:
    """The table's columns, the probability and the decision: no vectors, which few file formats hold."""
    names = settings.params("prediction-col", "probability-col", "model-id-col")
    model = model.copy().setParams(rawPredictionCol="", probabilityCol="", **names)
    budget = settings["top"] and model._budget(table, *(settings[name] for name in ("top", "per", "amount", "time")))
    reasons = settings["reasons"] and (settings["reasons-col"] or REASONS, settings["reasons"], bool(budget))
    return as_written(model._scored(table, budget, reasons, observation), table)
