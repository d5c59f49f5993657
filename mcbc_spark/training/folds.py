"""Folds of a table, and the inner ones with what each may learn from."""

from dataclasses import dataclass

import numpy as np

from mcbc_spark.errors import UsageError
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block, only
from mcbc_spark.kernels.folds import Fold, dealt_folds, forward_folds
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.sampling.population import Population

_VALIDATION_ROWS_A_CLASS = 200_000
_STOPPING_ROWS_A_CLASS = 20_000
_STOPPING_BYTES_A_CLASS = 2**24
_MOST_PARTS = 10
_NEARLY_WHOLE_FROM_PARTS = 8


@dataclass(frozen=True)
class InnerFold:
    population: Population
    validation: Rows
    """Real rows, of a bounded number."""
    stopping: Block
    nearly_whole: bool
    """Whether it is the only fold, and holds out so little that its model can stand for one of all rows."""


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
    parts, needed = _parts_and_folds_needed(table.sample, settings["numFolds"], settings["enoughRareRows"])
    dealt = make_folds(table, parts, settings["timeGap"], purpose)
    chosen = dealt[:needed]
    nearly_whole = needed == 1 and parts >= _NEARLY_WHOLE_FROM_PARTS
    stopping_rows = min(_STOPPING_ROWS_A_CLASS, _STOPPING_BYTES_A_CLASS // table.row_bytes)

    def for_judging(block: Block) -> Block:
        # These rows also stand for those of the folds that are not fitted.
        return only(block, "key", "unit", "class", "values") | {"weight": block["weight"] * len(dealt) / len(chosen)}

    folds = []
    for fold, training in zip(chosen, table.parts([fold.trains for fold in chosen]), strict=True):
        held_out = table.rows.filter(fold.validates).map(for_judging)
        counts = held_out.class_totals(2)[0]
        validation, stopping = (
            held_out.at_most(most, counts, "validation") for most in (_VALIDATION_ROWS_A_CLASS, stopping_rows)
        )
        folds.append(InnerFold(population.part(training()), validation, stopping.collect(), nearly_whole))
    return folds


def _parts_and_folds_needed(sample: Block, least_parts: int, enough: int) -> tuple[int, int]:
    """With many rare rows (or groups with some), fewer and smaller folds validate on enough of them."""
    rare_units = len(np.unique(sample["unit"][sample["class"] == 1]))
    # No period can stand for the others: the latest, for one, may still lack labels.
    if not enough or rare_units <= enough or "time" in sample:
        return least_parts, least_parts
    parts = max(least_parts, min(_MOST_PARTS, rare_units // enough))
    return parts, -(-parts * enough // rare_units)
