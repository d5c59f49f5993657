"""Which rows a fit trains on, and where they are kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcbc_spark.core.backend import LOCAL, Backend, Engine
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import uniform
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.encoding.learned import LearnedEncodings
from mcbc_spark.core.encoding.standardizer import fit_standardizer
from mcbc_spark.core.encoding.tree_features import TreeFeatures
from mcbc_spark.core.learners.base import Learner, TrainingSet
from mcbc_spark.core.learners.boosting import Boosting
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.recipe import Candidate
from mcbc_spark.errors import UsageError

_LEAST_MAJORITY_ROWS = 20_000
_MAJORITY_ROWS_PER_RARE_ROW = 10
_WORTHWHILE_CUT = 1.5
_UNIFORM_PART = 0.3
_PROBE = {"n_estimators": 25, "max_depth": 4, "learning_rate": 0.3, "max_delta_step": 0, "max_bin": 64}
_WORTHWHILE_PILOT_CUT = 2.5
_LEAST_PILOT_RARE_ROWS = 3_000


def usable_rows(data: Dataset, config: Config) -> Dataset:
    condition = ""
    if config.drop_incomplete_rows:  # A column with no values at all is no reason to drop a row.
        filled = ~np.isnan(data.sample.values).all(axis=0)
        condition = ' with no missing value, which preset="paper" requires'
        data = data.where(lambda batch: ~np.isnan(batch.values[:, filled]).any(axis=1))
    if data.has_weights:
        data = data.where(lambda batch: batch.weight > 0)
    for name, count in zip(data.labels.names, data.counts.tolist(), strict=True):
        if count < 2:
            raise UsageError(
                f"The class {name!r} has {count} training row{'s' * (count != 1)}{condition}. "
                "At least 2 are needed, and a useful model needs dozens."
            )
    return data


def training_rows(
    data: Dataset, encodings: LearnedEncodings, candidates: Sequence[Candidate], config: Config, engine: Engine
) -> tuple[Dataset, Backend]:
    rows, count = data.rows, int(data.counts.sum())
    budget = config.majority_rows or max(_LEAST_MAJORITY_ROWS, _MAJORITY_ROWS_PER_RARE_ROW * int(data.counts[1]))
    if config.negative_sampling and data.counts[0] > budget * (1 if config.majority_rows else _WORTHWHILE_CUT):
        engine.progress(f"Sampling about {budget:,} of {data.counts[0]:,} majority rows")
        rows, count = negative_sample(data, budget, config, encodings.label_free), budget + int(data.counts[1:].sum())
    data = replace(data, rows=rows)
    data = data.map(encodings.with_text_scores) if "texts" in data.sample else data
    data, backend = _placed(data, data.rows, count, [one.learner for one in candidates], engine)
    data.require_unchanged()
    return data, backend


def negative_sample(data: Dataset, budget: int, config: Config, encodings: Encodings | None = None) -> Rows:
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
        return batch.add(weight=batch.weight / chance).take(uniform(batch.key, "negative sampling") < chance)

    return rows.map(draw)


def pilot_rows(data: Dataset, learner: Learner, config: Config, engine: Engine) -> tuple[Dataset, Backend] | None:
    """A sample to try resampling on. None where all rows cost little more."""
    if not config.pilot_rows or data.counts.sum() < _WORTHWHILE_PILOT_CUT * config.pilot_rows:
        return None
    engine.progress(f"Trying resampling on about {config.pilot_rows:,} rows")
    rate = config.pilot_rows / data.counts.sum()
    most = np.maximum(rate * data.counts, [0, _LEAST_PILOT_RARE_ROWS])
    drawn = data.rows.at_most(most, data.counts, "pilot").add("weight", lambda batch: batch.weight * rate)
    return _placed(data, drawn, int(np.minimum(most, data.counts).sum()), [learner], engine)


def _placed(data: Dataset, rows: Rows, count: int, learners: list[Learner], engine: Engine) -> tuple[Dataset, Backend]:
    backend = engine.place(count, data.row_bytes, can_distribute=all(one.runs_on(engine.spark) for one in learners))
    return data.with_rows(backend.hold(rows, count * data.row_bytes)), backend
