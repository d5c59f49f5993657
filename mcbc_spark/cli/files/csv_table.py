"""Reads CSV files into a typed, checked and cached DataFrame.

Spark's own CSV reader turns what it cannot parse into null, and differs between versions. So Spark only
splits the files into lines, and a strict parser runs on the executors. Types come from the head of the
file; in the rare case that a cell further down overturns one, the files are parsed again.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mcbc_spark.cli.files.column_types import Column, choose_readings
from mcbc_spark.cli.files.csv_tasks import CsvPlan, PieceReport, folder_values, parse_pieces, to_columns
from mcbc_spark.cli.files.demands import describe_columns, final_type, warn_of_doubtful_text
from mcbc_spark.cli.files.layout import column_names, find_layout
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions
from mcbc_spark.cli.files.readings import Blank, Undecided, tidy
from mcbc_spark.cli.files.records import decode_lines, explain, newline_width
from mcbc_spark.errors import UsageError
from mcbc_spark.runtime.columns import quoted
from mcbc_spark.runtime.workspace import Workspace

log = logging.getLogger("mcbc_spark")

HEAD_LINES = 1000


@contextmanager
def open_csv(spark: SparkSession, path: str, options: CsvOptions, hints: ColumnHints) -> Iterator[DataFrame]:
    """The table stays cached until the block ends."""
    splittable = newline_width(options.encoding) == 1
    lines = _lines(spark, path, splittable)
    plan, columns = _plan_from_head(lines, path, options, hints)
    workspace = Workspace(spark)
    while True:
        with workspace.scratch():
            parsed = workspace.cache(_parse(lines if splittable else _whole_files(lines), plan))
            reports = _reports(parsed)
            faulty = next((report for report in reports if report.fault), None)
            if faulty and faulty.ends_inside_quotes and splittable and _has_later_piece(faulty, reports):
                log.info("Quoted values span lines, so each file is parsed in one piece")
                splittable = False
                continue
            if faulty:
                raise UsageError(_locate(faulty, reports))
            revised = _revised_columns(columns, plan, reports)
            if not revised:
                warn_of_doubtful_text(columns, plan.readings)
                yield _table(parsed, plan, columns, reports)
                return
        columns = [revised.get(column.name, column) for column in columns]
        plan = replace(plan, readings=choose_readings(columns, plan.options))
        log.info("The first lines did not settle the type of %s, so the file is parsed again", list(revised))


def _lines(spark: SparkSession, path: str, splittable: bool) -> DataFrame:
    reader = spark.read.option("recursiveFileLookup", True)
    # In UTF-16 a carriage return's byte can be half of a letter, so it must not end a line.
    text = reader.text(path, lineSep=None if splittable else "\n")
    return text.select(
        F.col("_metadata.file_path").alias("file"),
        F.col("_metadata.file_block_start").alias("start"),
        F.col("value").cast("binary").alias("line"),
    )


def _whole_files(lines: DataFrame) -> DataFrame:
    """Each file's lines in order in one task. The sort spills, so a file need not fit in memory."""
    numbered = lines.withColumn("order", F.monotonically_increasing_id())
    in_order = numbered.repartition("file").sortWithinPartitions("file", "start", "order")
    return in_order.select("file", F.lit(0).cast("bigint").alias("start"), "line")


def _plan_from_head(
    lines: DataFrame, path: str, options: CsvOptions, hints: ColumnHints
) -> tuple[CsvPlan, list[Column]]:
    taken = lines.where(F.col("start") == 0).take(HEAD_LINES + (options.header or 0))
    if not taken:
        raise UsageError(f"{path} is empty.")
    file = taken[0].file
    head = [bytes(row.line) for row in takewhile(lambda row: row.file == file, taken)]
    try:
        text = decode_lines([head], options.encoding).readlines()
        if any("\0" in line for line in text[:1]):
            raise UnicodeError
    except UnicodeError as error:
        raise UsageError(f"{_shown(file)}: {explain(error, options.encoding)}") from None
    layout, rows = find_layout(text, options, hints.expected, _shown(file))
    if layout.header_line > 1 and options.header is None:
        log.info("Taking line %d as the header (--header overrules this)", layout.header_line)

    given = folder_values(f"{path}/")
    from_folders = {key: value for key, value in folder_values(file).items() if key not in given}
    names = column_names([*layout.header, *[""] * (layout.width - len(layout.header)), *from_folders])
    cells = to_columns([cell for row in rows for cell in row], layout.width)
    cells += [pa.array([value]) for value in from_folders.values()]
    options = replace(options, separator=layout.dialect.separator)
    columns = describe_columns(names, [tidy(c, options.missing) for c in cells], options, hints)
    return CsvPlan(layout, options, list(from_folders), names, choose_readings(columns, options)), columns


def _parse(lines: DataFrame, plan: CsvPlan) -> DataFrame:
    schema = ", ".join(f"{name} {kind}" for name, kind in plan.fields.items())
    return lines.mapInArrow(partial(parse_pieces, plan), schema)


def _reports(parsed: DataFrame) -> list[PieceReport]:
    rows = parsed.select("report").dropna().collect()
    return sorted((PieceReport(**json.loads(row.report)) for row in rows), key=lambda r: (r.file, r.start))


def _has_later_piece(report: PieceReport, reports: list[PieceReport]) -> bool:
    return any(other.file == report.file and other.start > report.start for other in reports)


def _shown(file: str) -> str:
    return unquote(file).replace("file:///", "/").removeprefix("file:")


def _locate(faulty: PieceReport, reports: list[PieceReport]) -> str:
    before = sum(r.lines for r in reports if r.file == faulty.file and r.start <= faulty.start)
    # Bytes are decoded in blocks, so a bad one has no exact line.
    line = "" if "--encoding" in str(faulty.fault) else f", line {before + 1}"
    return f"{_shown(faulty.file)}{line}: {faulty.fault}"


def _revised_columns(columns: list[Column], plan: CsvPlan, reports: list[PieceReport]) -> dict[str, Column]:
    """The columns that the pass over all the rows has taught us something about, by name."""
    misfits = {name: pa.array(cells) for report in reversed(reports) for name, cells in report.misfits.items()}
    revised = {}
    for column, reading in zip(columns, plan.readings, strict=True):
        if column.name in misfits:
            revised[column.name] = replace(column, cells=pa.concat_arrays([column.cells, misfits[column.name]]))
        elif isinstance(reading, Undecided) and not misfits:
            if not column.lenient:
                raise UsageError(reading.question)
            revised[column.name] = replace(column, demand="string")
    return revised


def _table(parsed: DataFrame, plan: CsvPlan, columns: list[Column], reports: list[PieceReport]) -> DataFrame:
    header, fractional = plan.layout.header, {name for report in reports for name in report.fractional}
    unnamed = {p for p in range(plan.layout.width) if header and not "".join(header[p : p + 1]).strip()}
    selected = []
    for position, (column, reading) in enumerate(zip(columns, plan.readings, strict=True)):
        if position in unnamed and isinstance(reading, Blank):
            continue  # Made by a separator at the end of each line.
        values = f"CAST(c{position} AS {final_type(column, reading)})"
        if column.name in fractional:
            values = f"coalesce(spare{position}, CAST(c{position} AS double))"
        selected.append(f"{values} AS {quoted(column.name)}")
    return parsed.where("report IS NULL").selectExpr(*selected)
