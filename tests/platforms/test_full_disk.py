"""A real file system of 256 KiB, which only the process under test can see."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from mcbc_spark import MCBCClassifier
from mcbc_spark.cli.demo_table import make_transactions
from mcbc_spark.cli.main import main
from tests.platforms.launching import ROOT, output_of, spark_environment
from tests.platforms.payments import QUICK, payments

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def fill_the_disk():
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", "small"], check=True)
    Path("small/out.csv").write_text("old")
    Path("small/ballast").write_bytes(bytes(240 * 1024))
    model = MCBCClassifier(**QUICK).fit(payments(SparkSession.builder.master("local[2]").getOrCreate()))
    with pytest.raises(OSError) as failure:
        model.save("small/model")
    make_transactions(2000).to_csv("table.csv", index=False)
    with redirect_stderr(io.StringIO()) as said:
        status = main(["resample", "table.csv", "--label", "fraud", "--out", "small/out.csv", "--overwrite"])
    return {
        "library": [failure.value.errno, str(failure.value)],
        "command": [status, said.getvalue().splitlines()[-1]],
        "left": [sorted(os.listdir("small")), Path("small/out.csv").read_text()],
    }


@pytest.mark.platform
def test_a_full_disk_gives_a_clear_error_and_keeps_the_old_output(tmp_path):
    (tmp_path / "small").mkdir()
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmp_path / "small"]
    if not shutil.which("unshare") or subprocess.run(trial).returncode:
        pytest.skip("needs Linux's mount namespaces")
    environment = spark_environment(tmp_path) | {"PYTHONPATH": str(ROOT)}
    found = json.loads(output_of([*OWN_MOUNTS, sys.executable, __file__], tmp_path, environment).splitlines()[-1])
    number, message = found["library"]
    assert number == errno.ENOSPC
    assert "Free some space" in message and "\n" not in message
    status, message = found["command"]
    assert status == 2
    assert "The disk is full" in message
    assert found["left"] == [["ballast", "out.csv"], "old"]


if __name__ == "__main__":
    print(json.dumps(fill_the_disk()))
