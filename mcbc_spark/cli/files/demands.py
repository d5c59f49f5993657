"""Applies what the user and the model say about columns, and points out text that looks amiss."""

import logging
import unicodedata
from collections.abc import Iterable

import pyarrow as pa

from mcbc_spark.cli.files.column_types import Column, is_code
from mcbc_spark.cli.files.dates import MOMENT_TYPES
from mcbc_spark.cli.files.options import ColumnHints, CsvOptions, fold
from mcbc_spark.cli.files.readings import Number, Reading, Text
from mcbc_spark.errors import UsageError, suggest

log = logging.getLogger("mcbc_spark")

_STYLING = ("Mn", "Pi", "Pf", "Zs", "Cf")
"""Unicode's categories for accents, opening and closing quotes, spaces and invisible marks."""

_READ_AS = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "bigint"),
    **dict.fromkeys(("float", "double", "decimal"), "double"),
    **dict.fromkeys(("string", "char", "varchar"), "string"),
    **{kind: kind for kind in ("boolean", *MOMENT_TYPES)},
}
_FEW_LEVELS = 50


def describe_columns(names: list[str], cells: list[pa.Array], options: CsvOptions, hints: ColumnHints) -> list[Column]:
    present = _folded(names)
    for name in options.types:
        if fold(name) not in present:
            raise UsageError(f"--types names {name!r}, which is not a column. {suggest(name, names)}")
    demands = {}
    for name, spark_type in {**(hints.learned or {}), **options.types}.items():
        read_as = _READ_AS.get(spark_type.partition("(")[0])
        if read_as is None and fold(name) in present:
            raise UsageError(f"The model needs {name!r} as {spark_type}, which a CSV file cannot hold. Use Parquet.")
        demands[fold(name)] = read_as
    keys, lenient = _folded(hints.keys), _folded(hints.lenient)
    used = hints.used if hints.learned is None else hints.learned
    if used is not None:
        lenient |= present - _folded(used)
    return [
        Column(name, column, demands.get(fold(name)), fold(name) in keys, fold(name) in lenient)
        for name, column in zip(names, cells, strict=True)
    ]


def _folded(names: Iterable[str]) -> set[str]:
    return {fold(name) for name in names}


def final_type(column: Column, reading: Reading) -> str:
    """The demanded type, unless it would lose something: a fraction, or a time of day."""
    if column.demand in MOMENT_TYPES and column.demand != "date":
        return str(column.demand)
    return reading.spark_type


def warn_of_doubtful_text(columns: list[Column], readings: list[Reading]) -> None:
    for column, reading in zip(columns, readings, strict=True):
        if not isinstance(reading, Text) or column.key or column.lenient:
            continue
        cells = column.cells.drop_null()
        numbers = Number(padded=True).convert(cells).drop_null()
        if column.demand is None and len(numbers) > len(cells) / 2:
            log.warning(
                "Column %r is read as text, since %s. --types %r reads it as numbers.",
                column.name,
                "numbers would lose some of its digits" if is_code(cells) else "many values are not numbers",
                f"{column.name}=double",
            )
        elif len(levels := cells.unique()) <= _FEW_LEVELS and (twins := _near_twins(levels.to_pylist())):
            log.warning(
                "Column %r has both %a and %a. In a feature, they are different categories.",
                column.name,
                *twins,
            )


def _without_styling(level: str) -> str:
    """Without letter case, accents, quotes, spaces or a closing full stop, and with one kind of dash."""
    letters = unicodedata.normalize("NFKD", level).casefold().rstrip(".")
    kinds = ((letter, unicodedata.category(letter)) for letter in letters if letter not in "'\"")
    return "".join("-" if kind == "Pd" else letter for letter, kind in kinds if kind not in _STYLING)


def _near_twins(levels: list[str]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault(_without_styling(level), level)
        if first != level:
            return first, level
    return None
