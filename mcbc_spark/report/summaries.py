"""What a fit, a resampling and a comparison tell their user."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from mcbc_spark.report.comparison_page import comparison_page
from mcbc_spark.report.facts import ColumnFacts, Curves, Elbow, Period, Picture
from mcbc_spark.report.model_page import model_page
from mcbc_spark.report.page import Page
from mcbc_spark.report.presentable import Presentable
from mcbc_spark.report.resample_page import resample_page
from mcbc_spark.report.spreadsheet import as_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class ModelSummary(Presentable):
    """What a fit kept, dropped, chose and measured. Print it, or show it in a notebook.

    Example:
        >>> summary = MCBCClassificationModel.load("fraud-model").summary
        >>> summary.columns.dropped
        {'transaction_id': 'the id column'}
    """

    label: str
    positive: str
    engine: str
    learner: str
    rows: int
    rare_rows: int
    unlabelled_rows: int
    kept_rows: int
    """Real rows that the final model trained on. Fewer than `rows` after negative sampling, or with no refit."""
    synthetic_rows: int
    columns: ColumnFacts
    elbow: Elbow | None
    mix: dict[str, float]
    """The weight of each method in the blend, by its name, such as "mcbc" or "none"."""
    metrics: dict[str, float]
    """Out-of-fold precision, recall, f1, average_precision, roc_auc, brier, tp, fp, fn and tn. May be empty."""
    threshold: float | None
    """None where the class with the highest probability decides."""
    aim: str
    """The threshold's objective, such as "best F1" or "precision 0.9"."""
    importances: dict[str, float]
    """Each column's share of what sets held-out rare rows apart in log-odds, largest first. Empty without trees."""
    curves: Curves | None
    notes: list[str]
    warnings: list[str]
    periods: list[Period] = field(default_factory=list)
    """With a time column, each period that was validated on, and its scores."""
    cautions: list[str] = field(default_factory=list)
    """The warnings that open the page: likely leaks of the label, or no signal at all."""
    model_id: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    picture: Picture | None = None
    """Shows training rows, so it is not saved with the model."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, without the picture."""
        return {name: value for name, value in asdict(replace(self, picture=None)).items() if name != "picture"}

    def figures(self) -> dict[str, "Figure"]:
        from mcbc_spark.report.plots.catalog import model_figures

        return model_figures(self)

    def _page(self) -> Page:
        return model_page(self)


@dataclass(repr=False)
class ResampleSummary(Presentable):
    """What a sampler's last `fitResample` did. Print it, or show it in a notebook.

    Example:
        >>> sampler = SMOTE(labelCol="fraud", counts={1: 500})
        >>> balanced = sampler.fitResample(table)
        >>> sampler.summary.after["1"]
        500
    """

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

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)

    def figures(self) -> dict[str, "Figure"]:
        from mcbc_spark.report.plots.catalog import resample_figures

        return resample_figures(self)

    def _page(self) -> Page:
        return resample_page(self)


@dataclass(repr=False)
class ComparisonReport(Presentable):
    label: str
    positive: str
    rows: int
    rare_rows: int
    split: str
    """In words, such as "5 stratified folds, repeated 2 times"."""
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
    fit failed, when its metrics are NaN).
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

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the summary, as plain values for JSON."""
        names = ("verdict", "rows", "rare_rows", "split", "notes", "warnings")
        return {name: getattr(self, name) for name in names} | {"summary": self.summary.to_dict("records")}

    def files(self) -> dict[str, str]:
        """The text of each file of a saved comparison, by its name."""
        return {
            "report.html": self.html(),
            "summary.csv": as_csv(self.summary),
            "folds.csv": as_csv(self.folds),
        }

    def figures(self) -> dict[str, "Figure"]:
        from mcbc_spark.report.plots.catalog import comparison_figures

        return comparison_figures(self)

    def _page(self) -> Page:
        return comparison_page(self)
