"""Step 8: from out-of-fold scores to the mix of methods, its calibration and its threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scipy.special import expit

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.calibration import Sigmoid, fit_sigmoid
from mcbc_spark.kernels.thresholds import Aim, OperatingPoints
from mcbc_spark.training.attempts import Attempt
from mcbc_spark.training.ensemble import Ensemble, Member
from mcbc_spark.training.mixing import Mix
from mcbc_spark.training.search import unseen_by_search


@dataclass
class Decision:
    ensemble: Ensemble
    mix: dict[str, float]
    out_of_fold: Block = field(default_factory=dict)
    """With the mix's `score`, and `flagged`. Empty where no folds were fitted."""
    points: OperatingPoints | None = None
    warning: str | None = None


def decide_by_argmax(name: str, attempt: Attempt) -> Decision:
    """As published: the learner's own probabilities, and its most probable class."""
    ensemble = Ensemble([Member(name, 1.0, Sigmoid(), attempt.final())], None)
    if not (rows := attempt.out_of_fold):
        return Decision(ensemble, {name: 1.0})
    points = OperatingPoints.of(rows["score"], rows["class"] == 1, rows["weight"])
    return Decision(ensemble, {name: 1.0}, rows | {"flagged": rows["wins"]}, points)


def decide(attempts: Mapping[str, Attempt], aim: Aim, searched: Mapping[str, Attempt] | None = None) -> Decision:
    """Of two attempts, the first must earn its share; so must the `searched` ones, together.

    One with no share is not fitted again.
    """
    rows = next(iter(attempts.values())).out_of_fold
    mix = Mix.of({name: one.out_of_fold for name, one in attempts.items()})
    if searched:
        team = [Mix.of_one(name, one.out_of_fold) for name, one in searched.items()]
        mix = mix.challenged(Mix.weighted(team, [1 / len(team)] * len(team)), rows, ~unseen_by_search(rows))
    rare, weights = rows["class"] == 1, rows["weight"]
    overall = Sigmoid() if max(mix.shares.values()) == 1 else fit_sigmoid(expit(mix.log_odds), rare, weights)
    probabilities = expit(overall.slope * mix.log_odds + overall.intercept)
    points = OperatingPoints.of(probabilities, rare, weights)
    threshold, warning = points.choose(aim)
    members = [
        Member(name, mix.shares[name], mix.sigmoids[name].then(overall), one.final())
        for name, one in {**attempts, **(searched or {})}.items()
        if mix.shares[name]
    ]
    shares = {name: share for name, share in mix.shares.items() if share or name in attempts}
    judged = rows | {"score": probabilities, "flagged": probabilities >= threshold}
    return Decision(Ensemble(members, threshold), shares, judged, points, warning)
