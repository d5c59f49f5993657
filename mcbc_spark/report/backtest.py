"""What a back-test of saved models tells its user."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from mcbc_spark.report import sections
from mcbc_spark.report.comparison_page import with_interval
from mcbc_spark.report.entries import Entry
from mcbc_spark.report.facts import LEVEL, Curves
from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.presentable import Presentable
from mcbc_spark.report.spreadsheet import as_csv
from mcbc_spark.report.wording import count, listing, number, p_value, printable, share, shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class BackTestReport(Presentable):
    label: str
    positive: str
    summary: pd.DataFrame
    """A row for each `model`, the champion first.

    `model_id`; `rows` and `rare_rows`; the metrics of `compare`; `mean_probability` and `rare_rate`; `top_precision`
    and `top_recall`, of the alerts; with an amount, `amount_caught` and `top_amount_caught`;
    `average_precision_low` and `_high`; and against the champion `gain`, `gain_low`, `gain_high` and `p_value`.
    """
    segments: pd.DataFrame
    """The counts and metrics again, with a row for each `segment` and `model`. Empty without `by`."""
    by: str | None
    by_period: bool
    budget: str
    """In words, such as "top 100 a day"."""
    curves: dict[Entry, Curves]
    notes: list[str]
    warnings: list[str]

    @property
    def verdict(self) -> str:
        """Whether a challenger beats the champion or, for one model, how well it does."""
        champion, *challengers = self.summary.to_dict("records")
        name, score = shorten(champion["model"], 48), number(champion["average_precision"])
        if not challengers:
            return (
                f"Average precision is {score}{_interval(champion, 'average_precision')}. The model flags "
                f"{count(champion['tp'] + champion['fp'])} rows, and finds {share(champion['recall'])} of the rare."
            )
        sentences = []
        for row in sorted(challengers, key=lambda row: -row["gain"]):
            finding = "cannot be told from"
            if row["p_value"] < LEVEL:
                finding = "beats" if row["gain"] > 0 else "is measurably worse than"
            sentences.append(
                f"The challenger {shorten(row['model'], 48)} {finding} the champion {name}: average precision is "
                f"{number(row['average_precision'])} against {score}, a difference of {row['gain']:+.3f}"
                f"{_interval(row, 'gain', '+.3f')}."
            )
        return " ".join(sentences)

    @property
    def winner(self) -> str:
        """The best of the challengers that measurably beat the champion, or else the champion."""
        better = self.summary[(self.summary["p_value"] < LEVEL) & (self.summary["gain"] > 0)]
        return self.summary["model"][better["gain"].idxmax() if len(better) else 0]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        tables = {name: getattr(self, name).to_dict("records") for name in ("summary", "segments")}
        return {
            name: getattr(self, name) for name in ("verdict", "winner", "budget", "by", "notes", "warnings")
        } | tables

    def files(self) -> dict[str, str]:
        """The text of each file of a saved back-test, by its name."""
        segments = {"segments.csv": as_csv(self.segments)} if self.by else {}
        return {"report.html": self.html(), "summary.csv": as_csv(self.summary)} | segments

    def figures(self) -> dict[str, "Figure"]:
        from mcbc_spark.report.plots import curves, monitoring

        figures = {"segments": monitoring.by_segment(self.segments, self.by, in_time=self.by_period)} if self.by else {}
        return figures | {
            "precision_recall": curves.precision_recall(self.curves, self.summary["rare_rate"][0]),
            "calibration": curves.calibration(self.curves),
        }

    def _page(self) -> Page:
        models, first = self.summary.to_dict("records"), self.summary.iloc[0]
        facts = {
            "Rows": sections.rows_fact(first["rows"], first["rare_rows"]),
            "Models": listing((f"{shorten(row['model'], 48)} (id {row['model_id']})" for row in models), 10),
            "Alerts": self.budget,
        }
        return Page(
            title=f"Back-test for {sections.rare_class(self.label, self.positive)}",
            lead=self.verdict,
            facts=facts,
            tables=[_ranking(models), _decisions(models), *([self._by_segment()] if self.by else [])],
            notes=self.notes,
            warnings=self.warnings,
        )

    def _by_segment(self) -> Table:
        rows = [
            [
                *(printable(row[key]) for key in ("segment", "model")),
                *(count(row[key]) for key in ("rows", "rare_rows")),
                *(number(row[key]) for key in ("average_precision", "precision", "recall", "top_precision")),
            ]
            for row in self.segments.to_dict("records")
        ]
        header = ["Segment", "Model", "Rows", "Rare", "Avg precision", "Precision", "Recall", "Alert precision"]
        return Table(f"By {shorten(self.by or '')}", header, rows, 2, "segments.csv holds every metric.")


def _interval(row: dict[str, Any], metric: str, form: str = ".3f") -> str:
    low, high = row[f"{metric}_low"], row[f"{metric}_high"]
    return "" if pd.isna(low) else f" (95% interval {low:{form}} to {high:{form}})"


def _ranking(models: list[dict[str, Any]]) -> Table:
    tested = len(models) > 1
    rows = [
        [
            printable(row["model"]),
            with_interval(row, "average_precision"),
            *[with_interval(row, "gain", "+.3f"), p_value(row["p_value"])] * tested,
            number(row["roc_auc"]),
            number(row["brier"], ".3g"),
            share(row["mean_probability"]),
        ]
        for row in models
    ]
    header = ["Model", "Avg precision", *["Gain", "p"] * tested, "ROC AUC", "Brier score", "Mean probability"]
    caption = "95% intervals are beneath. A calibrated model's mean probability is the rare share. "
    caption += "Gain is over the first model, on the same rows. Go by p, which has Holm's correction." * tested
    return Table("Ranking and calibration", header, rows, caption=caption)


def _decisions(models: list[dict[str, Any]]) -> Table:
    titles = {"precision": "Precision", "recall": "Recall", "amount_caught": "Amount caught"}
    titles = {key: title for key, title in titles.items() if key in models[0]}
    rows = [
        [printable(row["model"]), rule, count(flagged), *(number(row[prefix + key]) for key in titles)]
        for row in models
        for rule, prefix, flagged in (("flagged", "", row["tp"] + row["fp"]), ("alerts", "top_", row["top_rows"]))
    ]
    caption = "Flagged rows pass the model's own threshold. Alerts are the rows within the budget."
    return Table("Decisions", ["Model", "Rule", "Rows", *titles.values()], rows, 2, caption)
