"""Step 7: from out-of-fold scores to the blend of candidates, its calibration and its threshold."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.numeric import assured_total, row_log_loss
from mcbc_spark.core.recipe import Candidate, Decision, Recipe, Validated, candidates_of
from mcbc_spark.core.selection.calibration import PlattScaling, fit_platt
from mcbc_spark.core.selection.thresholds import OperatingPoints

PILOT_GAIN = 0.02
"""Of the log loss. What resampling adds shrinks as the rows grow, while its model costs several plain ones."""
_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)


def decide(recipe: Recipe, validated: Mapping[Candidate, Validated], config: Config) -> Decision:
    rows = validated[recipe.baseline].out_of_fold
    if not config.calibrate:  # As published: the learner's own probabilities, and its most probable class.
        points = OperatingPoints.of(rows.score, rows.label == 1, rows.weight) if rows else None
        return Decision({recipe.baseline: 1.0}, {recipe.baseline: PlattScaling()}, None, rows, points)
    weights, scalings, log_odds = blend(recipe, validated)
    rare = rows.label == 1
    overall = PlattScaling() if max(weights.values()) == 1 else fit_platt(expit(log_odds), rare, rows.weight)
    score = expit(overall.slope * log_odds + overall.intercept)
    points = OperatingPoints.of(score, rare, rows.weight)
    threshold, warning = points.choose(config.objective)
    calibrations = {one: scaling.then(overall) for one, scaling in scalings.items() if weights[one]}
    return Decision(
        weights, calibrations, threshold, rows.add(score=score, flagged=score >= threshold), points, warning
    )


def blend(
    recipe: Recipe, validated: Mapping[Candidate, Validated]
) -> tuple[dict[Candidate, float], dict[Candidate, PlattScaling], np.ndarray]:
    """Each candidate's weight and Platt scaling, and their log-odds together out of fold."""
    calibrated = {one: _calibrated(validated[one]) for one in candidates_of([recipe])}
    rows = validated[recipe.baseline].out_of_fold
    weights = {recipe.baseline: 1.0}
    log_odds = calibrated[recipe.baseline][1]
    everywhere = np.ones(len(rows), dtype=bool)
    challenges: list[tuple[Sequence[Candidate], np.ndarray]] = [
        ([recipe.challenger] if recipe.challenger else [], everywhere),
        (recipe.team, ~recipe.held_out(rows) if recipe.held_out else everywhere),
    ]
    for team, among in (challenge for challenge in challenges if challenge[0]):
        theirs = np.mean([calibrated[one][1] for one in team], axis=0)
        won = blend_weight(theirs[among], log_odds[among], rows.take(among))
        weights = dict.fromkeys(team, won / len(team)) | {one: weight * (1 - won) for one, weight in weights.items()}
        log_odds = won * theirs + (1 - won) * log_odds
    return weights, {one: scaling for one, (scaling, _) in calibrated.items()}, log_odds


def passes_pilot(challenger: Validated, baseline: Validated) -> bool:
    return blend_weight(_calibrated(challenger)[1], _calibrated(baseline)[1], baseline.out_of_fold, PILOT_GAIN) > 0


def blend_weight(challenger: np.ndarray, baseline: np.ndarray, rows: Batch, least_gain: float = 0.0) -> float:
    """The weight at which log loss most surely falls; 0 unless that fall passes `least_gain`, as a part of the loss."""
    rare = rows.label == 1
    before = row_log_loss(baseline, rare)
    groups = np.unique(rows.fold_group, return_inverse=True)[1]

    def assured_gain(weight: float) -> float:
        after = row_log_loss(weight * challenger + (1 - weight) * baseline, rare)
        return assured_total((before - after) * rows.weight, groups)

    best = max(_WEIGHTS, key=assured_gain)
    return best if assured_gain(best) > least_gain * (rows.weight @ before) else 0.0


def _calibrated(validated: Validated) -> tuple[PlattScaling, np.ndarray]:
    rows = validated.out_of_fold
    scaling = fit_platt(rows.score, rows.label == 1, rows.weight)
    return scaling, scaling.log_odds(rows.score)
