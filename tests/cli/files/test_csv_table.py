import csv
import gzip
import io
import random
from datetime import date, datetime, timedelta

import pytest
from pyspark.errors import AnalysisException

from mcbc_spark.cli.files.options import ColumnHints
from mcbc_spark.errors import UsageError

TYPES = {"id": "string", "amount": "double", "note": "string"}
ROWS = [("007", 1.5, "a"), ("008", None, "b")]
LONG_HEAD = "n,word\n" + "".join(f"{n},word {n}\n" for n in range(1500))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff id ; amount ;note\r\n007; 1,5 ;a\r\n\r\n;;\r\n008;N/A; b",
        "Payments, March\n\nid,amount,note\n007,1.5,a\n008,?,b\n",
        "Payments,,\n,,\nid,amount,note\n007,1.5,a\nid,amount,note\n008,,b\n",
        "sep=|\rid|amount|note\r007|1.5|a\0\r008||b\r",
        "id,amount,note\n007,1.5,a,\n008,,b,\n",
    ],
)
def test_untidy_file_reads_as_the_clean_one(read, content):
    assert read(content) == (TYPES, ROWS)


def test_blank_repeated_and_awkward_names(read):
    types, rows = read(",a,A,a_2,x`y,a.b\n0,1,2,3,4,5\n")
    assert list(types) == ["column_1", "a", "A_3", "a_2", "x`y", "a.b"]
    assert rows == [(0, 1, 2, 3, 4, 5)]


@pytest.mark.parametrize(
    ("content", "message", "flags", "rows"),
    [
        ("a,b\n1,caf\xe9 \u20ac\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [(1, "café €")]),
        ('a,b\n"1,234",x\n', "'1,234'.*--decimal", {"decimal": "."}, [(1234, "x")]),
        ("a,b\n03/04/2026,x\n", "--date-order", {"date_order": "dmy"}, [(date(2026, 4, 3), "x")]),
        ("1,x\n2,y\n", "no header.*--header none", {"header": 0}, [(1, "x"), (2, "y")]),
        ('a,b\n1,"x\\"y"\n', "line 2.*--escape", {"escape": "\\"}, [(1, 'x"y')]),
        ('a,b\n1,"x\n2,y\n', "line 2.*never closes", {"quote": ""}, [(1, '"x'), (2, "y")]),
    ],
)
def test_refusal_names_the_flag_that_settles_it(read_without_spark, content, message, flags, rows):
    with pytest.raises(UsageError, match=message):
        read_without_spark(content)
    assert read_without_spark(content, **flags)[1] == rows


def test_utf16_whose_letters_hold_a_line_breaks_byte(read):
    content = "\ufeffa\tb\n1\tč\u0a0a\n".encode("utf-16-be")
    with pytest.raises(UsageError, match="--encoding"):
        read(content)
    assert read(content, encoding="utf-16")[1] == [(1, "č\u0a0a")]


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        (b"7\n", "line 1502.*too few fields"),
        (b"7,a,b\n", "line 1502.*too many fields"),
        (b"30d,a\n", "Column 'n'.*'30d'"),
        (b"Total,\n", "line 1502.*totals"),
        (b"7,caf\xe9\n", "--encoding"),
    ],
)
def test_fault_far_below_the_head(read_without_spark, last_line, message):
    with pytest.raises(UsageError, match=message):
        read_without_spark(LONG_HEAD.encode() + last_line)


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [("1e+05", "bigint", 100000), ("2.5", "double", 2.5), ("00123", "string", "00123")],
)
def test_type_follows_the_whole_file(read, small_splits, caplog, cell, kind, value):
    caplog.set_level("INFO", "mcbc_spark")
    types, rows = read(f"{LONG_HEAD}{cell},a\n")
    assert (types["n"], len(rows), rows[-1][0]) == (kind, 1501, value)
    assert str(rows[7][0]).startswith("7")
    assert ("parsed again" in caplog.text) == (kind == "string")


def test_columns_unclear_in_the_head_are_settled_further_down(read_without_spark):
    _, rows = read_without_spark("day,late\n" + "01/02/2026,\n" * 1200 + "01/13/2026,4\n")
    assert (rows[0], rows[-1]) == ((date(2026, 1, 2), None), (date(2026, 1, 13), 4))


def test_quoted_line_breaks_across_splits(read, small_splits):
    note = "1,looks like a row\n" * 900 + "end"
    _, rows = read(f'{LONG_HEAD}-1,"{note}"\n-2,last\n')
    assert rows == [*((n, f"word {n}") for n in range(1500)), (-1, note), (-2, "last")]


def test_splits_do_not_make_a_footer(read_without_spark):
    body = "".join(f"\nword {n},\n" + "a,1\n" * (n % 20 == 19) for n in range(2000))
    assert len(read_without_spark(f"word,n\n{body}\nThe end\n")[1]) == 2100


