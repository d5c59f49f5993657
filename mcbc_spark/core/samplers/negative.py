"""Negative sampling: a weighted part of a large majority, chosen with the help of a small model."""

from dataclasses import replace

import numpy as np

from mcbc_spark.core.backend import LOCAL
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.encoding.label_free import label_free_encodings
from mcbc_spark.core.encoding.standardizer import fit_standardizer
from mcbc_spark.core.encoding.tree_features import TreeFeatures
from mcbc_spark.core.learners.base import TrainingSet
from mcbc_spark.core.learners.boosting import Boosting
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.samplers.base import Plan, Sampler
from mcbc_spark.errors import UsageError

_LEAST_MAJORITY_ROWS = 20_000
_MAJORITY_ROWS_PER_RARE_ROW = 10
_SAMPLER_SHARE, _AMPLE_MAJORITY_ROWS = 0.25, 100_000
_WORTHWHILE_CUT = 1.5
_UNIFORM_PART = 0.3
_PROBE = {"n_estimators": 25, "max_depth": 4, "learning_rate": 0.3, "max_delta_step": 0, "max_bin": 64}


class NegativeSampler(Sampler):
    takes_real_rows = True
    many_classes = False

    def plan(self, prepared: Prepared) -> Plan:
        data, ratio, plan = prepared.data, self.config.negative_ratio, Plan(weighted=True)
        if counts := self.counts_wanted(prepared, grows=False):
            if counts.keys() != {0}:
                raise UsageError(f"NegativeSampler keeps every rare row. Name only {data.labels.names[0]!r} in counts.")
            asked: int | None = max(1, round(counts[0]))
        else:
            asked = round(data.counts[1] / ratio) if ratio else None
        # An unknown learner may bear heavy rows less well than our regularised trees do, so it gets more.
        least = int(np.clip(data.counts[0] * _SAMPLER_SHARE, _LEAST_MAJORITY_ROWS, _AMPLE_MAJORITY_ROWS))
        if not (budget := majority_budget(data, asked, least)):
            plan.notes.append("The majority is already small enough, so every row was kept.")
            return plan
        encodings = None if prepared.for_training else label_free_encodings(data, data.time_column)
        # Its own draws, since the rows may be a negative sample already.
        drawn = negative_sample(data, budget, self.config, encodings, f"negative sampler {self.bag}").of_class(0)
        drawn = drawn.add("count", lambda batch: np.ones(len(batch), dtype=np.int64))
        if not (prepared.for_training or self.in_chain):
            drawn = drawn.only("key", "feature_hash", "label", "weight", "count")
        if not (kept := (drawn := drawn.cached()).extent()[0]):
            raise UsageError(f"No row of {data.labels.names[0]!r} was drawn. Ask for more than {budget}.")
        plan.replaced[0] = drawn, kept
        return plan


def majority_budget(data: Dataset, asked: int | None, least: int = _LEAST_MAJORITY_ROWS) -> int | None:
    """How many majority rows to keep, unless that would be all or, by default, most of them."""
    budget = asked or max(least, _MAJORITY_ROWS_PER_RARE_ROW * int(data.counts[1]))
    return budget if data.counts[0] > budget * (1 if asked else _WORTHWHILE_CUT) else None


def negative_sample(
    data: Dataset, budget: int, config: Config, encodings: Encodings | None = None, purpose: str = "negative sampling"
) -> Rows:
    """Keep about `budget` majority rows, most surely those that look rare, and weight them to stand for all.

    After Wang, Zhang and Wang (2021). A small model, trained on the sample, tells which rows look rare.
    """
    # The probe ranks the commonest levels itself, so it needs only the encodings that read no label.
    rows, encode = data.rows, encodings or Encodings()
    data = encode.applied_to(replace(data, rows=LocalRows(data.sample)))
    sample, rate = data.sample, budget / data.counts[0]
    features: dict[int | None, TreeFeatures] = {0: TreeFeatures.fit(data)}
    prepared = Prepared(data, LOCAL, DistanceTransform(fit_standardizer(data, config)), data.counts, {}, features)
    learner = Boosting(Config(seed=config.seed, xgboost_params=_PROBE, derived_pairs=0))
    probe = learner.fit(TrainingSet(prepared, LocalRows(sample), *sample.class_totals(2)))

    def interest(values: np.ndarray) -> np.ndarray:
        return np.sqrt(probe.probabilities(values)[:, 1].astype(np.float64))

    usual = float(interest(sample.values[sample.label == 0]).mean())

    def draw(batch: Batch) -> Batch:
        chance = rate * (_UNIFORM_PART + (1 - _UNIFORM_PART) * interest(encode(batch).values) / usual)
        chance = np.where(batch.label == 0, np.minimum(chance, 1), 1)
        return batch.add(weight=batch.weight / chance).take(uniform(batch.key, purpose) < chance)

    return rows.map(draw)
