import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score, roc_auc_score

from mcbc_spark import SMOTE, HistoryFeatures, LocalModel, MCBCClassifier, UsageError, compare
from mcbc_spark.cli.main import main
from mcbc_spark.core import limits
from mcbc_spark.core.backend import LOCAL
from mcbc_spark.core.history.definition import STATISTICS
from mcbc_spark.spark.history.log import _needed_part
from tests.core.test_columns import QUICK
from tests.logs import every_feature, payments, plain_features, random_log
from tests.tables import scores, sorted_rows

LOG = {"idCol": "row", "timeCol": "at", "entityCols": ["card", "terminal"], "labelDelay": 1}
SPLIT = "2026-02-18"


def in_spark(spark, frame):
    """With times that have no zone, so that no session's summer time moves them."""
    table = spark.createDataFrame(frame.assign(at=frame["at"].astype(str)))
    return table.withColumn("at", F.col("at").cast("timestamp_ntz"))


@pytest.fixture(scope="module")
def log(spark):
    return in_spark(spark, payments())


@pytest.fixture(scope="module")
def saved(log, tmp_path_factory):
    model = MCBCClassifier(**LOG, **QUICK).fit(log.where(F.col("at") < SPLIT))
    model.save(path := str(tmp_path_factory.mktemp("history") / "model"))
    return model, path


@pytest.mark.parametrize("in_groups", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_stage_gives_a_plain_references_features_and_leaves_the_table_alone(spark, in_groups, monkeypatch):
    if in_groups:
        monkeypatch.setattr(limits, "BROADCAST_BYTES", 0)
        monkeypatch.setattr(limits, "GROUP_BYTES", 2**13)
    frame, history = random_log(0), every_feature(2)
    rows = frame[frame["at"] >= "2026-03-15"]
    stage = HistoryFeatures(
        entityCols=["card", "shop"], timeCol="at", valueCols=["amount"], historyWindows=[0.25, 3, 20], labelDelay=2
    ).setStatistics(STATISTICS)
    odd = ["9007199254740993 + id AS big", "map('a', array(id)) AS `a.b`", "decimal(id) AS exact", "NULL AS nothing"]
    table = VectorAssembler(inputCols=["id"], outputCol="vector").transform(in_spark(spark, rows)).selectExpr("*", *odd)
    found = stage.withHistory(in_spark(spark, frame).repartition(3)).transform(table)
    history = replace(history, features=history.features[:-3])
    values = found.select("id", *(f"`{name}`" for name in history.names)).toPandas().sort_values("id")
    np.testing.assert_allclose(
        values[history.names].astype(float), plain_features(history, rows, frame), rtol=1e-9, atol=1e-12
    )
    own = found.select(*(f"`{name}`" for name in table.columns))
    assert (own.schema, sorted_rows(own)) == (table.schema, sorted_rows(table))


def test_a_model_learns_from_history_and_local_model_agrees(saved, log):
    (model, path), frame = saved, payments()
    later = frame[frame["at"] >= SPLIT]
    found = scores(model.withHistory(log), log.where(F.col("at") >= SPLIT).drop("label"))
    assert average_precision_score(later.label, found) > 0.45 > 4 * later.label.mean()
    local = LocalModel.load(path)
    np.testing.assert_allclose(local.predict_proba(later.drop(columns="label"), history=frame)[:, 1], found, atol=1e-9)
    assert "this terminal's" in local.explain(later, history=frame).reasons.dropna().iloc[0][0]["value"]
    assert local.check(later, history=frame).broken == []
    assert len(model.summary.periods) == 3 and "Validated from" in str(model.summary)
    assert model.summary.settings["timeGap"] == 1 and "give history, but are not learned from" in model.summary.notes[0]


def test_scores_have_no_look_ahead_and_day_by_day_equals_all_at_once(saved):
    local, frame = LocalModel.load(saved[1]), payments()
    later, days = frame[frame["at"] >= SPLIT], []
    for day, rows in later.groupby(later["at"].dt.floor("D")):
        changed = frame.assign(label=frame.label.mask(frame["at"] >= day, 1))
        changed["amount"] = frame.amount.mask(frame["at"] > rows["at"].max(), 1e9)
        days.append(local.predict_proba(rows.drop(columns="label"), history=changed))
    assert np.vstack(days).tolist() == local.predict_proba(later, history=frame).tolist()


def test_scoring_without_a_fit_history_says_what_to_pass(saved, log):
    (model, path), today = saved, log.where("at >= '2026-02-28'")
    with pytest.raises(UsageError, match="withHistory"):
        model.transform(today)
    with pytest.raises(UsageError, match="withHistory"):
        pickle.loads(pickle.dumps(model.withHistory(log))).transform(today)
    with pytest.raises(UsageError, match="history="):
        LocalModel.load(path).predict(payments())
    with pytest.raises(UsageError, match="too short"):
        model.withHistory(today).transform(today)
    with pytest.raises(UsageError, match="resampled"):
        model.withHistory(log.withColumn("synthetic", F.lit(False))).transform(today)


def test_only_the_needed_part_of_a_history_is_read(spark, saved, log, tmp_path):
    log.write.parquet(path := str(tmp_path / "log"))
    part = _needed_part(spark.read.parquet(path), log, saved[0]._learned.history, 20_480.0, 20_490.0)
    assert (
        "GreaterThanOrEqual(at," in part._jdf.queryExecution().executedPlan().toString().partition("PushedFilters")[2]
    )
    assert 1000 < part.count() < 2000


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"entityCols": ["card"]}, "entityCols needs a timeCol"),
        ({"timeCol": "at", "labelDelay": 90}, "spans only 60 days"),
        ({"timeCol": "at", "entityCols": ["label"]}, "cannot be an entity"),
    ],
)
def test_wrong_settings_are_refused(log, params, message):
    with pytest.raises(UsageError, match=message):
        MCBCClassifier(**params).fit(log)


