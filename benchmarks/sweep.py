"""Times each public class and each command on tables of awkward shapes."""

import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.ml.classification import RandomForestClassifier
from pyspark.sql import DataFrame, SparkSession

import mcbc_spark
from benchmarks import machine
from benchmarks.inputs import Writer, built, split, write_parquet
from benchmarks.machine import drain
from benchmarks.shapes import LABEL, SHAPES, generate
from benchmarks.stopwatch import Stopwatch

_SAMPLERS = [
    *("MCBCSMOTE", "SMOTE", "BorderlineSMOTE", "SafeLevelSMOTE", "ClusterSMOTE", "KMeansSMOTE", "ADASYN"),
    *("RandomOverSampler", "RandomUnderSampler"),
]
_ON_RAW_TABLE: dict[str, dict[str, Any]] = {"TableEncoder": {"outputCol": "features"}, "MCBCClassifier": {}}
_ON_VECTORS: dict[str, dict[str, Any]] = {
    "CorrelationPruner": {"featuresCol": "features", "outputCol": "kept"},
    "PValueSelector": {"featuresCol": "features", "outputCol": "kept"},
    "MajorityClusterer": {"featuresCol": "features"},
    "KNNClassifier": {"featuresCol": "features"},
}
_CLASSES = [*_ON_RAW_TABLE, *_SAMPLERS, *_ON_VECTORS, "ResampledClassifier", "AveragePrecisionEvaluator", "compare"]
_COMMANDS = ["train", "score", "resample", "evaluate"]
_JOBS = Path(__file__).parent.parent / "jobs"
_UNSPLITTABLE = "one-partition"

Step = Callable[[Stopwatch], None]


def _source(work: Path, shape: str, file_format: str, scale: float) -> Path:
    # Spark splits neither a row group nor a gzip file.
    writers: dict[tuple[str, bool], Writer] = {
        ("parquet", False): write_parquet,
        ("parquet", True): lambda part, stem: part.to_parquet(f"{stem}.parquet", index=False, row_group_size=len(part)),
        ("csv", False): lambda part, stem: part.to_csv(f"{stem}.csv", index=False),
        ("csv", True): lambda part, stem: part.to_csv(f"{stem}.csv.gz", index=False),
    }

    def parts() -> Iterator[pd.DataFrame]:
        return split(generate(SHAPES[shape], scale), min(SHAPES[shape].files, max(4, round(2000 * scale))))

    return built(work / f"{shape}-{file_format}", parts, writers[file_format, shape == _UNSPLITTABLE])


def _python_steps(source: Path, scratch: Path) -> dict[str, Step]:
    """An estimator's time is that of fitting, and of transforming the same rows."""
    spark = machine.spark_on(machine.LOCAL)
    table = spark.read.parquet(str(source))

    def stored(rows: DataFrame, name: str) -> DataFrame:
        rows.write.parquet(str(scratch / name))
        return spark.read.parquet(str(scratch / name))

    @cache
    def vectors() -> DataFrame:
        encoder = mcbc_spark.TableEncoder(labelCol=LABEL, outputCol="features").fit(table)
        return stored(encoder.transform(table).select("features", LABEL), "vectors")

    def fit_and_transform(estimator: Any, rows: DataFrame, watch: Stopwatch) -> None:
        with watch.phase("fit"):
            model = estimator.fit(rows)
        with watch.phase("transform"):
            drain(model.transform(rows))

    def step(name: str, watch: Stopwatch) -> None:
        public = getattr(mcbc_spark, name)
        if name in _ON_RAW_TABLE:
            fit_and_transform(public(labelCol=LABEL, **_ON_RAW_TABLE[name]), table, watch)
        elif name in _ON_VECTORS:
            fit_and_transform(public(labelCol=LABEL, **_ON_VECTORS[name]), vectors(), watch)
        elif name == "ResampledClassifier":
            forest = RandomForestClassifier(labelCol=LABEL, numTrees=10)
            fit_and_transform(public(sampler=mcbc_spark.SMOTE(), classifier=forest), vectors(), watch)
        elif name == "AveragePrecisionEvaluator":
            scored = stored(mcbc_spark.MCBCClassifier(labelCol=LABEL).fit(table).transform(table), "scored")
            with watch.phase():
                public(labelCol=LABEL).evaluate(scored)
        elif name == "compare":
            with watch.phase():
                public(table, labelCol=LABEL)
        else:
            with watch.phase():
                drain(public(labelCol=LABEL).fitResample(table))

    return {name: partial(step, name) for name in _CLASSES}


