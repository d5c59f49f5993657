"""What a check of a table tells its user."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from mcbc_spark.report.facts import BROKEN, DRIFTED, Histogram
from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.presentable import Presentable
from mcbc_spark.report.spreadsheet import as_csv
from mcbc_spark.report.wording import count, counted, listing, number, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORE_NAMES = {"flagged_share": "Flagged", "mean_probability": "Mean probability"}


@dataclass(repr=False)
class CheckResult(Presentable):
    """How a table compares with the one that a model was trained on. Print it, or show it in a notebook.

    Example:
        >>> result = MCBCClassificationModel.load("fraud-model").check(table.withColumn("amount", table.amount * 100))
        >>> result.broken
        ['amount']
    """

    model_id: str
    rows: int
    columns: pd.DataFrame
    """A row for each `column`, the worst first: its `status` and `finding`; the shares `missing` and `unknown`, and
    those of held-out rows with the prefix `usual_`; and `psi`, the population stability index."""
    histograms: dict[str, Histogram]
    notes: list[str]
    scores: dict[str, float] = field(default_factory=dict)
    """`flagged_share` and `mean_probability`, and those out of fold with the prefix `usual_`."""
    scores_drifted: bool = False

    @property
    def broken(self) -> list[str]:
        """The columns with far more nulls or unknown levels than held-out rows had, or in another unit."""
        return list(self.findings(BROKEN))

    @property
    def drifted(self) -> list[str]:
        """The other columns whose values have moved."""
        return list(self.findings(DRIFTED))

    def findings(self, status: str) -> dict[str, str]:
        """A sentence for each column that is "broken", or for each that has "drifted"."""
        chosen = self.columns[self.columns["status"] == status]
        verb = "is broken" if status == BROKEN else "has drifted"
        return {name: f"{name!r} {verb}: {why}." for name, why in zip(chosen["column"], chosen["finding"], strict=True)}

    @property
    def drift_warnings(self) -> list[str]:
        """A sentence for each drifted column, and one for the scores if they have moved."""
        moved = "; ".join(f"{name.lower()} {text}" for name, text in self._score_facts().items())
        return [*self.findings(DRIFTED).values(), *[f"The scores have drifted: {moved}."] * self.scores_drifted]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        names = ("model_id", "rows", "broken", "drifted", "scores_drifted", "scores", "notes")
        return {name: getattr(self, name) for name in names} | {"columns": self.columns.to_dict("records")}

    def files(self) -> dict[str, str]:
        """The text of each file of a saved check, by its name."""
        return {"report.html": self.html(), "columns.csv": as_csv(self.columns)}

    def figures(self) -> dict[str, "Figure"]:
        from mcbc_spark.report.plots.monitoring import histograms

        return {"histograms": histograms(self.histograms, list(self.columns["status"]))} if self.histograms else {}

    def _score_facts(self) -> dict[str, str]:
        facts = {}
        for key, title in _SCORE_NAMES.items():
            if key in self.scores:
                usual = self.scores.get(f"usual_{key}")
                facts[title] = share(self.scores[key]) + (
                    "" if usual is None else f", against {share(usual)} out of fold"
                )
        return facts

    def _page(self) -> Page:
        moved = [*map(repr, self.drifted[:4]), *["other columns"] * (len(self.drifted) > 4)]
        moved += ["the scores"] * self.scores_drifted
        lead = f"Broken: {listing(map(repr, self.broken))}." if self.broken else "No column is broken."
        lead += f" Drifted: {listing(moved, 6)}." if moved else " Nothing has drifted." * (not self.broken)
        rows = [
            [row["column"], row["status"], _beside(row, "missing"), _beside(row, "unknown"), number(row["psi"], ".2f")]
            for row in self.columns.to_dict("records")
        ]
        caption = "Beneath each share is that of held-out rows. PSI is the population stability index."
        return Page(
            title=f"Check of {counted(self.rows, 'row')} against model {self.model_id}",
            lead=lead,
            facts={"Columns checked": count(len(self.columns))} | self._score_facts(),
            tables=[],
            notes=self.notes,
            warnings=[*self.findings(BROKEN).values(), *self.drift_warnings],
            details=[Table("Columns", ["Column", "Status", "Missing", "Unknown levels", "PSI"], rows, 2, caption)],
        )


def _beside(row: dict[str, Any], key: str) -> str:
    return share(row[key]) + ("" if pd.isna(row[key]) else f"\n{share(row[f'usual_{key}'])}")
