import datetime

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score, precision_score, recall_score

from mcbc_spark import MCBCClassifier, UsageError
from mcbc_spark.core import limits
from tests.tables import gaussian, numbered, scores, shop

PLAIN = {"k": 1, "syntheticWeight": 0, "mix": False}
QUICK = {"k": 2, "numFolds": 2, "xgboostParams": {"n_estimators": 30, "learning_rate": 0.3}}


@pytest.fixture(scope="module")
def training(spark):
    return spark.createDataFrame(shop(15_000, 0))


@pytest.fixture(scope="module")
def model(training):
    return MCBCClassifier(ignoreCols=["row"]).fit(training)


@pytest.fixture(scope="module")
def fresh(spark):
    return spark.createDataFrame(shop(40_000, 1))


def outputs(model, table):
    return model.transform(table).select("label", "positiveProbability", "prediction").toPandas()


def test_the_summary_tells_what_fresh_rows_then_get(model, fresh):
    found, summary = outputs(model, fresh), model.summary
    assert average_precision_score(found.label, found.positiveProbability) > 0.7
    assert summary.metrics["average_precision"] == pytest.approx(
        average_precision_score(found.label, found.positiveProbability), abs=0.05
    )
    assert found.positiveProbability.mean() == pytest.approx(0.03, rel=0.15)
    assert list(summary.importances)[:1] == ["a.b"]
    assert sum(summary.importances.values()) == pytest.approx(1)
    assert summary.columns.dropped == {"row": "ignored", "constant": "constant"}
    assert (summary.rows, summary.rare_rows, summary.engine, len(summary.elbow.sse)) == (15_000, 450, "local", 10)
    assert summary.synthetic_rows == round(14_550 / summary.elbow.k) - 450
    assert "a.b" in summary._repr_html_()


@pytest.mark.parametrize(
    ("objective", "measure", "wanted"),
    [
        ({"targetPrecision": 0.85}, precision_score, 0.85),
        ({"targetRecall": 0.9}, recall_score, 0.9),
        ({"flagShare": 0.2}, lambda _, flagged: flagged.mean(), 0.2),
    ],
)
def test_a_moved_threshold_gives_about_what_was_wanted(model, fresh, objective, measure, wanted):
    before, moved = model.threshold, model.withThreshold(**objective)
    found = outputs(moved, fresh)
    assert measure(found.label, found.prediction) == pytest.approx(wanted, abs=0.05)
    assert model.threshold == before == moved.withThreshold().threshold
    assert moved.summary.metrics["recall"] == pytest.approx(recall_score(found.label, found.prediction), abs=0.07)


def test_scoring_keeps_every_row_whatever_its_columns_hold(model, fresh):
    few = fresh.limit(200)
    changed = few.select(
        F.lit("extra").alias("more"), *(F.col("`" + c.replace("`", "``") + "`") for c in few.columns[::-1])
    )
    assert scores(model, changed.drop("constant", "label")).tolist() == scores(model, few).tolist()
    strange = few.withColumns({"[K] <5": F.lit("never seen"), "x1": F.lit(None), "features": F.lit(float("inf"))})
    scored = model.transform(strange)
    assert scored.columns == [*few.columns, "positiveProbability", "rawPrediction", "probability", "prediction"]
    rows = scored.collect()
    assert len(rows) == 200
    assert all(row.probability[1] == row.positiveProbability and 0 < row.positiveProbability < 1 for row in rows)


def test_scoring_names_what_is_missing_mistyped_or_taken(model, fresh):
    with pytest.raises(UsageError, match=r"'x1'.*'x_1'"):
        model.transform(fresh.withColumnRenamed("x1", "x_1"))
    with pytest.raises(UsageError, match="'x1' is a string"):
        model.transform(fresh.withColumn("x1", F.lit("1")))
    with pytest.raises(UsageError, match="predictionCol"):
        model.transform(taken := fresh.withColumn("prediction", F.lit(1)))
    assert model.copy().setPredictionCol("ours").transform(taken).columns[-1] == "ours"


def test_order_and_partitioning_change_no_score(spark, fresh):
    table = spark.createDataFrame(shop(4000, 0))
    estimator = MCBCClassifier(ignoreCols=["row"], thinRows=1500, sampleRows=1000, mix=False)
    first, second = (scores(estimator.fit(one), fresh.limit(500)) for one in (table.coalesce(1), table.repartition(37)))
    assert first == pytest.approx(second, rel=1e-6)
    assert first != pytest.approx(scores(estimator.setSeed(1).fit(table), fresh.limit(500)), rel=1e-6)


@pytest.mark.slow
def test_both_engines_agree(spark, fresh):
    table, found = spark.createDataFrame(shop(9000, 0)), {}
    settings = QUICK | {"ignoreCols": ["row"], "mix": False, "thinRows": 4000, "numWorkers": 64}
    for engine in ("local", "spark"):
        fitted = MCBCClassifier(engine=engine, **settings).fit(table)
        assert fitted.summary.engine == fitted.summary.elbow.engine == engine
        found[engine] = outputs(fitted, fresh)
    local, distributed = (average_precision_score(one.label, one.positiveProbability) for one in found.values())
    assert local == pytest.approx(distributed, abs=0.02)
    assert np.corrcoef(*(one.positiveProbability for one in found.values()))[0, 1] > 0.95


