"""Choosing what trees see, by what a few quick trees on a sample make of each column."""

from dataclasses import replace
from itertools import islice

import numpy as np
import xgboost

from mcbc_spark.kernels.calibration import row_log_loss
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.kernels.selection import anova, class_moments
from mcbc_spark.learners.slants import Slants
from mcbc_spark.learners.tree_view import TreeView
from mcbc_spark.runtime.threads import cores
from mcbc_spark.sampling.population import Population

_ROWS_A_CLASS = 2_000
_ROWS_FOR_CORRELATIONS = 5_000
_BINS = 32
_QUICK_TREES = {"objective": "binary:logistic", "max_depth": 4, "colsample_bynode": 0.5, "reg_lambda": 10}
_ROUNDS = 15
_FOLDS = 3
_COLUMNS_A_ROUND = 25
_LEADING_COLUMNS = 6
_LEAST_DISTINCT_VALUES = 9
_USUAL_PAIRS = 8
_NUMBERS_IN_THE_TRIAL = 48
_LEAST_CUT_IN_LOSS = 0.02
_GAIN_TO_EARN = 0.2
"""Divided by the most pairs that are wanted, this is the share of all gain that a pair needs."""
_NUMBERS_ALWAYS_KEPT = 256
_AFFORDABLE_VALUES = 5_000_000


def plain_view(population: Population) -> TreeView:
    return population.shared("tree view", lambda: TreeView.fit(population.table, population.settings["maxLevels"]))


def screened_view(population: Population, most_pairs: int) -> TreeView:
    """With slanted axes unless `most_pairs` is 0 and, if the table is large and wide, with fewer columns."""

    def learn() -> TreeView:
        view = plain_view(population)
        affordable = max(_NUMBERS_ALWAYS_KEPT, _AFFORDABLE_VALUES // int(population.whole.table.counts.sum()))
        if len(view.number_slots) > affordable:
            view = replace(view, number_slots=np.sort(_numbers_by_use(population)[:affordable]))
        return replace(view, slants=_best_slants(population, view, most_pairs)) if most_pairs else view

    return population.shared(f"tree view, {most_pairs} pairs", learn)


def pairs_earned(population: Population) -> int:
    """0 unless slanted axes cut the quick trees' loss on held-out rows: idle ones blur sharp thresholds.

    All training rows decide, so that the folds' models are of the same kind as the one that is shipped.
    """
    whole = population.whole

    def learn() -> int:
        view, rows = screened_view(whole, _USUAL_PAIRS), whole.table.sample_by_class(_ROWS_A_CLASS)
        fold = (uniform(rows["unit"], "slants") * _FOLDS).astype(int)
        if view.slants is None or len(np.unique(fold)) < _FOLDS:
            return 0
        view = replace(view, number_slots=np.sort(_numbers_by_use(whole)[:_NUMBERS_IN_THE_TRIAL]))
        before, after = (
            _held_out_loss(one(rows["values"]), rows["class"] > 0, fold, _seed(whole))
            for one in (replace(view, slants=None), view)
        )
        return _USUAL_PAIRS if after < (1 - _LEAST_CUT_IN_LOSS) * before else 0

    return whole.shared("pairs earned", learn)


def _best_slants(population: Population, view: TreeView, most_pairs: int) -> Slants | None:
    numbers = population.encoder.of_numbers(view.number_slots)
    evenly_drawn = population.table.uniform_sample(_ROWS_FOR_CORRELATIONS)["values"]
    if min(len(numbers.number_slots), len(evenly_drawn)) < 2:
        return None
    ranked = _numbers_by_use(population)
    graded = (slot for slot in ranked if len(np.unique(evenly_drawn[:500, slot])) >= _LEAST_DISTINCT_VALUES)
    slants = Slants.candidates(evenly_drawn, numbers, np.array(list(islice(graded, _LEADING_COLUMNS))))
    rows = population.table.sample_by_class(_ROWS_A_CLASS)
    columns = replace(view, slants=slants)(rows["values"])
    gains = slants.by_pair(_gain_shares(columns, rows["class"] > 0, _ROUNDS, _seed(population)))
    best = np.argsort(-gains, kind="stable")[:most_pairs]
    return slants.with_pairs(best[gains[best] * most_pairs >= _GAIN_TO_EARN])


def _numbers_by_use(population: Population) -> np.ndarray:
    """The number slots by their gain, and those without any by how far the classes' means lie apart."""

    def learn() -> np.ndarray:
        view, rows = plain_view(population), population.table.sample_by_class(_ROWS_A_CLASS)
        slots, columns = view.number_slots, view(rows["values"])
        rounds = max(_ROUNDS, len(slots) // _COLUMNS_A_ROUND)
        gains = _gain_shares(columns, rows["class"] > 0, rounds, _seed(population))[: len(slots)]
        relevance = anova(class_moments(columns[:, : len(slots)].astype(np.float64), rows["class"], 2))[0]
        return slots[np.lexsort((-relevance, -gains))]

    return population.shared("numbers by use", learn)


def _gain_shares(columns: np.ndarray, rare: np.ndarray, rounds: int, seed: int) -> np.ndarray:
    by_name = _quick_trees(columns, rare, rounds, seed).get_score(importance_type="total_gain")
    gains = np.array([by_name.get(f"f{at}", 0.0) for at in range(columns.shape[1])])
    return gains / (gains.sum() or 1.0)


def _held_out_loss(columns: np.ndarray, rare: np.ndarray, fold: np.ndarray, seed: int) -> float:
    log_odds = np.zeros(len(rare))
    for held_out in (fold == at for at in range(_FOLDS)):
        trees = _quick_trees(columns[~held_out], rare[~held_out], _ROUNDS, seed)
        log_odds[held_out] = trees.inplace_predict(columns[held_out], predict_type="margin")
    return float(row_log_loss(log_odds, rare).sum())


def _quick_trees(columns: np.ndarray, rare: np.ndarray, rounds: int, seed: int) -> xgboost.Booster:
    data = xgboost.QuantileDMatrix(columns, rare, max_bin=_BINS, nthread=cores())
    params = _QUICK_TREES | {"max_bin": _BINS, "seed": seed, "nthread": cores(), "verbosity": 0}
    return xgboost.train(params, data, rounds)


def _seed(population: Population) -> int:
    return population.settings["seed"] % 2**31
