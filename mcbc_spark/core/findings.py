"""From a table's counts and a model's profile to what is broken and what has drifted."""

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtri

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.model import Model
from mcbc_spark.core.profile import UNIT_FACTOR, FeatureProfile, LevelProfile, NumberProfile, Profile
from mcbc_spark.core.reasons import inputs_of
from mcbc_spark.errors import UsageError
from mcbc_spark.report.check import CheckResult
from mcbc_spark.report.facts import BROKEN, DRIFTED, FINE, Histogram
from mcbc_spark.report.wording import share

NO_PROFILE = "This model was saved in format 1, so it has no profile to check a table against. Train it again."
LEAST_ROWS = 100
"""Fewer rows are never called broken."""
_CHANCE = 1e-6
"""That of a finding in a clean column. It is small, since a table has many columns and is checked every day."""
_LEAST_LOSS, _MOST_LOSS = 0.3, 0.9
_DRIFTED_PSI = 0.2
_SCORE_FACTOR = 2
_COLUMNS = ["column", "status", "finding", "missing", "usual_missing", "unknown", "usual_unknown", "psi"]


def profile_in(model: Model) -> Profile:
    if model.profile is None:
        raise UsageError(NO_PROFILE)
    return model.profile


def score_tally(scored: Batch) -> np.ndarray:
    """The rows, the flagged rows and the sum of the probabilities."""
    return np.array([len(scored), scored.flagged.sum(), scored.score.sum()])


def check_result(model: Model, tally: np.ndarray | int, scores: np.ndarray | None) -> CheckResult:
    """`tally` is the profile's, or 0 for no rows."""
    profile = profile_in(model)
    tally = np.zeros(1 + sum(len(one.shares) for one in profile.features)) + tally
    inputs, rows = {one.features.start: one for one in inputs_of(model.schema)}, int(tally[0])
    found, histograms = [], {}
    for feature, counts in profile.by_feature(tally) if rows else ():
        one = inputs[feature.feature]
        row = _compared(feature, counts, rows, profile.rows)
        if row["finding"] and one.name != one.column.name:
            row["finding"] = f"in {one.name}, {row['finding']}"
        found.append({"column": one.column.name, "name": one.name} | row)
        shown = slice(feature.bins.stop)
        histograms[one.name] = Histogram(
            _bin_names(feature), *np.array([feature.shares, counts / rows])[:, shown].tolist()
        )
    table = pd.DataFrame(found, columns=[*_COLUMNS, "name"])
    table = table.assign(rank=table["status"].map({BROKEN: 0, DRIFTED: 1, FINE: 2}))
    # A vector is as bad as its worst slot.
    table = table.sort_values(["rank", "psi"], ascending=[True, False], kind="stable").drop_duplicates("column")
    notes = [f"With fewer than {LEAST_ROWS} rows, no column is called broken."] * (rows < LEAST_ROWS)
    result = CheckResult(
        model.summary.model_id,
        rows,
        table[_COLUMNS].reset_index(drop=True),
        {name: histograms[name] for name in table["name"]},
        notes,
    )
    return result if scores is None else with_scores(result, model, scores)


def with_scores(result: CheckResult, model: Model, scores: np.ndarray) -> CheckResult:
    """Add how the scores compare with those out of fold."""
    (rows, flagged, total), summary = scores.tolist(), model.summary
    if not rows:
        return result
    result.scores = {"flagged_share": flagged / rows, "mean_probability": total / rows}
    if model.counts is None or summary.settings.get("weightCol"):
        result.notes.append("The scores are not compared, since the model has none of unweighted held-out rows.")
        return result
    weights = model.counts.positives + model.counts.negatives
    usual = {"mean_probability": float(np.average(model.counts.scores, weights=weights))}
    if model.ensemble.costs is None:  # Otherwise the summary's counts are not those of the model's decisions.
        usual["flagged_share"] = (summary.metrics["tp"] + summary.metrics["fp"]) / float(weights.sum())
    for name, then in usual.items():
        now, reference = result.scores[name], min(summary.rows, summary.rare_rows / max(then, 1e-9))
        result.scores[f"usual_{name}"] = then
        higher = now > _SCORE_FACTOR * then and _beyond_chance(now * rows, rows, then, reference)
        lower = now < then / _SCORE_FACTOR and _beyond_chance((1 - now) * rows, rows, 1 - then, reference)
        result.scores_drifted |= higher or lower
    return result


