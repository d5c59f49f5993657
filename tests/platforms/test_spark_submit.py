"""The files in jobs/ on two executor processes."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.demo_table import make_transactions
from tests.platforms.launching import ROOT, TWO_EXECUTORS, output_of, spark_environment
from tests.platforms.payments import payments, probabilities

pytestmark = pytest.mark.platform


def submit(folder, python, options, job, arguments):
    environment = spark_environment(folder, python)
    command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", TWO_EXECUTORS, *options]
    output_of([*command, ROOT / "jobs" / job, *arguments], folder, environment)


def python_without_the_package(folder):
    """It sees this environment's libraries, but not its .pth files, one of which leads to the package."""
    venv.create(folder, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/python"


@pytest.fixture(scope="module")
def trained_by_py_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("py-files")
    python = python_without_the_package(folder / "venv")
    attempt = subprocess.run([python, "-Ic", "import pyspark, mcbc_spark"], capture_output=True, text=True)
    assert "No module named 'mcbc_spark'" in attempt.stderr
    archive = shutil.make_archive(str(folder / "mcbc_spark"), "zip", ROOT, "mcbc_spark")
    make_transactions(3000).to_csv(folder / "table.csv", index=False)
    arguments = "table.csv --label fraud --id transaction_id --ignore card,terminal --out model --engine spark"
    quick = "--k 2 --inner-folds 2 --no-mix --xgboost n_estimators=20"
    submit(folder, python, ["--py-files", archive], "train.py", f"{arguments} {quick}".split())
    return folder / "model"


def test_train_with_the_package_shipped_only_by_py_files(spark, trained_by_py_files):
    summary = MCBCClassificationModel.load(str(trained_by_py_files)).summary
    assert (summary.engine, summary.rows) == ("spark", 3000)
    assert summary.synthetic_rows > 0
    assert summary.metrics["average_precision"] > 0.4
    assert "km_from_home" in trained_by_py_files.with_suffix(".report.html").read_text()


def test_score_with_the_package_installed(spark, trained_by_py_files, tmp_path):
    make_transactions(500, seed=1).to_csv(tmp_path / "new.csv", index=False)
    submit(tmp_path, sys.executable, [], "score.py", [trained_by_py_files, "new.csv", "--out", "scored.csv"])
    scored = pd.read_csv(tmp_path / "scored.csv").sort_values("transaction_id")
    expected = probabilities(MCBCClassificationModel.load(str(trained_by_py_files)), payments(spark, 500, seed=1))
    np.testing.assert_allclose(scored["positiveProbability"], expected, atol=1e-9)
