"""Chooses how to read each column from the cells seen so far, and refuses to guess."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.cli.files.dates import DATE_FORMS, MOMENT_TYPES, Moment
from mcbc_spark.cli.files.options import CsvOptions
from mcbc_spark.cli.files.readings import (
    Blank,
    Boolean,
    Key,
    Number,
    Reading,
    Text,
    Undecided,
    matches,
    without_missing_words,
)
from mcbc_spark.errors import UsageError

_UNIT = "(?:[$€£¥₹%]|USD|EUR|GBP)"
_AMOUNT = r"[-+]?\d[\d.,]*"
_DECORATED_NUMBER = rf"[-(]?{_UNIT}\pZ?{_AMOUNT}\)?|{_AMOUNT}(?:\pZ?{_UNIT}|-)|\({_AMOUNT}\)"
_CODE = r"-?0\d+(?:[.,]\d+)?|\+\d{7,}"


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    """Tidied cells from the file's head, then any from further down that did not fit."""
    demand: str | None = None
    """A Spark type that the user or a model asks for."""
    key: bool = False
    lenient: bool = False


def choose_readings(columns: list[Column], options: CsvOptions) -> list[Reading]:
    readings = [_choose(column, options) for column in columns]
    # One file has one decimal mark and one order of dates, so a clear column speaks for an unclear one.
    habits = {_habit(r) for r in readings if not (isinstance(r, Number) and r.whole)}
    for position, reading in enumerate(readings):
        if isinstance(reading, Undecided):
            usual = [r for r in (reading.first, reading.second) if _habit(r) in habits]
            if len(usual) == 1:
                readings[position] = usual[0]
        elif isinstance(reading, Number) and not reading.mark and len(marks := habits & {".", ","}) == 1:
            readings[position] = replace(reading, mark=str(marks.pop()))
    return readings


def _habit(reading: Reading) -> str | None:
    if isinstance(reading, Number):
        return reading.mark
    return reading.form if isinstance(reading, Moment) else None


def _choose(column: Column, options: CsvOptions) -> Reading:
    cells = without_missing_words(column.cells).drop_null()
    if column.demand == "string":
        return Text()
    if column.demand is None:
        if not len(cells):
            return Blank()
        if is_code(cells):
            return Text()
        if column.key:
            return Key() if Key().fits(cells) else Text()
    closest: tuple[Reading, pa.Array] | None = None
    for reading in _candidates(column.demand, options):
        misfits = reading.read(cells)[1]
        if not len(misfits):
            return _settle(reading, cells, column, options)
        if closest is None or len(misfits) < len(closest[1]):
            closest = reading, misfits
    assert closest is not None
    if column.lenient and not column.demand:
        return Text()
    reading, misfits = closest
    decorated = misfits.filter(matches(misfits, _DECORATED_NUMBER))
    if len(decorated) > len(misfits) / 2:
        raise UsageError(
            f"Column {column.name!r} holds numbers with a unit or an accounting sign, such as "
            f"{decorated[0].as_py()!r}. Save them as plain numbers, or name the column in --categorical."
        )
    if column.demand or _are_strays(misfits, cells):
        raise UsageError(_stray_message(column, reading, misfits))
    return Text()


def is_code(cells: pa.Array) -> bool:
    """Digits that would not survive as a number: 00123, +4930123456, a 20-digit id."""
    if pc.any(matches(cells, _CODE)).as_py():
        return True
    if pc.all(matches(cells, r"-?\d+")).as_py():
        return bool(pc.any(matches(cells, r"-?\d{19,}")).as_py())
    return bool(pc.all(matches(cells, r"\d{3}(?: \d{3}){2,}")).as_py())


def _candidates(demand: str | None, options: CsvOptions) -> Iterator[Reading]:
    """The cheapest and most usual first."""
    if demand in (None, "bigint", "double"):
        padded = demand is not None
        if options.decimal is None and options.separator != ",":
            yield Number("", padded=padded)
        for mark in options.decimal or ".,":
            yield Number(mark, padded=padded)
            yield Number(mark, grouped=True, padded=padded)
    if demand is None:
        yield Boolean()
    if demand == "boolean":
        yield Boolean(("false", "true", "0", "1", "no", "yes"))
    if demand is None or demand in MOMENT_TYPES:
        other_order = {"dmy": "mdy", "mdy": "dmy"}.get(options.date_order or "")
        for form in DATE_FORMS:
            if form != other_order:
                yield from (Moment(form, kind) for kind in MOMENT_TYPES)


def _settle(reading: Reading, cells: pa.Array, column: Column, options: CsvOptions) -> Reading:
    """Narrow a reading that fits, and pair it with its rival if that fits too."""

    def narrowed(number: Number) -> Number:
        whole = replace(number, whole=True)
        return whole if column.demand != "double" and whole.fits(cells) else number

    if isinstance(reading, Number):
        rival = replace(reading, mark=",", grouped=True)
        # Commas between the fields all but rule out points between the thousands.
        marked = cells.filter(matches(cells, ".*,.*" if options.separator == "," else ".*[.,].*"))
        if options.decimal is None and reading.mark == "." and len(marked) and rival.fits(cells):
            question = (
                f"In column {column.name!r}, {marked[0].as_py()!r} could have a decimal mark or a thousands "
                "separator. Name the file's decimal mark: --decimal point or --decimal comma."
            )
            return Undecided(narrowed(reading), narrowed(rival), question)
        return narrowed(reading)
    if isinstance(reading, Moment) and reading.form == "dmy" and options.date_order is None:
        month_first = replace(reading, form="mdy")
        if month_first.fits(cells):
            question = (
                f"In column {column.name!r}, {cells[0].as_py()!r} could start with the day or the month. "
                "Say which: --date-order dmy or --date-order mdy."
            )
            return Undecided(reading, month_first, question)
    return reading


def _are_strays(misfits: pa.Array, cells: pa.Array) -> bool:
    """Whether the misfits are mistakes in a column of values, and not levels of a category."""
    if len(misfits) >= len(cells) / 2:
        return False
    rare = len(misfits) <= max(1, 0.05 * len(cells))
    return rare or (len(misfits.unique()) <= 3 and len(cells.unique()) > 15)


def _stray_message(column: Column, reading: Reading, misfits: pa.Array) -> str:
    value = misfits[0].as_py()[:60]
    if column.demand:
        cause, other_way = f"must hold {reading.noun}", ""
    else:
        cause, other_way = (
            f"holds {reading.noun}",
            " To read the column as categories, name it in --categorical.",
        )
    return (
        f"Column {column.name!r} {cause}, but has the value {value!r}. Correct it in the file, "
        f"or pass --missing {value!r} if it means that the value is missing.{other_way}"
    )
