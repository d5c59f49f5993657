"""Step 5: drop majority rows that teach nothing, and weight the rest (Wang, Zhang and Wang 2021)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block, take
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.learners.base import Lesson
from mcbc_spark.learners.boosting import Boosting
from mcbc_spark.runtime.rows import LocalRows, Rows
from mcbc_spark.sampling.population import Population

_LEAST_BUDGET = 20_000
_BUDGET_PER_RARE_ROW = 10
_WORTHWHILE_CUT = 1.5
_EVEN_PART = 0.3
_PILOT = Boosting(
    {"n_estimators": 25, "max_depth": 4, "learning_rate": 0.3, "max_delta_step": 0, "max_bin": 64}, screened=False
)


@dataclass(frozen=True)
class Thinning:
    score: Callable[[np.ndarray], np.ndarray]
    usual_interest: float
    rate: float
    """The share of the majority to keep."""

    def chances(self, block: Block) -> np.ndarray:
        interest = _interest(self.score(block["values"]))
        chance = self.rate * (_EVEN_PART + (1 - _EVEN_PART) * interest / self.usual_interest)
        return np.where(block["class"] == 0, np.minimum(chance, 1), 1)

    def apply(self, rows: Rows) -> Rows:
        def thin(block: Block) -> Block:
            chances = self.chances(block)
            kept = uniform(block["key"], "thinning") < chances
            return take(block | {"weight": block["weight"] / chances}, kept)

        return rows.map(thin)


def majority_budget(table: Table, wanted: int | None) -> int | None:
    """How many majority rows to keep, or None where thinning would save little."""
    budget = wanted or max(_LEAST_BUDGET, _BUDGET_PER_RARE_ROW * int(table.counts[1]))
    return budget if table.counts[0] > budget * (1 if wanted else _WORTHWHILE_CUT) else None


def fit_thinning(population: Population, budget: int) -> Thinning:
    """A small pilot model, trained on the sample, tells which majority rows look rare."""
    table = population.table
    sample = table.sample
    counts, mass = (np.bincount(sample["class"], weights, 2) for weights in (None, sample["weight"]))
    pilot = _PILOT.fit(Lesson(population, LocalRows(sample), counts, mass))
    usual = float(_interest(pilot.probabilities(sample["values"][sample["class"] == 0])).mean())
    return Thinning(pilot.probabilities, usual, budget / table.counts[0])


def _interest(probabilities: np.ndarray) -> np.ndarray:
    return np.sqrt(probabilities[:, 1].astype(np.float64))
