"""The method at work: the elbow, and the paper's four panels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mcbc_spark.report.facts import Elbow, Picture
from mcbc_spark.report.plots import style

_COMMON = "#b9c0ca"
_CLUSTER_COLOURS = [colour for colour in style.PALETTE if colour != style.AMBER]


def elbow_curve(elbow: Elbow) -> Figure:
    figure, (axes,) = style.panels(style.HALF_WIDTH, 3.1)
    axes.plot(elbow.ks, elbow.sse, "o-", color=style.BLUE, markersize=4)
    axes.axvline(elbow.k, color=style.RED, linestyle="--", linewidth=1)
    axes.set_xticks(elbow.ks[:: 1 + len(elbow.ks) // 16])
    style.entitle(axes, f"k = {elbow.k}" + ("" if elbow.clear else ", with no clear elbow"))
    style.name_axes(axes, "Clusters of the majority", "Sum of squared errors")
    return figure


def four_panels(picture: Picture) -> Figure:
    rare, flagged, cluster = np.array(picture.rare, bool), np.array(picture.flagged, bool), np.array(picture.cluster)
    points = np.column_stack([picture.x, picture.y])
    synthetic = np.column_stack([picture.synthetic_x, picture.synthetic_y])
    figure, row = style.panels(style.FULL_WIDTH, 2.8, 4, sharex=True, sharey=True)
    classes, clusters, grown, decision = row
    # On plain axes, a few far rows would squash all others into a dot.
    usual_x, usual_y = np.median(np.abs(points), axis=0)
    classes.set_xscale("asinh", linear_width=2 * usual_x or 1)
    classes.set_yscale("asinh", linear_width=2 * usual_y or 1)

    keys = {"common": _dots(classes, points[~rare], _COMMON), "rare": _dots(classes, points[rare], style.RED)}

    for number in np.unique(cluster[~rare]):
        _dots(clusters, points[~rare & (cluster == number)], _CLUSTER_COLOURS[number % len(_CLUSTER_COLOURS)])
    _dots(clusters, points[rare], style.RED)

    _dots(grown, points[~rare], _COMMON)
    keys["synthetic"] = _dots(grown, synthetic, style.AMBER)
    _dots(grown, points[rare], style.RED)

    _dots(decision, points[~rare & ~flagged], _COMMON)
    keys["found"] = _dots(decision, points[rare & flagged], style.GREEN)
    keys["missed"] = _dots(decision, points[rare & ~flagged], style.RED, "x")
    keys["false alarm"] = _dots(decision, points[~rare & flagged], style.INK, "+")

    for axes, title in zip(
        row, ["1. Classes", "2. Majority clusters", "3. Synthetic rows", "4. Decision"], strict=True
    ):
        axes.set(xticks=[], yticks=[])
        axes.minorticks_off()
        style.entitle(axes, title)
    style.add_legend(figure, dict(keys), len(keys))
    return figure


def _dots(axes: Axes, points: np.ndarray, colour: str, marker: str = "o") -> Line2D:
    size, edge = (3.2, 0) if marker == "o" else (4.5, 1)
    return axes.plot(*points.T, marker, color=colour, markersize=size, markeredgewidth=edge, alpha=0.8)[0]
