"""Samplers that keep a given number of the larger classes' rows."""

from abc import abstractmethod

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.neighbors.search import build_index
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.samplers.allocation import allocate, lowest
from mcbc_spark.core.samplers.base import Plan, RowSelector, Sampler
from mcbc_spark.core.samplers.neighborhoods import nearest


class UnderSampler(Sampler):
    """Cuts each larger class to its target. A subclass says only which rows stay."""

    takes_real_rows = True

    @abstractmethod
    def choose(self, rows: Rows, label: int, count: int, prepared: Prepared, notes: list[str]) -> Rows:
        """`count` of the rows of one class, with a column `count`."""

    def plan(self, prepared: Prepared) -> Plan:
        data, plan, smallest = prepared.data, Plan(), _smallest_class(prepared)
        wanted = self.counts_wanted(prepared, grows=False) or dict.fromkeys(
            range(smallest), data.counts[smallest] / self.config.ratio
        )
        for label, count in wanted.items():
            if self.is_larger(label, kept := max(1, int(count + 1e-6)), prepared):
                chosen = self.choose(data.of_class(label), label, kept, prepared, plan.notes)
                local = prepared.backend.name == "local"
                plan.replaced[label] = chosen.local_if_small(kept * data.row_bytes) if local else chosen, kept
        return plan

    def is_larger(self, label: int, count: int, prepared: Prepared) -> bool:
        return count < prepared.data.counts[label]


class RandomUnderSampler(UnderSampler):
    """In training a row is drawn in proportion to its weight, and then weighs as a rare row does."""

    def is_larger(self, label: int, count: int, prepared: Prepared) -> bool:
        return count * _rare_row_weight(prepared) < prepared.class_sizes[label]

    def choose(self, rows: Rows, label: int, count: int, prepared: Prepared, notes: list[str]) -> Rows:
        if not prepared.for_training:
            rows = rows if self.in_chain else rows.only("key", "feature_hash", "label")
            return allocate(rows.add("share", lambda batch: np.ones(len(batch))).cached(), count, self.bag)
        drawn = allocate(rows.add("share", lambda batch: batch.weight).cached(), count, self.bag)
        weight = _rare_row_weight(prepared)
        return drawn.add("weight", lambda batch: batch["count"] * weight)


class NearMiss(RowSelector, UnderSampler):
    """Version 1: keeps the rows with the least mean distance to their nearest rare rows."""

    def choose(self, rows: Rows, label: int, count: int, prepared: Prepared, notes: list[str]) -> Rows:
        data, config, rare = prepared.data, self.config, _smallest_class(prepared)
        index = build_index(prepared.distances.points(data.of_class(rare)), config.selection_neighbors, [], config)
        if index.k < config.selection_neighbors:
            notes.append(f"{data.labels.names[rare]!r} has few rows, so {index.k} neighbours were used.")
        queries = prepared.distances.with_points(rows)
        if not (prepared.for_training or self.in_chain):
            queries = queries.only("key", "feature_hash", "label", "point")
        found = nearest(queries, int(data.counts[label]), index, int(data.counts[rare]), config, notes)

        def scored(batch: Batch) -> Batch:
            return batch.without("point", "distance").add(score=batch["distance"].mean(axis=1))

        return lowest(found.map(scored).cached(), count)


def _smallest_class(prepared: Prepared) -> int:
    return int(np.flatnonzero(prepared.data.counts)[-1])


def _rare_row_weight(prepared: Prepared) -> float:
    smallest = _smallest_class(prepared)
    return float(prepared.class_sizes[smallest] / prepared.data.counts[smallest])
