"""Choosing what trees see, by what a few quick trees on a sample make of each column."""

from dataclasses import replace

import numpy as np
import xgboost

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.selection import anova, class_moments
from mcbc_spark.learners.slants import Slants
from mcbc_spark.learners.tree_view import TreeView
from mcbc_spark.runtime.threads import cores
from mcbc_spark.sampling.population import Population

_ROWS_A_CLASS = 2_000
_ROWS_FOR_CORRELATIONS = 5_000
_BINS = 32
_QUICK_TREES = {"objective": "binary:logistic", "max_depth": 4, "colsample_bynode": 0.5, "max_bin": _BINS}
_ROUNDS = 15
_COLUMNS_A_ROUND = 25
_LEADING_COLUMNS = 6
_LEAST_DISTINCT_VALUES = 9
_GAIN_TO_EARN = 0.2
"""Divided by the most pairs that are wanted, this is the share of all gain that a pair needs."""
_NUMBERS_ALWAYS_KEPT = 256
_AFFORDABLE_VALUES = 5_000_000


def screened_view(population: Population, plain: TreeView, most_pairs: int) -> TreeView:
    """The plain view with the slanted axes that earn a place and, if the table is large and wide, fewer columns."""
    table, seed = population.table, population.settings["seed"] % 2**31
    rows = table.sample_by_class(_ROWS_A_CLASS)
    affordable = max(_NUMBERS_ALWAYS_KEPT, _AFFORDABLE_VALUES // int(population.whole_counts.sum()))
    ranked = _numbers_by_use(plain, rows, seed)
    view = replace(plain, number_slots=np.sort(ranked[:affordable]))

    numbers = population.encoder.of_numbers(view.number_slots)
    evenly_drawn = table.uniform_sample(_ROWS_FOR_CORRELATIONS)["values"]
    if min(len(numbers.number_slots), len(evenly_drawn)) < 2:
        return view
    graded = [slot for slot in ranked if len(np.unique(evenly_drawn[:500, slot])) >= _LEAST_DISTINCT_VALUES]
    slants = Slants.candidates(evenly_drawn, numbers, np.array(graded[:_LEADING_COLUMNS]))
    columns = replace(view, slants=slants)(rows["values"])
    gains = slants.by_pair(_gain_shares(columns, rows["class"], _ROUNDS, seed))
    best = np.argsort(-gains, kind="stable")[:most_pairs]
    return replace(view, slants=slants.with_pairs(best[gains[best] * most_pairs >= _GAIN_TO_EARN]))


def _numbers_by_use(view: TreeView, rows: Block, seed: int) -> np.ndarray:
    """The number slots by their gain, and those without any by how far the classes' means lie apart."""
    slots, columns = view.number_slots, view(rows["values"])
    gains = _gain_shares(columns, rows["class"], max(_ROUNDS, len(slots) // _COLUMNS_A_ROUND), seed)[: len(slots)]
    relevance = anova(class_moments(columns[:, : len(slots)].astype(np.float64), rows["class"], 2))[0]
    return slots[np.lexsort((-relevance, -gains))]


def _gain_shares(columns: np.ndarray, classes: np.ndarray, rounds: int, seed: int) -> np.ndarray:
    data = xgboost.QuantileDMatrix(columns, classes > 0, max_bin=_BINS, nthread=cores())
    booster = xgboost.train(_QUICK_TREES | {"seed": seed, "nthread": cores(), "verbosity": 0}, data, rounds)
    by_name = booster.get_score(importance_type="total_gain")
    gains = np.array([by_name.get(f"f{at}", 0.0) for at in range(columns.shape[1])])
    return gains / (gains.sum() or 1.0)