def _command_steps(interface: str, source: Path, file_format: str, scratch: Path) -> dict[str, Step]:
    model, suffix = scratch / "model", ".csv" if file_format == "csv" else ""
    arguments: dict[str, list[str | Path]] = {
        "train": [source, "--label", LABEL, "--out", model],
        "score": [model, source, "--out", scratch / f"scored{suffix}"],
        "resample": [source, "--label", LABEL, "--out", scratch / f"balanced{suffix}"],
        "evaluate": [source, "--label", LABEL, "--out", scratch / "report"],
    }

    def step(name: str, watch: Stopwatch) -> None:
        if name == "score" and not model.exists():
            step("train", Stopwatch())
        launcher = [*machine.CLI, name] if interface == "cli" else [*machine.SPARK_SUBMIT, str(_JOBS / f"{name}.py")]
        with watch.phase(new_processes_only=True):
            machine.run_command([*launcher, *arguments[name]])

    return {name: partial(step, name) for name in _COMMANDS}


class _OutOfTime(KeyboardInterrupt):
    """The library stops for this as it does for Ctrl-C."""


def _outcome(step: Step, most_seconds: int) -> list[str]:
    def interrupt(*_: object) -> None:
        raise _OutOfTime

    watch = Stopwatch()
    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(most_seconds)
    try:
        step(watch)
    except _OutOfTime:
        if spark := SparkSession.getActiveSession():
            spark.sparkContext.cancelAllJobs()
        return [f"over {most_seconds}", ""]
    except Exception as error:
        return [machine.describe_failure(error), ""]
    finally:
        signal.alarm(0)
    seconds = " + ".join(f"{cost.seconds:.1f}" for cost in watch.costs.values())
    return [seconds, f"{max(cost.python_bytes for cost in watch.costs.values()) / 2**30:.2f}"]


def main() -> int:
    parser = machine.parser_with_work_folder(__doc__)
    machine.add_selection(parser, "--only", SHAPES)
    machine.add_selection(parser, "--interfaces", ["python", "cli", "spark-submit"])
    machine.add_selection(parser, "--formats", ["parquet", "csv"])
    machine.add_selection(parser, "--steps", _CLASSES + _COMMANDS)
    parser.add_argument("--seconds", type=int, default=600, help="stop a step after this long")
    arguments = parser.parse_args()
    work = machine.work_folder(arguments)
    scratch = work / "sweep-output"

    lines = []
    for shape, interface, file_format in product(arguments.only, arguments.interfaces, arguments.formats):
        if (interface, file_format) == ("python", "csv"):
            continue  # The classes take a DataFrame: only the commands read CSV.
        source = _source(work, shape, file_format, arguments.scale)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        if interface == "python":
            steps = _python_steps(source, scratch)
        else:
            steps = _command_steps(interface, source, file_format, scratch)
        for name, step in steps.items():
            if name in arguments.steps:
                lines.append([shape, interface, file_format, name, *_outcome(step, arguments.seconds)])
                print(" | ".join(lines[-1]), flush=True)
    shutil.rmtree(scratch, ignore_errors=True)

    header = ["Shape", "Interface", "Format", "Step", "Seconds (fit + transform)", "Largest Python (GB)"]
    print(f"\n{machine.describe_machine(arguments.scale)}\n\n{machine.markdown(header, lines)}")
    return int(any(line[4].startswith("failed") for line in lines))


if __name__ == "__main__":
    sys.exit(main())
