"""Scores and times history features on two raw event logs, beside Spark's window functions."""

import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path
from threading import Timer
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score

from benchmarks import machine
from benchmarks.inputs import built, split
from benchmarks.peers.spark_windows import fit_on_windows, with_windows
from benchmarks.raw_tables import FLIGHTS, HANDBOOK, RawTable
from mcbc_spark import HistoryFeatures, MCBCClassifier

_TRAINED_ON, _LABELS_BEFORE = "TX_DATETIME < '2018-08-08'", "2018-08-01"
_WINDOWS = {"historyWindows": [1, 7, 30]}
_FEATURES = {
    "handbook": HANDBOOK.params | _WINDOWS | {"valueCols": ["TX_AMOUNT"]},
    "flights": FLIGHTS.params | _WINDOWS | {"valueCols": ["distance"], "entityCols": ["origin", "carrier"]},
}
_PATIENCE = 25
"""A peer is stopped once it has taken this many times as long as ours."""

Line = list[str]


def seconds_of(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def race(spark: SparkSession, name: str, ours: float, theirs: Callable[[], object]) -> Line:
    (stop := Timer(_PATIENCE * ours, spark.sparkContext.cancelAllJobs)).start()
    try:
        seconds, over = seconds_of(theirs), ""
    except Exception:
        if stop.is_alive():
            raise
        seconds, over = _PATIENCE * ours, "over "
    finally:
        stop.cancel()
    return [name, f"{ours:.1f} s", f"{over}{seconds:.1f} s", f"{over}{seconds / ours:.1f}x"]


def precision(table: RawTable, training: DataFrame, log: DataFrame, test: DataFrame) -> Line:
    model = MCBCClassifier(**table.params).fit(training)
    scored: Any = model.withHistory(log).transform(test).select(table.label, "positiveProbability").toPandas()
    found = average_precision_score(scored[table.label], scored.positiveProbability)
    return [f"Average precision on {table.name}, {len(scored):,} test rows", f"{found:.3f}", "", ""]


def quality(spark: SparkSession, logs: dict[str, DataFrame]) -> Iterator[Line]:
    """The book leaves out the cards that are known, on each test day, to be compromised."""
    log = logs["handbook"]
    frauds = log.where("TX_FRAUD = 1 AND TX_DATETIME >= '2018-07-25'").groupBy("CUSTOMER_ID")
    week = log.where("date(TX_DATETIME) BETWEEN '2018-08-08' AND '2018-08-14'")
    week = week.join(frauds.agg(F.min(F.to_date("TX_DATETIME")).alias("known")), "CUSTOMER_ID", "left")
    yield precision(
        HANDBOOK, log.where(_TRAINED_ON), log, week.where("known IS NULL OR datediff(TX_DATETIME, known) < 8")
    )
    log = logs["flights"]
    cut = pd.Series(log.select("sched_dep").toPandas()["sched_dep"]).quantile(0.7)  # type: ignore[index]
    later = log.where(f"sched_dep > '{cut + pd.Timedelta(hours=2)}'")
    yield precision(FLIGHTS, log.where(f"sched_dep <= '{cut}'"), log, later)


def features(spark: SparkSession, logs: dict[str, DataFrame]) -> Iterator[Line]:
    def ours(log: DataFrame, params: dict[str, Any]) -> None:
        machine.drain(HistoryFeatures(**params).transform(log))

    def theirs(log: DataFrame, params: dict[str, Any]) -> None:
        machine.drain(with_windows(log, params))

    for name, params in _FEATURES.items():
        for work in (ours, theirs):
            work(logs[name].limit(5_000), params)  # to warm up
        seconds = seconds_of(partial(ours, logs[name], params))
        yield race(spark, f"HistoryFeatures on {name}", seconds, partial(theirs, logs[name], params))


def fit(spark: SparkSession, logs: dict[str, DataFrame]) -> Iterator[Line]:
    log = logs["handbook"].where(_TRAINED_ON)
    seconds = seconds_of(partial(MCBCClassifier(**HANDBOOK.params).fit, log))
    yield race(spark, "fit on handbook", seconds, partial(fit_on_windows, log, _FEATURES["handbook"], _LABELS_BEFORE))


def growth(spark: SparkSession, logs: dict[str, DataFrame], path: Path) -> Iterator[Line]:
    """Ten times the customers and terminals, over the same days."""
    log, keys = logs["handbook"].where(_TRAINED_ON), [HANDBOOK.options["idCol"], *HANDBOOK.options["entityCols"]]
    if not path.exists():
        copies = (log.withColumns({name: F.col(name) * 10 + copy for name in keys}) for copy in range(10))
        noisy = F.round(F.col("TX_AMOUNT") * (1 + F.randn(0) / 20), 2)
        reduce(DataFrame.union, copies).withColumn("TX_AMOUNT", noisy).write.parquet(str(path))
    one, ten = (
        seconds_of(partial(MCBCClassifier(**HANDBOOK.params).fit, t)) for t in (log, spark.read.parquet(str(path)))
    )
    yield [
        "fit on ten times handbook, beside the log itself",
        f"{ten:.1f} s",
        f"{one:.1f} s",
        f"{ten / one:.1f}x the time",
    ]


def main() -> None:
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds raw/")
    machine.add_selection(parser, "--parts", ["quality", "features", "fit", "growth"])
    arguments = parser.parse_args()
    spark, work = machine.spark_on(machine.LOCAL), machine.work_folder(arguments)
    logs = {
        table.name: spark.read.parquet(str(built(work / table.name, partial(split, table.read(arguments.data), 4))))
        for table in (HANDBOOK, FLIGHTS)
    }
    parts: dict[str, Any] = {"quality": quality, "features": features, "fit": fit}
    parts["growth"] = partial(growth, path=work / "ten-handbooks")
    print(machine.markdown(["Work", "Ours", "Beside", "Ratio"], []))
    for line in (line for name in arguments.parts for line in parts[name](spark, logs)):
        print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
