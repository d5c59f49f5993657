"""Spark Connect on loopback, the stand-in for Databricks serverless, gives what a classic session gives."""

import io
import json
from contextlib import redirect_stdout
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xgboost
from pyspark.errors import AnalysisException
from pyspark.ml.classification import LogisticRegression
from pyspark.sql import functions as F

from mcbc_spark import (
    MCBCSMOTE,
    SMOTE,
    KNNClassifier,
    MCBCClassificationModel,
    MCBCClassifier,
    ResampledClassificationModel,
    ResampledClassifier,
    TableEncoder,
    UsageError,
    compare,
)
from mcbc_spark.cli.main import main
from mcbc_spark.core import limits
from mcbc_spark.spark import closures
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from tests.platforms.launching import driver, free_port, spark_environment, started, wait_for_port
from tests.platforms.payments import COLUMNS, QUICK, payments, probabilities, sorted_rows

pytestmark = pytest.mark.platform
pytest.importorskip("pyspark", "4.0", reason="pip's PySpark 3.5 has no Connect server")

SMALL_MESSAGE = 2**21


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    yield from client_of_a_new_server(tmp_path_factory, closures.MESSAGE_BYTES)


@pytest.fixture(scope="module")
def narrow_connect(tmp_path_factory):
    yield from client_of_a_new_server(tmp_path_factory, SMALL_MESSAGE)


def client_of_a_new_server(tmp_path_factory, message_bytes):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    environment = spark_environment(folder)
    serve = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", "local[2]"]
    serve += ["--conf", f"spark.connect.grpc.binding.port={port}"]
    serve += ["--conf", f"spark.connect.grpc.maxInboundMessageSize={message_bytes}"]
    serve += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with (folder / "log").open("w") as log, started(serve, folder, environment, stderr=log) as server:
        wait_for_port(port, server)
        with driver(tmp_path_factory.mktemp("client"), {"spark.remote": f"sc://127.0.0.1:{port}"}) as run:
            yield run


def without_caching(spark, function, *arguments):
    """An open-source server allows caching, so the client refuses in its place, as serverless does."""
    refusal = AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported.")
    with patch.object(type(spark.range(1)), "persist", side_effect=refusal) as persist:
        result = function(spark, *arguments)
    assert persist.called
    return result


def resampled(spark, method):
    return sorted_rows(SAMPLER_STAGES[method](**COLUMNS).fitResample(payments(spark, 1000)))


@pytest.mark.parametrize("method", SAMPLER_STAGES)
def test_samplers(spark, connect, method):
    assert connect(resampled, method) == resampled(spark, method)


def resampled_in_spark(spark):
    sampler = MCBCSMOTE(**COLUMNS, maxK=3, engine="spark")
    rows = sorted_rows(sampler.fitResample(payments(spark, 1000)))
    spark.catalog.clearCache()
    return rows, sampler.summary.elbow.engine


def test_the_spark_engine_resamples_with_caching_refused(spark, connect):
    rows, engine = connect(without_caching, resampled_in_spark)
    assert engine == "spark"
    assert rows == resampled_in_spark(spark)[0]


def trained_saved_and_loaded(spark, classifier, path):
    table = payments(spark)
    model = MCBCClassifier(**QUICK, classifier=classifier).fit(table)
    model.withThreshold(0.123).save(path)
    model.write().overwrite().save(path)
    loaded = MCBCClassificationModel.load(path)
    return probabilities(loaded, table), loaded.threshold


@pytest.mark.parametrize("classifier", ["xgboost", "knn"])
def test_train_save_overwrite_load_and_score(spark, connect, tmp_path, classifier):
    found, threshold = connect(trained_saved_and_loaded, classifier, str(tmp_path / "model"))
    table = payments(spark)
    classic = MCBCClassifier(**QUICK, classifier=classifier).fit(table)
    np.testing.assert_allclose(found, probabilities(classic, table), atol=1e-6)
    assert threshold == pytest.approx(classic.threshold)


def resampled_regression(spark, path):
    table = payments(spark, 1000)
    encoded = TableEncoder(ignoreCols=list(COLUMNS.values())).fit(table).transform(table)
    regression = LogisticRegression(labelCol="fraud", maxIter=5)
    ResampledClassifier(sampler=SMOTE(), classifier=regression, calibrate=False).fit(encoded).save(path)
    return probabilities(ResampledClassificationModel.load(path), encoded)


def test_a_spark_ml_classifier_with_caching_refused(spark, connect, tmp_path):
    found = connect(without_caching, resampled_regression, str(tmp_path / "connect"))
    np.testing.assert_allclose(found, resampled_regression(spark, str(tmp_path / "classic")), atol=1e-6)


