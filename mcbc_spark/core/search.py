"""An evolutionary search (CMA-ES) for models that make up for the default's mistakes. It wraps `fit` from outside."""

import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.backend import LOCAL, Engine
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.decision import blend
from mcbc_spark.core.encoding.learned import LearnedEncodings, learn_encodings
from mcbc_spark.core.encoding.screening import USUAL_PAIRS
from mcbc_spark.core.fit import cross_validate, fit
from mcbc_spark.core.learners.boosting import Boosting
from mcbc_spark.core.learners.catalog import LEARNERS
from mcbc_spark.core.numeric import row_log_loss
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.recipe import Candidate, Fit, Recipe, candidates_of
from mcbc_spark.core.samplers.mcbc import MCBCSMOTE
from mcbc_spark.core.selection.folds import plan_folds
from mcbc_spark.core.training_rows import training_rows, usable_rows

_HELD_OUT_SHARE = 0.25
_SPREAD = 0.3
_GENERATION = 8
_SELECTED = 3
_FINAL_RATE_FACTOR = 0.4
"""Smaller steps cost too much to give to every trial."""


@dataclass(frozen=True)
class Dimension:
    name: str
    """As the user knows it."""
    field: str | None
    """Of the config. None for one of XGBoost's settings."""
    least: float
    most: float
    kind: str = "real"
    """real, log or whole."""
    floor: float = 0.0
    """The part of the range below it all gives this value, which is then tried often."""

    def value(self, place: float) -> float | int:
        if self.kind == "log":
            return round(float(self.least * (self.most / self.least) ** place), 3)
        value = max(self.floor, float(self.least + place * (self.most - self.least)))
        return round(value) if self.kind == "whole" else round(value, 2)

    def place(self, value: float) -> float:
        scale = np.log if self.kind == "log" else float
        return float(np.clip((scale(value) - scale(self.least)) / (scale(self.most) - scale(self.least)), 0.02, 0.98))


SAMPLER_SPACE = (
    Dimension("gapShape", "gap_shape", 0.25, 4, "log"),
    Dimension("perFeatureRate", "mcbc_per_feature_rate", 0, 1),
    Dimension("k", "k", 0, 8, "whole", floor=1),
    Dimension("numNeighbors", "num_neighbors", 2, 15, "whole"),
    Dimension("syntheticWeight", "synthetic_weight", -1.5, 2),
)
_BOOSTER_SPACE = (
    Dimension("max_depth", None, 1.5, 9.5, "whole"),
    Dimension("min_child_weight", None, 0.05, 10, "log"),
    Dimension("colsample_bynode", None, 0.1, 1),
    Dimension("subsample", None, 0.5, 1),
    Dimension("reg_lambda", None, 0.1, 30, "log"),
    Dimension("derived_pairs", "derived_pairs", -12, 24, "whole"),
)
Trial = dict[Dimension, Any]


def fit_with_search(
    data: Dataset, default: Recipe, config: Config, engine: Engine, fixed: Collection[str]
) -> tuple[Fit, str]:
    """The default recipe with the best trials as its team, and a note on them. Params in `fixed` are the user's."""
    trials, picked = _search(*_searched_rows(data, default, config, engine), default, config, engine, fixed)
    final = (
        config
        if "n_estimators" in Boosting(config).params
        else replace(config, learning_rate_factor=_FINAL_RATE_FACTOR)
    )
    team = {_candidate(f"trial {at + 1}", trials[at], final): trials[at] for at in picked}
    recipe = replace(default, team=tuple(team), held_out=_held_out) if team else default
    (result,) = fit(data, [recipe], config, engine)
    if not team:
        return result, "The search did not run: nearly all that it varies is set."
    joined = "; ".join(
        f"{one.name} ({', '.join(f'{dimension.name}={value}' for dimension, value in trial.items())})"
        for one, trial in team.items()
        if result.decision.weights[one]
    )
    outcome = f"These joined the blend: {joined}." if joined else "None helped beyond noise."
    held_out = "The scores come from the quarter of the rows that it never saw."
    return result, f"The search ran {len(trials)} trials. {outcome} {held_out}"


