import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from mcbc_spark.core.saved.format import _SUMMARY as SUMMARY
from mcbc_spark.report.facts import ColumnFacts, Elbow
from tests.report import examples


def words(summary):
    return " ".join(str(summary).split())


def test_a_models_text_gives_its_results():
    text = words(examples.model_summary())
    for expected in [
        "finds 60% of the rare rows, and 80% of the rows it flags are rare",
        "100,000, of which 200 rare (0.2%)",
        "20,200 real and 6,400 synthetic",
        "id (ignored)",
        "Hour and weekday at",
        "0.3125 (objective: best F1)",
        "0.712 0.800 0.600 0.686",
        "Rare 120 80 Common 30 99,770",
        "branch looks like a code",
    ]:
        assert expected in text


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"mcbc": 0.0, "none": 1.0}, "did not help, so the model uses none"),
        ({"mcbc": 0.25, "none": 0.75}, "the model is a blend of MCBC-SMOTE (25%) and no resampling (75%)"),
        ({"mcbc": 0.0, "none": 0.5, "trial 3": 0.5}, "the model is a blend of no resampling (50%) and trial 3 (50%)"),
        ({"mcbc": 1.0, "none": 0.0}, "MCBC-SMOTE"),
    ],
)
def test_the_text_says_which_resampling_the_model_uses(weights, expected):
    assert f"Resampling {expected} Threshold" in words(replace(examples.model_summary(), mix=weights))


def test_a_resamplings_text_gives_the_classes_before_and_after():
    text = words(examples.resample_summary())
    assert "10,000 labelled rows became 13,200" in text
    assert "yes 100 1% 3,300 25%" in text


@pytest.mark.parametrize(
    ("elbow", "expected"),
    [
        (Elbow([4], [1.0], 4, True, "local"), "4, as set"),
        (replace(examples.ELBOW, clear=False), "no clear elbow"),
    ],
)
def test_the_text_says_how_k_came_about(elbow, expected):
    assert expected in words(replace(examples.resample_summary(), elbow=elbow))


def test_a_thousand_columns_fit_on_a_screen_and_all_reach_the_page():
    reasons = {f"column_{n}": f"correlated with other_{n}" for n in range(1000)}
    columns = ColumnFacts(dict.fromkeys(reasons, "number"), reasons, reasons)
    model = replace(examples.model_summary(), columns=columns, importances=dict.fromkeys(reasons, 0.001))
    lines = str(model).splitlines()
    assert len(lines) < 40
    assert max(map(len, lines)) <= 100
    assert model.html().count("column_999") == 3


@pytest.mark.parametrize("absent", [{}, {"elbow": None, "curves": None, "threshold": None, "metrics": {}}])
def test_a_models_summary_survives_json_without_its_picture(absent):
    model = replace(examples.model_summary(), **absent)
    saved = json.loads(json.dumps(model.to_dict()))
    assert "picture" not in saved
    assert saved["columns"]["dropped"] == model.columns.dropped
    assert SUMMARY.read(json.loads(json.dumps(SUMMARY.write(model, None))), None) == replace(model, picture=None)


def test_csv_files_keep_numbers_and_disarm_formulas():
    report = examples.comparison(given=["=1+1", "@sum", "a,\n=b", "得分"], failing=["smote"], fold_count=2)
    files = report.files()
    assert list(files) == ["report.html", "summary.csv", "folds.csv"]
    methods = [row["method"] for row in csv.DictReader(io.StringIO(files["summary.csv"]))]
    assert methods == [*examples.DEFAULT_METHODS, "'=1+1", "'@sum", "a,\n=b", "得分"]
    assert (report.summary["gain"] < 0).any()
    pd.testing.assert_series_equal(pd.read_csv(io.StringIO(files["summary.csv"]))["gain"], report.summary["gain"])
    assert set(pd.read_csv(io.StringIO(files["folds.csv"]))["error"].dropna()) == {"'-1 is <b>no</b> count"}


def test_plotting_loads_only_on_demand_and_without_pyplot():
    script = """
import sys
from tests.report.examples import resample_summary
heavy = {"matplotlib", "matplotlib.pyplot", "jinja2", "pyspark"}
for show in (str, lambda summary: summary.html()):
    show(resample_summary())
    print(sorted(heavy & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == ["[]", "['jinja2', 'matplotlib']"]
