"""Bar charts: gains, important columns and class sizes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from mcbc_spark.report.entries import ENTRY_COLUMNS, GIVEN, Entry, classifiers_of, compared_under, entry_name
from mcbc_spark.report.facts import LEVEL
from mcbc_spark.report.plots import style

_MOST_BARS = 12
_GAIN_METRICS = {
    "average_precision": "Average precision",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
}


def gain_over_none(summary: pd.DataFrame) -> Figure:
    rows = summary.set_index(ENTRY_COLUMNS)
    classifiers = classifiers_of(rows.index)
    gains = rows.dropna(subset="gain").to_dict("index")
    names = _names(list(gains))
    figure, row = style.panels(style.FULL_WIDTH, _height(len(names)), len(classifiers), sharex=True, sharey=True)
    for entry, gain in gains.items():
        axes, place = row[classifiers.index(compared_under(entry, classifiers))], _place(entry, names)
        measurable = style.GREEN if gain["gain"] > 0 else style.RED
        axes.barh(place, gain["gain"], 0.62, color=measurable if gain["p_value"] < LEVEL else style.GREY)
        axes.plot([gain["gain_low"], gain["gain_high"]], [place, place], "|-", color=style.INK, linewidth=1)
    for axes, classifier in zip(row, classifiers, strict=True):
        axes.axvline(0, color=style.INK, linewidth=0.8)
        axes.use_sticky_edges = False
        style.entitle(axes, style.literal(classifier))
        style.name_axes(axes, "Gain in average precision", "")
    style.name_bars(row[0], names)
    return figure


def differences_to_baselines(summary: pd.DataFrame) -> tuple[str, dict[Entry, pd.Series]]:
    """The method in focus, and its lead over each other entry. That is MCBC, or failing that the best."""
    rows = summary.dropna(subset="average_precision").set_index(ENTRY_COLUMNS)[list(_GAIN_METRICS)]
    ranked = rows.sort_values("average_precision", ascending=False).index
    methods = [method for method, classifier in ranked if classifier != GIVEN]
    focus = "mcbc" if "mcbc" in methods else next(iter(methods), "")
    scores, classifiers = dict(rows.iterrows()), classifiers_of(rows.index)
    rivals = {entry: (focus, compared_under(entry, classifiers)) for entry in scores}
    return focus, {
        entry: scores[ours] - scores[entry] for entry, ours in rivals.items() if ours in scores and ours != entry
    }


def gain_over_baselines(focus: str, differences: dict[Entry, pd.Series]) -> Figure:
    names = _names(list(differences))
    trained = classifiers_of(differences)
    thickness = 0.7 / len(trained)
    figure, row = style.panels(style.FULL_WIDTH, _height(len(names)) + 0.3, len(_GAIN_METRICS), sharey=True)
    keys = {}
    for axes, (metric, title) in zip(row, _GAIN_METRICS.items(), strict=True):
        for order, classifier in enumerate(trained):
            entries = [entry for entry in differences if compared_under(entry, trained) == classifier]
            places = [_place(entry, names) + thickness * (order - (len(trained) - 1) / 2) for entry in entries]
            gains = [differences[entry][metric] for entry in entries]
            bars = axes.barh(places, gains, thickness, color=style.PALETTE[order % len(style.PALETTE)])
            keys[entry_name((focus, classifier), with_classifier=True) if classifier != GIVEN else focus] = bars[0]
        axes.axvline(0, color=style.INK, linewidth=0.8)
        axes.locator_params(axis="x", nbins=3)
        style.entitle(axes, title)
    style.name_bars(row[0], names)
    style.add_legend(figure, keys, len(keys))
    return figure


def importances(shares: dict[str, float]) -> Figure:
    names = list(shares)[:_MOST_BARS]
    figure, (axes,) = style.panels(style.HALF_WIDTH, max(3.1, _height(len(names))))
    axes.barh(range(len(names)), [shares[name] for name in names], 0.62, color=style.BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    style.name_bars(axes, names)
    style.name_axes(axes, "Share of the gap in log-odds", "")
    return figure


def class_sizes(before: dict[str, int], after: dict[str, int]) -> Figure:
    values = list(before | after)[:_MOST_BARS]
    figure, (axes,) = style.panels(style.HALF_WIDTH, max(3.1, _height(len(values))))
    keys = {}
    for name, sizes, shift, colour in (
        ("before", before, -0.18, style.GREY),
        ("after", after, 0.18, style.BLUE),
    ):
        rows = [sizes.get(value, 0) for value in values]
        keys[name] = axes.barh(np.arange(len(values)) + shift, rows, 0.36, color=colour)[0]
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    style.name_bars(axes, values)
    style.name_axes(axes, "Rows", "")
    style.add_legend(figure, keys, 2)
    return figure


def _names(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(entry_name(entry, with_classifier=False) for entry in entries))


def _place(entry: Entry, names: list[str]) -> int:
    return names.index(entry_name(entry, with_classifier=False))


def _height(bars: int) -> float:
    return 0.9 + 0.26 * bars
