"""Samplers that remove the rows which lie among another class."""

from abc import abstractmethod

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows, union_of
from mcbc_spark.core.neighbors.joins import anti_join, semi_join
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.samplers.base import Plan, Removed, RowSelector
from mcbc_spark.core.samplers.neighborhoods import Neighborhoods, labelled_points
from mcbc_spark.errors import UsageError

_CLASSES = {"not minority": slice(-1), "majority": slice(1), "not majority": slice(1, None), "all": slice(None)}


class Cleaner(RowSelector):
    searches_all_rows = True

    @abstractmethod
    def noise(self, points: Rows, counts: np.ndarray, prepared: Prepared, notes: list[str]) -> Rows:
        """The points that one pass removes."""

    def passes(self) -> int:
        return 1

    def cleaned_classes(self, counts: np.ndarray) -> list[int]:
        return np.flatnonzero(counts)[_CLASSES[self.config.clean_classes or "not minority"]].tolist()

    def plan(self, prepared: Prepared) -> Plan:
        before, points, plan, removed = prepared.data.counts, labelled_points(prepared), Plan(), list[Rows]()
        counts = before
        for _ in range(self.passes()):
            points = anti_join(points, removed[-1]).cached() if removed else points
            noise = self.noise(points, counts, prepared, plan.notes)
            found = Removed.of(noise, len(counts))
            if not found.counts.any():
                break
            counts = counts - found.counts
            removed.append(found.rows)
            # Past this point, a further pass would wear down a class that has become the smallest.
            left = counts[before > 0]
            if (left[:-1] < before[before > 0][-1]).any() or not left.all():
                break
        if not removed:
            plan.notes.append("No row met this method's rule, so none was removed.")
            return plan
        for emptied in np.flatnonzero((counts == 0) & (before > 0)):
            message = f"Cleaning removed every row of {prepared.data.labels.names[emptied]!r}."
            if prepared.for_training or self.in_chain:
                raise UsageError(f"{message} Use fewer neighbours, or leave that class out with cleanClasses.")
            plan.notes.append(message)
        plan.removed = Removed(union_of(removed).cached(), before - counts)
        return plan


class TomekLinks(Cleaner):
    """Two rows of different classes are a link if each is the other's nearest."""

    def noise(self, points: Rows, counts: np.ndarray, prepared: Prepared, notes: list[str]) -> Rows:
        neighborhoods, classes = Neighborhoods(points, counts, 1, self.config, notes), self.cleaned_classes(counts)

        def across_classes(queries: Rows) -> Rows:
            found = neighborhoods.of(queries).filter(lambda batch: batch["near_label"][:, 0] != batch.label)
            return found.add("partner", lambda batch: batch["near_identity"][:, 0])

        # Every link has an end outside the commonest class, so only those rows and their partners need a search.
        rare_ends = across_classes(points.filter(lambda batch: batch.label > 0))
        partners = rare_ends.map(lambda batch: Batch(identity=batch["partner"]))
        ends = rare_ends.union(across_classes(semi_join(points.of_class(0), partners, "identity")))
        asked = semi_join(ends, ends.map(lambda b: Batch(partner=b["identity"], answer=b["partner"])), "partner")
        return asked.filter(lambda batch: (batch["answer"] == batch["identity"]) & np.isin(batch.label, classes))


class EditedNearestNeighbours(Cleaner):
    """A row stays if all its neighbours, or the most of them, are of its class."""

    def passes(self) -> int:
        return self.config.max_iter

    def noise(self, points: Rows, counts: np.ndarray, prepared: Prepared, notes: list[str]) -> Rows:
        k, unanimous = self.config.selection_neighbors, self.config.kind_sel == "all"
        if k >= counts.sum():
            raise UsageError(f"{k} neighbours are asked for among {counts.sum()} rows. Ask for fewer, or add rows.")
        # Of two classes with as many votes, the lower label value wins.
        rank = np.argsort(np.argsort(prepared.data.labels.predictions))

        def outvoted(batch: Batch) -> np.ndarray:
            near = batch["near_label"]
            if unanimous:
                return ((near != batch.label[:, None]) & (near >= 0)).any(axis=1)
            votes = np.column_stack([(near == near[:, [at]]).sum(axis=1) for at in range(near.shape[1])])
            strength = np.where(near >= 0, votes * len(rank) - rank[near], 0)
            winner = near[np.arange(len(near)), strength.argmax(axis=1)]
            return (winner != batch.label) & (winner >= 0)

        neighborhoods = Neighborhoods(points, counts, k, self.config, notes)
        return neighborhoods.of(neighborhoods.maybe_mixed(self.cleaned_classes(prepared.data.counts))).filter(outvoted)
