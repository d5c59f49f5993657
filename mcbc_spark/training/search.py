"""An evolutionary search (CMA-ES) over the resampling's and the booster's settings."""

import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.calibration import fit_sigmoid, row_log_loss
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.learners.base import Learner
from mcbc_spark.learners.boosting import Boosting
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import LocalRows
from mcbc_spark.runtime.spark_rows import SparkRows
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.mcbc import MCBCSMOTE
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.attempts import cross_fit
from mcbc_spark.training.decision import assured_gain, earned_share
from mcbc_spark.training.groundwork import inner_folds
from mcbc_spark.training.lessons import Method, NoResampling

_UNSEEN_SHARE = 0.25
_SPREAD = 0.25
_GENERATION = 8


@dataclass(frozen=True)
class Gene:
    name: str
    least: float
    most: float
    kind: str = "real"
    """real, log or whole."""

    def value(self, place: float) -> float | int:
        if self.kind == "log":
            return round(float(self.least * (self.most / self.least) ** place), 4)
        value = float(self.least + place * (self.most - self.least))
        return round(value) if self.kind == "whole" else round(value, 3)

    def place(self, value: float) -> float:
        scale = np.log if self.kind == "log" else float
        return float(np.clip((scale(value) - scale(self.least)) / (scale(self.most) - scale(self.least)), 0.02, 0.98))


_SAMPLER_GENES = (
    Gene("gapShape", 0.25, 4, "log"),
    Gene("perFeatureRate", 0, 1),
    Gene("k", 1, 8, "whole"),
    Gene("numNeighbors", 2, 15, "whole"),
    Gene("syntheticWeight", 0.1, 4, "log"),
)
_BOOSTER_GENES = (
    Gene("max_depth", 2, 10, "whole"),
    Gene("min_child_weight", 0.1, 20, "log"),
    Gene("colsample_bynode", 0.1, 1),
    Gene("subsample", 0.5, 1),
    Gene("reg_lambda", 0.1, 30, "log"),
)


@dataclass(frozen=True)
class Trial:
    sampler: MCBCSMOTE
    learner: Learner
    changes: dict[str, Any]

    def changed(self, changes: dict[str, Any]) -> "Trial":
        own = {name: value for name, value in changes.items() if self.sampler.hasParam(name)}
        learner = self.learner
        if isinstance(learner, Boosting):
            learner = replace(learner, params={**learner.params, **{n: v for n, v in changes.items() if n not in own}})
        return Trial(self.sampler.copy().setParams(**own), learner, changes)

    def losses(self, population: Population, mix: bool, purpose: str) -> Block:
        """Each real row's out-of-fold log loss. Needs no Spark, so it can run as a task."""
        methods: list[Method] = [self.sampler, NoResampling()] if mix else [self.sampler]
        found = [one.out_of_fold for one in cross_fit(inner_folds(population, purpose), methods, self.learner)]
        rows, rare = found[0], found[0]["class"] == 1
        log_odds = [fit_sigmoid(one["score"], rare, one["weight"]).log_odds(one["score"]) for one in found]
        share = earned_share(log_odds[0], log_odds[1], rows) if mix else 1.0
        mixed = share * log_odds[0] + (1 - share) * log_odds[-1]
        return {"unit": rows["unit"], "weight": rows["weight"], "loss": row_log_loss(mixed, rare)}


def unseen_by_search(rows: Block) -> np.ndarray:
    """Rows that no trial trains or is judged on, from which the summary's scores are taken."""
    return uniform(rows["unit"], "unseen by the search") < _UNSEEN_SHARE


def search(work: Workspace, population: Population, default: Trial, fixed: set[str]) -> tuple[Trial, str]:
    """The best settings, and a sentence on how they were found. Settings in `fixed` are the user's."""
    with warnings.catch_warnings(action="ignore"):
        from cmaes import CMA

    settings, started = population.settings, time.monotonic()
    start = {gene.name: default.sampler._value(gene.name) for gene in _SAMPLER_GENES}
    start["k"] = len(population.clusters(start["k"]))
    genes = list(_SAMPLER_GENES)
    if isinstance(default.learner, Boosting):
        start |= default.learner.resolved(2, population.whole_rare_rows)
        genes += _BOOSTER_GENES
    genes = [gene for gene in genes if gene.name not in fixed]
    if len(genes) < 2:
        return default, "The search did not run: nearly all that it varies is set."
    table, mix = _searched_rows(population.table), settings["mix"]

    def run(trials: list[Trial], purpose: str) -> list[Block]:
        return _as_tasks(
            work, Population(table, population.labels, settings, None, for_training=True), trials, mix, purpose
        )

    evolution = CMA(
        np.array([gene.place(start[gene.name]) for gene in genes]),
        _SPREAD,
        bounds=np.array([[0.0, 1.0]] * len(genes)),
        seed=settings["seed"] % 2**32,
        population_size=max(_GENERATION, min(work.slots, settings["searchTrials"] // 3)),
    )
    tried: list[tuple[float, Trial]] = []
    while len(tried) < settings["searchTrials"] and time.monotonic() - started < (settings["searchSeconds"] or np.inf):
        work.step(f"Searching: {len(tried)} of at most {settings['searchTrials']} trials done")
        places = [evolution.ask() for _ in range(min(evolution.population_size, settings["searchTrials"] - len(tried)))]
        trials = [
            default.changed({g.name: g.value(at) for g, at in zip(genes, place, strict=True)}) for place in places
        ]
        totals = [float(found["weight"] @ found["loss"]) for found in run(trials, "search")]
        tried += zip(totals, trials, strict=True)
        if len(places) == evolution.population_size:
            evolution.tell(list(zip(places, totals, strict=True)))
    # The best of many trials is partly lucky, so it has to beat the default again, on folds dealt afresh.
    champion = min(tried, key=lambda found: found[0])[1]
    before, after = run([default, champion], "confirmation")
    if assured_gain(before["loss"] - after["loss"], before) > 0:
        chosen = ", ".join(f"{name}={value}" for name, value in champion.changes.items())
        return champion, f"The search ran {len(tried)} trials, and chose {chosen}."
    return default, f"The search ran {len(tried)} trials. None beat the default beyond noise, so it was kept."


def _searched_rows(table: Table) -> Table:
    """In process, and few enough to travel to every task."""
    rate = limits.SHIPPED_BYTES / 2 / (table.counts.sum() * table.row_bytes)
    kept = table.where(lambda block: ~unseen_by_search(block) & (uniform(block["unit"], "search") < rate))
    return replace(kept, rows=LocalRows(kept.rows.collect()))


def _as_tasks(work: Workspace, population: Population, trials: list[Trial], mix: bool, purpose: str) -> list[Block]:
    def run(at: int) -> Block:
        losses = trials[at].losses(population, mix, purpose)
        return {"key": np.array([at])} | {name: column[None] for name, column in losses.items()}

    found = SparkRows.of_pieces(work, len(trials), run, len(trials)).collect()
    return [{name: column[at] for name, column in found.items()} for at in range(len(trials))]
