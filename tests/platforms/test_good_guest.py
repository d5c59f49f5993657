"""After any call, the user's session is as it was."""

import os
import signal
import tempfile
import threading
import uuid

import pytest

from mcbc_spark import MCBCSMOTE, MCBCClassificationModel, MCBCClassifier, UsageError, compare
from tests.platforms.payments import COLUMNS, QUICK, payments, sorted_rows

SLOW = pytest.mark.platform


def cached(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs().keySet().toArray())


def state_of(spark):
    context = spark.sparkContext
    return {
        "cached": cached(spark),
        "settings": dict(spark.sql("SET").collect()),
        "job properties": dict(context._jsc.sc().getLocalProperties()),
        "threads": set(threading.enumerate()),
        "Ctrl-C": signal.getsignal(signal.SIGINT),
        "files": os.listdir(tempfile.gettempdir()) + os.listdir(),
        "tables": spark.sql("SHOW TABLES").collect(),
    }


def jobs_of(spark, group):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    return set(spark.sparkContext.statusTracker().getJobIdsForGroup(group))


def description_of(spark, job):
    return spark.sparkContext._jsc.sc().statusStore().job(job).description().get()


@pytest.fixture
def table(spark, tmp_path, monkeypatch):
    """The user's own cached table, with empty temporary and working folders."""
    table = payments(spark).cache()
    table.count()
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
    yield table
    table.unpersist(blocking=True)


@pytest.fixture
def group(spark):
    name = uuid.uuid4().hex
    spark.sparkContext.setJobGroup(name, "the user's own work")
    yield name
    spark.sparkContext._jsc.clearJobGroup()


def train_save_and_load(table, engine, folder):
    MCBCClassifier(**QUICK, engine=engine).fit(table).save(str(folder / "model"))
    MCBCClassificationModel.load(str(folder / "model"))


def resample(table, engine, folder):
    MCBCSMOTE(**COLUMNS, engine=engine).fitResample(table)


def evaluate(table, engine, folder):
    compare(table, **COLUMNS, methods=["smote"], classifiers=["knn"], folds=2, numFolds=2, engine=engine)


def fail_late(table, engine, folder):
    with pytest.raises(UsageError, match="XGBoost refuses"):
        MCBCClassifier(**QUICK | {"k": 1, "xgboostParams": {"subsample": 2}}, engine=engine).fit(table)


@pytest.mark.parametrize(
    ("call", "engine"),
    [
        *((call, "local") for call in (train_save_and_load, resample, evaluate, fail_late)),
        *(pytest.param(call, "spark", marks=SLOW) for call in (train_save_and_load, evaluate, fail_late)),
    ],
)
def test_nothing_is_left_and_every_job_is_labelled(spark, table, group, tmp_path, call, engine):
    before = state_of(spark)
    own_jobs = jobs_of(spark, group)
    call(table, engine, tmp_path)
    our_jobs = jobs_of(spark, group) - own_jobs
    assert state_of(spark) == before
    assert {description_of(spark, job).split()[0] for job in our_jobs} == {"mcbc-spark"}


@SLOW
def test_a_table_resampled_in_spark_keeps_only_its_cache_and_outlives_it(spark, table):
    before = state_of(spark)
    balanced = MCBCSMOTE(**COLUMNS, k=2, engine="spark").fitResample(table)
    assert state_of(spark) | {"cached": before["cached"]} == before
    assert cached(spark) > before["cached"]
    rows = sorted_rows(balanced)
    spark.catalog.clearCache()
    assert sorted_rows(balanced) == rows
