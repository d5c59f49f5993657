"""What every method in one fit starts from: the thinned rows, in the engine's place."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mcbc_spark.errors import UsageError
from mcbc_spark.features.labels import Labels
from mcbc_spark.features.table import Table
from mcbc_spark.learners.base import Learner
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.threads import cores
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.population import Population
from mcbc_spark.training.thinning import fit_thinning, majority_budget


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
    large = byte_count > limits.SPARK_TRAINING_BYTES or (count >= limits.SPARK_TRAINING_ROWS and work.slots > cores())
    in_spark = work.chooses_spark(byte_count, large=large and all(one.works_in_spark(work) for one in learners))
    rows = work.on_spark(rows).materialise() if in_spark else rows.gathered(byte_count)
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