def _search(
    data: Dataset, encodings: LearnedEncodings, default: Recipe, config: Config, engine: Engine, fixed: Collection[str]
) -> tuple[list[Trial], list[int]]:
    with warnings.catch_warnings(action="ignore"):
        from cmaes import CMA

    started, budget = time.monotonic(), config.search_trials
    whole, validated = cross_validate(data, encodings, candidates_of([default]), config, LOCAL)
    weights, _, default_log_odds = blend(default, validated)
    start = _starting_values(whole, config, weights[default.challenger or default.baseline], fixed)
    if len(start) < 2:
        return [], []
    rows = validated[default.baseline].out_of_fold

    def loss_beside_default(log_odds: list[np.ndarray]) -> float:
        return float(rows.weight @ row_log_loss(np.mean([default_log_odds, *log_odds], axis=0), rows.label == 1))

    evolution = CMA(
        np.array([dimension.place(value) for dimension, value in start.items()]),
        _SPREAD,
        bounds=np.array([[0.0, 1.0]] * len(start)),
        seed=config.seed % 2**32,
        population_size=max(_GENERATION, min(engine.spark.slots, budget // 3)),
    )
    trials, log_odds = list[Trial](), list[np.ndarray]()
    while len(trials) < budget and not (trials and time.monotonic() - started > (config.search_seconds or np.inf)):
        engine.progress(f"Searching: {len(trials)} of at most {budget} trials done")
        places = [evolution.ask() for _ in range(min(evolution.population_size, budget - len(trials)))]
        generation = [{one: one.value(at) for one, at in zip(start, place, strict=True)} for place in places]
        found = _as_tasks(data, encodings, [_candidate("", trial, config) for trial in generation], config, engine)
        trials, log_odds = trials + generation, log_odds + found
        if len(places) == evolution.population_size:
            evolution.tell([(place, loss_beside_default([one])) for place, one in zip(places, found, strict=True)])
    return trials, _best_together(log_odds, loss_beside_default)


def _starting_values(whole: Prepared, config: Config, mcbc_weight: float, fixed: Collection[str]) -> Trial:
    """The default as one model: as much of its clustering and synthesis as MCBC has of its blend."""
    values = {one.name: getattr(config, one.field or "") for one in SAMPLER_SPACE}
    values["k"] = 1 + mcbc_weight * (len(whole.clusters[config.k]) - 1)
    values["syntheticWeight"] *= mcbc_weight
    if config.classifier == "xgboost":
        booster = Boosting(config)
        derives = any(features.derived for features in whole.tree_features.values())
        values |= booster.resolved(2, whole.whole_counts[-1]) | {"derived_pairs": USUAL_PAIRS * derives}
        fixed = [*fixed, *booster.params]
    return {
        one: values[one.name] for one in SAMPLER_SPACE + _BOOSTER_SPACE if one.name in values and one.name not in fixed
    }


def _candidate(name: str, trial: Trial, config: Config) -> Candidate:
    own = {one.field: value for one, value in trial.items() if one.field}
    params = {**(config.xgboost_params or {}), **{one.name: value for one, value in trial.items() if not one.field}}
    config = replace(config, xgboost_params=params, **own)
    return Candidate(name, MCBCSMOTE(config), LEARNERS[config.classifier](config))


def _held_out(rows: Batch) -> np.ndarray:
    """Rows that no trial trains or is scored on."""
    return uniform(rows.fold_group, "unseen by the search") < _HELD_OUT_SHARE


def _searched_rows(data: Dataset, default: Recipe, config: Config, engine: Engine) -> tuple[Dataset, LearnedEncodings]:
    """In process, and few enough to travel to every task."""
    data = usable_rows(data, config).where(lambda batch: ~_held_out(batch))
    encodings = learn_encodings(data, plan_folds(data.sample, config, "search"), config)
    data, _ = training_rows(data, encodings, candidates_of([default]), config, engine)
    rate = limits.BROADCAST_BYTES / 2 / (data.counts.sum() * data.row_bytes)
    kept = data.where(lambda batch: uniform(batch.fold_group, "searched rows") < rate)
    return replace(kept, rows=LOCAL.hold(kept.rows)), encodings


def _as_tasks(
    data: Dataset, encodings: LearnedEncodings, candidates: list[Candidate], config: Config, engine: Engine
) -> list[np.ndarray]:
    """Each one's calibrated log-odds, out of fold."""

    def run(at: int) -> Batch:
        _, validated = cross_validate(data, encodings, [candidates[at]], config, LOCAL)
        return Batch(key=np.array([at]), log_odds=blend(Recipe(candidates[at]), validated)[2][None])

    return list(engine.spark.generate(len(candidates), run, len(candidates)).collect()["log_odds"])


def _best_together(log_odds: list[np.ndarray], loss: Callable[[list[np.ndarray]], float]) -> list[int]:
    """Forward selection: each pick is the one that best completes those before it."""
    picked: list[int] = []
    for _ in range(min(_SELECTED, len(log_odds))):
        team = [log_odds[at] for at in picked]
        losses = {at: loss([*team, one]) for at, one in enumerate(log_odds) if at not in picked}
        picked.append(min(losses, key=losses.__getitem__))
    return picked
