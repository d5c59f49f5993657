"""Fitting methods on the inner folds, and once more on all rows."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcbc_spark.kernels.blocks import Block, concat
from mcbc_spark.learners.base import Learner, Lesson, Predictor
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.threads import cores, in_threads
from mcbc_spark.sampling.base import Plan
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.folds import InnerFold
from mcbc_spark.training.lessons import Method, lesson_from

# The final fit has more rows than a fold's, and so can use more rounds.
_MORE_ROUNDS = 1.15


@dataclass(frozen=True)
class FoldFit:
    scores: Block
    rounds: int | None
    seconds: float
    to_ship: tuple[Plan, Lesson, Predictor] | None
    """Where this model stands for one of all rows."""


class Attempt:
    """One method with one learner. The fit on all rows waits until it is asked for."""

    def __init__(self, population: Population, method: Method, learner: Learner, fits: Sequence[FoldFit]) -> None:
        self.population, self.learner, self._method = population, learner, method
        self.out_of_fold = concat(fit.scores for fit in fits)
        """`score`, `wins`, `class`, `weight` and `unit` of real rows, in the same order for every method."""
        self.seconds = sum(fit.seconds for fit in fits)
        self._rounds = [fit.rounds for fit in fits if fit.rounds]
        self._final: Predictor | None = None
        if fits and fits[0].to_ship:
            self.plan, self.lesson, self._final = fits[0].to_ship
            self.population = self.lesson.population

    @cached_property
    def plan(self) -> Plan:
        with self._timed():
            return self._method.plan(self.population)

    @cached_property
    def lesson(self) -> Lesson:
        plan = self.plan
        with self._timed():
            return lesson_from(self.population, plan)

    def final(self) -> Predictor:
        # No cached_property, whose one lock would keep threads from fitting at the same time.
        if self._final is None:
            lesson, rounds = self.lesson, round(_MORE_ROUNDS * np.mean(self._rounds)) if self._rounds else None
            with self._timed():
                self._final = self.learner.fit(lesson, rounds=rounds)
        return self._final

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.seconds += time.monotonic() - started


def attempt(
    population: Population, folds: Sequence[InnerFold], methods: Mapping[str, Method], learner: Learner
) -> dict[str, Attempt]:
    tasks = [(method, fold) for method in methods.values() for fold in folds]
    work = population.spark_work
    if _side_by_side(population, learner):
        fits = in_threads(lambda fit: fit(), [_prepared(*task, learner) for task in tasks], cores())
    else:
        fits = []
        for method, fold in tasks:
            with work.scratch() if work and not fold.nearly_whole else nullcontext():
                fits.append(_prepared(method, fold, learner)())
    return {
        name: Attempt(population, method, learner, fits[at * len(folds) : (at + 1) * len(folds)])
        for at, (name, method) in enumerate(methods.items())
    }


def refit_together(attempts: Sequence[Attempt]) -> None:
    """Make the fits on all rows now, if that is quicker than one by one."""
    if len(attempts) >= cores() and _side_by_side(attempts[0].population, attempts[0].learner):
        largest_first = sorted(attempts, key=lambda one: -one.lesson.counts.sum() * (len(one.lesson.counts) - 1))
        in_threads(Attempt.final, largest_first, cores())


def _side_by_side(population: Population, learner: Learner) -> bool:
    """Small boosters gain more from a core each than from sharing all cores."""
    return population.spark_work is None and learner.shares_cores


def _prepared(method: Method, fold: InnerFold, learner: Learner) -> Callable[[], FoldFit]:
    """Plans now, since methods share what they learn of a fold. Gives the call that resamples and trains."""
    started = time.monotonic()
    plan = method.plan(fold.population)
    planning_seconds = time.monotonic() - started

    def fit() -> FoldFit:
        started = time.monotonic()
        lesson = lesson_from(fold.population, plan)
        predictor = learner.fit(lesson, fold.stopping)
        scores = scored(predictor, fold.validation).only("key", "unit", "class", "weight", "score", "wins").collect()
        to_ship = (plan, lesson, predictor) if fold.nearly_whole and learner.slow_to_refit else None
        return FoldFit(scores, predictor.rounds, planning_seconds + time.monotonic() - started, to_ship)

    return fit


def scored(predictor: Predictor, rows: Rows) -> Rows:
    """Add the rare class's probability as `score`, and `wins` where no other class has a higher one."""

    def summarise(block: Block) -> Block:
        block = dict(block)
        probabilities = block.pop("probabilities")
        return block | {"score": probabilities[:, -1], "wins": rare_class_wins(probabilities)}

    return predictor.predict(rows).map(summarise)


def rare_class_wins(probabilities: np.ndarray) -> np.ndarray:
    return probabilities[:, -1] > probabilities[:, :-1].max(axis=1)
