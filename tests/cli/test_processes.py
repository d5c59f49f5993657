"""The command as its own process, which starts its own Spark."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from mcbc_spark.cli.demo_table import make_transactions
from tests.platforms.launching import PATIENCE, started, wait_until

ROOT = Path(__file__).parents[2]
PROGRAM = "import sys; from mcbc_spark.cli.main import main; sys.exit(main())"
COMMAND = [sys.executable, "-c", PROGRAM]
# The test session's own Spark leaves settings in the environment.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("PYSPARK")} | {"PYTHONPATH": str(ROOT)}


def run(command, folder, **environment):
    return subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | environment, capture_output=True, text=True, timeout=PATIENCE
    )


def test_missing_java(tmp_path):
    done = run([*COMMAND, "demo"], tmp_path, JAVA_HOME=str(tmp_path))
    assert done.returncode == 2
    assert "Java 17" in done.stderr


def test_missing_extra(tmp_path):
    without_site_packages = [sys.executable, "-S", "-c", PROGRAM, "demo"]
    done = run(without_site_packages, tmp_path)
    assert done.returncode == 2
    assert 'pip install "mcbc-spark[local]"' in done.stderr


@pytest.mark.platform
def test_demo_runs_twice_quietly_and_leaves_only_its_folder(tmp_path):
    with_spellings = (
        "from mcbc_spark.cli import demo_table as d; make = d.make_transactions; "
        "d.make_transactions = lambda n: make(n).assign(timeGap=['a', 'A', 'b'] * (n // 3)); "
    )
    first = run([sys.executable, "-c", with_spellings + PROGRAM, "demo"], tmp_path)
    assert first.returncode == 0, first.stderr
    advice = r"'timeGap', some spellings are one level.*? --case-sensitive keeps"
    assert len(re.findall(advice, " ".join(first.stdout.split()))) == 2
    done = run([*COMMAND, "demo"], tmp_path)
    assert done.returncode == 0, done.stderr
    assert os.listdir(tmp_path) == ["mcbc-demo"]
    assert all(re.match(r"\[ *\d+ s\] ", line) for line in done.stderr.splitlines())
    scored = pd.read_csv(tmp_path / "mcbc-demo/scored.csv")
    caught = (scored["fraud"] * scored["prediction"]).sum()
    assert caught > scored["fraud"].sum() / 2
    assert f"{caught:.0f} of the {scored['fraud'].sum()} frauds" in done.stdout


@pytest.mark.platform
def test_job_under_spark_submit(tmp_path):
    make_transactions(2000).to_csv(tmp_path / "table.csv", index=False)
    submit = [
        Path(sys.executable).with_name("spark-submit"),
        "--master",
        "local[2]",
        ROOT / "jobs/resample.py",
    ]
    flags = ["--label", "fraud", "--method", "undersample", "--out", "out.csv"]
    done = run([*submit, "table.csv", *flags], tmp_path, PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    assert done.returncode == 0, done.stdout
    assert pd.read_csv(tmp_path / "out.csv")["fraud"].mean() == 0.5


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def job_is_set_up(folder):
    """Spark makes this folder just before it submits the job."""
    return any("_temporary" in folders for _, folders, _ in os.walk(folder))


def a_task_writes(folder):
    return any("_temporary" in inner and files for inner, _, files in os.walk(folder))


@pytest.mark.platform
@pytest.mark.parametrize(("moment", "number"), [(job_is_set_up, signal.SIGINT), (a_task_writes, signal.SIGTERM)])
def test_a_signal_while_writing_stops_within_seconds_and_keeps_the_old_output(tmp_path, moment, number):
    make_transactions(2000).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "out.csv").write_text("old")
    # So many rows take an hour, so the signal cannot come too late.
    flags = "--label fraud --method smote --counts 1=2000000000 --out out.csv --overwrite"
    command = [*COMMAND, "resample", "table.csv", *flags.split()]
    with started(command, tmp_path, ENVIRONMENT, stderr=subprocess.PIPE) as process:
        wait_until(lambda: process.poll() is not None or moment(tmp_path))
        assert process.poll() is None, process.stderr.read()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        said = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "Traceback" not in said
    wait_until(lambda: not any(map(is_running, children)))
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "table.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"
