"""The outer splits of a comparison. Test rows are real, and are never thinned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from mcbc_spark.errors import UsageError
from mcbc_spark.features.reading import Source, read_like
from mcbc_spark.features.table import Table
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.training.folds import make_folds


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    training: Callable[[], Table]
    test: Callable[[], Rows]


@dataclass(frozen=True)
class Splits:
    each: list[Split]
    description: str
    test_to_train: float
    fingerprint: int = 0
    """Of a test table."""
    warnings: list[str] = field(default_factory=list)


def make_splits(work: Workspace, source: Source, settings: Mapping[str, Any], test: DataFrame | None) -> Splits:
    count, repeats, roles, table = settings["folds"], settings["repeats"], source.scan.roles, source.table
    if repeats > 1 and (test is not None or roles.time):
        raise UsageError("Repeats need random folds: a test table and a split by time are the same each time.")
    if test is not None:
        return _given_split(table, read_like(work, source, test, settings))
    each = []
    for repeat in range(repeats):
        folds = make_folds(table, count, settings["timeGap"], f"outer {repeat}")
        for at, training in enumerate(table.parts([fold.trains for fold in folds])):
            each.append(Split(repeat, at, training, partial(table.rows.filter, folds[at].validates)))
    if roles.time:
        # On average a period is tested after half of the others have trained.
        return Splits(each, f"{len(each)} periods of {roles.time!r}, each tested after its past", 2 / (count + 1))
    kind = f"folds that keep each {roles.group!r} whole" if roles.group else "stratified folds"
    return Splits(each, f"{count} {kind}{f', repeated {repeats} times' * (repeats > 1)}", 1 / (count - 1))


def _given_split(table: Table, test: Rows) -> Splits:
    trained_on, tested = np.unique(table.sample["content"]), test.extent()[0]
    repeated = test.total(lambda block: int(np.isin(block["content"], trained_on).sum()))
    leak = f"At least {repeated:,} test rows have the features of a training row, which may flatter every method."
    return Splits(
        [Split(0, 0, lambda: table, lambda: test)],
        f"a test table of {tested:,} rows",
        tested / table.counts.sum(),
        test.fingerprint(),
        [leak] if repeated else [],
    )
