"""Fitting every method on every split, and measuring it on the split's test rows."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mcbc_spark.core.backend import Engine, log
from mcbc_spark.core.comparison.fold_results import Checkpoint, FoldResult
from mcbc_spark.core.comparison.splits import Split, Splits
from mcbc_spark.core.config import Config, Objective
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.fit import fit
from mcbc_spark.core.learners.base import Learner
from mcbc_spark.core.metrics.measure import measure
from mcbc_spark.core.metrics.significance import BOOTSTRAP_ROWS_A_CLASS
from mcbc_spark.core.recipe import Candidate, Fit, Recipe, candidates_of
from mcbc_spark.core.samplers.base import ClassWeights, NoResampling, Sampler
from mcbc_spark.core.samplers.catalog import SAMPLERS
from mcbc_spark.core.samplers.chain import Chain
from mcbc_spark.core.selection.thresholds import OperatingPoints
from mcbc_spark.core.summary import draw_picture
from mcbc_spark.errors import TableChanged, UsageError, first_line
from mcbc_spark.report.entries import GIVEN, Entry

_BYTES_A_SCORE = 40


def recipes_for(
    methods: Sequence[str], learners: Sequence[Learner], config: Config, own: Mapping[str, Config]
) -> dict[Entry, Recipe]:
    """`auto` is what `MCBCClassifier` ships. It shares its fits with `none` and `mcbc`.

    `own` has the configs of the samplers that do not follow the common one.
    """
    kinds, recipes = {"none": NoResampling, "weights": ClassWeights, **SAMPLERS}, {}

    def sampler(method: str) -> Sampler:
        steps = [kinds[name](own.get(name, config)) for name in method.split("+")]
        return Chain.of(config, steps) if len(steps) > 1 else steps[0]

    for learner in learners:
        each = {name: Candidate(name, sampler(name), learner) for name in ("none", "mcbc", *methods) if name != "auto"}
        for method in methods:
            recipes[method, learner.name] = (
                Recipe(each["none"], each["mcbc"]) if method == "auto" else Recipe(each[method])
            )
    return recipes


@dataclass(frozen=True)
class SplitRunner:
    splits: Splits
    recipes: Mapping[Entry, Recipe]
    given_scores: Sequence[str]
    config: Config
    engine: Engine

    def results(self, checkpoint: Checkpoint) -> Iterator[FoldResult]:
        entries = [*self.recipes, *((name, GIVEN) for name in self.given_scores)]
        started, computed, splits = time.monotonic(), 0, self.splits.each
        for number, split in enumerate(splits):
            places = {
                e: {"method": e[0], "classifier": e[1], "repeat": split.repeat, "fold": split.fold} for e in entries
            }
            results = {entry: result for entry in entries if (result := checkpoint.load(places[entry]))}
            seconds = (time.monotonic() - started) / max(computed, 1) * (len(splits) - number) * len(entries)
            self.engine.progress(
                f"Split {number + 1} of {len(splits)}" + f", about {_duration(seconds)} left" * bool(computed)
            )
            if waiting := [entry for entry in entries if entry not in results]:
                with self.engine.spark.scratch():
                    for entry, result in self._run(replace(split, test=split.test.cached()), waiting, places):
                        checkpoint.save(places[entry], result)
                        results[entry], computed = result, computed + 1
            yield from (results[entry] for entry in entries)

    def _run(
        self, split: Split, entries: list[Entry], places: Mapping[Entry, Any]
    ) -> Iterator[tuple[Entry, FoldResult]]:
        """All are fitted together. Only if that fails is each run alone, to find which of them does."""
        done, count = 0, split.test.extent()[0]
        try:
            trained = [entry for entry in entries if entry in self.recipes]
            recipes, quiet = [self.recipes[entry] for entry in trained], replace(self.engine, reports_steps=False)
            fits = dict(zip(trained, fit(split.training, recipes, self.config, quiet) if trained else [], strict=True))
            for entry in entries:
                row, scored, extras = (
                    self._scored(fits[entry], split, entry) if entry in fits else self._given(entry[0], split)
                )
                yield entry, self._measured(places[entry] | row, scored, extras, count)
                done += 1
        except TableChanged:
            raise
        except Exception as error:
            if len(entries) == 1:
                yield entries[0], _failed(places[entries[0]], error)
                return
            for entry in entries[done:]:
                yield from self._run(split, [entry], places)

    def _scored(self, fitted: Fit, split: Split, entry: Entry) -> tuple[dict[str, Any], Rows, dict[str, Any]]:
        ensemble, used = fitted.ensemble, candidates_of([fitted.recipe])
        row = {
            "threshold": np.nan if ensemble.threshold is None else ensemble.threshold,
            "training_rows": max(trained.rows for trained, _ in fitted.shipped),
            "minority_share": sum(trained.minority_share * weight for trained, weight in fitted.shipped),
            "seconds": sum(
                fits[one].seconds for fits in (fitted.validated, fitted.trained) for one in used if one in fits
            ),
        }
        if split.repeat or split.fold:  # The report quotes only the first split's resampling.
            return row, ensemble.score(split.test), {}
        prepared, plan = fitted.resampling()
        extras: dict[str, Any] = {
            "notes": [f"{'mcbc' if entry[0] == 'auto' else entry[0]}: {note}" for note in plan.notes]
        }
        illustrated = next((one for one in self.recipes if one[0] in ("mcbc", "auto")), list(self.recipes)[-1])
        if entry == illustrated:
            extras["picture"] = asdict(draw_picture(prepared, plan, ensemble))
            extras |= {"elbow": plan.clusters and asdict(plan.clusters.elbow), "left_out": prepared.distances.left_out}
        return row, ensemble.score(split.test), extras

    def _given(self, name: str, split: Split) -> tuple[dict[str, Any], Rows, dict[str, Any]]:
        """The user's scores get a threshold as ours do: the best F1's on the training rows."""
        at, sample = self.given_scores.index(name), split.training.sample
        weights = sample.weight / split.training.sample_rates[sample.label]
        threshold, _ = OperatingPoints.of(sample.given_scores[:, at], sample.label == 1, weights).choose(Objective())
        scored = split.test.map(
            lambda b: b.add(score=b.given_scores[:, at], flagged=b.given_scores[:, at] >= threshold)
        )
        return {"threshold": threshold, "training_rows": 0, "minority_share": np.nan, "seconds": 0.0}, scored, {}

    def _measured(self, row: dict[str, Any], scored: Rows, extras: dict[str, Any], count: int) -> FoldResult:
        with self.engine.spark.scratch():
            scored = scored.only("key", "fold_group", "score", "flagged", "label", "weight")
            if self.engine.name != "spark":  # Then a few million scores are not worth the metrics' five jobs.
                scored = scored.local_if_small(count * _BYTES_A_SCORE)
            result = FoldResult.measured(row, measure(scored := scored.cached()))
            if len(self.splits.each) == 1:
                drawn = scored.at_most(BOOTSTRAP_ROWS_A_CLASS, scored.class_totals(2)[0], "bootstrap").collect()
                result.arrays |= drawn.only("score", "label", "weight", "fold_group").columns
        return replace(result, extras=extras)


def _failed(place: dict[str, Any], error: Exception) -> FoldResult:
    cause = first_line(error)
    message = cause if isinstance(error, UsageError) else f"{type(error).__name__}: {cause}"
    log.warning("%s with %s failed on fold %d: %s", place["method"], place["classifier"], place["fold"], message)
    log.debug("The failure in full", exc_info=error)
    return FoldResult(place | {"error": message})


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
