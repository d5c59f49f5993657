"""Every setting of the method, typed and frozen. The two presets are two values of it.

This module imports nothing heavy, since the Params and the command's help take their defaults from it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcbc_spark.errors import UsageError


@dataclass(frozen=True)
class Objective:
    """What the threshold is chosen for. With nothing set, the best F1."""

    precision: float | None = None
    recall: float | None = None
    flag_share: float | None = None
    costs: Sequence[float] | None = None

    def __post_init__(self) -> None:
        shares = {"targetPrecision": self.precision, "targetRecall": self.recall, "flagShare": self.flag_share}
        given = [name for name, value in {**shares, "costs": self.costs}.items() if value is not None]
        if len(given) > 1:
            raise UsageError(f"A threshold has one objective, but {' and '.join(given)} are set. Keep one.")
        for name, share in shares.items():
            if share is not None and not 0 < share <= 1:
                raise UsageError(f"{name} is {share}. Give a share above 0 and at most 1, such as 0.8.")
        if self.costs is not None and (len(self.costs) != 2 or not all(0 < c < math.inf for c in self.costs)):
            raise UsageError(f"costs is {self.costs}. Give two positive costs: a false alarm's, then a miss's.")

    def __str__(self) -> str:
        if self.costs:
            return f"least cost, at {self.costs[0]:g} a false alarm and {self.costs[1]:g} a miss"
        if self.flag_share:
            return f"{100 * self.flag_share:g}% of rows flagged"
        if self.precision:
            return f"precision {self.precision:g}"
        return f"recall {self.recall:g}" if self.recall else "best F1"


@dataclass(frozen=True)
class Config:
    """A field that a Param sets is described there, in `mcbc_spark/params`."""

    seed: int = 0
    sample_rows: int = 30_000

    # Which rows are trained on
    drop_incomplete_rows: bool = False
    negative_sampling: bool = True
    majority_rows: int | None = None
    pilot_rows: int = 40_000

    # 1. Encode
    encode: bool = True
    """Add target encodings, text scores and the time between dates."""
    case_sensitive: bool = False
    standardize: bool = True
    robust: bool = True
    """Clip outliers, pool rare levels, and leave indicators as 0 and 1."""
    max_levels: int = 64
    pca_components: int | None = None

    # 2. Select
    select_features: bool = True
    correlation_threshold: float = 0.9
    correlation_rows: int = 20_000
    p_value_threshold: float = 0.05

    # 3. Cluster
    k: int | None = None
    max_k: int = 10
    elbow_rows: int = 10_000

    # 5. Resample
    num_neighbors: int = 5
    exact_rows: int = 30_000
    num_probes: int = 16
    gap_shape: float = 1.0
    mcbc_per_feature_rate: float = 0.5
    boundary_rule: bool = True
    avoid_majority: bool = True
    """In MCBC-SMOTE, a row among majority rows is the base of fewer synthetic ones."""
    synthetic_weight: float | None = 1.0
    learner_takes_weights: bool = True
    """If not, MCBC-SMOTE makes fewer rows in place of lighter ones."""

    # The other samplers
    ratio: float = 1.0
    counts: Mapping[str, int] | None = None
    per_feature_rate: float = 0.0
    num_danger_neighbors: int = 10
    minority_clusters: int = 3
    table_clusters: int = 8
    balance_threshold: float = 0.5
    cure_clusters: int = 5
    num_representatives: int = 10
    shrinkage: float = 0.3
    selection_neighbors: int = 3
    """Of the samplers that keep or remove a row by its neighbours."""
    neighbor_recall: float = 0.999
    clean_classes: str | None = None
    kind_sel: str = "all"
    max_iter: int = 1
    negative_ratio: float | None = None

    # 6. Learn
    classifier: str = "xgboost"
    library_defaults: bool = False
    """Learners run at their libraries' settings, on the features that distances see."""
    xgboost_params: Mapping[str, Any] | None = None
    num_workers: int | None = None
    derived_pairs: int | None = None
    """The most pairs of columns to derive features from. By default, they are used only if they help."""
    learning_rate_factor: float = 1.0
    knn_neighbors: int = 50
    """Five votes give too few distinct scores to rank or to calibrate a rare class by."""
    knn_weights: str = "rank"

    # 7. Decide
    cross_validate: bool = True
    num_folds: int = 3
    enough_rare_rows: int = 3_000
    time_gap: float = 0.0
    mix: bool = True
    calibrate: bool = True
    objective: Objective = field(default_factory=Objective)

    search_trials: int = 24
    search_seconds: float | None = None

    @property
    def has_constraints(self) -> bool:
        """An XGBoost constraint on a column would not hold for the features that are derived from it."""
        return any(name.endswith("_constraints") for name in self.xgboost_params or ())


DEFAULT = Config()
PAPER = Config(
    drop_incomplete_rows=True,
    negative_sampling=False,
    encode=False,
    case_sensitive=True,
    robust=False,
    mcbc_per_feature_rate=0.0,
    avoid_majority=False,
    synthetic_weight=None,
    library_defaults=True,
    knn_neighbors=5,
    knn_weights="uniform",
    mix=False,
    calibrate=False,
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
