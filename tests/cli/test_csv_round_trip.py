"""What `score` and `resample` write for the cells that they read."""

import csv
import random
from collections import Counter
from datetime import date

import pandas as pd
import pytest

from mcbc_spark import MCBCClassifier
from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.main import main

AWKWARD = [
    "12E3",
    "12000",
    "1.10",
    "1.1",
    "+4930",
    "4-Mar-55",
    "007",
    "NA",
    "-",
    "",
    " a ",
    'a "b", c',
    "x\r\ny",
    "x\ry",
    "\\",
    "#",
]
SPELLINGS = {
    " amount": [
        "12E3",
        "1.10",
        "+4930",
        "12345678.90",
        "12345678901234567890.25",
        " 7 ",
        "NA",
        "#DIV/0!",
        "",
        "0.00001",
    ],
    "price": ["12,50 €", "1.234,00 €", "-3,25 €", "99999999,5 €"],
    "born": ["4-Mar-55", "28-Feb-79", "1 March 2001"],
    "day": ["25/03/2026", "1/2/2026"],
    "paid_at": ["2026-03-04 10:00:00+05:30", "2026-03-05T01:00Z"],
    "member": ["True", "FALSE", "False "],
    "shop": ["Aldi", " Aldi", "NA", "a, b"],
    "code": ["1", "2", "3"],
    "a.b`c ": ["1", "2.0"],
    "weight": ["1", "1.0", "2.50"],
    "note": AWKWARD,
    "": AWKWARD,
    "Note": AWKWARD,
}
HEADER = ["id", *SPELLINGS, "y"]
COLUMNS = ["--ignore", "note,column_13,Note_2", "--id", "id", "--weight", "weight", "--label", "y"]


def random_rows(seed, count=240):
    rng = random.Random(seed)
    ids = [rng.choice(["{}", "0{}", "{}.0", "{}E3", " {}"]).format(n) for n in range(count)]
    labels = rng.choices(["No", "Yes", "Yes "], [8, 1, 1], k=count)
    return [[id, *map(rng.choice, SPELLINGS.values()), label] for id, label in zip(ids, labels, strict=True)]


