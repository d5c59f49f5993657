import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn import metrics

from mcbc_spark import LocalModel, MCBCClassificationModel, MCBCClassifier, UsageError
from mcbc_spark.core import limits
from tests.in_process import fit
from tests.tables import numbered, planted


def payments(rows, seed):
    frame = numbered(planted(rows, seed))
    return frame.assign(at=pd.Timestamp("2026-03-01 06:00") + pd.to_timedelta(frame.row % 3, unit="D"))


def fitted(**params):
    model = MCBCClassificationModel()
    model._state = fit(MCBCClassifier(idCol="row", mix=False, k=1, **params), payments(2000, 0))
    return model


@pytest.fixture(scope="module")
def model(spark):
    return fitted(ignoreCols=["cause", "at"])


@pytest.fixture(scope="module")
def frame(model):
    rows = payments(1500, 1)
    local = LocalModel(model._state)
    return rows.assign(p=local.predict_proba(rows)[:, 1], flagged=local.predict(rows), day=rows["at"].dt.day)


@pytest.fixture(scope="module")
def table(spark, frame):
    return spark.createDataFrame(frame.drop(columns=["p", "flagged", "day"]))


def top(frame, count, by):
    return frame.sort_values(by, ascending=False).groupby("day").head(count)


def test_explain_gives_transforms_columns_and_the_local_models_reasons(model, table, frame):
    marked = model.copy().setModelIdCol("model")
    explained = marked.explain(table, top=2)
    assert explained.columns == [*model.transform(table).columns, "reasons", "model"]
    assert dict(explained.dtypes)["reasons"] == "array<struct<column:string,value:string,contribution:double>>"
    rows, local = sorted(explained.collect(), key=lambda row: row.row), LocalModel(model._state).explain(frame, top=2)
    assert [row.reasons and [one.asDict() for one in row.reasons] for row in rows] == list(local.reasons)
    assert [(row.prediction, row.model) for row in rows] == [(one, model.modelId) for one in local.prediction]


def test_check_counts_as_the_local_model_does_whatever_the_partitions(model, table, frame):
    result = model.check(table.withColumn("amount", F.col("amount") * 100).repartition(3))
    local = LocalModel(model._state).check(frame.assign(amount=frame.amount * 100))
    assert (result.broken, result.scores) == (["amount"], pytest.approx(local.scores))
    pd.testing.assert_frame_equal(result.columns, local.columns)
    assert model.check(table.limit(0)).rows == 0


def test_alerts_are_each_days_highest_expected_losses_with_their_reasons(model, table, frame):
    alerts = model.alerts(table, top=4, per="day", amountCol="amount", reasons=1).collect()
    expected = top(frame.assign(loss=frame.p * frame.amount), 4, "loss").sort_values("day", kind="stable")
    assert [(one.row, one.alertRank) for one in alerts] == list(zip(expected.row, [1, 2, 3, 4] * 3, strict=True))
    assert [one.expectedLoss for one in alerts] == pytest.approx(list(expected.loss))
    assert {one.reasons[0].column for one in alerts} == {"amount"}


def test_tied_alerts_do_not_depend_on_the_order_of_the_rows(model, table):
    alike = table.withColumns(dict.fromkeys(["amount", "tries", "noise0", "noise1", "noise2"], F.lit(1.0)))
    first, second = (model.alerts(rows, top=5).collect() for rows in (alike, alike.orderBy(F.desc("row"))))
    assert (len(first), first) == (5, second)


