"""What the report of a comparison says."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from mcbc_spark.report import sections
from mcbc_spark.report.entries import ENTRY_COLUMNS, entry_name
from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.wording import count, number, p_value, printable, share, shorten

if TYPE_CHECKING:
    from mcbc_spark.report.summaries import ComparisonReport


def comparison_page(report: "ComparisonReport") -> Page:
    facts = {"Rows": sections.rows_fact(report.rows, report.rare_rows), "Split": report.split}
    return Page(
        title=f"Resampling methods compared for {sections.rare_class(report.label, report.positive)}",
        lead=report.verdict,
        facts=facts | sections.column_facts(report.columns) | sections.elbow_fact(report.elbow),
        tables=[_results(report.summary)],
        notes=report.notes,
        warnings=report.warnings + _failures(report.folds),
        details=[
            _other_metrics(report.summary),
            *sections.column_tables(report.columns),
            *sections.settings_tables(report.settings, report.versions),
        ],
    )


def _results(summary: pd.DataFrame) -> Table:
    tested = bool(summary["p_value"].notna().any())
    rows = [
        [
            *_names(row),
            with_interval(row, "average_precision"),
            *([with_interval(row, "gain", "+.3f"), p_value(row["p_value"])] if tested else []),
            with_interval(row, "f1"),
            number(row["precision"]),
            number(row["recall"]),
            share(row["minority_share"]),
        ]
        for row in summary.to_dict("records")
    ]
    header = ["Method", "Classifier", "Avg precision", *(["Gain", "p"] if tested else [])]
    caption = "Means over the test folds for the rare class, with 95% intervals beneath. "
    if tested:
        caption += (
            "Gain is the difference in average precision from no resampling (none) with the same classifier, or with "
            "the first classifier for given scores. Go by p, which has Holm's correction; the intervals do not. "
        )
    caption += "Minority is the rare class's share of the total weight in training."
    return Table("Results", [*header, "F1", "Precision", "Recall", "Minority"], rows, 2, caption)


def _other_metrics(summary: pd.DataFrame) -> Table:
    columns = {
        "ROC AUC": ("roc_auc", ".3f"),
        "Brier score": ("brier", ".3g"),
        "Macro precision": ("macro_precision", ".3f"),
        "Macro F1": ("macro_f1", ".3f"),
        "Accuracy": ("accuracy", ".4f"),
        "Training rows": ("training_rows", ",.0f"),
        "Seconds": ("seconds", ",.1f"),
    }
    rows = [
        [*_names(row), *(number(row[key], form) for key, form in columns.values())]
        for row in summary.to_dict("records")
    ]
    caption = "Means over the folds. summary.csv and folds.csv hold every metric."
    return Table("Other metrics", ["Method", "Classifier", *columns], rows, 2, caption)


def _names(row: dict[str, Any]) -> list[str]:
    failed = f"\n{count(row['failed_folds'])} failed" if row["failed_folds"] else ""
    return [printable(row["method"]) + failed, row["classifier"]]


def with_interval(row: dict[str, Any], metric: str, form: str = ".3f") -> str:
    value, low, high = (number(row[key], form) for key in (metric, f"{metric}_low", f"{metric}_high"))
    return value if pd.isna(row[f"{metric}_low"]) else f"{value}\n{low} to {high}"


def _failures(folds: pd.DataFrame) -> list[str]:
    failures = []
    for entry, runs in folds.groupby(ENTRY_COLUMNS, sort=False):
        errors = [error for error in runs["error"].dropna() if error]
        if errors:
            name = entry_name(entry, with_classifier=True)
            failures.append(f"{name} failed in {len(errors)} of {len(runs)} folds: {shorten(errors[0], 400)}")
    return failures
