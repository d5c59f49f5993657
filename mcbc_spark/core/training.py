"""Steps 4 to 6 for each candidate: relabel, resample and learn."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.rows import union_of
from mcbc_spark.core.ensemble import rare_class_wins
from mcbc_spark.core.learners.base import Predictor, TrainingSet
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.recipe import Candidate, Trained, Validated
from mcbc_spark.core.samplers.base import Plan
from mcbc_spark.core.selection.folds import InnerFold
from mcbc_spark.core.threads import cores, in_threads

# The final fit has more rows than a fold's, and so can use more rounds.
_MORE_ROUNDS = 1.15


@dataclass(frozen=True)
class _Job:
    candidate: Candidate
    prepared: Prepared
    fold: InnerFold | None = None
    rounds: int | None = None

    @property
    def is_shipped(self) -> bool:
        return self.fold is None or (self.fold.nearly_whole and self.candidate.learner.slow_to_refit)


@dataclass(frozen=True)
class _Outcome:
    trained: Trained | None
    """Only if it is shipped: the others would hold their rows in memory."""
    scores: Batch
    rounds: int | None
    seconds: float
    held_out: tuple[Predictor, Batch] | None


def train_on_folds(
    candidates: Sequence[Candidate], folds: Sequence[InnerFold], prepared: Sequence[Prepared]
) -> dict[Candidate, Validated]:
    jobs = [_Job(one, rows, fold) for one in candidates for fold, rows in zip(folds, prepared, strict=True)]
    outcomes, validated = iter(_run(jobs, side_by_side=True)), {}
    for candidate in candidates:
        fits = [next(outcomes) for _ in folds]
        rounds, shipped = [fit.rounds for fit in fits if fit.rounds], fits[0].trained if fits else None
        seconds, held_out = sum(fit.seconds for fit in fits), [fit.held_out for fit in fits if fit.held_out]
        validated[candidate] = Validated(concat(fit.scores for fit in fits), rounds, seconds, shipped, held_out)
    return validated


def refit(whole: Prepared, validated: Mapping[Candidate, Validated]) -> dict[Candidate, Trained]:
    jobs = [
        _Job(one, whole, rounds=round(_MORE_ROUNDS * np.mean(found.rounds)) if found.rounds else None)
        for one, found in validated.items()
        if not found.nearly_whole
    ]
    trained = {one: replace(found.nearly_whole, seconds=0.0) for one, found in validated.items() if found.nearly_whole}
    outcomes = _run(jobs, side_by_side=len(jobs) > cores())
    return trained | {job.candidate: found.trained for job, found in zip(jobs, outcomes, strict=True) if found.trained}


def _run(jobs: Sequence[_Job], *, side_by_side: bool) -> list[_Outcome]:
    """Small boosters gain more from a core each than from sharing all cores."""
    threaded, outcomes = {}, {}
    for at, job in enumerate(jobs):
        if side_by_side and job.prepared.backend.name == "local" and job.candidate.learner.shares_cores:
            threaded[at] = _planned(job)
        else:
            with nullcontext() if job.is_shipped else job.prepared.backend.scratch():
                outcomes[at] = _planned(job)[1]()
    largest_first = sorted(threaded, key=lambda at: -threaded[at][0])
    outcomes |= zip(largest_first, in_threads(lambda at: threaded[at][1](), largest_first, cores()), strict=True)
    return [outcomes[at] for at in range(len(jobs))]


def _planned(job: _Job) -> tuple[int, Callable[[], _Outcome]]:
    """Plans now, since the neighbour search sets thread counts for the whole process. Gives the fit's size and call."""
    started = time.monotonic()
    plan = job.candidate.sampler.plan(job.prepared)
    planning_seconds = time.monotonic() - started

    def train() -> _Outcome:
        started, fold = time.monotonic(), job.fold
        rows = training_set(job.prepared, plan)  # 4. Relabel, and 5. Resample
        predictor = job.candidate.learner.fit(rows, fold.early_stopping if fold else None, job.rounds)  # 6. Learn
        scores = predictor.predict(fold.validation).map(_scored).collect() if fold else Batch()
        seconds, minority_share = planning_seconds + time.monotonic() - started, rows.weights[-1] / rows.weights.sum()
        trained = Trained(job.prepared, plan, predictor, int(rows.counts.sum()), float(minority_share), seconds)
        held_out = (predictor, fold.early_stopping) if fold and predictor.sources else None
        return _Outcome(trained if job.is_shipped else None, scores, predictor.rounds, seconds, held_out)

    return (int(job.prepared.data.counts.sum()) + plan.synthetic_count) * len(plan.clusters or [0]), train


def training_set(prepared: Prepared, plan: Plan) -> TrainingSet:
    """Each majority cluster becomes a class and the minority the last one, which the synthetic rows then join."""
    clusters = plan.clusters

    def relabel(batch: Batch) -> Batch:
        label = np.where(batch.label == 0, clusters.of(batch.values), len(clusters)) if clusters else batch.label
        return batch.only("key", "values", "weight").add(label=label)

    parts = plan.real_rows(prepared.data.rows) + [made.rows() for made in plan.synthetic]
    rows = union_of([part.map(relabel) for part in parts]).cached()
    counts, weights = rows.class_totals(len(clusters) + 1 if clusters else len(prepared.data.counts))
    # Learners want no gap in the labels, and negative sampling or a fold may have emptied a cluster.
    present = counts > 0
    renumbered = (np.cumsum(present) - 1).astype(np.int32)
    return TrainingSet(prepared, rows.add("label", lambda b: renumbered[b.label]), counts[present], weights[present])


def _scored(batch: Batch) -> Batch:
    kept = batch.only("key", "fold_group", "label", "weight", "time")
    return kept.add(score=batch.probabilities[:, -1], flagged=rare_class_wins(batch.probabilities))
