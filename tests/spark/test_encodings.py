import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import SparseVector
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import functions as F

import mcbc_spark
from mcbc_spark import SMOTE, AveragePrecisionEvaluator, LocalModel, MCBCClassifier, TableEncoder, UsageError
from mcbc_spark.core import limits
from tests.core.test_columns import QUICK, days, drawn, levels, sentences
from tests.tables import gaussian, numbered, scores


def orders(rows=2000, signal=True):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": levels(random, 150, rows, "0"), "note": sentences(random, rows)})
    frame = frame.assign(
        member=random.choice(["True", "False"], rows), joined=days("2025-01-01", random.integers(300, size=rows))
    )
    frame["day"] = frame.joined + pd.to_timedelta(wait := random.integers(200, size=rows), "D")
    risk = (
        frame.shop.str.endswith("7") * 1
        + frame.note.str.contains("bar|cen")
        + (wait < 15)
        + (frame.member == "True") / 2
    )
    frame["label"] = drawn(random, np.clip(0.02 + 0.4 * risk**2, 0, 0.9) / 2 if signal else np.full(rows, 0.15))
    return numbered(frame.assign(joined=frame.joined.dt.date, day=frame.day.dt.date, note=frame.note.mask(wait == 50)))


@pytest.fixture(scope="module")
def table(spark):
    return spark.createDataFrame(orders().replace({np.nan: None}))


@pytest.fixture(scope="module")
def model(table):
    return MCBCClassifier(**QUICK).fit(table)


def test_spark_and_the_saved_local_model_give_the_same_scores(model, table, tmp_path):
    assert {one.kind for one in model._learned.ensemble.encodings.added} >= {"target", "text", "time_between"}
    assert model.summary.columns.dropped == {"row": "taken for an id: a serial number"}
    model.save(str(tmp_path / "model"))
    np.testing.assert_allclose(
        LocalModel.load(tmp_path / "model").predict_proba(orders())[:, 1], scores(model, table), atol=1e-9
    )


def test_other_types_and_another_zone_give_the_same_scores(spark, model, table):
    zone, expected = spark.conf.get("spark.sql.session.timeZone"), scores(model, table)
    midnight = f"to_utc_timestamp(timestamp(concat(day, ' 00:30:00Z')), '{zone}')"
    spark.conf.set("spark.sql.session.timeZone", "Pacific/Honolulu")
    try:
        retyped = {"member": F.expr("boolean(member)"), "shop": F.expr("double(shop)"), "day": F.expr(midnight)}
        assert scores(model, table.withColumns(retyped)).tolist() == expected.tolist()
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)


def test_counts_made_in_spark_give_the_model_of_those_made_in_process(model, table, monkeypatch):
    monkeypatch.setattr(limits, "COLLECTED_BYTES", 10**9)
    monkeypatch.setattr(limits, "GROUP_BYTES", 2**15)
    monkeypatch.setattr("mcbc_spark.core.backend.Engine.place", lambda *_, **__: mcbc_spark.core.backend.LOCAL)
    shouted = table.repartition(3).withColumn("member", F.upper("member"))
    np.testing.assert_allclose(
        scores(MCBCClassifier(**QUICK, engine="spark").fit(shouted), table), scores(model, table)
    )


@pytest.mark.slow
def test_the_spark_engine_and_compare_learn_from_the_encodings(model, table):
    usual = model.summary.metrics["average_precision"]
    distributed = MCBCClassifier(**QUICK, engine="spark", numFolds=2).fit(table)
    assert distributed.summary.metrics["average_precision"] > usual - 0.08
    assert mcbc_spark.compare(table, methods=["none"], folds=3).summary.average_precision[0] > usual - 0.08


@pytest.mark.slow
@pytest.mark.parametrize(("signal", "params"), [(False, {}), (False, {"groupCol": "row"}), (True, {"timeCol": "row"})])
def test_table_encoder_keeps_labels_out_in_a_cross_validator(spark, signal, params, monkeypatch, tmp_path):
    monkeypatch.setattr("mcbc_spark.core.encoding.candidates.SIGNAL", -np.inf)
    monkeypatch.setattr("mcbc_spark.core.encoding.learned.SIGNAL", -np.inf)
    table = spark.createDataFrame(orders(6000, signal).dropna())
    pipeline = Pipeline(
        stages=[TableEncoder(targetEncoding=True, maxLevels=1, **params), LogisticRegression(maxIter=8)]
    )
    evaluator = AveragePrecisionEvaluator(metricName="roc_auc")
    tuned = CrossValidator(estimator=pipeline, estimatorParamMaps=[{}], evaluator=evaluator, numFolds=2, seed=0).fit(
        table
    )
    tuned.bestModel.save(str(tmp_path / "model"))
    on_its_own_rows = evaluator.evaluate(type(tuned.bestModel).load(str(tmp_path / "model")).transform(table))
    if signal:
        assert tuned.avgMetrics[0] > 0.68
    else:  # A regression on a dozen features fits its own rows a little. A leak would give 0.8 or more.
        assert tuned.avgMetrics[0] < 0.56 and on_its_own_rows < 0.62


def test_wide_one_hot_columns_make_sparse_vectors_with_the_same_values(spark, monkeypatch):
    random = np.random.default_rng(0)
    frame = gaussian(1200).assign(**{f"c{at}": levels(random, 70, 1200) for at in range(4)})
    table = spark.createDataFrame(frame)
    encoder = TableEncoder().fit(table)
    sparse = encoder.transform(table)
    monkeypatch.setattr("mcbc_spark.spark.ml.table_encoder._SPARSE_FROM_INDICATORS", 10**6)
    dense = encoder.transform(table)
    assert sparse.schema == dense.schema
    found, expected = ([row.features for row in one.collect()] for one in (sparse, dense))
    assert all(isinstance(vector, SparseVector) for vector in found)
    assert [vector.toArray().tolist() for vector in found] == [vector.toArray().tolist() for vector in expected]


def test_a_vector_is_matched_by_the_names_of_its_slots_or_refused(spark):
    table = spark.createDataFrame(numbered(gaussian(600, 0.1)))
    first, turned, other = (
        VectorAssembler(inputCols=names.split(), outputCol="features").transform(table)
        for names in ("x0 x1 x2", "x2 x0 x1", "x0 x1 x3")
    )
    model, selector = MCBCClassifier(**QUICK).fit(first), mcbc_spark.PValueSelector().fit(first)
    assert scores(model, turned).tolist() == scores(model, first).tolist()
    assert selector.transform(turned).first().selectedFeatures == selector.transform(first).first().selectedFeatures
    with pytest.raises(UsageError, match=r"other slots than in training, such as \['x2', 'x3'\]"):
        model.transform(other)


def test_a_sampler_leaves_a_serial_number_out_of_distances(spark):
    sampler = SMOTE()
    made = sampler.fitResample(spark.createDataFrame(gaussian(400, 0.1).assign(policy=np.arange(400.0))))
    assert sampler.summary.columns.dropped == {"policy": "taken for an id: a serial number"}
    assert made.where("synthetic").select("policy").distinct().count() <= 40
