"""The Spark, the commands and the options that both benchmark programs use."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import psutil
import pyspark
from joblib import cpu_count
from pyspark.sql import DataFrame, SparkSession

CORES = cpu_count()
HEAP = "4g"
LOCAL = f"local[{CORES}]"

CLI = [str(Path(sys.executable).with_name("mcbc-spark"))]
SPARK_SUBMIT = [str(Path(pyspark.__file__).parent / "bin" / "spark-submit"), "--master", LOCAL, "--driver-memory", HEAP]

_ENVIRONMENT = {
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "SPARK_LOCAL_IP": "127.0.0.1",
}


def spark_on(master: str) -> SparkSession:
    """The running session if it has this master, and otherwise a new one in its place."""
    running = SparkSession.getActiveSession()
    if running and running.sparkContext.master == master:
        return running
    if running:
        running.stop()
    os.environ.update(_ENVIRONMENT)
    config: dict[str, str | int | float | bool | None] = {
        "spark.driver.memory": HEAP,
        "spark.executor.memory": HEAP,
        "spark.driver.host": "127.0.0.1",
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.sql.shuffle.partitions": 2 * CORES,
        "spark.sql.execution.arrow.pyspark.enabled": True,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master(master).config(map=config).getOrCreate()


def drain(table: DataFrame) -> None:
    """Computes every value of every row, and keeps none."""
    table.write.format("noop").mode("overwrite").save()


def run_command(command: Sequence[str | Path], expected_status: int = 0) -> None:
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | _ENVIRONMENT)
    if result.returncode != expected_status:
        last_words = (result.stdout + result.stderr).splitlines()
        errors = [line for line in last_words if "error" in line.lower()] or last_words
        raise RuntimeError(f"exit status {result.returncode}: {' '.join(errors[-2:])}")


def describe_failure(error: Exception) -> str:
    return f"failed: {type(error).__name__}: {' '.join(str(error).split())[:300]}".replace("|", "/")


def describe_machine(scale: float) -> str:
    shrunk = "" if scale == 1 else f" Tables are scaled by {scale:g}, so these times say nothing of the targets."
    return (
        f"{CORES} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GB of memory, "
        f"Python {platform.python_version()}, PySpark {pyspark.__version__}, "
        f"{LOCAL} with a {HEAP} heap.{shrunk}"
    )


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def parser_with_work_folder(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, required=True, help="for generated tables, which are reused")
    parser.add_argument("--scale", type=float, default=1, help="shrink the tables, to try the benchmark out")
    return parser


def work_folder(arguments: argparse.Namespace) -> Path:
    folder = arguments.work.resolve() / f"scale-{arguments.scale:g}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def add_selection(parser: argparse.ArgumentParser, flag: str, choices: Collection[str]) -> None:
    """A comma-separated list of the choices, and all of them by default."""

    def selection(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"unknown {sorted(unknown)}; choose from {', '.join(choices)}")
        return text.split(",")

    parser.add_argument(flag, type=selection, default=list(choices), metavar="A,B", help=", ".join(choices))
