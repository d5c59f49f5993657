"""The timed runs, ours and the peers'. Each takes the bench, a table's name and a stopwatch."""

import multiprocessing
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psutil
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame

import mcbc_spark
from benchmarks.inputs import CREDIT, Inputs
from benchmarks.machine import CLI, LOCAL, drain, run_command, spark_on
from benchmarks.peers import comparison, plain_spark, single_machine
from benchmarks.shapes import LABEL
from benchmarks.stopwatch import Cost, Stopwatch
from benchmarks.tables import load_table, table_names

_SAMPLED_QUERIES = 5000
_EXECUTOR_MEGABYTES = 4096


@dataclass
class Bench:
    inputs: Inputs
    master: str = LOCAL
    models: dict[tuple["Run", str], Any] = field(default_factory=dict)

    def read(self, table: str) -> DataFrame:
        return spark_on(self.master).read.parquet(str(self.inputs.parquet(table)))

    def model(self, fitting: "Run", table: str) -> Any:
        """The model that a run left behind. The run is made now if it has not been."""
        if (fitting, table) not in self.models:
            fitting(self, table, Stopwatch())
        return self.models[fitting, table]

    def clear_output(self) -> None:
        shutil.rmtree(self.inputs.output, ignore_errors=True)


Run = Callable[[Bench, str, Stopwatch], None]


def bare_pass(bench: Bench, table: str, watch: Stopwatch) -> None:
    rows = bench.read(table)
    with watch.phase():
        drain(rows)


def bare_copy(bench: Bench, table: str, watch: Stopwatch) -> None:
    """Writes as many rows as SMOTE does, and computes nothing."""
    rows = bench.read(table)
    with watch.phase():
        rows.union(rows).write.parquet(str(bench.inputs.output))


def fit(bench: Bench, table: str, watch: Stopwatch) -> None:
    data, rows = bench.inputs.data, bench.read(table)
    real = table in table_names(data)
    params = load_table(data, table, most_rows=1).params if real else {"labelCol": LABEL}
    with watch.phase():
        bench.models[fit, table] = mcbc_spark.MCBCClassifier(**params).fit(rows)


def transform(bench: Bench, table: str, watch: Stopwatch) -> None:
    model, rows = bench.model(fit, table), bench.read(table)
    with watch.phase():
        drain(model.transform(rows))


def mcbc_smote(bench: Bench, table: str, watch: Stopwatch) -> None:
    _resample(mcbc_spark.MCBCSMOTE, bench, table, watch)


def smote(bench: Bench, table: str, watch: Stopwatch) -> None:
    _resample(mcbc_spark.SMOTE, bench, table, watch)


def knn(bench: Bench, table: str, watch: Stopwatch) -> None:
    paths = bench.inputs.standardised_split(table)
    reference, queries = (spark_on(bench.master).read.parquet(str(path)) for path in paths)
    assembler = VectorAssembler(inputCols=reference.drop(LABEL).columns, outputCol="features")
    with watch.phase():
        estimator = mcbc_spark.KNNClassifier(featuresCol="features", labelCol=LABEL, numNeighbors=5)
        scored = estimator.fit(assembler.transform(reference)).transform(assembler.transform(queries))
        scored.select(*queries.columns, "probability").write.parquet(str(bench.inputs.output))


def compare(bench: Bench, table: str, watch: Stopwatch) -> None:
    rows = bench.read(table)
    with watch.phase():
        mcbc_spark.compare(rows, labelCol=LABEL).save(str(bench.inputs.output))


def evaluate_command(bench: Bench, table: str, watch: Stopwatch) -> None:
    source = load_table(bench.inputs.data, table, most_rows=1)
    with watch.phase(new_processes_only=True):
        run_command([*CLI, "evaluate", source.path, *source.flags, "--out", bench.inputs.output])


def commands_without_spark(bench: Bench, table: str, watch: Stopwatch) -> None:
    with watch.phase("help", new_processes_only=True):
        run_command([*CLI, "--help"])
    with watch.phase("mistake", new_processes_only=True):
        run_command([*CLI, "train", "table.csv", "--lable", "y", "--out", "model"], expected_status=2)


def one_executor(bench: Bench, table: str, watch: Stopwatch) -> None:
    _on_executors(1, bench, table, watch)


def two_executors(bench: Bench, table: str, watch: Stopwatch) -> None:
    _on_executors(2, bench, table, watch)


