"""The over-samplers' common course. A sampler says only who seeds, who partners, and how far."""

from dataclasses import dataclass, field

import numpy as np

from mcbc_spark.errors import UsageError
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import size
from mcbc_spark.kernels.elbow import nearest_centre
from mcbc_spark.kernels.interpolation import Interpolation
from mcbc_spark.neighbors.search import HasSearch, Search
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.params import Setting, flag, integer, real
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.sampling.allocation import allocate
from mcbc_spark.sampling.base import HasTarget, Plan, Sampler
from mcbc_spark.sampling.neighborhood import with_crowding, with_partners
from mcbc_spark.sampling.population import Population
from mcbc_spark.sampling.synthesis import Growth, Reach, Recipe


@dataclass
class Minority:
    """One class that is to grow. Each step adds columns to its rows."""

    population: Population
    index: int
    search: Search = field(default_factory=Search)
    notes: list[str] = field(default_factory=list)
    centres: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))

    def __post_init__(self) -> None:
        self.name = self.population.labels.names[self.index]
        self.count = int(self.population.table.counts[self.index])
        self.rows = self.population.rows_of(self.index)

    def locate(self) -> None:
        if self.count < 2 and not self.population.for_training:
            raise UsageError(
                f"The class {self.name!r} has {self.count} row, and a synthetic row needs two parents. "
                "Add rows, or use RandomOverSampler."
            )
        self.rows = self.population.space.locate(self.rows)

    def measure_crowding(self, neighbors: int, among: Table | None = None) -> None:
        table, space = among or self.population.table, self.population.space
        self.rows = self.population.settle(with_crowding(self.rows, self.count, table, space, neighbors, self.search))

    def keep_within(self, centres: np.ndarray) -> None:
        """Partners will share the nearest of these centres."""
        self.centres = centres
        self.rows = self.rows.add("cell", lambda block: nearest_centre(block["point"], centres))

    def partnered(self, neighbors: int) -> Rows:
        rows, available = with_partners(self.rows, self.count, neighbors, self.search, len(self.centres))
        if not available:
            self.notes.append(f"All rows of {self.name!r} are identical, so its new rows are copies.")
        elif available < neighbors:
            self.notes.append(
                f"{self.name!r} has few distinct rows, so {available} neighbours were used, not {neighbors}."
            )
        return self.population.settle(rows)

    def grow(
        self, seeds: Rows, count: int, weight_factor: float, interpolation: Interpolation, reach: Reach | None = None
    ) -> Growth:
        """Plan `count` rows from seeds in proportion to their `share`."""
        if count > limits.MAX_SYNTHETIC_ROWS:
            raise UsageError(
                f"{count:,} synthetic rows are past the limit of {limits.MAX_SYNTHETIC_ROWS:,}. Ask for fewer."
            )
        if not seeds.total(lambda block: block["share"].sum()) > 0:
            self.notes.append(f"No row of {self.name!r} meets this method's rule for seeds, so all of them seed.")
            seeds = seeds.add("share", lambda block: np.ones(size(block)))
        population = self.population
        if population.for_training and population.spark_work is None:
            remedy = 'Ask for fewer, or use engine="spark".'
            limits.require_room_on_driver(count * population.table.row_bytes, "The synthetic rows", remedy)
        recipe = Recipe(self.index, population.settings["seed"], population.slots, interpolation, reach, weight_factor)
        return Growth(allocate(seeds, count), self.rows, count, recipe)


class OverSampler(Sampler, HasTarget):
    def plan(self, population: Population) -> Plan:
        plan = Plan()
        for index, (count, weight_factor) in self._shortfalls(population).items():
            plan.growths.append(self._grow(population, index, count, weight_factor, plan.notes))
        if not plan.growths:
            plan.notes.append("No class is below its target, so no row was made.")
        return plan

    def _grow(self, population: Population, index: int, count: int, weight_factor: float, notes: list[str]) -> Growth:
        raise NotImplementedError

    def _shortfalls(self, population: Population) -> dict[int, tuple[int, float]]:
        """By class: rows to make, and the factor on their weight that meets the ratio in weighted counts."""
        rows, mass, ratio = population.table.counts, population.mass, self._value("ratio")
        if (counts := self._counts_by_class(population)) is not None:
            for index, count in counts.items():
                if count < rows[index] and population.share_of_whole == 1:
                    raise UsageError(
                        f"counts asks for {count:.0f} rows of {population.labels.names[index]!r}, which has "
                        f"{rows[index]:,}. An over-sampler removes none: ask for at least as many."
                    )
            return {at: (round(count - rows[at]), 1.0) for at, count in counts.items() if round(count - rows[at]) > 0}
        shortfalls = {}
        for index in np.flatnonzero(rows)[1:].tolist():
            missing = int(ratio * mass[0] + 1e-6) - mass[index]
            if missing > 0:
                # After thinning, fewer and heavier rows stand for the rows that the ratio asks for.
                count = int(ratio * rows[0] + 1e-6) - int(rows[index])
                count = count if count > 0 else int(rows[index])
                shortfalls[index] = count, float(missing / count / (mass[index] / rows[index]))
        return shortfalls


class HasInterpolation(HasSearch):
    numNeighbors = Setting(5, integer(1, 1000), "A row's partner is one of this many nearest rows of its class.")
    gapShape = Setting(1.0, real(0.05, 20), "The shape of w: 1 is uniform, less nears the parents, more their middle.")
    perFeatureRate = Setting(0.0, real(0, 1), "The chance that a feature draws its own w, leaving the line.")

    def _search(self) -> Search:
        return Search.of(self._settings())

    def _interpolation(self) -> Interpolation:
        return Interpolation(self._value("gapShape"), self._value("perFeatureRate"))


class InterpolatingSampler(OverSampler, HasInterpolation):
    standardize = Setting(True, flag, "False measures distances in the columns' own units, as imbalanced-learn does.")

    def _survey(self, minority: Minority) -> None:
        """Add what the other two steps go by: `crowding`, or a `cell` to keep partners in."""

    def _with_shares(self, minority: Minority, rows: Rows) -> Rows:
        """Who seeds."""
        return rows.add("share", lambda block: np.ones(size(block)))

    def _reach(self) -> Reach | None:
        """How far towards its partner a new row may lie."""
        return None

    def _grow(self, population: Population, index: int, count: int, weight_factor: float, notes: list[str]) -> Growth:
        minority = Minority(population, index, self._search(), notes)
        minority.locate()
        self._survey(minority)
        seeds = self._with_shares(minority, minority.partnered(self._value("numNeighbors")))
        return minority.grow(seeds, count, weight_factor, self._interpolation(), self._reach())
