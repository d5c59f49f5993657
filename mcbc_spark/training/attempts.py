"""Fitting methods on the inner folds, and once more on all rows."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mcbc_spark.kernels.blocks import Block, concat, only
from mcbc_spark.learners.base import Learner, Lesson, Predictor
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.threads import cores, in_threads
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.groundwork import InnerFold
from mcbc_spark.training.lessons import Method, lesson_from

# The final fit has more rows than a fold's, and so can use more rounds.
_MORE_ROUNDS = 1.15


@dataclass
class CrossFit:
    out_of_fold: Block
    """`score`, `wins`, `class`, `weight` and `unit` of real rows, in the same order for every method."""
    predictors: list[Predictor]
    seconds: float


class Attempt:
    """One method with one learner. The fit on all rows waits until it is asked for."""

    def __init__(self, population: Population, method: Method, learner: Learner, folds: CrossFit) -> None:
        started = time.monotonic()
        self.population, self.learner, self._folds = population, learner, folds
        self.plan, self.out_of_fold = method.plan(population), folds.out_of_fold
        self.seconds = folds.seconds + time.monotonic() - started

    @cached_property
    def lesson(self) -> Lesson:
        return lesson_from(self.population, self.plan)

    @cached_property
    def predictors(self) -> list[Predictor]:
        started = time.monotonic()
        rounds = [predictor.rounds for predictor in self._folds.predictors if predictor.rounds]
        final = self.learner.fit(self.lesson, rounds=round(_MORE_ROUNDS * np.mean(rounds)) if rounds else None)
        self.seconds += time.monotonic() - started
        return [final]


def attempt(
    population: Population, folds: Sequence[InnerFold], methods: Mapping[str, Method], learner: Learner
) -> dict[str, Attempt]:
    fitted = cross_fit(folds, list(methods.values()), learner)
    return {name: Attempt(population, methods[name], learner, one) for name, one in zip(methods, fitted, strict=True)}


def cross_fit(folds: Sequence[InnerFold], methods: Sequence[Method], learner: Learner) -> list[CrossFit]:
    def prepare(method: Method, fold: InnerFold) -> Callable[[], CrossFit]:
        started = time.monotonic()
        lesson = lesson_from(fold.population, method.plan(fold.population))
        return partial(_fit_fold, learner, lesson, fold, time.monotonic() - started)

    tasks = [(method, fold) for method in methods for fold in folds]
    work = folds[0].population.spark_work if folds else None
    if work is None and learner.shares_cores:
        # Small boosters gain more from a core each than from sharing all cores.
        results = in_threads(lambda fit: fit(), [prepare(*task) for task in tasks], cores())
    else:
        results = []
        for task in tasks:
            with work.scratch() if work else nullcontext():
                results.append(prepare(*task)())
    return [_joined(results[at * len(folds) : (at + 1) * len(folds)]) for at in range(len(methods))]


def _fit_fold(learner: Learner, lesson: Lesson, fold: InnerFold, seconds_so_far: float) -> CrossFit:
    started = time.monotonic()
    predictor = learner.fit(lesson, fold.stopping)
    scores = scored(predictor, fold.validation).map(_without_features).collect()
    return CrossFit(scores, [predictor], seconds_so_far + time.monotonic() - started)


def _joined(folds: list[CrossFit]) -> CrossFit:
    predictors = [predictor for fold in folds for predictor in fold.predictors]
    return CrossFit(concat(fold.out_of_fold for fold in folds), predictors, sum(fold.seconds for fold in folds))


def scored(predictor: Predictor, rows: Rows) -> Rows:
    """Add the rare class's probability as `score`, and `wins` where no other class has a higher one."""

    def summarise(block: Block) -> Block:
        block = dict(block)
        probabilities = block.pop("probabilities")
        return block | {"score": probabilities[:, -1], "wins": rare_class_wins(probabilities)}

    return predictor.predict(rows).map(summarise)


def rare_class_wins(probabilities: np.ndarray) -> np.ndarray:
    return probabilities[:, -1] > probabilities[:, :-1].max(axis=1)


def _without_features(block: Block) -> Block:
    return only(block, "key", "unit", "class", "weight", "score", "wins")