def assert_as_in_scikit_learn(found, rows):
    alerts = top(rows.assign(loss=rows.p * rows.amount), 20, "loss")
    lost = rows.amount * rows.label
    expected = {
        "average_precision": metrics.average_precision_score(rows.label, rows.p),
        "roc_auc": metrics.roc_auc_score(rows.label, rows.p),
        "brier": metrics.brier_score_loss(rows.label, rows.p),
        "precision": metrics.precision_score(rows.label, rows.flagged),
        "recall": metrics.recall_score(rows.label, rows.flagged),
        "f1": metrics.f1_score(rows.label, rows.flagged),
        "mean_probability": rows.p.mean(),
        "top_precision": alerts.label.mean(),
        "top_recall": alerts.label.sum() / rows.label.sum(),
        "amount_caught": lost[rows.flagged == 1].sum() / lost.sum(),
        "top_amount_caught": lost[alerts.index].sum() / lost.sum(),
        "rows": len(rows),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("in_spark", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_back_test_equals_scikit_learn_overall_and_by_day(model, table, frame, monkeypatch, in_spark):
    if in_spark:  # The first day has fewer rows, and fits in a task; the others do not.
        monkeypatch.setattr(limits, "BROADCAST_BYTES", 0)
        monkeypatch.setattr(limits, "GROUP_BYTES", 22_000)
    unlabelled = (F.col("row") % 3 == 0) & (F.col("row") < 900)
    rows = table.withColumn("label", F.when(~unlabelled, F.col("label") == 1))
    frame = frame[(frame.row % 3 > 0) | (frame.row >= 900)]
    result = model.evaluate(rows, by="day", top=20, amountCol="amount")
    assert_as_in_scikit_learn(result.summary.iloc[0], frame)
    assert list(result.segments.segment) == ["2026-03-01", "2026-03-02", "2026-03-03"]
    for found, (_, day) in zip(result.segments.to_dict("records"), frame.groupby("day"), strict=True):
        assert_as_in_scikit_learn(found, day)
    assert result.notes == ["300 rows have no label, and were left out."]


def test_the_verdict_says_whether_a_challenger_beats_the_champion(model, table):
    blind = fitted(ignoreCols=["cause", "at", "amount", "shop"])
    rows = table.withColumn("cause", F.when(F.col("cause") != "shop", F.concat(F.lit("=<b>"), "cause")))
    result = blind.evaluate(rows, by="cause", challengers={"new": model, "same": blind}, name="old")
    assert "The challenger new beats the champion old" in result.verdict
    assert "The challenger same cannot be told from the champion old" in result.verdict
    assert (result.winner, result.segments.segment.iloc[-1]) == ("new", "(no value)")
    assert "<b>" not in result.html()
    assert "\n'=<b>amount," in result.files()["segments.csv"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, table: model.alerts(table, top=0), "top is 0"),
        (lambda model, table: model.alerts(table.drop("at"), per="day"), "name a date or timestamp column"),
        (lambda model, table: model.alerts(table, amountCol="shop"), "Cast it to a number"),
        (lambda model, table: model.alerts(table, per="dya"), "no column 'dya'"),
        (lambda model, table: model.explain(table, reasonsCol="shop"), "already has a column 'shop'"),
        (lambda model, table: model.evaluate(table.drop("label")), "no column 'label'"),
        (lambda model, table: model.evaluate(table.withColumn("label", F.lit(2))), "training never saw"),
        (lambda model, table: model.evaluate(table, challengers=[model]), "by name"),
    ],
)
def test_a_mistake_is_named(model, table, call, message):
    with pytest.raises(UsageError, match=message):
        call(model, table)


@pytest.mark.slow
def test_the_id_the_profile_and_amount_costs_survive_saving(model, table, frame, tmp_path):
    model.withThreshold(costs=[1, "amount"]).save(str(tmp_path / "model"))
    loaded, local = MCBCClassificationModel.load(str(tmp_path / "model")), LocalModel.load(tmp_path / "model")
    assert loaded.modelId == local.modelId == model.modelId != fitted(ignoreCols=["cause"]).modelId
    pd.testing.assert_frame_equal(local.check(frame).columns, LocalModel(model._state).check(frame).columns)
    flagged = loaded.transform(table).orderBy("row").select("prediction").toPandas().prediction
    np.testing.assert_array_equal(flagged, frame.p * frame.amount >= 1 - frame.p)
