"""Which figures each summary has, and how a page introduces them."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from mcbc_spark.report.facts import Elbow, Picture
from mcbc_spark.report.plots import bars, confusion, curves, method

if TYPE_CHECKING:
    from mcbc_spark.report.summaries import ComparisonReport, ModelSummary, ResampleSummary

CAPTIONS = {
    "gain": (
        "Gain over no resampling",
        "Lines are 95% intervals. Green is measurably better and red measurably worse, after Holm's "
        "correction. Grey shows no measurable difference.",
    ),
    "gain_over_baselines": (
        "Gain over each baseline",
        "The mean score of the method in the legend, less that of each baseline. These differences are "
        "not tested, and small ones are likely to be noise.",
    ),
    "precision_recall": ("Precision and recall", "On held-out rows. The dotted line is a random guess."),
    "calibration": (
        "Calibration",
        "Well-calibrated probabilities lie on the dotted line. Both axes have a square-root scale.",
    ),
    "confusion": (
        "Confusion matrices",
        "Test rows, summed over the folds that finished and averaged over the repeats. "
        "The shade is the share of the true class.",
    ),
    "importances": (
        "Most important columns",
        "What sets held-out rare rows apart from common ones for the model, which need not be a cause.",
    ),
    "histograms": (
        "The columns that differ most",
        "The share of the rows in each bin. Levels are numbered from the commonest: a model keeps no level's text.",
    ),
    "segments": (
        "Average precision by segment",
        "A segment with no rare row has no point. It moves with the rare share, and is rough where rare rows are few.",
    ),
    "classes": ("Class sizes", "Rows for each label value."),
    "elbow": ("Elbow", "k-means on the majority. The dashed line marks the chosen k."),
    "picture": (
        "The method in two dimensions",
        "A sample on its first two principal components, with more than its share of rare rows. "
        "The axes are compressed towards their ends. "
        "The model sees all dimensions, so rows that overlap here may lie apart.",
    ),
}


def model_figures(model: "ModelSummary") -> dict[str, Figure]:
    figures = {}
    if model.curves:
        only = {("model", model.learner): model.curves}
        figures["precision_recall"] = curves.precision_recall(only, model.rare_rows / model.rows)
        figures["calibration"] = curves.calibration(only)
    if model.importances:
        figures["importances"] = bars.importances(model.importances)
    return figures | _method_figures(model.elbow, model.picture)


def resample_figures(result: "ResampleSummary") -> dict[str, Figure]:
    return {"classes": bars.class_sizes(result.before, result.after)} | _method_figures(result.elbow, None)


def comparison_figures(report: "ComparisonReport") -> dict[str, Figure]:
    figures = {}
    if report.summary["gain"].notna().any():
        figures["gain"] = bars.gain_over_none(report.summary)
    focus, differences = bars.differences_to_baselines(report.summary)
    if differences:
        figures["gain_over_baselines"] = bars.gain_over_baselines(focus, differences)
    if report.curves:
        figures["precision_recall"] = curves.precision_recall(report.curves, report.rare_rows / report.rows)
        figures["calibration"] = curves.calibration(report.curves)
    if report.folds["tp"].notna().any():
        figures["confusion"] = confusion.confusion_matrices(report.folds)
    return figures | _method_figures(report.elbow, report.picture)


def _method_figures(elbow: Elbow | None, picture: Picture | None) -> dict[str, Figure]:
    figures = {}
    if elbow and len(elbow.ks) > 1:
        figures["elbow"] = method.elbow_curve(elbow)
    if picture:
        figures["picture"] = method.four_panels(picture)
    return figures