@pytest.mark.parametrize(("rare", "common"), [(0, 1), ("fraud", "ok"), (True, False)])
def test_any_label_works_and_comes_back_as_itself(spark, rare, common):
    frame = gaussian(1500, shift=3).assign(label=lambda f: np.where(f.label, rare, common))
    table = spark.createDataFrame(frame)
    scored = MCBCClassifier(**QUICK).fit(table).transform(table)
    assert np.mean([row.prediction == row.label for row in scored.collect()]) > 0.98
    if rare == 0:
        assert BinaryClassificationEvaluator().evaluate(scored) > 0.98


@pytest.mark.parametrize("role", [{}, {"timeCol": "at", "timeGap": 1, "labelDelay": 0}])
def test_rows_from_the_next_day_are_flagged_although_recent_labels_are_late(spark, role):
    def days(frame, start, count):
        hours = np.random.default_rng(0).integers(24 * count, size=len(frame)) + 24 * start
        return frame.assign(at=[datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=int(h)) for h in hours])

    frame = days(gaussian(5000, shift=3), 0, 60)
    frame.loc[frame["at"] > "2024-02-22", "label"] = 0
    fitted = MCBCClassifier(k=2, **role).fit(spark.createDataFrame(frame))
    found = outputs(fitted, spark.createDataFrame(days(gaussian(1000, shift=3, seed=1), 60, 1)))
    assert recall_score(found.label, found.prediction) > 0.7
    assert fitted.summary.columns.used.get("at") == (None if role else "hour and weekday")


def test_hours_are_those_of_the_training_time_zone(spark):
    table = spark.range(3000).selectExpr("id row", "timestamp_seconds(id * 3600) at", "int(id % 24 = 3) label")
    fitted = MCBCClassifier(ignoreCols=["row"], **QUICK).fit(table)
    before, zone = scores(fitted, table), spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        assert scores(fitted, table).tolist() == before.tolist()
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)


def test_zeros_in_a_sparse_vector_are_zeros(spark):
    values = np.random.default_rng(0).choice([-1.0, 0, 1, np.nan], (1500, 2), p=[0.4, 0.1, 0.4, 0.1])
    rows = [(Vectors.sparse(2, {i: x for i, x in enumerate(v.tolist()) if x}), int(v[0] == 0)) for v in values]
    table = spark.createDataFrame(rows, ["features", "label"])
    found = outputs(MCBCClassifier(**QUICK).fit(table), table)
    assert found.prediction.tolist() == found.label.tolist()


def test_a_filter_on_the_scored_table_still_skips_files(spark, model, fresh, tmp_path):
    fresh.limit(100).withColumn("day", F.col("row") % 2).write.partitionBy("day").parquet(str(tmp_path / "days"))
    scored = model.transform(spark.read.parquet(str(tmp_path / "days"))).where("day = 0")
    next((tmp_path / "days" / "day=1").glob("*.parquet")).write_text("damaged")
    assert len(scored.collect()) == 50


def test_roles_reach_the_fit(spark):
    random, company = np.random.default_rng(0), np.arange(3000) // 10
    frame = pd.DataFrame(random.normal(size=(300, 3))[company] + random.normal(0, 0.01, (3000, 3))).add_prefix("x")
    frame = frame.assign(company=company, label=np.where(company < 10, np.nan, company % 6 == 0), w=3.0)
    model = MCBCClassifier(**QUICK, groupCol="company", weightCol="w", mix=False).fit(spark.createDataFrame(frame))
    metrics = model.summary.metrics
    assert metrics["roc_auc"] < 0.62
    assert (model.summary.unlabelled_rows, metrics["tp"] + metrics["fn"], model.numTrees) == (100, 3 * 480, 3 * 30)


@pytest.mark.slow
def test_one_fold_on_spark_still_speaks_for_the_whole_table(spark):
    table, fresh = (spark.createDataFrame(gaussian(10_000, 0.2, seed=seed)) for seed in (0, 1))
    model = MCBCClassifier(enoughRareRows=200, engine="spark", targetRecall=0.8, **PLAIN).fit(table)
    found, metrics = outputs(model, fresh), model.summary.metrics
    assert model.summary.kept_rows == pytest.approx(9_000, rel=0.002)
    assert sum(metrics[count] for count in ("tp", "fp", "fn", "tn")) == pytest.approx(10_000, rel=0.002)
    assert recall_score(found.label, found.prediction) == pytest.approx(0.8, abs=0.06)
    assert found.positiveProbability.mean() == pytest.approx(0.2, rel=0.1)
    expected = average_precision_score(found.label, found.positiveProbability)
    assert metrics["average_precision"] == pytest.approx(expected, abs=0.05)


def test_rows_that_reach_the_driver_in_slices_give_the_same_model(spark, monkeypatch):
    table = spark.createDataFrame(numbered(gaussian(3000)))
    estimator = MCBCClassifier(ignoreCols=["row"], sampleRows=500, **PLAIN)
    at_once = scores(estimator.fit(table), table)
    monkeypatch.setattr(limits, "COLLECTED_BYTES", 100_000)
    assert scores(estimator.fit(table), table).tolist() == at_once.tolist()
