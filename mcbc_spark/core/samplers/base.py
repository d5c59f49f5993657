"""The interface of a sampler, and the two that make no row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from mcbc_spark.core.clustering import Clusters
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.neighbors.joins import anti_join
from mcbc_spark.core.prepared import Needs, Prepared
from mcbc_spark.core.samplers.synthesis import Synthetic
from mcbc_spark.errors import UsageError, suggest


@dataclass(frozen=True)
class Removed:
    """Real rows to leave out. Rows of one class with equal features are either all among them, or none is."""

    rows: Rows
    counts: np.ndarray

    @classmethod
    def of(cls, rows: Rows, classes: int) -> "Removed":
        rows = rows.only("key", "label", "feature_hash", "synthetic").cached()
        return cls(rows, np.zeros(classes, int) + rows.total(lambda batch: np.bincount(batch.label, minlength=classes)))


@dataclass
class Plan:
    """What a sampler does to a dataset: rows made, rows kept, and new labels."""

    synthetic: list[Synthetic] = field(default_factory=list)
    replaced: dict[int, tuple[Rows, int]] = field(default_factory=dict)
    """By class: the rows that stand in for all its rows, and how many they are. Each has a `count` of times."""
    removed: Removed | None = None
    """From classes that are not replaced."""
    weighted: bool = False
    """Whether a resampled table needs the new `weight` of the rows in `replaced`."""
    clusters: Clusters | None = None
    """The majority's new classes."""
    notes: list[str] = field(default_factory=list)

    @property
    def synthetic_count(self) -> int:
        return sum(made.kept_count for made in self.synthetic)

    def counts_after(self, before: np.ndarray) -> np.ndarray:
        after = np.array([self.replaced[at][1] if at in self.replaced else rows for at, rows in enumerate(before)])
        for made in self.synthetic:
            after[made.label] += made.kept_count
        return after - self.removed.counts if self.removed else after

    def real_rows(self, before: Rows) -> list[Rows]:
        """Those that are kept, in parts."""
        replaced = list(self.replaced)
        others = before.filter(lambda batch: ~np.isin(batch.label, replaced))
        others = anti_join(others, self.removed.rows) if self.removed else others
        return [others, *(rows for rows, _ in self.replaced.values())]

    def keep_cached(self) -> None:
        """A lazy result needs its base rows and parents, but nothing that led to them."""
        needed = [rows for made in self.synthetic for rows in (made.base_rows, made.parents)]
        needed += [kept[0] for kept in (*self.replaced.values(), *(made.kept for made in self.synthetic)) if kept]
        for rows in needed + ([self.removed.rows] if self.removed else []):
            rows.keep_cached()


@dataclass(frozen=True)
class Sampler(ABC):
    config: Config
    bag: int = 0
    """Each bag draws other rows."""
    in_chain: bool = False
    """Whether another sampler may read the rows that this one keeps."""

    many_classes: ClassVar[bool] = True
    takes_real_rows: ClassVar[bool] = False
    """Whether it only keeps or copies rows, and so makes no value."""
    adds_rows: ClassVar[bool] = False
    is_random: ClassVar[bool] = True
    searches_all_rows: ClassVar[bool] = False
    """Whether its work grows with all rows, and not only with the rare ones."""

    @property
    def name(self) -> str:
        return type(self).__name__

    def in_bag(self, bag: int) -> Self:
        return replace(self, bag=bag)

    @property
    def needs(self) -> Needs:
        return Needs(distances=not self.takes_real_rows)

    @abstractmethod
    def plan(self, prepared: Prepared) -> Plan:
        """Decide which rows to make or keep. They are made only when they are asked for."""

    def counts_wanted(self, prepared: Prepared, *, grows: bool) -> dict[int, float] | None:
        """The user's `counts` by class, scaled down for a fold. None where a ratio is wanted."""
        if self.config.counts is None:
            return None
        labels, by_class = prepared.data.labels, {}
        for value, count in self.config.counts.items():
            if (index := labels.index_of(value)) is None:
                raise UsageError(f"counts names {value!r}, which is no label value. {suggest(value, labels.names)}")
            if not isinstance(count, int) or count < 1:
                raise UsageError(f"counts asks for {count!r} rows of {value!r}. Give a whole number above 0.")
            if (rows := prepared.whole_counts[index]) != count and (rows > count) == grows:
                limit = (
                    "over-sampler removes none: ask for at least"
                    if grows
                    else "under-sampler adds none: ask for at most"
                )
                raise UsageError(f"counts asks for {count} rows of {value!r}, which has {rows:,}. An {limit} as many.")
            by_class[index] = count * prepared.share_of_whole
        return by_class


class RowSelector(Sampler):
    """Keeps or removes real rows, by their distances."""

    takes_real_rows = True
    is_random = False

    @property
    def needs(self) -> Needs:
        return Needs(distances=True)


class NoResampling(Sampler):
    takes_real_rows = True

    def plan(self, prepared: Prepared) -> Plan:
        return Plan()


class ClassWeights(Sampler):
    """The rare rows together weigh as much as the others."""

    takes_real_rows = True

    def plan(self, prepared: Prepared) -> Plan:
        data, factor = prepared.data, float(prepared.class_sizes[0] / prepared.class_sizes[1])
        return Plan(replaced={1: (data.of_class(1).add("weight", lambda b: b.weight * factor), int(data.counts[1]))})
