"""From a method's plan to the rows that a learner trains on."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mcbc_spark.kernels.blocks import Block, only
from mcbc_spark.learners.base import Lesson
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.sampling.base import Plan
from mcbc_spark.sampling.population import Population


class Method(Protocol):
    def plan(self, population: Population) -> Plan: ...


@dataclass(frozen=True)
class NoResampling:
    def plan(self, population: Population) -> Plan:
        return Plan()


@dataclass(frozen=True)
class ClassWeights:
    """The rare rows together weigh as much as the others."""

    def plan(self, population: Population) -> Plan:
        factor, count = float(population.mass[0] / population.mass[1]), int(population.table.counts[1])
        return Plan(replaced={1: (population.table.of_class(1).add("weight", lambda b: b["weight"] * factor), count)})


def lesson_from(population: Population, plan: Plan) -> Lesson:
    """Step 4: each cluster becomes a class, and the minority the last one."""
    clusters, replaced = plan.clusters, list(plan.replaced)
    untouched = population.table.rows.filter(lambda block: ~np.isin(block["class"], replaced))
    parts = [untouched, *(rows for rows, _ in plan.replaced.values()), *(growth.rows() for growth in plan.growths)]

    def relabel(block: Block) -> Block:
        block = only(block, "key", "values", "class", "weight")
        if clusters:
            block["class"] = np.where(block["class"] == 0, clusters.of(block["values"]), len(clusters))
        return block

    rows = Rows.union_of([part.map(relabel) for part in parts]).materialise()
    classes = len(clusters) + 1 if clusters else len(population.table.counts)
    counts, mass = rows.class_totals(classes)
    # Learners want no gap in the labels, and thinning or a fold may have emptied a cluster.
    present = counts > 0
    renumbered = (np.cumsum(present) - 1).astype(np.int32)
    return Lesson(
        population, rows.add("class", lambda block: renumbered[block["class"]]), counts[present], mass[present]
    )
