import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.report import examples

CURVES = {"precision_recall", "calibration", "confusion"}


@pytest.fixture(scope="module")
def report():
    return examples.comparison(["none", "smote", "mcbc"], ["xgboost", "knn"], given=["old"], fold_count=2)


@pytest.fixture(scope="module")
def figures(report):
    return report.figures()


def bars_by_name(figure, panel):
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    return [(names[round(bar.get_center()[1])], bar.get_width()) for bar in figure.axes[panel].patches]


def mean_of(report, metric, method, classifier):
    folds = report.folds
    return folds[(folds["method"] == method) & (folds["classifier"] == classifier)][metric].mean()


def test_gain_bars_stand_under_their_classifier(report, figures):
    def gain(method, classifier, baseline):
        metric = "average_precision"
        return mean_of(report, metric, method, classifier) - mean_of(report, metric, "none", baseline)

    xgboost, knn = (dict(bars_by_name(figures["gain"], panel)) for panel in (0, 1))
    assert xgboost["old (given)"] == pytest.approx(gain("old", "given", "xgboost"))
    assert knn == pytest.approx({method: gain(method, "knn", "knn") for method in ("smote", "mcbc")})


def test_baseline_bars_show_mcbcs_lead(report, figures):
    leads = [width for name, width in bars_by_name(figures["gain_over_baselines"], 2) if name == "smote"]
    expected = [
        mean_of(report, "precision", "mcbc", classifier) - mean_of(report, "precision", "smote", classifier)
        for classifier in ("xgboost", "knn")
    ]
    assert leads == pytest.approx(expected)


def test_confusion_matrices_count_each_row_once_however_many_repeats(report):
    repeated = replace(report, folds=pd.concat([report.folds, report.folds.assign(repeat=1)]))
    texts = [text.get_text() for text in repeated.figures()["confusion"].axes[0].texts]
    counts = [int(text.replace(",", "")) for text in texts if text[0].isdigit()]
    assert counts[:4] == [2 * mean_of(report, key, "none", "xgboost") for key in ("tp", "fn", "fp", "tn")]


def test_curves_and_decisions_are_drawn_from_their_points(report, figures):
    line, points = figures["precision_recall"].axes[1].lines[2], report.curves["mcbc", "knn"]
    np.testing.assert_array_equal(line.get_data(), [points.recall, points.precision])
    rare, flagged = np.array(report.picture.rare), np.array(report.picture.flagged)
    missed = next(line for line in figures["picture"].axes[3].lines if line.get_marker() == "x")
    np.testing.assert_array_equal(missed.get_xdata(), np.array(report.picture.x)[rare & ~flagged])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"methods": ["mcbc"]}, CURVES),
        ({"methods": ["smote", "adasyn"]}, CURVES | {"gain_over_baselines"}),
        ({"methods": ["none", "mcbc"], "fold_count": 1}, CURVES | {"gain", "gain_over_baselines"}),
        ({"methods": ["none", "mcbc"], "failing": ["none", "mcbc"]}, set()),
        ({"methods": ["mcbc"], "failing": ["mcbc"], "given": ["old"]}, CURVES),
    ],
)
def test_a_page_has_the_figures_that_its_data_allows(options, expected):
    report = replace(examples.comparison(**{"fold_count": 2} | options), elbow=None, picture=None)
    assert set(report.figures()) == expected
    assert report.html().count("<img") == len(expected)


@pytest.mark.filterwarnings("error")
def test_awkward_names_stay_text_in_every_plot_that_shows_them():
    report = examples.comparison(["none", "mcbc"], given=examples.AWKWARD_NAMES, fold_count=2)
    page = replace(report, elbow=None, picture=None).html()
    drawings = [ElementTree.fromstring(b64decode(svg)) for svg in re.findall('base64,([^"]+)', page)]
    assert len(drawings) == 5
    for drawing in drawings:
        text = "".join(drawing.itertext())
        assert all(name in text for name in ["<script>", "=1+1", r"$\frac{x$", "_x (given)", "得分"])
