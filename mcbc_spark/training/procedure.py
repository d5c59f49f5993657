"""The one fitting procedure, from a raw table to a calibrated, thresholded model."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from mcbc_spark.features.labels import Labels
from mcbc_spark.features.reading import read_table
from mcbc_spark.features.schema import Schema, refuse_resampled
from mcbc_spark.kernels.blocks import take
from mcbc_spark.kernels.thresholds import Aim, OperatingPoints
from mcbc_spark.learners.base import Learner
from mcbc_spark.report.summaries import ModelSummary
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.attempts import attempt
from mcbc_spark.training.decision import decide, decide_by_argmax
from mcbc_spark.training.ensemble import Ensemble
from mcbc_spark.training.groundwork import inner_folds, training_population, without_incomplete_rows
from mcbc_spark.training.lessons import Method
from mcbc_spark.training.search import unseen_by_search
from mcbc_spark.training.summary import summarise


@dataclass(frozen=True)
class Course:
    """What to fit. Of two methods, the first has to earn its weight from the second."""

    methods: Mapping[str, Method]
    learner: Learner
    aim: Aim
    thin: bool = False
    calibrate: bool = True
    validate: bool = True
    """False fits once, with no inner folds."""
    drop_incomplete_rows: bool = False
    tune: Callable[[Population], tuple["Course", str]] | None = None


@dataclass(frozen=True)
class Fit:
    schema: Schema
    labels: Labels
    ensemble: Ensemble
    points: OperatingPoints | None
    summary: ModelSummary


def fit(work: Workspace, frame: DataFrame, settings: Mapping[str, Any], course: Course) -> Fit:
    started = time.monotonic()
    refuse_resampled(frame, settings)
    many_classes = not course.validate and all(getattr(one, "many_classes", True) for one in course.methods.values())
    source = read_table(work, frame, settings, many_classes=many_classes)
    table, labels = source.table, source.census.labels
    if course.drop_incomplete_rows:
        table = without_incomplete_rows(table, labels)
    population = training_population(work, table, labels, settings, [course.learner], thin=course.thin)
    course, search_note = course.tune(population) if course.tune else (course, "")

    folds = inner_folds(population) if course.validate else []
    work.step(f"Resampling and training{f' on {len(folds)} inner folds' * bool(folds)}")
    attempts = attempt(population, folds, course.methods, course.learner)
    work.step("Fitting the final model")
    decision = decide(attempts, course.aim) if course.calibrate else decide_by_argmax(*next(iter(attempts.items())))
    for member in decision.ensemble.members:
        member.predictor.keep_cached()

    reported = decision.out_of_fold
    if search_note:
        reported = take(reported, unseen_by_search(reported))
    summary = summarise(source, attempts, decision, reported, dict(settings), str(course.aim))
    if search_note:
        summary.notes.append(f"{search_note} The scores come from the quarter of the rows that it never saw.")
    summary.seconds = time.monotonic() - started
    return Fit(source.schema, labels, decision.ensemble, decision.points, summary)
