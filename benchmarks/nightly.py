"""Reasons, checks and serving: how right and how quick they are. Each part is named on the command line."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from xgboost import XGBClassifier

from benchmarks import machine
from benchmarks.inputs import CREDIT, CREDIT_10X, Inputs, built
from benchmarks.peers import plain_spark
from benchmarks.shapes import LABEL
from benchmarks.tables import load_table, table_names
from mcbc_spark import LocalModel, MCBCClassificationModel, MCBCClassifier

_BATCH_ROWS = (1, 10, 100, 200, 500, 2_000)
_BATCHES = 50
_CALLS = 3_000


def _split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    held_out = np.random.default_rng(0).random(len(frame)) < 0.3
    return frame[~held_out], frame[held_out]


def _saved(inputs: Inputs, name: str, training: Callable[[], pd.DataFrame | Path], **params: Any) -> str:
    """Each model is trained once, and kept in the work folder."""
    path = inputs.work / "nightly" / name.replace(" ", "-")
    if not path.exists():
        rows = training()
        folder = rows if isinstance(rows, Path) else built(path.with_name(f"{name}-rows"), lambda: [rows])
        MCBCClassifier(**params).fit(machine.spark_on(machine.LOCAL).read.parquet(str(folder))).save(str(path))
    return str(path)


def _on_table(inputs: Inputs, name: str) -> tuple[LocalModel, pd.DataFrame, pd.DataFrame]:
    table = load_table(inputs.data, name)
    training, held_out = _split(table.frame)
    return LocalModel.load(_saved(inputs, name, lambda: training, **table.params)), training, held_out


def _damaged(model: LocalModel, rows: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """Each column all null, and recoded or times 100. What changes no value is no damage."""
    found: dict[tuple[str, str], pd.DataFrame] = {}
    for name, values in rows[list(model.inputTypes)].items():
        changes = {"null": None}
        if model.summary.columns.used[name].startswith("category"):
            changes["recoded"] = values.map(lambda one: f"new {one}", na_action="ignore")
        elif values.dtype.kind in "if" and values.fillna(0).any():
            changes["hundredfold"] = values * 100.0
        found |= {(name, how): rows.assign(**{name: new}) for how, new in changes.items() if values.notna().any()}
    return found


def check_figures(model: LocalModel, held_out: pd.DataFrame) -> list[str]:
    random = np.random.default_rng(0)
    sizes = [size for size in _BATCH_ROWS if size < len(held_out)]
    drawn = [held_out.sample(size, random_state=random) for size in sizes for _ in range(_BATCHES)] + [held_out]
    runs = [
        held_out[(at := random.integers(len(held_out) - size)) : at + size] for size in sizes for _ in range(_BATCHES)
    ]
    clean = [[model.check(batch) for batch in batches] for batches in (drawn, runs)]
    named = [
        (case, case[0] in model.check(rows).broken)
        for _ in range(3)
        for case, rows in _damaged(model, held_out.sample(500, random_state=random)).items()
    ]
    return [
        *(f"{sum(bool(one.broken) for one in results)} of {len(results)}" for results in clean),
        f"{sum(bool(one.drifted or one.scores_drifted) for one in clean[0])} of {len(clean[0])}",
        f"{sum(found for _, found in named)} of {len(named)}",
        ", ".join(sorted({" ".join(case) for case, found in named if not found})),
    ]


def checks(inputs: Inputs) -> None:
    header = ["Table", "Clean, called broken", "Consecutive, called broken", "Clean, drifted", "Damage named", "Missed"]
    lines = [[name, *check_figures(*_on_table(inputs, name)[::2])] for name in table_names(inputs.data)]
    print(machine.markdown(header, lines))


def one_row(inputs: Inputs) -> None:
    model, training, held_out = _on_table(inputs, "wns_promotion")
    names, texts = list(model.inputTypes), list(training.select_dtypes(object))
    # A lone NaN would make a text column one of floats, which scikit-learn's encoder refuses.
    training, held_out = (rows.replace({name: {np.nan: None} for name in texts}) for rows in (training, held_out))
    encoder = make_column_transformer((TargetEncoder(), texts), remainder="passthrough")
    pipeline = make_pipeline(encoder, XGBClassifier(n_jobs=1)).fit(training[names], training[model.summary.label])
    sides: dict[str, Callable[[dict[str, Any]], object]] = {
        "LocalModel": model.predict_proba,
        "scikit-learn pipeline": lambda row: pipeline.predict_proba(pd.DataFrame([row])),
    }
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for row in held_out[names][:_CALLS].to_dict("records"):
        for name, call in sides.items():
            seconds[name].append(_timed(call, row))
    for name, times in seconds.items():
        print(f"{name}: median {1000 * median(times):.3f} ms, 99th percentile {1000 * np.quantile(times, 0.99):.3f} ms")


def _timed(call: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def _credit_model(inputs: Inputs) -> str:
    return _saved(inputs, "all credit", lambda: inputs.parquet(CREDIT), labelCol=LABEL)


def explain(inputs: Inputs) -> None:
    """The peer has as many trees as our model. It is slow, so it gets a tenth of the rows, and one run."""
    spark = machine.spark_on(machine.LOCAL)
    model = MCBCClassificationModel.load(_credit_model(inputs))
    small, large = (spark.read.parquet(str(inputs.parquet(name))) for name in (CREDIT, CREDIT_10X))
    print(f"{model.numTrees} trees; {model.transform(large).where('prediction = 1').count():,} rows flagged")
    ours = median(_timed(machine.drain, model.explain(large)) for _ in range(3))
    print(f"explain on {CREDIT_10X}: {ours:.1f} s", flush=True)
    booster = plain_spark.fit_booster(small, model.numTrees)
    booster.set(booster.pred_contrib_col, "contributions")
    (small := small.repartition(machine.CORES).cache()).count()
    machine.drain(plain_spark.score_with_booster(booster, small.limit(100)))
    print(f"xgboost.spark on {CREDIT}: {_timed(machine.drain, plain_spark.score_with_booster(booster, small)):.1f} s")


def score(inputs: Inputs) -> None:
    """The whole command, with Spark's start."""
    command = [*machine.CLI, "score", _credit_model(inputs), str(inputs.parquet(CREDIT_10X)), "--overwrite"]
    command += ["--out", str(inputs.work / "nightly" / "scores")]
    runs = []
    for _ in range(3):
        runs.append([_timed(machine.run_command, [*command, flag]) for flag in ("--check", "--no-check")])
        print("  with {:.1f} s, without {:.1f} s".format(*runs[-1]), flush=True)
    checked, unchecked = np.median(runs, axis=0)
    print(f"score: {checked:.1f} s with the check, {unchecked:.1f} s without, {checked / unchecked:.2f}x the time")


def main() -> None:
    parts = {part.__name__: part for part in (checks, one_row, explain, score)}
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder with catalog.csv and its tables")
    parser.add_argument("parts", nargs="+", choices=list(parts))
    arguments = parser.parse_args()
    inputs = Inputs(arguments.data.resolve(), machine.work_folder(arguments), arguments.scale)
    for name in arguments.parts:
        parts[name](inputs)
    print(machine.describe_machine(arguments.scale))


if __name__ == "__main__":
    main()