@pytest.mark.slow
def test_late_labels_stop_a_fit_and_a_delay_restores_the_rate(spark):
    frame = payments(signal=False)
    table = in_spark(spark, frame.assign(label=frame.label.mask(frame["at"] > "2026-02-15", 0)))
    with pytest.raises(UsageError, match="set labelDelay"):
        MCBCClassifier(timeCol="at", **QUICK).fit(table)
    assert scores(MCBCClassifier(timeCol="at", labelDelay=15, **QUICK).fit(table), table).mean() == pytest.approx(
        0.08, rel=0.2
    )


@pytest.mark.slow
def test_random_labels_score_as_chance_with_entities_alone(spark):
    frame = payments(signal=False).drop(columns="amount")
    table = spark.createDataFrame(frame.assign(at=frame.row // 50))
    model = MCBCClassifier(**LOG | {"labelDelay": 0}, **QUICK).fit(table.where("row < 4000"))
    assert model.summary.metrics["roc_auc"] == pytest.approx(0.5, abs=0.06)
    assert roc_auc_score(frame.label[4000:], scores(model.withHistory(table), table)[4000:]) == pytest.approx(
        0.5, abs=0.07
    )


@pytest.mark.slow
def test_history_made_in_spark_gives_the_same_model(saved, log, monkeypatch):
    expected = scores(saved[0].withHistory(log), log)
    monkeypatch.setattr("mcbc_spark.core.backend.Engine.place", lambda *_, **__: LOCAL)
    with monkeypatch.context() as large:
        large.setattr(limits, "BROADCAST_BYTES", 0)
        model = MCBCClassifier(**LOG, **QUICK, engine="spark").fit(log.where(F.col("at") < SPLIT).repartition(3))
    np.testing.assert_allclose(scores(model.withHistory(log), log), expected, atol=1e-9)


@pytest.mark.slow
def test_compare_takes_the_same_params(log):
    early, late = log.where(F.col("at") < SPLIT), log.where(F.col("at") >= SPLIT)
    assert compare(early, test=late, methods=["none"], **LOG).summary.average_precision[0] > 0.45


@pytest.mark.slow
def test_a_saved_pipeline_reads_its_history_table(spark, saved, log, tmp_path):
    log.write.parquet(path := str(tmp_path / "log"))
    today, model = log.where("at >= '2026-02-28'"), saved[0]
    stage = HistoryFeatures(entityCols=["terminal"], timeCol="at", historyWindows=[5], historyTable=path)
    Pipeline(stages=[stage, model.copy().setHistoryTable(path)]).fit(today).save(str(tmp_path / "pipeline"))
    loaded = PipelineModel.load(str(tmp_path / "pipeline"))
    assert scores(loaded, today).tolist() == scores(model.withHistory(log), today).tolist()
    assert loaded.transform(today).agg(F.avg("terminal_count_5d")).first()[0] == pytest.approx(6.25, rel=0.15)
    with pytest.raises(UsageError, match="resampled"):
        stage.transform(SMOTE().fitResample(today))


@pytest.mark.slow
def test_the_command_scores_csv_with_a_history_that_it_never_replaces(spark, saved, tmp_path, capsys):
    frame, (past, today, out) = payments(), (tmp_path / name for name in ("log.csv", "today.csv", "out.csv"))
    frame.to_csv(past, index=False)
    (rows := frame[-300:].drop(columns="label")).to_csv(today, index=False)
    assert main(["score", saved[1], today, "--out", out]) == 2 and "--history" in capsys.readouterr().err
    assert main(["score", saved[1], today, "--history", past, "--out", past, "--overwrite"]) == 2
    assert main(["score", saved[1], today, "--history", past, "--out", out]) == 0
    expected = LocalModel.load(saved[1]).predict_proba(rows, history=frame)[:, 1]
    np.testing.assert_allclose(pd.read_csv(out).positiveProbability, expected, atol=1e-9)
    assert main(["evaluate", past, "--models", saved[1], "--history", past, "--where", f"at >= '{SPLIT}'"]) == 0
