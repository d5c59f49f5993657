"""Samplers in a row, each on the rows that the one before it leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from mcbc_spark.core import limits
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import position
from mcbc_spark.core.data.rows import Rows, union_of
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.encoding.standardizer import fit_standardizer
from mcbc_spark.core.prepared import Needs, Prepared
from mcbc_spark.core.samplers.base import Plan, Removed, Sampler
from mcbc_spark.core.samplers.cleaning import Cleaner, EditedNearestNeighbours, TomekLinks
from mcbc_spark.core.samplers.oversampling import SMOTE
from mcbc_spark.errors import UsageError

_COLUMNS = ("key", "values", "label", "weight", "feature_hash", "synthetic")


@dataclass(frozen=True)
class Chain(Sampler):
    steps: tuple[Sampler, ...] = ()
    title: str = ""

    searches_all_rows = True

    @classmethod
    def of(cls, config: Config, steps: list[Sampler]) -> "Chain":
        steps = [one for step in steps for one in (step.steps if isinstance(step, Chain) else [step])]
        if len(growing := [step.name for step in steps if step.adds_rows]) > 1:
            raise UsageError(
                f"{' and '.join(growing)} each add rows, and a synthetic row cannot be a parent. Keep one in the chain."
            )
        return cls(config, steps=tuple(steps))

    @property
    def name(self) -> str:
        return self.title or " + ".join(step.name for step in self.steps)

    @property
    def many_classes(self) -> bool:  # type: ignore[override]
        return all(step.many_classes for step in self.steps)

    @property
    def takes_real_rows(self) -> bool:  # type: ignore[override]
        return all(step.takes_real_rows for step in self.steps)

    @property
    def is_random(self) -> bool:  # type: ignore[override]
        return any(step.is_random for step in self.steps)

    @property
    def needs(self) -> Needs:
        return reduce(Needs.__or__, (step.needs for step in self.steps))

    def in_bag(self, bag: int) -> Self:
        return replace(self, steps=tuple(step.in_bag(bag) for step in self.steps))

    def plan(self, prepared: Prepared) -> Plan:
        data, plans = replace(prepared.data, rows=prepared.data.rows.map(_marked(False))), []
        for step in self.steps:
            plans.append(replace(step, in_chain=True).plan(self._prepared_for(step, prepared, data)))
            data = _after(plans[-1], data, prepared)
        return _combined(plans, data)

    def _prepared_for(self, step: Sampler, first: Prepared, data: Dataset) -> Prepared:
        """Every step measures distances on the scales of the original rows."""
        distances = first.distances
        if step.needs.distances and step.config != self.config and not step.config.select_features:
            distances = DistanceTransform(fit_standardizer(first.data, step.config))
        untouched = data.counts == first.data.counts
        whole_counts = np.where(untouched, first.whole_counts, np.rint(data.counts / first.share_of_whole).astype(int))
        return replace(first, data=data, distances=distances, whole_counts=whole_counts)


def smote_tomek(config: Config) -> Chain:
    return _smote_then(TomekLinks, "SMOTETomek", config)


def smote_enn(config: Config) -> Chain:
    return _smote_then(EditedNearestNeighbours, "SMOTEENN", config)


def _smote_then(cleaner: type[Cleaner], title: str, config: Config) -> Chain:
    config = replace(config, clean_classes=config.clean_classes or "all")
    return Chain(config, steps=(SMOTE(config), cleaner(config)), title=title)


def _marked(synthetic: bool) -> Callable[[Batch], Batch]:
    return lambda batch: batch.add(synthetic=np.full(len(batch), synthetic))


def _after(plan: Plan, data: Dataset, prepared: Prepared) -> Dataset:
    """The rows that a plan leaves, with a sample of them."""
    byte_count = plan.counts_after(data.counts).sum() * data.row_bytes
    if prepared.backend.name == "local":
        limits.require_room_on_driver(byte_count, "The chain's rows", 'Ask for fewer, or use engine="spark".')
    parts = plan.real_rows(data.rows) + [made.rows(prepared.backend).map(_marked(True)) for made in plan.synthetic]
    # Only a step that makes rows reads `passthrough`.
    columns = _COLUMNS if plan.synthetic else (*_COLUMNS, "passthrough")
    rows = union_of([part.only(*columns) for part in parts])
    after = data.with_rows(prepared.backend.hold(rows, byte_count))
    rates = np.minimum(1, np.bincount(data.sample.label).max() / np.maximum(after.counts, 1))
    sample = after.rows.filter(lambda batch: position(batch.key) < rates[batch.label]).collect()
    return replace(after, sample=sample, sample_rates=rates)


def _combined(plans: list[Plan], last: Dataset) -> Plan:
    """One plan, which leads from the original rows to the last step's."""
    classes, drawn = len(last.counts), sorted({label for plan in plans for label in plan.replaced})
    made_counts = last.rows.total(lambda batch: np.bincount(batch.label[batch["synthetic"]], minlength=classes))
    whole = Plan(
        clusters=next((plan.clusters for plan in plans if plan.clusters), None),
        notes=list(dict.fromkeys(note for plan in plans for note in plan.notes)),
        weighted=any(plan.weighted for plan in plans),
    )

    def left(label: int, synthetic: bool, *columns: str) -> Rows:
        rows = last.rows.filter(lambda batch: (batch.label == label) & (batch["synthetic"] == synthetic))
        return rows.only(*columns).add("count", lambda batch: np.ones(len(batch), dtype=np.int64)).cached()

    for label in drawn:
        whole.replaced[label] = left(label, False, *_COLUMNS), int(last.counts[label] - made_counts[label])
    for made in (made for plan in plans for made in plan.synthetic if made_counts[made.label]):
        intact = made.count == made_counts[made.label] and made.label not in drawn
        kept = left(made.label, True, "key", "label", "weight", "feature_hash")
        whole.synthetic.append(made if intact else replace(made, kept=(kept, int(made_counts[made.label]))))
    if removed := [plan.removed.rows for plan in plans if plan.removed]:
        real = union_of(removed).filter(lambda batch: ~batch["synthetic"] & ~np.isin(batch.label, drawn))
        whole.removed = found if (found := Removed.of(real, classes)).counts.any() else None
    return whole
