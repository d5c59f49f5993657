"""XGBoost as a learner: its settings, and the fitted trees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost

from mcbc_spark.core.backend import Backend
from mcbc_spark.core.booster import TrainParams
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.encoding.tree_features import TreeFeatures
from mcbc_spark.core.learners.base import Learner, Predictor, TrainingSet
from mcbc_spark.core.learners.contributions import to_log_odds
from mcbc_spark.core.prepared import Needs
from mcbc_spark.errors import UsageError, first_line, suggest

_REGULARISED = {
    "subsample": 0.8,
    "colsample_bynode": 0.5,
    "max_delta_step": 1.0,
    "min_child_weight": 1.0,
    "reg_lambda": 1.0,
}
_TOTAL_STEP = 48
_LEAST_MULTICLASS_ROUNDS = 50
_LIBRARY_ROUNDS = 100
_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "num_boost_round": "n_estimators",
}
_BINARY_ONLY = ("monotone_constraints", "scale_pos_weight")
_PASSED_THROUGH = (
    *("n_estimators", "learning_rate", "max_depth", "max_leaves", "max_bin", "grow_policy", "gamma", "reg_alpha"),
    *("sampling_method", "colsample_bytree", "colsample_bylevel", "num_parallel_tree", "tree_method", "device"),
    *("interaction_constraints", *_REGULARISED, *_BINARY_ONLY),
)


@dataclass
class Trees(Predictor):
    kind = "xgboost"

    features: TreeFeatures | DistanceTransform
    model: bytes
    """In XGBoost's JSON format."""

    def __getstate__(self) -> dict[str, Any]:
        return {"features": self.features, "model": self.model}

    @cached_property
    def booster(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.model))

    @property
    def tree_count(self) -> int:
        return int(re.search(rb'"num_trees":"(\d+)"', self.model)[1])  # type: ignore[index]

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        found = self.booster.inplace_predict(self.features(values), validate_features=False)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def predict(self, rows: Rows) -> Rows:
        return rows.add("probabilities", lambda batch: self.probabilities(batch.values))

    @property
    def sources(self) -> list[dict[int, float]]:
        return self.features.sources

    def contributions(self, values: np.ndarray) -> np.ndarray:
        rows = xgboost.DMatrix(self.features(values))
        return to_log_odds(self.booster.predict(rows, pred_contribs=True, strict_shape=True, validate_features=False))


class Boosting(Learner):
    name = "xgboost"
    shares_cores = True
    slow_to_refit = True

    def __init__(self, config: Config) -> None:
        self.config = config
        self.params = {_ALIASES.get(name, name): value for name, value in (config.xgboost_params or {}).items()}
        for name in self.params:
            if name not in _PASSED_THROUGH:
                raise UsageError(f"xgboostParams cannot set {name!r}. {suggest(name, _PASSED_THROUGH)}")
            if name in _BINARY_ONLY and config.k != 1:
                raise UsageError(
                    f"{name} cannot hold when the majority is split into several classes. "
                    "Set k=1, which trains one binary booster."
                )
        if not isinstance(rounds := self.params.get("n_estimators", 1), int) or rounds < 1:
            raise UsageError(f"xgboostParams sets n_estimators to {rounds!r}. Give a whole number above 0.")

    @property
    def needs(self) -> Needs:
        if self.config.library_defaults or self.config.has_constraints:
            return Needs(distances=self.config.library_defaults)
        return Needs(derived_pairs=frozenset([self.config.derived_pairs]))

    def runs_on(self, backend: Backend) -> bool:
        return backend.boosting_obstacle() is None

    def resolved(self, classes: int, rare_rows: int) -> dict[str, Any]:
        """More rare rows bear larger steps, deeper trees and finer bins. Softmax halves each step."""
        rate = self.config.learning_rate_factor * float(np.clip(0.08 * np.sqrt(rare_rows / 500), 0.08, 0.2))
        depth = int(np.clip(5 + np.log(rare_rows / 2_000) // np.log(5), 5, 8))
        bins = 128 if rare_rows < 2_000 else 256
        ours = _REGULARISED | {"learning_rate": rate if classes == 2 else 2 * rate, "max_depth": depth, "max_bin": bins}
        return {"tree_method": "hist", **({} if self.config.library_defaults else ours), **self.params}

    def fit(self, training: TrainingSet, early_stopping: Batch | None = None, rounds: int | None = None) -> Trees:
        prepared, ours = training.prepared, not self.config.library_defaults
        features: TreeFeatures | DistanceTransform = prepared.distances
        if self.needs.derived_pairs:
            features = prepared.tree_features[self.config.derived_pairs]
        elif ours:
            features = TreeFeatures.fit(prepared.data)
        params, classes = self.resolved(len(training.counts), prepared.whole_counts[-1]), len(training.counts)
        params = _by_position(params, features.sources, prepared.data.schema.source_columns())
        # A fixed base score keeps the model exact between XGBoost 2 and 3, in both directions.
        params |= {"base_score": 0.5, "random_state": self.config.seed % 2**31}
        rounds, watched = params.pop("n_estimators", rounds if ours else _LIBRARY_ROUNDS), None
        if rounds is None and early_stopping is not None:
            watched = early_stopping.add(values=features(early_stopping.values))
            rounds = _most_rounds(params["learning_rate"], classes)
        prior = training.weights[-1] / training.weights.sum() if ours and "n_estimators" not in self.params else None
        schedule = TrainParams(params, classes, rounds or _LIBRARY_ROUNDS, watched, prior, sampled_bins=ours)
        # Weights that average below one would make every leaf look too small to split.
        scale = max(1.0, prepared.data.counts.sum() / prepared.data.weights.sum())
        rows = training.rows.map(lambda batch: batch.add(values=features(batch.values), weight=batch.weight * scale))
        try:
            booster = prepared.backend.boost(rows, int(training.counts.sum()), schedule, self.config.num_workers)
        except xgboost.core.XGBoostError as error:
            if not self.params:
                raise
            raise UsageError(f"XGBoost refuses xgboostParams: {first_line(error)}") from error
        trees = Trees(features, bytes(booster.save_raw("json")))
        trees.rounds = booster.num_boosted_rounds()
        return trees


def _most_rounds(rate: float, classes: int) -> int:
    """A round grows a tree for each class, so with more classes fewer rounds are affordable."""
    rounds = _TOTAL_STEP / max(rate, 1e-3)
    return round(rounds if classes == 2 else max(_LEAST_MULTICLASS_ROUNDS, 3 * rounds / classes))


def _by_position(params: Mapping[str, Any], sources: list[dict[int, float]], names: list[str]) -> dict[str, Any]:
    """Constraints name the user's columns; XGBoost wants the positions of ours."""
    params, columns = dict(params), [names[next(iter(features))] for features in sources]

    def known(name: str, param: str) -> str:
        if name not in names:
            raise UsageError(f"{param} names {name!r}, which is no feature. {suggest(str(name), names)}")
        return name

    if "monotone_constraints" in params:
        if not isinstance(signs := params["monotone_constraints"], dict):
            raise UsageError('Give monotone_constraints by column name, such as {"amount": 1}.')
        signs = {known(name, "monotone_constraints"): int(sign) for name, sign in signs.items()}
        params["monotone_constraints"] = f"({','.join(str(signs.get(name, 0)) for name in columns)})"
    if "interaction_constraints" in params:
        sets = [{known(name, "interaction_constraints") for name in one} for one in params["interaction_constraints"]]
        params["interaction_constraints"] = str(
            [[at for at, name in enumerate(columns) if name in one] for one in sets]
        )
    return params
