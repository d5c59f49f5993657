"""Scores and times `fit` beside CatBoost on raw tables, and times it on a million merchants with a text column."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from sklearn.metrics import average_precision_score

from benchmarks import machine
from benchmarks.peers.catboost_defaults import catboost_scores
from benchmarks.raw_tables import WITHOUT_HISTORY, RawTable
from mcbc_spark import MCBCClassifier

_ROWS, _MERCHANTS = 10_000_000, 1_000_000


def race(spark: SparkSession, table: RawTable, data: Path, work: Path, splits: int) -> Iterator[dict[str, Any]]:
    """Ours reads Parquet through Spark. CatBoost has the rows in memory, and its time includes scoring."""
    frame = table.read(data)
    target = (frame[table.label] == table.rare).to_numpy(int)
    features = frame.drop(columns=[table.label, *filter(None, [table.options.get("idCol")])])
    for split in range(splits):
        tested, path = (
            np.random.default_rng(split).random(len(frame)) < 0.3,
            str(work / f"{table.name}-{split}.parquet"),
        )
        frame[~tested].to_parquet(path, index=False)
        started = time.monotonic()
        model = MCBCClassifier(**table.params).fit(spark.read.parquet(path))
        seconds = time.monotonic() - started
        frame[tested].to_parquet(path, index=False)
        scored: Any = model.transform(spark.read.parquet(path)).select(table.label, "positiveProbability").toPandas()
        started = time.monotonic()
        theirs = catboost_scores(features, target, *(rows := (np.flatnonzero(~tested), np.flatnonzero(tested))))
        their_seconds, dated = time.monotonic() - started, features.select_dtypes("datetime").shape[1]
        with_times = catboost_scores(features, target, *rows, absolute_times=True) if dated else theirs
        yield {
            "table": table.name,
            "CatBoost (s)": their_seconds,
            "Ours (s)": seconds,
            "CatBoost": average_precision_score(target[tested], theirs),
            "With absolute times": average_precision_score(target[tested], with_times),
            "Ours": average_precision_score(scored[table.label] == table.rare, scored.positiveProbability),
            "Our summary": model.summary.metrics["average_precision"],
        }


def payments(spark: SparkSession, path: Path, rows: int) -> DataFrame:
    """One merchant in 200 is risky, and so is one word in 100."""
    if not path.exists():
        word = "concat('w', translate(string(int(rand({}) * 5000)), '0123456789', 'abcdefghij'))".format
        drawn = spark.range(0, rows, 1, 8).selectExpr(
            f"int(rand(0) * {rows * _MERCHANTS // _ROWS}) m",
            "exp(randn(1)) amount",
            *(f"{word(at)} w{at}" for at in (2, 3, 4)),
        )
        risk = "0.002 + 0.3 * int(m % 200 = 0) + 0.1 * int(w2 LIKE '%aa')"
        columns = [
            "concat('m', m) merchant",
            "amount",
            "concat_ws(' ', w2, w3, w4) note",
            f"int(rand(5) < {risk}) label",
        ]
        drawn.selectExpr(*columns).write.parquet(str(path))
    return spark.read.parquet(str(path))


def growth(spark: SparkSession, work: Path, rows: int) -> Iterator[list[str]]:
    for count in (rows // 10, rows):
        table = payments(spark, work / f"merchants-{count}", count)
        model = MCBCClassifier().fit(table)
        model.write().overwrite().save(str(saved := work / "merchants-model"))
        megabytes = sum(part.stat().st_size for part in saved.rglob("part-*")) / 1e6
        summary = model.summary
        figures = f"{summary.seconds:.1f}", f"{summary.metrics['average_precision']:.3f}", f"{megabytes:.1f}"
        yield [f"{count:,}", *figures, summary.columns.used["merchant"]]


def main() -> None:
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds raw/")
    parser.add_argument("--splits", type=int, default=3)
    machine.add_selection(parser, "--parts", [*WITHOUT_HISTORY, "growth"])
    arguments = parser.parse_args()
    spark, work = machine.spark_on(machine.LOCAL), machine.work_folder(arguments)
    MCBCClassifier().fit(payments(spark, work / "merchants-warm-up", 20_000))
    tables = [WITHOUT_HISTORY[name] for name in arguments.parts if name in WITHOUT_HISTORY]
    if results := [row for table in tables for row in race(spark, table, arguments.data, work, arguments.splits)]:
        means = pd.DataFrame(results).groupby("table", sort=False).mean()
        means.loc["Mean"] = means.mean()
        print(means.assign(Speed=means["CatBoost (s)"] / means["Ours (s)"]).round(3).to_string())
    if "growth" in arguments.parts:
        header = ["Rows", "fit (s)", "AP", "Model (MB)", "The merchant is read as"]
        print(machine.markdown(header, list(growth(spark, work, int(_ROWS * arguments.scale)))))


if __name__ == "__main__":
    main()
