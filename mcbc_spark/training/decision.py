"""Step 8: from out-of-fold scores to the mix of methods, its calibration and its threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.kernels.calibration import Sigmoid, fit_sigmoid, row_log_loss
from mcbc_spark.kernels.thresholds import Aim, OperatingPoints
from mcbc_spark.training.attempts import Attempt
from mcbc_spark.training.ensemble import Ensemble, Member

_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
_STANDARD_ERRORS_TO_EARN = 1.0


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
    ensemble = Ensemble([Member(name, 1.0, Sigmoid(), attempt.predictors[0])], None)
    if not (rows := attempt.out_of_fold):
        return Decision(ensemble, {name: 1.0})
    points = OperatingPoints.of(rows["score"], rows["class"] == 1, rows["weight"])
    return Decision(ensemble, {name: 1.0}, rows | {"flagged": rows["wins"]}, points)


def decide(attempts: Mapping[str, Attempt], aim: Aim) -> Decision:
    """With two attempts, the first must earn its share from the second. One with no share is not fitted again."""
    rows = next(iter(attempts.values())).out_of_fold
    rare, weights = rows["class"] == 1, rows["weight"]
    sigmoids = {name: fit_sigmoid(one.out_of_fold["score"], rare, weights) for name, one in attempts.items()}
    log_odds = [sigmoids[name].log_odds(one.out_of_fold["score"]) for name, one in attempts.items()]
    shares = [1.0] if len(attempts) == 1 else [share := earned_share(log_odds[0], log_odds[1], rows), 1 - share]
    mixed = np.dot(shares, log_odds)
    overall = fit_sigmoid(expit(mixed), rare, weights)
    probabilities = expit(overall.slope * mixed + overall.intercept)
    points = OperatingPoints.of(probabilities, rare, weights)
    threshold, warning = points.choose(aim)
    mix, members = dict(zip(attempts, shares, strict=True)), []
    for name in filter(mix.get, mix):
        own = sigmoids[name]
        sigmoid = replace(
            own, slope=overall.slope * own.slope, intercept=overall.slope * own.intercept + overall.intercept
        )
        predictors = attempts[name].predictors
        members += [Member(name, mix[name] / len(predictors), sigmoid, predictor) for predictor in predictors]
    judged = rows | {"score": probabilities, "flagged": probabilities >= threshold}
    return Decision(Ensemble(members, threshold), mix, judged, points, warning)


def earned_share(challenger: np.ndarray, incumbent: np.ndarray, rows: Block) -> float:
    """The challenger's share at which log loss most surely falls; 0 if no fall stands out from the noise."""
    rare = rows["class"] == 1
    before = row_log_loss(incumbent, rare)
    assured = [
        assured_gain(before - row_log_loss(share * challenger + (1 - share) * incumbent, rare), rows)
        for share in _SHARES
    ]
    return _SHARES[int(np.argmax(assured))]


def assured_gain(row_gains: np.ndarray, rows: Block) -> float:
    """The weighted total, less its standard error. A unit's rows count as one observation."""
    gains = np.bincount(np.unique(rows["unit"], return_inverse=True)[1], row_gains * rows["weight"])
    return float(gains.sum() - _STANDARD_ERRORS_TO_EARN * gains.std() * np.sqrt(len(gains)))
