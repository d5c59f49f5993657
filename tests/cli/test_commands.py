import io
import os
from contextlib import redirect_stdout

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mcbc_spark.cli.demo_table import make_transactions
from mcbc_spark.cli.main import main
from mcbc_spark.params.samplers import SAMPLER_PARAMS
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES

COLUMNS = ["--label", "fraud", "--id", "transaction_id"]
ADVICE = "In 'timeGap', some spellings are one level: 'A' = 'a'. --case-sensitive keeps case and padding apart."


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    """Holds a table, new rows, a model trained from a spreadsheet's export of the table, and what train printed."""
    folder = tmp_path_factory.mktemp("commands")
    payments = make_transactions(4500)
    payments.insert(1, "timeGap", ["a", "A", "b"] * 1500)  # Named like a Param, and remarked on.
    payments[:3000].to_csv(folder / "table.csv", index=False)
    payments[:3000].to_csv(folder / "export.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    payments[3000:].to_csv(folder / "new.csv", index=False)
    settings = spark.conf.getAll if hasattr(spark.conf, "getAll") else None
    flags = ["--k", "3", "--max-k", "5", "--out", folder / "model"]
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["train", folder / "export.csv", *COLUMNS, *flags]) == 0
    (folder / "printed.txt").write_text(printed.getvalue())
    assert settings is None or settings == spark.conf.getAll
    return folder


def read(path):
    return pd.read_csv(path, dtype={"transaction_id": str})


def unwrapped(text):
    return " ".join(text.split())


def test_train_names_flags_and_keeps_the_users_names(folder):
    printed = unwrapped((folder / "printed.txt").read_text())
    assert ADVICE in printed
    assert "--max-k has no effect where --k is set." in printed
    assert "columns: timeGap, " in printed
    assert "--time-gap" not in printed
    assert "--case-sensitive keeps" in (folder / "model.report.html").read_text(encoding="utf-8")


def test_train_writes_its_report_beside_the_model(folder):
    assert "km_from_home" in (folder / "model.report.html").read_text(encoding="utf-8")


def test_score_keeps_the_input_and_finds_the_fraud(folder, tmp_path, capsys):
    flags = ["--flag-share", "0.00001", "--out", tmp_path / "scored.csv"]
    assert main(["score", folder / "model", folder / "new.csv", *flags]) == 0
    assert "warning: The objective of 0.001% of rows flagged cannot be reached" in capsys.readouterr().err
    scored, given = read(tmp_path / "scored.csv"), read(folder / "new.csv")
    assert list(scored.columns) == [*given.columns, "positiveProbability", "prediction"]
    pd.testing.assert_frame_equal(scored[given.columns], given)
    assert roc_auc_score(scored["fraud"], scored["positiveProbability"]) > 0.9


def test_score_with_another_threshold_and_names(folder, tmp_path, capsys):
    flags = ["--threshold", "0.01", "--prediction-col", "flag", "--probability-col", "p", "--engine", "spark"]
    assert main(["score", folder / "model", folder / "new.csv", "--out", tmp_path / "scored", *flags]) == 0
    scored = pd.read_parquet(tmp_path / "scored")
    assert ((scored["p"] >= 0.01) == (scored["flag"] == 1)).all()
    assert "warning" not in capsys.readouterr().err


def test_resample_keeps_real_rows_and_adds_the_count_asked_for(folder, tmp_path, capsys):
    flags = ["--method", "smote", "--counts", "1=500", "--out", tmp_path / "balanced.csv"]
    assert main(["resample", folder / "table.csv", *COLUMNS, *flags]) == 0
    balanced, given = read(tmp_path / "balanced.csv"), read(folder / "table.csv")
    assert balanced["fraud"].sum() == 500
    real = balanced[~balanced["synthetic"]].sort_values("transaction_id", ignore_index=True)
    pd.testing.assert_frame_equal(real[given.columns], given)
    printed = capsys.readouterr()
    assert "500" in printed.out
    assert ADVICE in unwrapped(printed.out)
    assert "Reading" in printed.err


def test_evaluate_on_a_test_table(folder, tmp_path, capsys):
    read(folder / "new.csv").assign(unused="03/04/2026").to_csv(folder / "test.csv", index=False)
    flags = ["--methods", "none,smote", "--folds", "2", "--test", folder / "test.csv", "--out", tmp_path / "result"]
    assert main(["evaluate", folder / "table.csv", *COLUMNS, *flags]) == 0
    printed = unwrapped(capsys.readouterr().out)
    assert ADVICE in printed
    assert "--folds has no effect with a test table." in printed
    assert os.listdir(tmp_path) == ["result"]
    assert (tmp_path / "result/report.html").exists()
    folds = pd.read_csv(tmp_path / "result/folds.csv")
    assert list(folds["method"]) == ["none", "smote"]
    assert set(folds["tp"] + folds["fn"]) == {read(folder / "new.csv")["fraud"].sum()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train table.csv --label frod --out m", "nearest name is 'fraud'"),
        ("train table.csv --label fraud --out model", "--overwrite"),
        ("resample table.csv --label fraud --out table.csv --overwrite", "is the input"),
        ("score model new.csv --out model/scores", "lies inside the input"),
        ("score model new.csv --out s --prediction-col amount", "--prediction-col"),
        ("score table.csv new.csv --out s", "not a saved"),
        ("score model new.csv --out s --out-format parqet", "does not have the format 'parqet'"),
        ("score model new.csv --out s --format parquet", "not Parquet"),
    ],
)
def test_mistake_exits_with_2_and_writes_nothing(folder, capsys, arguments, message):
    before = sorted(folder.rglob("*"))
    paths = {"table.csv", "new.csv", "model", "model/scores", "m", "s"}
    assert main([folder / word if word in paths else word for word in arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(folder.rglob("*")) == before


def test_every_sampler_has_its_name_on_the_command_line():
    assert set(SAMPLER_PARAMS) == set(SAMPLER_STAGES)
