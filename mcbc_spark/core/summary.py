"""From a fit to the model that is shipped, with what it tells its user."""

import platform
from collections.abc import Sequence
from hashlib import sha256
from importlib import import_module

import numpy as np

from mcbc_spark.core.cautions import leaks, near_perfection, no_signal
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.hashing import position
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.decision import PILOT_GAIN
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.importances import importances_of
from mcbc_spark.core.metrics.measure import measure
from mcbc_spark.core.metrics.scores import DECISION_METRICS, curves_of, rank
from mcbc_spark.core.model import Model
from mcbc_spark.core.prepared import Prepared
from mcbc_spark.core.recipe import Fit
from mcbc_spark.core.samplers.base import Plan
from mcbc_spark.core.selection.folds import Fold, ForwardFold
from mcbc_spark.core.selection.thresholds import ScoreCounts
from mcbc_spark.core.source import Source
from mcbc_spark.report.facts import Period, Picture
from mcbc_spark.report.summaries import ModelSummary

_FEW_RARE_ROWS = 30
_PICTURED_COMMON_ROWS, _PICTURED_RARE_ROWS = 700, 200


def model_of(source: Source, fit: Fit, config: Config) -> Model:
    """The caller adds the settings, the versions and the time to the summary."""
    data, decision, ensemble, (prepared, plan) = source.data, fit.decision, fit.ensemble, fit.resampling()
    for member in ensemble.members:
        member.predictor.keep_cached()
    rows, scores, curves, counts = fit.reported(decision.out_of_fold), {}, None, None
    if rows:
        measured = measure(LocalRows(rows))
        scores = {name: measured.values[name] for name in (*DECISION_METRICS, "average_precision", "roc_auc", "brier")}
        curves = curves_of(measured.precision_by_recall, measured.calibration_sums)
        counts = ScoreCounts.of(rows.score, rows.label == 1, rows.weight, ensemble.threshold or 0.0)
    source, importances = source.without_unread(fit.encodings), importances_of(fit, data.schema)
    cautions = leaks(data) or near_perfection(scores.get("average_precision", 0.0), importances)
    cautions += no_signal(rows) if rows and config.calibrate else []
    warnings = [*cautions, *filter(None, [decision.warning]), *source.warnings_of_reading()]
    if data.counts[-1] < _FEW_RARE_ROWS:
        warnings.append(f"With only {data.counts[-1]} rare rows, the scores and the threshold are rough.")
    notes = [*source.notes, *plan.notes, *_what_resampling_added(fit)]
    if source.roles.time and source.roles.group:
        notes.append("Folds run forward in time, so a group's earlier rows train for its later ones.")
    tried = [fit.pilot.challenger if fit.pilot else fit.recipe.challenger, fit.recipe.baseline]
    summary = ModelSummary(
        label=data.labels.column,
        positive=data.labels.names[-1],
        engine=fit.whole.backend.name,
        learner=fit.recipe.baseline.learner.name,
        rows=int(data.counts.sum()),
        rare_rows=int(data.counts[-1]),
        unlabelled_rows=source.unlabelled,
        kept_rows=int(fit.shipped[0][0].prepared.data.counts.sum()),
        synthetic_rows=plan.synthetic_count,
        columns=source.column_facts(plan.clusters.distances.left_out if plan.clusters else {}, fit.encodings),
        elbow=plan.clusters.elbow if plan.clusters else None,
        mix={one.name: 0.0 for one in tried if one} | {member.method: member.weight for member in ensemble.members},
        metrics=scores,
        threshold=ensemble.threshold,
        aim="the most probable class" if ensemble.threshold is None else str(config.objective),
        importances=importances,
        curves=curves,
        notes=notes,
        warnings=warnings,
        cautions=cautions,
        periods=_periods(source, fit.folds.chosen, rows) if "time" in rows else [],
        model_id=_model_id(source, ensemble, config),
        picture=draw_picture(prepared, plan, ensemble) if ensemble.in_memory and len(data.counts) == 2 else None,
    )
    model = Model(source.schema, data.labels, ensemble, decision.points, counts, summary, history=source.history)
    return model.with_costs(config.objective)


