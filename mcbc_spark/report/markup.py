"""A page as HTML, with its plots inside it."""

import io
import warnings
from base64 import b64encode
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from mcbc_spark.report.page import Page
from mcbc_spark.report.plots.catalog import CAPTIONS
from mcbc_spark.report.plots.style import HALF_WIDTH

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mcbc_spark.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_document(page: Page, figures: dict[str, Figure]) -> str:
    return _render("document.html", page, figures)


def as_fragment(page: Page, figures: dict[str, Figure]) -> str:
    """For a notebook, where the long tables start folded."""
    return _render("fragment.html", page, figures)


def _render(template: str, page: Page, figures: dict[str, Figure]) -> str:
    plots = [_plot(name, figure) for name, figure in figures.items()]
    return _TEMPLATES.get_template(template).render(page=page, plots=plots)


def _plot(name: str, figure: Figure) -> dict[str, Any]:
    title, caption = CAPTIONS[name]
    drawing = io.BytesIO()
    # Text stays text, so the browser's fonts supply the scripts that Matplotlib's own font lacks.
    # The salt and the missing date make the same results give the same page.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return {
        "title": title,
        "caption": caption,
        "half": figure.get_figwidth() <= HALF_WIDTH,
        "svg": b64encode(drawing.getvalue()).decode(),
    }
