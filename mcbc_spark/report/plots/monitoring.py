"""The plots of a check and of a back-test."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mcbc_spark.report.facts import BROKEN, DRIFTED, Histogram
from mcbc_spark.report.plots import style

_MOST_HISTOGRAMS = 4
_MOST_TICKS = 12


def histograms(by_name: dict[str, Histogram], statuses: list[str]) -> Figure:
    shown = list(by_name.items())[:_MOST_HISTOGRAMS]
    figure, row = style.panels(style.FULL_WIDTH if len(shown) > 1 else style.HALF_WIDTH, 3.8, len(shown))
    keys = {}
    for axes, (name, histogram), status in zip(row, shown, statuses, strict=False):
        places = np.arange(len(histogram.bins))
        colour = {BROKEN: style.RED, DRIFTED: style.AMBER}.get(status, style.BLUE)
        keys["training"] = axes.barh(places - 0.19, histogram.usual, 0.38, color=style.GREY)[0]
        keys[f"this table ({status})"] = axes.barh(places + 0.19, histogram.found, 0.38, color=colour)[0]
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(axis="x", nbins=3)
        style.name_bars(axes, histogram.bins)
        style.entitle(axes, style.literal(name))
    style.add_legend(figure, keys, len(keys))
    return figure


def by_segment(segments: pd.DataFrame, by: str, *, in_time: bool) -> Figure:
    names = list(dict.fromkeys(segments["segment"]))
    figure, (axes,) = style.panels(style.FULL_WIDTH, 3.4)
    keys, models = dict[str, Artist](), segments.groupby("model", sort=False)
    for order, (model, rows) in enumerate(models):
        look: dict[str, Any] = {
            "color": style.PALETTE[order % len(style.PALETTE)],
            "linestyle": ["-", "--", "-."][order % 3] * in_time,
        }
        keys[model] = axes.plot(range(len(names)), rows["average_precision"], marker="os^D"[order % 4], ms=4, **look)[0]
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    axes.set_xticks(ticks, [style.literal(names[at]) for at in ticks], rotation=30, ha="right")
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(0, 1.03))
    style.name_axes(axes, style.literal(by), "Average precision")
    style.add_legend(figure, keys, min(len(keys), 4))
    return figure
