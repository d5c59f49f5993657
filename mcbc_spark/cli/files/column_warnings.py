"""Points out columns that were read, but perhaps not as the user meant."""

import logging
import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.cli.files.column_uses import Column
from mcbc_spark.cli.files.dates import Moment
from mcbc_spark.cli.files.number_parser import Number, is_code
from mcbc_spark.cli.files.parsers import Parser, Text
from mcbc_spark.core.data.names import name_key
from mcbc_spark.core.data.spelling import spelling

log = logging.getLogger("mcbc_spark")

_STYLING = ("Mn", "Pi", "Pf", "Zs", "Cf")
"""Unicode's categories for accents, opening and closing quotes, spaces and invisible marks."""
_FEW_LEVELS = 50
_DATE_NAME = re.compile(r"(^|_)date($|_)|_(at|on)$")
_SERIAL_DAYS = (25_569, 55_000)
"""1970 to 2050, as spreadsheets count days."""


def warn_of_column(column: Column, parser: Parser) -> None:
    cells, name = column.cells.drop_null(), column.name
    if isinstance(parser, Text):
        _warn_of_text(column, cells)
    elif isinstance(parser, Moment) and parser.has_short_years(cells):
        log.info("Column %r has two-digit years, which are read as the 100 years up to %s", name, parser.latest)
    elif isinstance(parser, Number) and not column.wanted_type and _DATE_NAME.search(name_key(name)):
        low, high = pc.min_max(parser.convert(cells)).as_py().values()
        if low is not None and _SERIAL_DAYS[0] <= low <= high <= _SERIAL_DAYS[1]:
            log.warning(
                "Column %r is read as numbers, but they look like a spreadsheet's serial dates. "
                "If they are, format the column as dates and save the file again.",
                name,
            )


def _warn_of_text(column: Column, cells: pa.Array) -> None:
    numbers = Number(padded=True).convert(cells).drop_null()
    if column.use == "value" and column.wanted_type is None and len(numbers) > len(cells) / 2:
        log.warning(
            "Column %r is read as text, since %s. --types %r reads it as numbers.",
            column.name,
            "numbers would lose some of its digits" if is_code(cells) else "many values are not numbers",
            f"{column.name}=double",
        )
    elif len(levels := cells.unique()) <= _FEW_LEVELS and (pair := _near_duplicates(levels.to_pylist())):
        log.warning("Column %r has both %a and %a. In a feature, they are different categories.", column.name, *pair)


def _without_styling(level: str) -> str:
    """Without letter case, accents, quotes, spaces or a closing full stop, and with one kind of dash."""
    letters = unicodedata.normalize("NFKD", level).casefold().rstrip(".")
    kinds = ((letter, unicodedata.category(letter)) for letter in letters if letter not in "'\"")
    return "".join("-" if kind == "Pd" else letter for letter, kind in kinds if kind not in _STYLING)


def _near_duplicates(levels: list[str]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault(_without_styling(level), level)
        if spelling(first, False, True) != spelling(level, False, True):
            return first, level
    return None
