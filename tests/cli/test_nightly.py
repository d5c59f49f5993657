import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mcbc_spark import LocalModel, MCBCClassifier
from mcbc_spark.cli.demo_table import make_transactions
from mcbc_spark.cli.main import main
from tests.fixtures.saved_models import MODELS


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder, payments = tmp_path_factory.mktemp("nightly"), make_transactions(3000)
    classifier = MCBCClassifier(labelCol="fraud", idCol="transaction_id", mix=False, k=1)
    classifier.fit(spark.createDataFrame(payments[:2000])).save(str(folder / "model"))
    payments[2000:].to_csv(folder / "new.csv", index=False)
    payments[2000:].assign(km_from_home=None).to_csv(folder / "broken.csv", index=False)
    payments[2000:].assign(amount=payments.amount * 5).to_parquet(folder / "moved.parquet", coerce_timestamps="us")
    return folder


@pytest.fixture
def run(folder, tmp_path, capsys):
    """Gives the JSON, and what went to stderr. A word that starts with @ is an input, and one with ^ an output."""

    def run(line):
        words = [word.replace("@", f"{folder}/").replace("^", f"{tmp_path}/") for word in line.split()]
        status, printed = main([*words, "--json"]), capsys.readouterr()
        result = json.loads(printed.out, parse_constant=pytest.fail)
        assert result["exit_status"] == status
        return result, printed.err

    return run


def test_score_writes_nothing_for_a_broken_column(run, tmp_path):
    result, printed = run("score @model @broken.csv --out ^scores")
    assert (result["exit_status"], result["check"]["broken"], list(tmp_path.iterdir())) == (2, ["km_from_home"], [])
    assert "'km_from_home' is broken" in printed
    assert "--no-check" in printed


def test_score_warns_of_drift_and_counts_what_it_wrote(run, folder, tmp_path):
    result, printed = run("score @model @moved.parquet --reasons 2 --model-id-col model --out ^scores")
    scores = pd.read_parquet(tmp_path / "scores")
    assert (result["rows"], result["flagged"]) == (1000, scores.prediction.sum())
    assert (scores.reasons.notna() == (scores.prediction == 1)).all()
    assert set(scores.model) == {result["model_id"]} == {LocalModel.load(folder / "model").modelId}
    assert result["check"]["drifted"] == ["amount"]
    assert "warning: 'amount' has drifted" in printed


@pytest.mark.slow
def test_score_without_the_check_writes_a_months_top_rows(run, tmp_path):
    result, _ = run("score @model @broken.csv --no-check --top 3 --per month --amount amount --reasons 1 --out ^a.csv")
    alerts = pd.read_csv(tmp_path / "a.csv")
    assert (result["rows"], result["check"], list(alerts.alertRank)) == (1000, None, [1, 2, 3] * 3)
    assert list(alerts.paid_at.str[:7].unique()) == ["2026-01", "2026-02", "2026-03"]
    assert json.loads(alerts.reasons[0])[0].keys() == {"column", "value", "contribution"}


@pytest.mark.slow
def test_a_format_1_model_scores_with_reasons_and_says_that_it_has_no_profile(run):
    saved = f"{MODELS}/format-1-floor/default {MODELS}/format-1-floor/rows.csv"
    result, printed = run(f"score {saved} --reasons 2 --out ^scores")
    assert (result["flagged"] > 0, result["check"], len(result["model_id"])) == (True, None, 12)
    assert "no profile" in printed
    assert "no profile" in run(f"check {saved}")[0]["error"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--top 2 --per day"])
def test_a_day_with_no_rows_is_counted_too(run, flags):
    result, _ = run(f"score @model @moved.parquet --where amount<0 --out ^scores {flags}")
    assert (result["exit_status"], result["rows"], result["flagged"]) == (0, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("out", ["^scores", "nightly_scores --out-format table"])
def test_a_rerun_replaces_its_own_partition_and_no_other(spark, run, tmp_path, out):
    def days():
        table = spark.read.parquet(str(tmp_path / "scores")) if "^" in out else spark.table("nightly_scores")
        return {str(day): rows for day, rows in table.groupBy("day").count().collect()}

    line = f"score @model @moved.parquet --no-check --out {out} --replace-partition"
    run(f"{line} day=2026-03-01")
    run(f"{line} day=2026-03-02")
    rows = run(f"{line} day=2026-03-02 --where amount>500")[0]["rows"]
    assert days() == {"2026-03-01": 1000, "2026-03-02": rows}
    assert "no partitions by week" in run(f"{line} week=9")[1]
    assert 0 < rows < 1000
    spark.sql("DROP TABLE IF EXISTS nightly_scores")


@pytest.mark.slow
def test_check_and_a_back_test_write_their_reports(run, folder, tmp_path):
    result, _ = run("check @model @broken.csv --out ^check")
    assert (result["exit_status"], result["check"]["broken"]) == (2, ["km_from_home"])
    assert pd.read_csv(tmp_path / "check/columns.csv").status[0] == "broken"
    shutil.copytree(folder / "model", tmp_path / "copy")
    result, _ = run("evaluate @new.csv --models @model,^copy --by channel --amount amount --out ^test")
    assert (result["winner"], result["summary"][1]["gain"], len(result["segments"])) == ("model", 0, 6)
    assert result["budget"] == "the top 100 per day, by expected loss"
    assert {path.name for path in Path(tmp_path, "test").glob("*.*")} == {"report.html", "summary.csv", "segments.csv"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score m i --out o --per day", "--per needs --top N"),
        ("score m i --out o --replace-partition day=../x", "COL=VALUE"),
        ("score @model @new.csv --out ^a.csv --replace-partition day=1", "writes to a folder"),
        ("score @model @moved.parquet --out ^a --replace-partition channel=online", "not of the partition online"),
        ("evaluate i --label y --out o --by month", "--by needs --models"),
        ("evaluate i --models a --folds 3", "--folds does not apply to --models"),
    ],
)
def test_a_mistake_is_json_too(run, tmp_path, line, message):
    result, _ = run(line)
    assert (result["exit_status"], list(tmp_path.iterdir())) == (2, [])
    assert message in result["error"]
