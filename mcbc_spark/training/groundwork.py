"""What every method shares in one fit: the thinned rows, and the inner folds with what each may learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.errors import UsageError
from mcbc_spark.features.labels import Labels
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block, only, take
from mcbc_spark.kernels.draws import uniform
from mcbc_spark.kernels.folds import Fold, dealt_folds, forward_folds
from mcbc_spark.learners.base import Learner
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import LocalRows, Rows
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.thinning import fit_thinning, majority_budget

_VALIDATION_ROWS_A_CLASS = 200_000
_STOPPING_ROWS_A_CLASS = 20_000
_STOPPING_BYTES_A_CLASS = 2**24


@dataclass(frozen=True)
class InnerFold:
    population: Population
    validation: Rows
    """Real rows, of a bounded number."""
    stopping: Block


def training_population(
    work: Workspace, table: Table, labels: Labels, settings: Mapping[str, Any], learners: list[Learner], *, thin: bool
) -> Population:
    """Thin the table, and put what is left where the engine works."""
    if settings["weightCol"]:
        table = table.where(lambda block: block["weight"] > 0)
    require_both_classes(table, labels, "")
    rows, count = table.rows, int(table.counts.sum())
    if thin and (budget := majority_budget(table, settings.get("thinRows"))):
        work.step(f"Thinning {table.counts[0]:,} majority rows to about {budget:,}")
        thinning = fit_thinning(Population(table, labels, settings, None, for_training=True), budget)
        rows, count = thinning.apply(rows), budget + int(table.counts[1:].sum())
    byte_count = count * table.row_bytes
    large = count >= limits.SPARK_TRAINING_ROWS or byte_count > limits.WHOLE_TABLE_BYTES
    in_spark = work.chooses_spark(byte_count, large=large and all(one.works_in_spark(work) for one in learners))
    rows = work.on_spark(rows).materialise() if in_spark else LocalRows(rows.collect())
    return Population(table.with_rows(rows), labels, settings, work if in_spark else None, for_training=True)


def without_incomplete_rows(table: Table, labels: Labels) -> Table:
    """The paper's cleaning. A column with no values at all is no reason to drop a row."""
    filled = ~np.isnan(table.sample["values"]).all(axis=0)
    complete = table.where(lambda block: ~np.isnan(block["values"][:, filled]).any(axis=1))
    require_both_classes(complete, labels, ' with no missing value, which preset="paper" requires')
    return complete


def require_both_classes(table: Table, labels: Labels, condition: str) -> None:
    for name, count in zip(labels.names, table.counts.tolist(), strict=True):
        if count < 2:
            raise UsageError(
                f"The class {name!r} has {count} training row{'s' * (count != 1)}{condition}. "
                "At least 2 are needed, and a useful model needs dozens."
            )


def make_folds(table: Table, count: int, gap: float, purpose: str) -> list[Fold]:
    """Forward in time where the rows have one. Folds that lack a class to train on are left out."""
    sample = table.sample
    timed = "time" in sample
    folds = forward_folds(sample, count, gap) if timed else dealt_folds(sample, count, purpose)
    usable = [f for f in folds if len(np.unique(sample["class"][f.trains(sample)])) == 2 and f.validates(sample).any()]
    validated = np.any([fold.validates(sample) for fold in usable], axis=0)
    if not usable or len(np.unique(sample["class"][validated])) < 2:
        cause = "times (timeCol, timeGap)" if timed else "groups or distinct rows"
        raise UsageError(
            f"The rare rows have too few {cause} to train on some and validate on others. "
            "Add rare rows, or do without that column."
        )
    return usable


def inner_folds(population: Population, purpose: str = "inner") -> list[InnerFold]:
    """Folds come first: selection, neighbours and synthesis then see only a fold's training rows."""
    table, settings = population.table, population.settings
    folds = []
    for fold in make_folds(table, settings["numFolds"], settings["timeGap"], purpose):
        held_out = table.where(fold.validates)
        validation = _bounded(held_out, _VALIDATION_ROWS_A_CLASS)
        stopping = _bounded(held_out, min(_STOPPING_ROWS_A_CLASS, _STOPPING_BYTES_A_CLASS // table.row_bytes))
        folds.append(InnerFold(population.part(table.where(fold.trains)), validation, stopping.collect()))
    return folds


def _bounded(table: Table, rows_a_class: int) -> Rows:
    rates = np.minimum(1, rows_a_class / np.maximum(table.counts, 1))

    def draw(block: Block) -> Block:
        rate = rates[block["class"]]
        block = only(block, "key", "unit", "class", "values") | {"weight": block["weight"] / rate}
        return take(block, uniform(block["key"], "validation") < rate)

    return table.rows.map(draw)