def plain_recipe(bench: Bench, table: str, watch: Stopwatch) -> None:
    bench.models[plain_recipe, table] = plain_spark.recipe(bench.read(table), bench.inputs.output, watch)


def plain_transform(bench: Bench, table: str, watch: Stopwatch) -> None:
    model, rows = bench.model(plain_recipe, table), bench.read(table)
    with watch.phase():
        drain(plain_spark.score_with_recipe(model, rows))


def xgboost_transform(bench: Bench, table: str, watch: Stopwatch) -> None:
    # Learning from creditcard itself is quick, and gives trees no deeper than a larger table would.
    booster = plain_spark.fit_booster(bench.read(CREDIT), bench.model(fit, table).numTrees)
    rows = bench.read(table)
    with watch.phase():
        drain(plain_spark.score_with_booster(booster, rows))


def lsh_smote(bench: Bench, table: str, watch: Stopwatch) -> None:
    rows = bench.read(table)
    with watch.phase():
        plain_spark.smote_to_parquet(rows, bench.inputs.output)


def pandas_fit(bench: Bench, table: str, watch: Stopwatch) -> None:
    _in_own_process(watch, single_machine.smote_and_fit, bench.inputs.parquet(table))


def pandas_smote(bench: Bench, table: str, watch: Stopwatch) -> None:
    _in_own_process(watch, single_machine.smote_to_parquet, bench.inputs.parquet(table), bench.inputs.output)


def exact_knn(bench: Bench, table: str, watch: Stopwatch) -> None:
    paths, most_queries = (bench.inputs.standardised_split(table), None if table == CREDIT else _SAMPLED_QUERIES)
    _in_own_process(watch, single_machine.exact_knn, *paths, bench.inputs.output, most_queries)


def pandas_compare(bench: Bench, table: str, watch: Stopwatch) -> None:
    _in_own_process(watch, comparison.compare, bench.inputs.parquet(table), bench.inputs.output, None)


def pandas_compare_with_inner_folds(bench: Bench, table: str, watch: Stopwatch) -> None:
    _in_own_process(watch, comparison.compare, bench.inputs.parquet(table), bench.inputs.output, 3)


IN_WARM_SESSION: set[Run] = {
    *(bare_pass, bare_copy, fit, transform, mcbc_smote, smote, knn, compare),
    *(plain_recipe, plain_transform, xgboost_transform, lsh_smote),
}


def _resample(sampler: type, bench: Bench, table: str, watch: Stopwatch) -> None:
    rows = bench.read(table)
    with watch.phase():
        sampler(labelCol=LABEL).fitResample(rows).write.parquet(str(bench.inputs.output))


def _in_own_process(watch: Stopwatch, peer: Callable[..., None], *arguments: object) -> None:
    """Keeps the peer's memory out of our driver's figure. Starting and importing are not timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        watch.costs.update(pool.submit(_costs_of, peer, *arguments).result())


def _costs_of(peer: Callable[..., None], *arguments: object) -> dict[str, Cost]:
    watch = Stopwatch()
    peer(watch, *arguments)
    return watch.costs


def _on_executors(count: int, bench: Bench, table: str, watch: Stopwatch) -> None:
    """Spark gives a one-core executor one task, but its JVM and its Python worker still take a core each.

    So both jobs are timed again with each executor pinned to one core, as in a cluster's containers.
    """
    model = bench.model(fit, table)
    cluster = Bench(bench.inputs, f"local-cluster[{count},1,{_EXECUTOR_MEGABYTES}]")

    def time_both(rows: DataFrame, label: str) -> None:
        with watch.phase(f"transform{label}"):
            drain(model.transform(rows))
        cluster.clear_output()
        with watch.phase(f"smote{label}"):
            mcbc_spark.SMOTE(labelCol=LABEL).fitResample(rows).write.parquet(str(bench.inputs.output))

    try:
        # Several partitions, so that the warm-up reaches every executor.
        time_both(cluster.read(CREDIT).repartition(4 * count), ", warming up")
        time_both(cluster.read(table), "")
        _pin_executors()
        time_both(cluster.read(table), ", pinned")
    finally:
        spark_on(cluster.master).stop()


def _pin_executors() -> None:
    executors = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # a worker of an earlier session, which has just ended
            if "--executor-id" in process.cmdline():
                executors.append(process)
    for executor, core in zip(executors, sorted(os.sched_getaffinity(0))[: len(executors)], strict=True):
        for process in [executor, *executor.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                for thread in process.threads():
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, {core})