def _compared(profile: FeatureProfile, counts: np.ndarray, rows: int, reference: int) -> dict[str, object]:
    shares, present, shown = profile.shares, rows - counts[0], slice(profile.bins.stop)
    row: dict[str, object] = {"missing": counts[0] / rows, "usual_missing": shares[0]}
    faults = []
    if _far_more(counts[0], rows, shares[0], reference):
        faults.append(f"{share(counts[0] / rows)} of the values are missing, against {share(shares[0])} in training")
    if isinstance(profile, LevelProfile) and present and shares[0] < 1:
        now, usual = counts[-1] / present, shares[-1] / (1 - shares[0])
        row |= {"unknown": now, "usual_unknown": usual}
        if _far_more(counts[-1], present, usual, reference * (1 - shares[0])):
            faults.append(f"{share(now)} of the values are unknown levels, against {share(usual)} in held-out rows")
    if isinstance(profile, NumberProfile):
        faults += _other_unit(profile, counts, reference)
    # Half a row in each bin keeps an empty one from making the index infinite.
    now, then = ((bins + 0.5) / (bins + 0.5).sum() for bins in (counts[shown], shares[shown] * reference))
    psi = float((now - then) @ np.log(now / then))
    row |= {"psi": psi, "status": FINE, "finding": ""}
    if faults and rows >= LEAST_ROWS:
        return row | {"status": BROKEN, "finding": "; ".join(faults)}
    if faults or psi > _DRIFTED_PSI + chdtri(len(now) - 1, 1e-3) * (1 / rows + 1 / reference):
        return row | {"status": DRIFTED, "finding": "; ".join(faults) or f"its values have moved (PSI {psi:.2f})"}
    return row


def _far_more(count: float, rows: float, usual: float, reference: float) -> bool:
    """Whether a large part of the values that are usually good is lost. The more is usually bad, the larger."""
    lost = min(_LEAST_LOSS + usual, _MOST_LOSS)
    return count / rows > usual + lost * (1 - usual) and _beyond_chance(count, rows, usual, reference)


def _other_unit(profile: NumberProfile, counts: np.ndarray, reference: int) -> list[str]:
    (nonzero, larger, smaller, fractions), usual = counts[-4:], profile.shares[-4:]
    # Small whole numbers in a column of whole numbers were not divided: they are a counter's first rows.
    divided = fractions > 0 or usual[3] > 0
    return [
        f"most values are {words} the usual size of {profile.size:.4g}, as if in another unit"
        for words, count, then in (
            (f"over {UNIT_FACTOR} times", larger, usual[1]),
            (f"under 1/{UNIT_FACTOR} of", smaller * divided, usual[2]),
        )
        if count > nonzero / 2 and usual[0] and _beyond_chance(count, nonzero, then / usual[0], reference * usual[0])
    ]


def _beyond_chance(count: float, rows: float, usual: float, reference: float) -> bool:
    """A binomial test for `count` or more. `usual` was measured on `reference` rows, so it gets one more of them."""
    return bool(betainc(count, rows - count + 1, (usual * reference + 1) / (reference + 1)) < _CHANCE)


def _bin_names(profile: FeatureProfile) -> list[str]:
    if isinstance(profile, NumberProfile):
        return ["missing", *(f"to {edge:,.5g}" for edge in profile.edges), "higher"]
    if isinstance(profile, LevelProfile):
        return ["missing", *(f"level {at + 1}" for at in range(len(profile.commonest))), "other", "unknown"]
    return ["missing", "present"]
