"""What the summary of a fit says."""

from typing import TYPE_CHECKING

from mcbc_spark.report import sections
from mcbc_spark.report.facts import Period
from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.wording import count, listing, number, share, shorten

if TYPE_CHECKING:
    from mcbc_spark.report.summaries import ModelSummary

_METRIC_NAMES = {
    "average_precision": "Average precision",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
}
_METHOD_NAMES = {"mcbc": "MCBC-SMOTE", "none": "no resampling"}


def model_page(model: "ModelSummary") -> Page:
    return Page(
        title=f"Model for {sections.rare_class(model.label, model.positive)}",
        lead=" ".join([*model.cautions, _lead(model.metrics)]),
        facts=_facts(model),
        tables=_metric_tables(model.metrics) + _period_tables(model.periods),
        notes=model.notes,
        warnings=[warning for warning in model.warnings if warning not in model.cautions],
        details=sections.column_tables(model.columns) + sections.settings_tables(model.settings, model.versions),
    )


def _lead(metrics: dict[str, float]) -> str:
    if not metrics:
        return "No rows were held out in this fit, so it has no scores of its own."
    if not metrics["recall"]:
        return "Out of fold, the model finds none of the rare rows at its threshold."
    return (
        f"Out of fold, the model finds {share(metrics['recall'])} of the rare rows, "
        f"and {share(metrics['precision'])} of the rows it flags are rare."
    )


def _facts(model: "ModelSummary") -> dict[str, str]:
    facts = {"Rows": sections.rows_fact(model.rows, model.rare_rows)}
    if model.unlabelled_rows:
        facts["Without a label"] = f"{count(model.unlabelled_rows)}, not trained on"
    facts["Trained on"] = f"{count(model.kept_rows)} real and {count(model.synthetic_rows)} synthetic rows"
    if model.mix.get("mcbc") == 0:
        facts["Trained on"] = (
            f"{count(model.kept_rows)} real rows; {count(model.synthetic_rows)} synthetic ones were tried and not used"
        )
    facts |= sections.column_facts(model.columns) | sections.elbow_fact(model.elbow)
    facts["Learner"] = f"{model.learner} ({model.engine} engine), fitted in {model.seconds:,.1f} s"
    if model.mix:
        facts["Resampling"] = _resampling(model.mix)
    if model.threshold is None:
        facts["Decision"] = "the class with the highest probability"
    else:
        facts["Threshold"] = f"{model.threshold:.4g} (objective: {model.aim})"
    if model.model_id:
        facts["Model id"] = model.model_id
    if model.importances:
        ranked = (f"{shorten(name)} ({gain:.0%})" for name, gain in model.importances.items())
        facts["Most important"] = ", ".join(list(ranked)[:5])
    return facts


def _resampling(weights: dict[str, float]) -> str:
    if weights.get("none") == 1 and len(weights) > 1:
        return "did not help, so the model uses none"
    used = {_METHOD_NAMES.get(method, method): weight for method, weight in weights.items() if weight}
    blend = listing(f"{name} ({share(weight)})" for name, weight in used.items())
    return f"the model is a blend of {blend}" if len(used) > 1 else listing(used)


def _period_tables(periods: list[Period]) -> list[Table]:
    rows = [
        [
            one.trained_until,
            one.validated_from,
            one.validated_until,
            share(one.rare_rate),
            number(one.average_precision),
        ]
        for one in periods
    ]
    header = ["Trained until", "Validated from", "Until", "Rare", "Average precision"]
    return (
        [Table(f"Periods, each trained from {periods[0].trained_from}", header, rows, text_columns=3)] if rows else []
    )


def _metric_tables(metrics: dict[str, float]) -> list[Table]:
    if not metrics:
        return []
    scores = [number(metrics[key], ".3g" if key == "brier" else ".3f") for key in _METRIC_NAMES]
    decisions = [
        ["Rare", count(metrics["tp"]), count(metrics["fn"])],
        ["Common", count(metrics["fp"]), count(metrics["tn"])],
    ]
    return [
        Table("Scores, out of fold", list(_METRIC_NAMES.values()), [scores], text_columns=0),
        Table("Decisions, out of fold", ["Rows", "Flagged", "Not flagged"], decisions),
    ]
