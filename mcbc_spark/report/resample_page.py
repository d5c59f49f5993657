"""What the summary of a resampling says."""

from typing import TYPE_CHECKING

from mcbc_spark.report import sections
from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.wording import count, counted, printable, share, shorten

if TYPE_CHECKING:
    from mcbc_spark.report.summaries import ResampleSummary


def resample_page(result: "ResampleSummary") -> Page:
    before, after = sum(result.before.values()), sum(result.after.values())
    facts = {"Engine": result.engine}
    if result.unlabelled_rows:
        facts["Without a label"] = f"{count(result.unlabelled_rows)}, passed through"
    classes = [
        [printable(value), *_size(result.before, value), *_size(result.after, value)]
        for value in result.before | result.after
    ]
    return Page(
        title=f"{result.method} on {shorten(result.label, 48)}",
        lead=f"{counted(before, 'labelled row')} became {count(after)}, "
        f"of which {count(result.synthetic_rows)} are synthetic.",
        facts=facts | sections.column_facts(result.columns) | sections.elbow_fact(result.elbow),
        tables=[Table("Classes", ["Label", "Before", "Share", "After", "Share"], classes)],
        notes=result.notes,
        warnings=result.warnings,
        details=sections.column_tables(result.columns),
    )


def _size(counts: dict[str, int], value: str) -> tuple[str, str]:
    rows = counts.get(value, 0)
    return count(rows), share(rows / sum(counts.values()))
