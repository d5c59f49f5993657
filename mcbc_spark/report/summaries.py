"""What a fit, a resampling and a comparison tell their user."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from mcbc_spark.report.facts import ColumnFacts, Curves, Elbow, Picture


@dataclass(repr=False)
class ModelSummary:
    label: str
    positive: str
    engine: str
    learner: str
    rows: int
    rare_rows: int
    unlabelled_rows: int
    kept_rows: int
    """Real rows left after thinning."""
    synthetic_rows: int
    columns: ColumnFacts
    elbow: Elbow | None
    mix: dict[str, float]
    """The weight of each method in the shipped model, such as {"mcbc": 0.25, "none": 0.75}."""
    metrics: dict[str, float]
    """Out of fold: precision, recall, f1, average_precision, roc_auc, brier, tp, fp, fn, tn. May be empty."""
    threshold: float | None
    """None where the class with the highest probability decides."""
    aim: str
    """What the threshold aims at: "best F1", "precision 0.9"."""
    importances: dict[str, float]
    """Each column's share of the trees' gain, largest first. Empty for other learners."""
    curves: Curves | None
    notes: list[str]
    warnings: list[str]
    settings: dict[str, Any]
    versions: dict[str, str]
    seconds: float
    picture: Picture | None = None
    """Shows training rows, so it is not saved with the model."""


@dataclass(repr=False)
class ResampleSummary:
    method: str
    label: str
    engine: str
    before: dict[str, int]
    """Rows for each label value."""
    after: dict[str, int]
    unlabelled_rows: int
    synthetic_rows: int
    columns: ColumnFacts
    elbow: Elbow | None
    notes: list[str]
    warnings: list[str]


@dataclass(repr=False)
class ComparisonReport:
    label: str
    positive: str
    rows: int
    rare_rows: int
    split: str
    """In words: "5 stratified folds, repeated 2 times"."""
    verdict: str
    summary: pd.DataFrame
    """A row for each `method` and `classifier`.

    The mean over folds of each metric in `folds`; `average_precision_low` and `_high`, `f1_low` and
    `_high` (95% intervals); `gain`, `gain_low`, `gain_high` and `p_value` (average precision against
    `none` with the same classifier, after Holm's correction; NaN for `none` itself); `failed_folds`.
    """
    folds: pd.DataFrame
    """A row for each `method`, `classifier`, `repeat` and `fold`.

    `tp`, `fp`, `fn`, `tn`, `precision`, `recall`, `f1`, the last three again with the prefixes
    `negative_`, `macro_` and `weighted_`, `accuracy`, `error_rate`, `average_precision`, `roc_auc`,
    `brier`, `threshold`, `training_rows`, `minority_share`, `seconds`, and `error` (empty unless the
    cell failed, when its metrics are NaN).
    """
    curves: dict[tuple[str, str], Curves]
    """By (method, classifier), pooled over the folds."""
    columns: ColumnFacts
    elbow: Elbow | None
    picture: Picture | None
    settings: dict[str, Any]
    versions: dict[str, str]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
