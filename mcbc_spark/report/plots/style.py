"""The look that all plots share. It is set on each artist, so the user's rcParams stay as they are."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcbc_spark.report.wording import shorten

INK = "#1f2937"
GREY = "#9aa3af"
BLUE = "#2563a8"
RED = "#c8402f"
GREEN = "#24855b"
AMBER = "#e69f00"
PALETTE = [BLUE, AMBER, GREEN, "#8b5fbf", "#56b4e9", "#8c564b", "#e377c2", "#9a9a1f", "#17a5a5", "#5b6b8c"]
TEXT: dict[str, Any] = {"fontsize": 9, "color": INK}

FULL_WIDTH = 9.0
HALF_WIDTH = FULL_WIDTH / 2


def panels(width: float, height: float, count: int = 1, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A row of panels, measured in inches."""
    figure = Figure(figsize=(width, height), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False, **sharing)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(labelsize=8.5, color=GREY, labelcolor=INK)
        axes.locator_params(nbins=5)
    return figure, row


def literal(name: str) -> str:
    """A user's name as a label. Matplotlib would read the text between dollar signs as mathematics."""
    return shorten(name, 28).replace("$", r"\$")


def entitle(axes: Axes, title: str) -> None:
    # A fixed height spares Matplotlib a costly search for a free place.
    axes.set_title(title, loc="left", y=1, fontweight="bold", **TEXT)


def name_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, **TEXT)
    axes.set_ylabel(y, **TEXT)


def name_bars(axes: Axes, names: list[str]) -> None:
    """Names horizontal bars at 0, 1, 2 and so on, from the top."""
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def add_legend(figure: Figure, entries: dict[str, Artist], columns: int) -> None:
    # The space keeps Matplotlib from hiding a name that starts with an underscore.
    labels = [f" {literal(name)}" for name in entries]
    figure.legend(
        entries.values(),
        labels,
        loc="outside lower center",
        ncols=columns,
        markerscale=1.4,
        handletextpad=0.3,
        frameon=False,
        fontsize=8.5,
    )
