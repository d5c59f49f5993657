"""Choosing what trees see, by what a probe model of a few small trees makes of each column on a sample."""

from dataclasses import replace
from itertools import islice

import numpy as np
import xgboost

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.encoding.standardizer import Standardizer
from mcbc_spark.core.encoding.tree_features import DerivedFeatures, TreeFeatures
from mcbc_spark.core.numeric import anova, class_moments, row_log_loss
from mcbc_spark.core.threads import cores

USUAL_PAIRS = 8
_ROWS_A_CLASS = 2_000
_ROWS_FOR_CORRELATIONS = 5_000
_BINS = 32
_PROBE = {"objective": "binary:logistic", "max_depth": 4, "colsample_bynode": 0.5, "reg_lambda": 10, "max_bin": _BINS}
_ROUNDS = 15
_FOLDS = 3
_COLUMNS_A_ROUND = 25
_LEADING_COLUMNS = 6
_LEAST_DISTINCT_VALUES = 9
_NUMBERS_IN_THE_TRIAL = 48
_LEAST_CUT_IN_LOSS = 0.02
_LEAST_GAIN = 0.2
"""Divided by the most pairs that are wanted, this is the share of all gain that a pair needs."""
_NUMBERS_ALWAYS_KEPT = 256
_AFFORDABLE_VALUES = 5_000_000


def choose_tree_features(
    data: Dataset, standardizer: Standardizer, config: Config, pairs: int | None, training_rows: int
) -> TreeFeatures:
    """With features derived from up to `pairs` pairs or, for None, only where they cut the validation loss.

    A large and wide table also loses its least useful columns.
    """
    features, rows, seed = TreeFeatures.fit(data), data.sample_by_class(_ROWS_A_CLASS), config.seed
    affordable = max(_NUMBERS_ALWAYS_KEPT, _AFFORDABLE_VALUES // training_rows)
    if pairs == 0 and len(features.numbers) <= affordable:
        return features
    ranked = _numbers_by_use(features, rows, seed)
    features = features.with_numbers(ranked[:affordable])
    numbers = standardizer.of_numbers(features.numbers)
    evenly_drawn = data.uniform_sample(_ROWS_FOR_CORRELATIONS).values
    if pairs == 0 or min(len(numbers.numbers), len(evenly_drawn)) < 2:
        return features

    graded = (at for at in ranked if len(np.unique(evenly_drawn[:500, at])) >= _LEAST_DISTINCT_VALUES)
    derived = DerivedFeatures.candidates(evenly_drawn, numbers, np.array(list(islice(graded, _LEADING_COLUMNS))))
    gains = derived.by_pair(gain_shares(replace(features, derived=derived)(rows.values), rows.label > 0, _ROUNDS, seed))
    most = pairs or USUAL_PAIRS
    best = np.argsort(-gains, kind="stable")[:most]
    enriched = replace(features, derived=derived.with_pairs(best[gains[best] * most >= _LEAST_GAIN]))
    helps = pairs or _derived_features_help(enriched.with_numbers(ranked[:_NUMBERS_IN_THE_TRIAL]), rows, seed)
    return enriched if helps else features


def _derived_features_help(features: TreeFeatures, rows: Batch, seed: int) -> bool:
    """Those that carry no signal can hurt, since they blur sharp thresholds."""
    before, after = (
        row_log_loss(out_of_fold_log_odds(one(rows.values), rows, _ROUNDS, seed), rows.label > 0).sum()
        for one in (replace(features, derived=None), features)
    )
    return bool(after < (1 - _LEAST_CUT_IN_LOSS) * before)


def out_of_fold_log_odds(
    columns: np.ndarray, rows: Batch, rounds: int, seed: int, most_a_class: int = _ROWS_A_CLASS
) -> np.ndarray:
    """The probe model's, trained on each class's first rows. All 0 where the rows are too few for folds."""
    fold, rare = (uniform(rows.fold_group, "derived features") * _FOLDS).astype(int), rows.label > 0
    first = np.where(rare, np.cumsum(rare), np.cumsum(~rare)) <= most_a_class
    log_odds = np.zeros(len(rare))
    if len(np.unique(fold[first])) < _FOLDS:
        return log_odds
    for held_out in (fold == at for at in range(_FOLDS)):
        trees = _probe_model(columns[first & ~held_out], rare[first & ~held_out], rounds, seed)
        log_odds[held_out] = trees.inplace_predict(columns[held_out], predict_type="margin")
    return log_odds + np.log(first[~rare].mean() / first[rare].mean())


def _numbers_by_use(features: TreeFeatures, rows: Batch, seed: int) -> np.ndarray:
    """By their gain, and those without any by how far the classes' means lie apart."""
    count, columns = len(features.numbers), features(rows.values)
    gains = gain_shares(columns, rows.label > 0, max(_ROUNDS, count // _COLUMNS_A_ROUND), seed)[:count]
    relevance = anova(class_moments(columns[:, :count].astype(np.float64), rows.label, 2))[0]
    return features.numbers[np.lexsort((-relevance, -gains))]


def gain_shares(columns: np.ndarray, rare: np.ndarray, rounds: int, seed: int) -> np.ndarray:
    by_name = _probe_model(columns, rare, rounds, seed).get_score(importance_type="total_gain")
    gains = np.array([by_name.get(f"f{at}", 0.0) for at in range(columns.shape[1])])
    return gains / (gains.sum() or 1.0)


def _probe_model(columns: np.ndarray, rare: np.ndarray, rounds: int, seed: int) -> xgboost.Booster:
    data = xgboost.QuantileDMatrix(columns, rare, max_bin=_BINS, nthread=cores())
    return xgboost.train(_PROBE | {"seed": seed % 2**31, "nthread": cores(), "verbosity": 0}, data, rounds)
