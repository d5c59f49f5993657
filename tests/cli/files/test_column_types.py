from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from mcbc_spark.cli.files.column_types import Column, choose_readings
from mcbc_spark.cli.files.options import CsvOptions
from mcbc_spark.cli.files.readings import Undecided
from mcbc_spark.errors import UsageError


def reading_of(cells, *others, separator=",", options=None, **column):
    columns = [Column("x", pa.array(cells), **column), *(Column("y", pa.array(o)) for o in others)]
    return choose_readings(columns, CsvOptions(separator=separator, **(options or {})))[0]


def values_of(cells, *others, **how):
    values, misfits = reading_of(cells, *others, **how).read(pa.array(cells))
    assert not len(misfits)
    return values.to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3", "1e+05", "12.0", "NA", "N/A", "?"], [1, -2, 3, 100000, 12, None, None, None]),
        (["9007199254740993", "1.0"], [9007199254740993, 1]),
        (["1", "2.5", ".5", "-Inf", "1E-3", "nan"], [1.0, 2.5, 0.5, float("-inf"), 0.001, None]),
        (["1,5", "1.234,5", "1 234,5", "\u22122,25"], [1.5, 1234.5, 1234.5, -2.25]),
        (["1,234.5", "1,234"], [1234.5, 1234.0]),
        (["1,234,567", "12"], [1234567, 12]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2026-02-28", "2026/3/1"], [date(2026, 2, 28), date(2026, 3, 1)]),
        (["03/04/2026", "13/04/26"], [date(2026, 4, 3), date(2026, 4, 13)]),
        (["03.04.2026"], [date(2026, 4, 3)]),
        (["5-Jan-99", "6 March 2026"], [date(1999, 1, 5), date(2026, 3, 6)]),
        (["Jan 5, 2026"], [date(2026, 1, 5)]),
        (
            ["4/13/2026 12:05 AM", "4/3/2026 1:05 pm"],
            [datetime(2026, 4, 13, 0, 5), datetime(2026, 4, 3, 13, 5)],
        ),
        (["9999-12-31 23:59:59.999999"], [datetime(9999, 12, 31, 23, 59, 59, 999999)]),
        (["2026-01-01T10:00:00-02:30", "2026-01-01T12:30Z"], [datetime(2026, 1, 1, 12, 30, tzinfo=UTC)] * 2),
    ],
)
def test_values(cells, expected):
    found = values_of(cells)
    assert found == expected
    assert type(found[0]) is type(expected[0])


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "456"],
        ["12345678901234567890", "1"],
        ["+4930123456", "+4930123457"],
        ["NA", "DE", "FR"],
        ["30d", "12F", "7d"],
        ["0", "1", "2", "3+", "3+", "0", "1"],
        ["10.0.0.1", "1.2.10"],
    ],
)
def test_text_stays_as_written(cells):
    assert values_of(cells) == cells


def test_a_key_is_never_a_float():
    assert values_of(["12E3", "100"], key=True) == ["12E3", "100"]
    assert values_of(["12", "100"], key=True) == [12, 100]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "oops", "4"], "holds numbers, but has the value 'oops'"),
        ([*map(str, range(30)), *["unknown"] * 10], "'unknown'.*--missing"),
        (["2026-01-01", "2026-01-02", "2026-02-30"], "holds dates, but has the value '2026-02-30'"),
        (["$5", "$6.50"], r"unit.*'\$5'"),
        (["(1.5)", "(2.5)", "3"], "accounting sign"),
    ],
)
def test_strays_are_refused_unless_the_column_is_not_used_as_numbers(cells, message):
    with pytest.raises(UsageError, match=f"Column 'x'.*{message}"):
        reading_of(cells)
    assert values_of(cells, lenient=True) == cells


def test_ambiguity_is_settled_by_a_flag_or_another_column_and_never_by_a_guess():
    assert isinstance(reading_of(["1,234", "12"]), Undecided)
    assert isinstance(reading_of(["1.234", "12"], separator=";"), Undecided)
    assert isinstance(reading_of(["03/04/2026"]), Undecided)
    assert values_of(["1.234"]) == [1.234]
    assert values_of(["1,234"], options={"decimal": ","}) == [1.234]
    assert values_of(["1,234"], options={"decimal": "."}) == [1234]
    assert values_of(["1.234"], ["0,5"], separator=";") == [1234]
    assert values_of(["03/04/2026"], options={"date_order": "mdy"}) == [date(2026, 3, 4)]
    assert values_of(["03/04/2026"], ["25/04/2026"]) == [date(2026, 4, 3)]


def test_a_demanded_type_wins_but_cuts_nothing_off():
    assert values_of(["1", "2"], demand="string") == ["1", "2"]
    assert values_of(["007"], demand="bigint") == [7]
    assert values_of(["1.5"], demand="bigint") == [1.5]
    assert values_of(["1", "no"], demand="boolean") == [True, False]
    with pytest.raises(UsageError, match="must hold numbers, but has the value 'high'"):
        reading_of(["high"], demand="double")