def test_totals_alone_in_their_split(read, small_splits):
    rows = "shop,n\n" + "Aldi,10\n" * 1000
    assert len(rows) - len("Aldi,10\n") <= 8000 < len(rows)
    with pytest.raises(UsageError, match=r"line 1002.*totals"):
        read(f"{rows}Total,10000\n" + "\n" * 900)


def test_folder_of_parts(read, tmp_path):
    for year, content in ((2025, b"a,b\n1,x\n"), (2026, b"A,B\n2.5,y\n")):
        folder = tmp_path / "parts [1]" / f"year={year}"
        folder.mkdir(parents=True)
        (folder / "part.csv.gz").write_bytes(gzip.compress(content))
        (folder / "empty.csv").touch()
    assert sorted(read(folder.parent)[1]) == [(1.0, "x", 2025), (2.5, "y", 2026)]
    (folder / "other.csv").write_text("b,a\nz,3\n")
    with pytest.raises(UsageError, match="same columns in the same order"):
        read(folder.parent)


def test_file_to_score_takes_the_models_types(read):
    learned = {"Code": "string", "amount": "double", "empty": "int", "at": "timestamp"}
    hints = ColumnHints(features=tuple(learned), learned=learned)
    types, rows = read("code,amount,empty,at,other\n12,3,,,03/04/2026\n", hints)
    assert list(types.values()) == ["string", "double", "bigint", "timestamp", "string"]
    assert rows == [("12", 3.0, None, None, "03/04/2026")]


def test_nothing_stays_cached(read, spark):
    before = spark.sparkContext._jsc.getPersistentRDDs().keySet().toString()
    read(f"{LONG_HEAD}2.5,a\n")
    assert spark.sparkContext._jsc.getPersistentRDDs().keySet().toString() == before


def test_platform_that_refuses_to_cache(read, spark, monkeypatch):
    def refuse(*_):
        raise AnalysisException("PERSIST TABLE is not supported on serverless compute")

    monkeypatch.setattr(type(spark.range(1)), "persist", refuse)
    assert read("a,b\n1,x\n")[1] == [(1, "x")]


def random_table(rng, decimal):
    """Names, the rows as values, and the rows as text."""

    def words():
        return "w" + "".join(rng.choices('é,;|\t\n"\\ a', k=4)) + "z"

    kinds = [
        (lambda: rng.randint(-(10**17), 10**17), str),
        (lambda: rng.uniform(-1e4, 1e4), lambda x: repr(x).replace(".", decimal)),
        (lambda: f"0{rng.randrange(10**20)}", str),
        (lambda: rng.random() < 0.5, lambda x: str(x).upper()),
        (lambda: datetime(2026, 1, 1) + timedelta(seconds=rng.randrange(10**8)), str),
        (words, str),
    ]
    chosen = rng.choices(kinds, k=rng.randint(2, 7))
    rows = [
        tuple(None if position and rng.random() < 0.1 else make() for position, (make, _) in enumerate(chosen))
        for _ in range(rng.choice([8, 60, 400]))
    ]
    cells = [["" if x is None else write(x) for x, (_, write) in zip(row, chosen, strict=True)] for row in rows]
    return [f"name {position}" for position in range(len(chosen))], rows, cells


@pytest.mark.parametrize("seed", range(16))
def test_random_table_in_a_random_dialect(read_without_spark, seed):
    check_random_table(read_without_spark, seed)


@pytest.mark.parametrize("seed", range(2))
def test_random_table_on_spark(read, small_splits, seed):
    check_random_table(read, seed)


def check_random_table(read, seed):
    rng = random.Random(seed)
    names, rows, cells = random_table(rng, decimal=rng.choice(".,"))
    text, ending = io.StringIO(), rng.choice(["\n", "\r\n"])
    text.write(rng.choice(["", f"Monthly export{ending}{ending}"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), lineterminator=ending, quoting=quoting)
    writer.writerows([names, *cells])
    encoding = rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
    types, found = read(text.getvalue().encode(encoding), encoding=encoding.removesuffix("-sig"))
    assert list(types) == names
    assert found == rows


@pytest.mark.parametrize(
    ("other", "warned"),
    [
        *((text, True) for text in ("Jo's café-bar", "Jo\u2019s cafe\u2013bar.")),
        *((text, False) for text in ("JO'S CAFE-BAR", "Jo's\u00a0cafe-bar")),  # The model reads these as one level.
        *((text, False) for text in ("Jo's cafe+bar", "Jo's cafe-bar 2")),
    ],
)
def test_a_respelled_category_is_pointed_out(parse, caplog, other, warned):
    parse(f"shop,n\nJo's cafe-bar,1\n{other},2\n")
    assert ("different categories" in caplog.text) == warned