def package_versions() -> dict[str, str]:
    modules = ("mcbc_spark", "xgboost", "sklearn", "numpy", "pandas", "pyarrow")
    return {name: import_module(name).__version__ for name in modules} | {"python": platform.python_version()}


def _what_resampling_added(fit: Fit) -> list[str]:
    def average_precision(rows: Batch) -> float:
        rows = fit.reported(rows)
        return rank(rows.score, rows.label == 1, rows.weight)["average_precision"]

    baseline, weights = fit.recipe.baseline, fit.decision.weights
    if challenger := fit.recipe.challenger:
        validated, where, weight = fit.validated, "Out of fold", weights[challenger]
        why = "did not lower the log loss by more than the noise"
        why = why if weights[baseline] else "was replaced by the search's models"
    elif pilot := fit.pilot:
        challenger, validated, weight = pilot.challenger, pilot.validated, 0.0
        where = f"Out of fold on a sample of {pilot.prepared.data.counts.sum():,} rows"
        why = f"did not lower the log loss there by {PILOT_GAIN:.0%} beyond the noise"
    else:
        return []
    mcbc, plain = (average_precision(validated[one].out_of_fold) for one in (challenger, baseline))
    alone = f"{where}, average precision was {mcbc:.3f} with MCBC-SMOTE and {plain:.3f} without"
    if not weight:
        return [f"{alone}. MCBC-SMOTE has no weight in the blend, since it {why}."]
    together = average_precision(fit.decision.out_of_fold)
    return [f"{alone}. MCBC-SMOTE has {weight:.0%} of the blend, which reaches {together:.3f}."]


def _periods(source: Source, folds: Sequence[Fold], rows: Batch) -> list[Period]:
    def shown(time: float) -> str:
        return str(np.datetime64(round(time * 1_440), "m")).replace("T", " ") if source.dated else f"{time:.10g}"

    periods, first = [], shown(source.data.sample.time.min())
    for fold in (fold for fold in folds if isinstance(fold, ForwardFold)):
        if (rare := (own := rows.take(fold.validates(rows))).label == 1).any():
            before, start, end = map(shown, (fold.train_before, fold.start, min(fold.stop, own.time.max())))
            rate, ranking = float(np.average(rare, weights=own.weight)), rank(own.score, rare, own.weight)
            periods.append(Period(first, before, start, end, rate, ranking["average_precision"]))
    return periods


def _model_id(source: Source, ensemble: Ensemble, config: Config) -> str:
    """The same rows and settings give the same id, as long as they give the same model."""
    digest = sha256(repr((config, source.schema)).encode() + source.data.sample.key.tobytes())
    for member in ensemble.members:
        learned = getattr(member.predictor, "model", None)
        digest.update(repr((member.weight, member.calibration, getattr(learned, "uid", learned))).encode())
    return digest.hexdigest()[:12]


def draw_picture(prepared: Prepared, plan: Plan, ensemble: Ensemble) -> Picture:
    """The data behind the paper's four panels: classes, clusters, synthetic rows and the decision."""
    data, distances = prepared.data, prepared.distances
    rows = concat([data.sample_of_class(0, _PICTURED_COMMON_ROWS), data.sample_of_class(1, _PICTURED_RARE_ROWS)])
    rows = ensemble.score_encoded(LocalRows(rows)).collect()
    points = distances(rows.values).astype(np.float64)
    centre, axes = points.mean(axis=0), np.zeros((2, points.shape[1]))
    principal = np.linalg.svd(points - centre, full_matrices=False)[2][:2]
    axes[: len(principal)] = principal
    rate = _PICTURED_RARE_ROWS / max(plan.synthetic_count, 1)
    drawn = concat(made.rows().filter(lambda batch: position(batch.key) < rate).collect() for made in plan.synthetic)
    made = (distances(drawn.values) - centre) @ axes.T if drawn else np.zeros((0, 2))
    x, y = ((points - centre) @ axes.T).T.tolist()
    cluster = plan.clusters.of(rows.values) if plan.clusters else np.zeros(len(x), dtype=int)
    return Picture(x, y, (rows.label == 1).tolist(), cluster.tolist(), rows.flagged.tolist(), *made.T.tolist())
