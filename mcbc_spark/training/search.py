"""An evolutionary search (CMA-ES) for models that make up for the default's mistakes."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.calibration import row_log_loss
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import LocalRows
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.attempts import Attempt, attempt
from mcbc_spark.training.folds import InnerFold, inner_folds
from mcbc_spark.training.genes import Trial
from mcbc_spark.training.lessons import Method
from mcbc_spark.training.mixing import Mix

_UNSEEN_SHARE = 0.25
_SPREAD = 0.3
_GENERATION = 8
_TEAM = 3


@dataclass(frozen=True)
class Finding:
    """The trials that add most to the default. They still have to earn their weight, on other folds."""

    team: dict[str, Trial]
    trial_count: int

    def attempts(self, population: Population, folds: list[InnerFold]) -> dict[str, Attempt]:
        return {
            name: attempt(population, folds, {name: trial.sampler}, trial.finished())[name]
            for name, trial in self.team.items()
        }


def unseen_by_search(rows: Block) -> np.ndarray:
    """Rows that no trial trains or is judged on, from which the summary's scores are taken."""
    return uniform(rows["unit"], "unseen by the search") < _UNSEEN_SHARE


def search(
    work: Workspace, whole: Population, methods: Mapping[str, Method], default: Trial, fixed: set[str]
) -> Finding:
    """`methods` are those of the default's mix. Settings in `fixed` are the user's."""
    with warnings.catch_warnings(action="ignore"):
        from cmaes import CMA

    settings, started = whole.settings, time.monotonic()
    population = Population(_searched_rows(whole.table), whole.labels, settings, None, for_training=True)
    attempts = attempt(population, inner_folds(population, "search"), methods, default.learner)
    rows, mix = attempts["mcbc"].out_of_fold, Mix.of({name: one.out_of_fold for name, one in attempts.items()})
    start = {g: at for g, at in default.starting_values(population, mix.shares["mcbc"]).items() if g.name not in fixed}
    if len(start) < 2:
        return Finding({}, 0)

    def loss_beside_default(log_odds: list[np.ndarray]) -> float:
        return float(rows["weight"] @ row_log_loss(np.mean([mix.log_odds, *log_odds], axis=0), rows["class"] == 1))

    budget = settings["searchTrials"]
    evolution = CMA(
        np.array([gene.place(value) for gene, value in start.items()]),
        _SPREAD,
        bounds=np.array([[0.0, 1.0]] * len(start)),
        seed=settings["seed"] % 2**32,
        population_size=max(_GENERATION, min(work.slots, budget // 3)),
    )
    trials, log_odds = list[Trial](), list[np.ndarray]()
    while len(trials) < budget and not (trials and time.monotonic() - started > (settings["searchSeconds"] or np.inf)):
        work.step(f"Searching: {len(trials)} of at most {budget} trials done")
        places = [evolution.ask() for _ in range(min(evolution.population_size, budget - len(trials)))]
        born = [default.changed({g.name: g.value(at) for g, at in zip(start, place, strict=True)}) for place in places]
        found = _as_tasks(work, population, born)
        trials, log_odds = trials + born, log_odds + found
        if len(places) == evolution.population_size:
            evolution.tell([(place, loss_beside_default([one])) for place, one in zip(places, found, strict=True)])
    picked = _best_together(log_odds, loss_beside_default)
    return Finding({f"trial {at + 1}": trials[at] for at in picked}, len(trials))


def _best_together(log_odds: list[np.ndarray], loss: Callable[[list[np.ndarray]], float]) -> list[int]:
    """Forward selection: each pick is the one that best completes those before it."""
    picked: list[int] = []
    for _ in range(min(_TEAM, len(log_odds))):
        team = [log_odds[at] for at in picked]
        losses = {at: loss([*team, one]) for at, one in enumerate(log_odds) if at not in picked}
        picked.append(min(losses, key=losses.__getitem__))
    return picked


def _searched_rows(table: Table) -> Table:
    """In process, and few enough to travel to every task."""
    rate = limits.SHIPPED_BYTES / 2 / (table.counts.sum() * table.row_bytes)
    kept = table.where(lambda block: ~unseen_by_search(block) & (uniform(block["unit"], "search") < rate))
    return replace(kept, rows=LocalRows(kept.rows.collect()))


def _as_tasks(work: Workspace, population: Population, trials: list[Trial]) -> list[np.ndarray]:
    """Each trial's calibrated log-odds, out of fold."""

    def run(at: int) -> Block:
        tried = attempt(population, inner_folds(population, "search"), {"": trials[at].sampler}, trials[at].learner)
        return {"key": np.array([at]), "log_odds": Mix.of_one("", tried[""].out_of_fold).log_odds[None]}

    return list(SparkRows.of_pieces(work, len(trials), run, len(trials)).collect()["log_odds"])