def write(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def cells_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    """Trained on a DataFrame, so that `code` is a category of doubles."""
    rng = random.Random(0)
    rows = [
        (
            rng.random(),
            rng.random(),
            date(1960, 1, 1 + n % 28),
            n % 3 == 0,
            rng.choice(["Aldi", "NA"]),
            n % 3 + 1.0,
            int(n % 6 == 0),
        )
        for n in range(240)
    ]
    table = spark.createDataFrame(
        rows, "amount double, price double, born date, member boolean, shop string, code double, y int"
    )
    table = table.selectExpr("*", "timestamp(born) AS `Paid At`")
    path = tmp_path_factory.mktemp("round trip") / "model"
    MCBCClassifier(labelCol="y", categoricalCols=["code"], k=2, numFolds=2, mix=False).fit(table).save(str(path))
    return path


@pytest.mark.parametrize(("seed", "separator"), [(0, ","), (1, ";")])
def test_score_writes_each_row_as_it_was_written(model, tmp_path, capsys, seed, separator):
    rows = [*random_rows(seed), ["-"] * len(HEADER), ["NA"] * len(HEADER)]
    given = write(tmp_path / "in.csv", [HEADER, *rows[:9], [], [""] * len(HEADER), *rows[9:]], delimiter=separator)
    # These amounts are nothing like training's, so the check would refuse them.
    assert main(["score", model, given, "--no-check", "--out", tmp_path / "out.csv"]) == 0
    scored = cells_of(tmp_path / "out.csv")
    assert [row[:-2] for row in scored] == [HEADER, *rows]
    assert all(0 <= float(row[-2]) <= 1 for row in scored[1:])
    assert f"Read {len(rows)} rows, and skipped 2 empty rows" in capsys.readouterr().err


@pytest.mark.parametrize(("seed", "method"), [(2, "smote"), (3, "undersample")])
def test_resample_writes_real_rows_as_written_and_new_ones_alike(spark, tmp_path, seed, method):
    rows = random_rows(seed)
    given = write(tmp_path / "in.csv", [HEADER, *rows])
    assert main(["resample", given, *COLUMNS, "--method", method, "--out", tmp_path / "out.csv"]) == 0
    header, *found = cells_of(tmp_path / "out.csv")
    assert header == [*HEADER, "synthetic", "parent_a", "parent_b"]
    real = [row[:-3] for row in found if row[-3] == "false"]
    if method == "undersample":
        assert len(real) == 2 * sum(row[-1] != "No" for row in rows)
        assert all(row in rows for row in real)
        return
    assert sorted(real) == sorted(rows)
    new = pd.DataFrame([row for row in found if row[-3] == "true"], columns=header)
    assert set(new["parent_a"]) <= {row[0] for row in rows}
    assert new[" amount"].str.fullmatch(r"(\d+(\.\d+)?)?").all()
    assert new["price"].str.fullmatch(r"-?\d+(,\d+)? €").all()
    assert set(new["day"]) == {"25/03/2026", "01/02/2026"}
    assert set(new["born"]) == {"4-Mar-1955", "28-Feb-1979", "1-Mar-2001"}
    assert set(new["member"]) <= {"True", "False", "FALSE"}
    (tmp_path / "back.csv").write_text(
        pd.DataFrame(found, columns=header)[["price", "paid_at"]].to_csv(index=False), "utf-8"
    )
    with open_table(spark, str(tmp_path / "back.csv")) as table:
        assert table.selectExpr("min(price)", "max(price)", "count(DISTINCT paid_at)").first() == (-3.25, 99999999.5, 2)


def test_oversampled_copies_and_missing_labels_are_as_written(spark, tmp_path):
    rows = [[f"{n}.10", "4-Mar-55", f"0{n}", ["Yes", "NA", *["No"] * 4][n % 6]] for n in range(60)]
    given = write(tmp_path / "in.csv", [["x", "born", "ref", "y"], *rows])
    flags = ["--label", "y", "--ignore", "ref", "--method", "oversample", "--out", tmp_path / "out.csv"]
    assert main(["resample", given, *flags]) == 0
    found = [row[:-1] for row in cells_of(tmp_path / "out.csv")[1:]]
    assert all(row in rows for row in found)
    assert Counter(row[-1] for row in found) == {"Yes": 40, "No": 40, "NA": 10}


def test_other_formats_keep_texts_apart_and_where_compares_numbers(model, tmp_path):
    header = ["amount", "price", "born", "member", "shop", "code", "paid at", "size", "ref"]
    texts = [
        ("1.0", "1", "90", "12E3"),
        ("0.0", "1.0", "90.0", "12000"),
        ("true", "001", "200", "x"),
        ("1", "2", "1000.5", "y"),
    ]
    rows = [["1", "2", "1960-01-04", member, "NA", code, "2026-01-01", size, ref] for member, code, size, ref in texts]
    given = write(tmp_path / "in.csv", [header, *rows])
    assert main(["score", model, given, "--where", "size < 1000", "--out", tmp_path / "out"]) == 0
    scored = pd.read_parquet(tmp_path / "out")
    assert list(scored.columns) == [*header, "positiveProbability", "prediction"]
    assert scored[["code", "size", "ref"]].values.tolist() == [list(row[1:]) for row in texts[:3]]
    assert list(scored["member"]) == [True, False, True]
    assert scored["positiveProbability"][0] == scored["positiveProbability"][2]


def test_resample_to_parquet_keeps_categories_apart(spark, tmp_path):
    rows = [[n * 0.5, ["1.10", "1.1", "20"][n % 3], ["7", "007"][n % 2], int(n % 5 == 0)] for n in range(90)]
    given = write(tmp_path / "in.csv", [["x", "rate", "team", "y"], *rows])
    flags = ["--label", "y", "--categorical", "rate", "--group", "team", "--method", "smote", "--where", "rate < 3"]
    assert main(["resample", given, *flags, "--out", tmp_path / "out"]) == 0
    balanced = pd.read_parquet(tmp_path / "out")
    assert list(balanced.columns) == ["x", "rate", "team", "y", "synthetic"]
    assert (set(balanced["rate"]), set(balanced["team"])) == ({"1.10", "1.1"}, {"7", "007"})
