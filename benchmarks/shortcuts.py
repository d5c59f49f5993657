"""Times the work with and without each size threshold and special path, on a generated table that takes it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from pyspark.sql import DataFrame, SparkSession

from benchmarks import machine
from mcbc_spark import ADASYN, SMOTE, HistoryFeatures, MCBCClassifier, TableEncoder, compare

_TABLES = {
    "small": (10_000, 12, 0.05),
    "narrow": (300_000, 30, 0.003),
    "long": (2_000_000, 30, 0.001),
    "many rare": (200_000, 12, 0.25),
    "broad": (10_000, 150, 0.03),
    "log": (500_000, 4, 0.01),
    "wide": (20_000, 1_000, 0.02),
}
"""Rows, columns and the rare share."""


def fit(table: DataFrame, **params: Any) -> str:
    return f" (AP {MCBCClassifier(**params).fit(table).summary.metrics['average_precision']:.3f})"


def folds(table: DataFrame) -> str:
    compare(table, methods=["none"], folds=3)
    return ""


def smote(table: DataFrame, **params: Any) -> str:
    SMOTE(**params).fitResample(table)
    return ""


def encode(table: DataFrame) -> str:
    """Of twelve categories, each with 64 one-hot slots."""
    levels = table.selectExpr(*(f"string(int(20 * x{at})) c{at}" for at in range(12)))
    machine.drain(TableEncoder().fit(levels).transform(levels))
    return ""


def history(table: DataFrame) -> str:
    stage = HistoryFeatures(entityCols=["card", "shop"], timeCol="x2", valueCols=["x3"], historyWindows=[0.1, 1])
    machine.drain(stage.transform(table.selectExpr("*", "int(1000 * x0) card", "int(100 * x1) shop")))
    return ""


def adasyn(table: DataFrame, **params: Any) -> str:
    ADASYN(engine="spark", **params).fitResample(table)
    return ""


@dataclass(frozen=True)
class Shortcut:
    name: str
    table: str
    work: Callable[..., str]
    params: dict[str, Any] = field(default_factory=dict)
    """These, and the `constants` below `mcbc_spark`, switch it off."""
    constants: dict[str, Any] = field(default_factory=dict)


def _off(name: str, table: str, work: Callable[..., str], constant: str, value: Any) -> Shortcut:
    return Shortcut(name, table, work, constants={constant: value})


SHORTCUTS = [
    Shortcut("Training in process", "narrow", fit, {"engine": "spark"}),
    Shortcut("Negative sampling", "narrow", fit, {"thinning": False}),
    _off("Reading a small table once", "small", folds, "core.limits.COLLECTED_BYTES", 1_430_000),
    _off("Counting duplicates by four columns", "long", fit, "spark.reading.scan._TELLING_COLUMNS", 10**6),
    _off("Cutting XGBoost's bins on a sample", "broad", fit, "core.booster._BIN_COMMON_ROWS", 10**9),
    _off("Fitting folds side by side", "small", fit, "core.learners.boosting.Boosting.shares_cores", False),
    _off("Sending few queries to the references", "narrow", adasyn, "core.limits.BROADCAST_BYTES", 0),
    Shortcut("The pilot comparison", "many rare", fit, {"auditionRows": 0}),
    Shortcut("Fewer folds for many rare rows", "many rare", fit, {"enoughRareRows": 0}),
    Shortcut("The IVF index", "many rare", smote, {"exactRows": 10**9}),
    Shortcut("Resampling in process", "many rare", smote, {"engine": "spark"}),
    _off("Sparse one-hot vectors", "many rare", encode, "spark.ml.table_encoder._SPARSE_FROM_INDICATORS", 10**6),
    _off("Sending a small log to the rows", "log", history, "core.limits.BROADCAST_BYTES", 0),
    _off("Screening a wide table's columns", "wide", fit, "core.encoding.screening._AFFORDABLE_VALUES", 10**15),
]


def table_in(spark: SparkSession, folder: Path, name: str, scale: float) -> DataFrame:
    """Rare rows lie apart in three of the columns."""
    (rows, columns, share), path = _TABLES[name], folder / f"shortcuts {name}"
    if not path.exists():
        labels = spark.range(int(rows * scale)).selectExpr("id", f"int(rand(0) < {share}) label")
        values = [f"randn({at + 1}) + {1.5 * (at < 3)}d * label x{at}" for at in range(columns)]
        labels.selectExpr("label", *values).write.parquet(str(path))
    return spark.read.parquet(str(path))


def timed(shortcut: Shortcut, table: DataFrame, runs: int, *, on: bool) -> str:
    """The median time."""
    seconds = []
    with ExitStack() as patches:
        for constant, value in () if on else shortcut.constants.items():
            patches.enter_context(patch(f"mcbc_spark.{constant}", value))
        for _ in range(runs):
            started = time.monotonic()
            quality = shortcut.work(table, **({} if on else shortcut.params))
            seconds.append(time.monotonic() - started)
            table.sparkSession.catalog.clearCache()
    return f"{median(seconds):.1f}{quality}"


def main() -> None:
    parser = machine.parser_with_work_folder(__doc__)
    machine.add_selection(parser, "--tables", _TABLES)
    machine.add_selection(parser, "--works", list(dict.fromkeys(one.work.__name__ for one in SHORTCUTS)))
    parser.add_argument("--runs", type=int, default=1, help="how often each is timed")
    arguments = parser.parse_args()
    spark, lines, usual = machine.spark_on(machine.LOCAL), [], {}
    for one in (one for one in SHORTCUTS if one.table in arguments.tables and one.work.__name__ in arguments.works):
        table = table_in(spark, machine.work_folder(arguments), one.table, arguments.scale)
        if (one.table, one.work) not in usual:
            timed(one, table, 1, on=True)  # to warm up
            usual[one.table, one.work] = timed(one, table, arguments.runs, on=True)
        without = timed(one, table, arguments.runs, on=False)
        lines.append([one.name, one.table, one.work.__name__, usual[one.table, one.work], without])
    print(machine.markdown(["Shortcut", "Table", "Work", "With (s)", "Without (s)"], lines))


if __name__ == "__main__":
    main()
