"""Two executor processes, of which one dies; and Ctrl-C."""

import logging
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler

import numpy as np
import psutil
import pytest
import xgboost

from mcbc_spark import MCBCSMOTE, MCBCClassifier
from tests.platforms.launching import TWO_EXECUTORS, driver, kill_with_children
from tests.platforms.payments import COLUMNS, QUICK, payments, probabilities, sorted_rows

pytestmark = pytest.mark.platform

ROWS_FOR_TWO_WORKERS = 9000


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    settings = {"spark.master": TWO_EXECUTORS, "spark.scheduler.minRegisteredResourcesRatio": "1"}
    with driver(tmp_path_factory.mktemp("cluster"), settings | {"spark.cores.max": "2"}) as run:
        yield run


def executors():
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(word.endswith("CoarseGrainedExecutorBackend") for word in process.cmdline()):
                found.append(process)
    return found


def kill_an_executor():
    kill_with_children(executors()[0])


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def boosting_on_two_workers():
    """Only XGBoost connects the Python processes of two executors."""
    ends = []
    for executor in executors():
        with suppress(psutil.Error):
            workers = executor.children(recursive=True)
            ends.append({(c.laddr.port, c.raddr.port) for w in workers for c in w.net_connections() if c.raddr})
    return len(ends) == 2 and any((far, near) in ends[1] for near, far in ends[0])


def running_stages(spark):
    """Not tasks, which Spark may take a second to report: a short one is never seen."""
    return spark.sparkContext.statusTracker().getActiveStageIds()


@contextmanager
def as_soon_as(condition, act):
    """Yields a list that gets the time of the act."""
    times, over = [], threading.Event()

    def watch():
        while not over.wait(0.05):
            if condition():
                times.append(time.monotonic())
                return act()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield times
    finally:
        over.set()
        watcher.join()
    assert times, "The moment for the fault never came."


@contextmanager
def progress():
    log, handler = logging.getLogger("mcbc_spark"), BufferingHandler(10_000)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield lambda words: any(words in record.getMessage() for record in handler.buffer)
    log.removeHandler(handler)


def train_with_and_without_a_loss(spark):
    table = payments(spark, ROWS_FOR_TWO_WORKERS)
    # Rows are drawn for each tree by worker, so a fit on fewer workers gives other scores.
    settings = QUICK | {"xgboostParams": {"n_estimators": 40}}
    classifier = MCBCClassifier(**settings, engine="spark", numWorkers=50)
    calm = probabilities(classifier.fit(table), table)
    with progress() as said, as_soon_as(boosting_on_two_workers, kill_an_executor):
        model = classifier.fit(table)
    return calm, probabilities(model, table), said("Training again")


def test_training_asks_for_too_many_workers_loses_one_and_gives_the_same_model(cluster):
    calm, disturbed, retried = cluster(train_with_and_without_a_loss)
    assert retried
    assert calm.max() > 0.5
    np.testing.assert_allclose(disturbed, calm, atol=1e-6)


def interrupt(spark, engine, when):
    table = payments(spark, ROWS_FOR_TWO_WORKERS)
    endless = QUICK | {"xgboostParams": {"n_estimators": 1_000_000}}
    threads, handler = set(threading.enumerate()), signal.getsignal(signal.SIGINT)
    with as_soon_as(when, press_ctrl_c) as pressed, pytest.raises(KeyboardInterrupt):
        MCBCClassifier(**endless, engine=engine).fit(table)
    while spark.sparkContext.statusTracker().getActiveJobsIds() and time.monotonic() < pressed[0] + 30:
        time.sleep(0.1)
    seconds = time.monotonic() - pressed[0]
    return seconds, {
        "threads": [thread.name for thread in set(threading.enumerate()) - threads],
        "cached": spark.sparkContext._jsc.getPersistentRDDs().size(),
        "same handler": signal.getsignal(signal.SIGINT) is handler,
        "rows counted afterwards": table.count(),
    }


def boosting_in_process():
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(frame.f_code is xgboost.Booster.update.__code__ for frame in frames)


@pytest.mark.parametrize(("engine", "when"), [("local", boosting_in_process), ("spark", boosting_on_two_workers)])
def test_ctrl_c_stops_a_fit_within_seconds_and_the_session_goes_on(cluster, engine, when):
    seconds, left = cluster(interrupt, engine, when)
    assert seconds < 10
    assert left == {
        "threads": [],
        "cached": 0,
        "same handler": True,
        "rows counted afterwards": ROWS_FOR_TWO_WORKERS,
    }


def resample_with_and_without_losses(spark):
    table, sampler = payments(spark), MCBCSMOTE(**COLUMNS, k=2, engine="spark")
    calm = sorted_rows(sampler.fitResample(table))
    spark.catalog.clearCache()
    with progress() as said, as_soon_as(lambda: said("Planning") and running_stages(spark), kill_an_executor):
        balanced = sampler.fitResample(table)
    # This loss also takes cached rows that the result reads.
    with as_soon_as(lambda: running_stages(spark), kill_an_executor):
        return calm, sorted_rows(balanced)


def test_resampling_loses_executors_and_gives_the_same_rows(cluster):
    calm, disturbed = cluster(resample_with_and_without_losses)
    assert len(calm) > 2900
    assert disturbed == calm
