"""The parts that the pages of a model, a resampling and a comparison share."""

import json
from collections import defaultdict
from typing import Any

from mcbc_spark.report.facts import ColumnFacts, Elbow
from mcbc_spark.report.page import Table
from mcbc_spark.report.wording import count, counted, listing, share, shorten

_MOST_REASONS = 60
_READINGS = {
    "Hour and weekday": "hour",
    "Weekday": "weekday",
    "Time between": "time to",
    "Age": "age",
    "Text": "text",
    "Target encoded": "target encoded",
    "In pairs": "paired with",
    "History": "history:",
}


def rare_class(label: str, positive: str) -> str:
    """The positive class is a value, or a cut such as "<=-0.5"."""
    relation = "" if positive.startswith(("<=", ">=", "<", ">")) else "= "
    return f"{shorten(label, 48)} {relation}{shorten(positive)}"


def rows_fact(rows: int, rare_rows: int) -> str:
    return f"{count(rows)}, of which {count(rare_rows)} rare ({share(rare_rows / rows)})"


def column_facts(columns: ColumnFacts) -> dict[str, str]:
    facts = {"Features": f"{counted(len(columns.used), 'column')}: {_names(list(columns.used), 6)}"}
    for title, mark in _READINGS.items():
        if names := [
            name for name, reading in columns.used.items() if reading.startswith(mark) or f", {mark}" in reading
        ]:
            facts[title] = _names(names, 4)
    if columns.dropped:
        facts["Dropped"] = _with_reasons(columns.dropped)
    if columns.left_out_of_distances:
        facts["Not in distances"] = _with_reasons(columns.left_out_of_distances)
    return facts


def elbow_fact(elbow: Elbow | None) -> dict[str, str]:
    if elbow is None:
        return {}
    if len(elbow.ks) == 1 and not elbow.clear:
        how = "since the majority's rows are all alike"
    elif len(elbow.ks) == 1:
        how = "as set" if elbow.k == elbow.ks[0] else f"since the majority has too few distinct rows for {elbow.ks[0]}"
    else:
        tried = f"k = {elbow.ks[0]} to {elbow.ks[-1]}"
        how = f"at the elbow of {tried}" if elbow.clear else f"though {tried} shows no clear elbow"
    return {"Majority clusters": f"{elbow.k}, {how} ({elbow.engine} engine)"}


def column_tables(columns: ColumnFacts) -> list[Table]:
    kinds = [
        ("Columns dropped", "Why", columns.dropped),
        ("Columns left out of distances", "Why", columns.left_out_of_distances),
        ("Columns used", "Read as", columns.used),
    ]
    return [
        Table(title, ["Columns", heading], _grouped_rows(reasons), text_columns=2)
        for title, heading, reasons in kinds
        if reasons
    ]


def settings_tables(settings: dict[str, Any], versions: dict[str, str]) -> list[Table]:
    # JSON tells "1" from 1, which matters to someone who repeats the run.
    values = [[name, json.dumps(value, ensure_ascii=False, default=str)] for name, value in settings.items()]
    packages = [list(entry) for entry in versions.items()]
    tables = [
        Table("Settings that reproduce it", ["Setting", "Value"], values, text_columns=2),
        Table("Versions", ["Package", "Version"], packages, text_columns=2),
    ]
    return [table for table in tables if table.rows]


def _names(names: list[str], most: int) -> str:
    return listing(map(shorten, names), most)


def _by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return names


def _with_reasons(reasons: dict[str, str]) -> str:
    if len(groups := _by_reason(reasons)) > 4:
        return f"{counted(len(reasons), 'column')}: {_names(list(reasons), 6)}"
    return "; ".join(f"{_names(names, 3)} ({shorten(reason, 80)})" for reason, names in groups.items())


def _grouped_rows(reasons: dict[str, str]) -> list[list[str]]:
    groups = list(_by_reason(reasons).items())
    rows = [[", ".join(names), reason] for reason, names in groups[:_MOST_REASONS]]
    others = [name for _, names in groups[_MOST_REASONS:] for name in names]
    return [*rows, [", ".join(others), "Various: see the summary's columns"]] if others else rows
