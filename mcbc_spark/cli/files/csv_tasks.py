"""Parses pieces of CSV files on the executors.

A piece is a split of a file, or a whole file. Each yields its typed rows, then one row that reports on
it. Faults are reported and not raised, since only the driver can tell a real one from the effect of a
split that began inside a quoted value.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.cli.files.column_types import is_code
from mcbc_spark.cli.files.layout import Layout
from mcbc_spark.cli.files.options import CsvOptions, fold
from mcbc_spark.cli.files.readings import Number, Reading, tidy
from mcbc_spark.cli.files.records import UNREADABLE, decode_lines, ends_inside_quotes, explain

# Each column of a batch has a fixed cost, so a wide table needs enough rows too.
_BATCH_CELLS, _LEAST_BATCH_ROWS = 200_000, 2000
_MISFITS_REPORTED = 5
_FILLER = " \t-\0\u00a0"
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


@dataclass
class PieceReport:
    file: str
    start: int
    lines: int = 0
    """Lines read without a fault."""
    fault: str | None = None
    ends_inside_quotes: bool = False
    misfits: dict[str, list[str]] = field(default_factory=dict)
    """By column name, a few cells that its reading could not take."""
    fractional: list[str] = field(default_factory=list)
    """Columns that looked whole and have a fraction, which is in their spare column."""


@dataclass(frozen=True)
class CsvPlan:
    layout: Layout
    options: CsvOptions
    folder_keys: list[str]
    """Columns that come from folder names such as year=2026, after the file's own."""
    names: list[str]
    readings: list[Reading]

    @property
    def fields(self) -> dict[str, str]:
        """The tasks' output. A column that looks whole has a spare, so a late 2.5 costs no second parse."""
        fields = {}
        for position, reading in enumerate(self.readings):
            fields[f"c{position}"] = reading.spark_type
            if isinstance(reading, Number) and reading.whole:
                fields[f"spare{position}"] = "double"
        return {**fields, "report": "string"}


class _Fault(Exception):
    pass


def folder_values(file: str) -> dict[str, str]:
    folders = (unquote(unquote(part)).partition("=") for part in file.split("/")[:-1])
    return {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, equals, value in folders if equals}


def to_columns(row_after_row: list[str], width: int) -> list[pa.Array]:
    cells = pa.array(row_after_row, pa.string())
    return [cells.take(np.arange(position, len(cells), width)) for position in range(width)]


def parse_pieces(plan: CsvPlan, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches of (file, start, line) in; batches of the table's columns and a JSON report out."""
    labels = list(plan.fields)
    for (file, start), runs in groupby(_runs(batches), key=lambda run: run[0]):
        report = PieceReport(file, start)
        from_folders = [folder_values(file).get(key, "") for key in plan.folder_keys]
        for cells in _cell_batches(plan, (lines for _, lines in runs), report):
            columns, rows = to_columns(cells, plan.layout.width), len(cells) // plan.layout.width
            values = _convert(plan, columns + [pa.repeat(v, rows) for v in from_folders], report)
            if not report.misfits:
                yield pa.RecordBatch.from_arrays([*values, pa.nulls(rows, pa.string())], labels)
        blanks = _convert(plan, [pa.nulls(1, pa.string())] * len(plan.names), report)
        yield pa.RecordBatch.from_arrays([*blanks, pa.array([json.dumps(asdict(report))])], labels)


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int], list[bytes]]]:
    """Cuts the batches wherever one piece ends and the next begins."""
    for batch in batches:
        if not batch.num_rows:
            continue
        files, starts, lines = batch.columns
        changes = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(starts[1:], starts[:-1]))
        firsts = [0, *(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1).tolist()]
        for first, end in zip(firsts, [*firsts[1:], batch.num_rows], strict=True):
            yield (files[first].as_py(), starts[first].as_py()), lines[first:end].to_pylist()


def _cell_batches(plan: CsvPlan, lines: Iterable[list[bytes]], report: PieceReport) -> Iterator[list[str]]:
    """Row after row in one list: a list for each row would keep the garbage collector busy."""
    layout, width = plan.layout, plan.layout.width
    text = decode_lines(lines, plan.options.encoding)
    reader = layout.dialect.reader(text)
    title_lines = max(layout.header_line - 1, 0) if report.start == 0 else 0
    batch_cells = max(_BATCH_CELLS, _LEAST_BATCH_ROWS * width)
    batch: list[str] = []
    try:
        for _ in range(title_lines):
            text.readline()
        report.lines = title_lines
        if report.start == 0 and layout.header_line:
            _check_header(reader, layout)
        report.lines = before_last_row = title_lines + reader.line_num
        for cells in reader:
            # Files that were joined end to end repeat their header.
            if any(cell.strip(_FILLER) for cell in cells) and cells != layout.header:
                if len(cells) != width:
                    raise _Fault(_ragged_message(cells, layout))
                if len(batch) >= batch_cells:
                    yield batch
                    batch = []
                batch += cells
                before_last_row = report.lines
            report.lines = title_lines + reader.line_num
        if _ends_with_totals(batch[::width]):
            report.lines = before_last_row
            raise _Fault(f"this row, {batch[-width]!r}, looks like totals and not data. Delete it.")
    except _Fault as fault:
        report.fault = str(fault)
    except UNREADABLE as error:
        report.fault, report.ends_inside_quotes = (
            explain(error, plan.options.encoding),
            ends_inside_quotes(error),
        )
    else:
        if batch:
            yield batch


def _check_header(reader: Any, layout: Layout) -> None:
    found = next((cells for cells in reader if "".join(cells).strip()), layout.header)
    if [fold(name) for name in found] != [fold(name) for name in layout.header]:
        raise _Fault(
            f"the header {_excerpt(found, layout)} differs from that of another file, "
            f"{_excerpt(layout.header, layout)}. Every file needs the same columns in the same order; "
            "a pattern such as 'folder/part-*.csv' leaves other files out."
        )


def _ends_with_totals(first_cells: list[str]) -> bool:
    if len(first_cells) < 2 or not _TOTAL.fullmatch(first_cells[-1].strip()):
        return False
    return first_cells[-1] not in first_cells[:-1]


def _excerpt(cells: list[str], layout: Layout) -> str:
    text = layout.dialect.separator.join(cells)
    return repr(text if len(text) <= 80 else f"{text[:80]}...")


def _ragged_message(cells: list[str], layout: Layout) -> str:
    return (
        f"the row {_excerpt(cells, layout)} has too {'many' if len(cells) > layout.width else 'few'} fields: "
        f"{len(cells)}, not {layout.width}. Correct it; a value with {layout.dialect.separator!r} needs "
        "quotes. If the separator or the header was misjudged, pass --separator or --header."
    )


def _convert(plan: CsvPlan, columns: list[pa.Array], report: PieceReport) -> list[pa.Array]:
    converted = []
    for name, reading, cells in zip(plan.names, plan.readings, columns, strict=True):
        cells = tidy(cells, plan.options.missing)
        values, misfits = reading.read(cells)
        converted.append(values)
        if isinstance(reading, Number) and reading.whole:
            spare = pa.nulls(len(cells), pa.float64())
            if len(misfits) and not is_code(misfits):
                spare, misfits = replace(reading, whole=False).read(cells)
                report.fractional = sorted({*report.fractional, name})
            converted.append(spare)
        if len(misfits) and name not in report.misfits:
            report.misfits[name] = misfits.unique()[:_MISFITS_REPORTED].to_pylist()
    return converted
