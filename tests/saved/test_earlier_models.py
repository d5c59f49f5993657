"""Models saved earlier, on either set of versions, load whole and score as they did then."""

import json

import numpy as np
import pandas as pd
import pyspark.ml
import pytest

import mcbc_spark
from mcbc_spark import MCBCClassificationModel, ResampledClassificationModel
from tests.fixtures.saved_models import FOLDERS, MODELS, as_far_as_saved, read_rows, scores_of
from tests.fixtures.saved_stages import facts_of, outputs_of

CLASSES = dict.fromkeys(["default", "paper", "knn"], MCBCClassificationModel)
CLASSES["resampled"] = ResampledClassificationModel


def cases(names, quick):
    """`LocalModel`'s tests read every folder. Spark reads the rest of them with the platform tests."""
    return [
        pytest.param(folder, name, marks=() if (folder, name) in quick else pytest.mark.platform)
        for folder in FOLDERS
        for name in names
    ]


@pytest.mark.parametrize(
    ("saved_on", "name"), cases(CLASSES, {("format-1-floor", "resampled"), ("format-2-newest", "knn")})
)
def test_scores_are_as_when_saved(spark, saved_on, name):
    folder = MODELS / saved_on
    expected = pd.read_csv(folder / f"{name}.csv")
    assert expected["prediction"].nunique() == 2
    found = scores_of(CLASSES[name].load(str(folder / name)), read_rows(spark, folder / "rows.csv"))
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6)


STAGES = ("classifier", "fitted_pipeline", "pipeline")
QUICK = {("format-1-floor", "classifier"), ("format-1-newest", "fitted_pipeline"), ("format-1-floor", "pipeline")}


@pytest.mark.parametrize(("saved_on", "name"), cases(STAGES, QUICK))
def test_a_stage_has_its_params_summary_and_outputs(spark, saved_on, name):
    folder = MODELS / saved_on / "stages"
    expected = json.loads((folder / f"{name}.json").read_text())
    stage = (getattr(pyspark.ml, expected["class"], None) or getattr(mcbc_spark, expected["class"])).load(
        str(folder / name)
    )
    assert as_far_as_saved(facts_of(stage), expected["facts"]) == expected["facts"]
    outputs = outputs_of(stage, spark.read.parquet(str(folder / "rows")))
    assert list(outputs) == list(expected["outputs"])
    for column, values in expected["outputs"].items():
        np.testing.assert_allclose(outputs[column], values, rtol=0, atol=1e-6, err_msg=column)