def compared(spark):
    settings = {name: value for name, value in QUICK.items() if name != "mix"}
    return compare(payments(spark), methods=["none", "mcbc"], folds=2, **settings).folds.drop(columns="seconds")


def test_compare(spark, connect):
    folds = connect(compared)
    assert (folds["average_precision"] > 0.3).all()
    pd.testing.assert_frame_equal(folds, compared(spark))


def large_fit(spark):
    # Scaled down, so that this table counts as too large to read whole or to train on in process.
    with patch.multiple(limits, IN_PROCESS_BYTES=1000, COLLECTED_BYTES=200_000):
        summary = MCBCClassifier(**QUICK).fit(payments(spark, 3000)).summary
    with pytest.raises(UsageError) as refusal:
        MCBCClassifier(**QUICK, engine="spark").fit(payments(spark))
    return summary, str(refusal.value)


@pytest.mark.skipif(tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 3), reason="xgboost.spark works here")
def test_without_xgboost_spark_auto_trains_in_process_and_the_spark_engine_says_why_not(connect):
    summary, message = connect(large_fit)
    assert summary.engine == "local"
    assert summary.metrics["average_precision"] > 0.3
    assert "XGBoost 3.3" in message


def wide_table(spark, classes, rare_rows_each):
    """512 bytes a row, which no compression shortens."""
    label = F.greatest(F.floor(F.col("id") / rare_rows_each).cast("int") - 1, F.lit(0))
    values = F.transform(F.sequence(F.lit(1), F.lit(64)), lambda at: F.xxhash64("id", at) / 2.0**63)
    return spark.range(0, (classes + 1) * rare_rows_each, 1, 2).select(label.alias("label"), values.alias("features"))


def digest(table):
    return tuple(table.select(F.count("*"), F.bit_xor(F.xxhash64(F.expr("string(struct(*))")))).first())


def one_large_class(spark):
    return digest(SMOTE(ratio=0.55, engine="local").fitResample(wide_table(spark, 2, 6000)))


def several_classes_that_each_fit(spark):
    return digest(SMOTE(ratio=0.55).fitResample(wide_table(spark, 7, 800)))


def large_knn_model(spark):
    model = KNNClassifier(engine="local").fit(wide_table(spark, 2, 4000))
    return [digest(model.transform(wide_table(spark, 2, 20))) for _ in range(2)]


def with_small_messages(spark, function):
    with patch.object(closures, "MESSAGE_BYTES", SMALL_MESSAGE):
        return function(spark)


@pytest.mark.parametrize("function", [one_large_class, several_classes_that_each_fit, large_knn_model])
def test_rows_that_travel_with_tasks_may_pass_the_message_limit(spark, narrow_connect, function):
    assert narrow_connect(with_small_messages, function) == function(spark)


def with_files_refused(spark):
    with patch.object(type(spark), "addArtifact", side_effect=AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS]")):
        return one_large_class(spark)


def test_a_server_that_takes_no_files_gets_a_refusal_with_the_remedy(narrow_connect):
    with pytest.raises(RuntimeError, match=r'UsageError: .* message limit.* engine="spark"'):
        narrow_connect(with_small_messages, with_files_refused)


def operated(spark, folder):
    table, out = payments(spark, 1000), f"{folder}/scores"
    model = MCBCClassifier(**QUICK).fit(table)
    model.save(f"{folder}/model")
    table.write.parquet(f"{folder}/rows")
    with redirect_stdout(io.StringIO()) as printed:
        main(["score", f"{folder}/model", f"{folder}/rows", "--out", out, "--replace-partition", "run=1", "--json"])
    counts = [json.loads(printed.getvalue())[name] for name in ("rows", "flagged")]
    assert counts == [1000, spark.read.parquet(out).where("prediction = 1").count()]
    alerts = model.alerts(table, top=2, per="month", amountCol="amount", reasons=1).collect()
    return (
        [(row.transaction_id, row.reasons[0].column) for row in alerts],
        model.explain(table).where("reasons IS NOT NULL").count(),
        model.check(table.withColumn("amount", F.col("amount") * 100)).broken,
        list(model.evaluate(table, by="channel").segments.average_precision.round(6).fillna(-1)),
    )


def test_reasons_checks_alerts_and_back_tests_with_caching_refused(spark, connect, tmp_path):
    assert connect(without_caching, operated, tmp_path / "connect") == operated(spark, tmp_path / "classic")
