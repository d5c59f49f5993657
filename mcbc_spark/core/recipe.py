"""What `fit` is asked for, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Mask
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.ensemble import Ensemble, Member
from mcbc_spark.core.learners.base import Learner, Predictor
from mcbc_spark.core.prepared import Needs, Prepared
from mcbc_spark.core.samplers.base import NoResampling, Plan, Sampler
from mcbc_spark.core.samplers.mcbc import MCBCSMOTE
from mcbc_spark.core.selection.calibration import PlattScaling
from mcbc_spark.core.selection.folds import FoldPlan
from mcbc_spark.core.selection.thresholds import OperatingPoints


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sampler with a learner. Recipes that hold the same object share its fits."""

    name: str
    sampler: Sampler
    learner: Learner


@dataclass(frozen=True)
class Recipe:
    """The candidates of one model. The challenger, and then the team, get only the weight that they earn."""

    baseline: Candidate
    challenger: Candidate | None = None
    team: tuple[Candidate, ...] = ()
    held_out: Mask | None = None
    """Rows that played no part in choosing the team. Scores are reported on them."""

    def after(self, pilot: "Pilot | None") -> "Recipe":
        return replace(self, challenger=None) if pilot and not pilot.passed else self


def mcbc_recipe(config: Config, learner: Learner) -> Recipe:
    """What `MCBCClassifier` ships."""
    mcbc = Candidate("mcbc", MCBCSMOTE(config), learner)
    return Recipe(Candidate("none", NoResampling(config), learner), mcbc) if config.mix else Recipe(mcbc)


def candidates_of(recipes: Iterable[Recipe]) -> list[Candidate]:
    return list(dict.fromkeys(one for r in recipes for one in (r.challenger, r.baseline, *r.team) if one))


def needs_of(candidates: Iterable[Candidate]) -> Needs:
    return reduce(Needs.__or__, (one.sampler.needs | one.learner.needs for one in candidates))


@dataclass(frozen=True)
class Trained:
    """One fit of a candidate."""

    prepared: Prepared
    plan: Plan
    predictor: Predictor
    rows: int
    """Real and synthetic."""
    minority_share: float
    seconds: float


@dataclass(frozen=True)
class Validated:
    """A candidate's fits on the inner folds."""

    out_of_fold: Batch
    """Real rows with their `score`, and `flagged` where the rare class is the most probable. All in one order."""
    rounds: list[int]
    seconds: float
    nearly_whole: Trained | None
    """A fold's fit that is shipped in place of one on all rows."""
    held_out: Sequence[tuple[Predictor, Batch]] = ()
    """Each fold's predictor, if it has contributions, with some of the rows that it did not train on."""


@dataclass(frozen=True)
class Pilot:
    """A challenger's trial on a sample."""

    challenger: Candidate
    prepared: Prepared
    validated: dict[Candidate, Validated]
    passed: bool


@dataclass(frozen=True)
class Decision:
    weights: dict[Candidate, float]
    calibrations: dict[Candidate, PlattScaling]
    """Of the candidates that have weight."""
    threshold: float | None = None
    out_of_fold: Batch = field(default_factory=Batch)
    """With the blend's `score` and `flagged`. Empty where no folds were fitted."""
    points: OperatingPoints | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Fit:
    """A recipe's model, and the evidence for it."""

    recipe: Recipe
    pilot: Pilot | None
    decision: Decision
    folds: FoldPlan
    encodings: Encodings
    whole: Prepared
    validated: dict[Candidate, Validated]
    trained: dict[Candidate, Trained]

    @property
    def ensemble(self) -> Ensemble:
        weights, calibrations = self.decision.weights, self.decision.calibrations.items()
        members = [
            Member(one.name, weights[one], scaling, self.trained[one].predictor) for one, scaling in calibrations
        ]
        return Ensemble(members, self.decision.threshold, self.encodings)

    @property
    def shipped(self) -> list[tuple[Trained, float]]:
        """The members' fits, with their weights."""
        return [(self.trained[one], self.decision.weights[one]) for one in self.decision.calibrations]

    def reported(self, rows: Batch) -> Batch:
        return rows.take(self.recipe.held_out(rows) if self.recipe.held_out else np.ones(len(rows), dtype=bool))

    def resampling(self) -> tuple[Prepared, Plan]:
        """What the recipe's sampler did or, if it has no weight, would have done."""
        if self.pilot and not self.pilot.passed:
            return self.pilot.prepared, self.pilot.challenger.sampler.plan(self.pilot.prepared)
        candidate = self.recipe.challenger or self.recipe.baseline
        if trained := self.trained.get(candidate) or self.validated[candidate].nearly_whole:
            return trained.prepared, trained.plan
        return self.whole, candidate.sampler.plan(self.whole)
