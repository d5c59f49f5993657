"""Each row of the speed table: what is timed, beside what, and the target."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks import contenders as run
from benchmarks.inputs import CREDIT, CREDIT_10X, CREDIT_100X, MANY_RARE
from benchmarks.tables import load_table, table_names

_SMALL_TABLE_ROWS = 12_000
_PYTHON_BYTES_AT_SCALE = 2 * 2**30


@dataclass(frozen=True)
class Side:
    """Some phases of a run on a table. Sides with the same run and table share its timings."""

    title: str
    run: run.Run
    table: str
    phases: tuple[str, ...] = ("whole",)
    is_peer: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    ours: Side
    beside: Side | None = None
    times_as_fast: float | None = None
    times_the_time: float | None = None
    seconds: float | None = None
    python_bytes: int | None = None


def _ours(title: str, contender: run.Run, table: str, phase: str = "whole") -> Side:
    return Side(f"{title}, {table}" if table else title, contender, table, (phase,))


def _race(name: str, ours: Side, title: str, peer: run.Run, times: float, *phases: str) -> Row:
    return Row(name, ours, Side(title, peer, ours.table, phases or ("whole",), is_peer=True), times)


def _against_peers() -> list[Row]:
    fit, fit_10x = (_ours("`fit`", run.fit, table) for table in (CREDIT, CREDIT_10X))
    knn, knn_10x = (_ours("KNN, a fifth against the rest", run.knn, table) for table in (CREDIT, CREDIT_10X))
    smote, many_rare = (_ours("`SMOTE` to Parquet", run.smote, table) for table in (CREDIT_10X, MANY_RARE))
    mcbc = _ours("`MCBCSMOTE` to Parquet", run.mcbc_smote, CREDIT_10X)
    transform = _ours("`transform`", run.transform, CREDIT_10X)
    compare = _ours("`compare`", run.compare, CREDIT)
    plain, pandas, exact = "The plain Spark recipe", "pandas, imbalanced-learn", "scikit-learn's exact KNN"
    script = f"{pandas} and XGBoost"
    return [
        _race("fit", fit, plain, run.plain_recipe, 5, "resample", "train"),
        _race("fit-10x", fit_10x, plain, run.plain_recipe, 15, "resample", "train"),
        _race("fit-10x-pandas", fit_10x, script, run.pandas_fit, 2),
        _race("mcbc-smote", mcbc, f"{plain}'s same steps", run.plain_recipe, 10, "resample", "write"),
        _race("transform", transform, "`xgboost.spark` with as many trees", run.xgboost_transform, 2),
        _race("transform-plain", transform, f"{plain}'s model", run.plain_transform, 1),
        _race("smote-lsh", smote, "An LSH self-join SMOTE", run.lsh_smote, 5),
        _race("smote-pandas", smote, pandas, run.pandas_smote, 1),
        Row("smote-copy", smote, Side("Spark copying the table twice", run.bare_copy, CREDIT_10X)),
        _race("smote-many-rare", many_rare, pandas, run.pandas_smote, 2),
        _race("knn", knn, exact, run.exact_knn, 2, "whole", "search"),
        _race("knn-10x", knn_10x, f"{exact}, extrapolated", run.exact_knn, 10, "whole", "search"),
        _race("evaluate", compare, f"{script}, thresholds from a held-out fifth", run.pandas_compare, 2),
        _race("evaluate-cv", compare, f"{script}, three inner folds", run.pandas_compare_with_inner_folds, 2),
    ]


def _at_scale() -> list[Row]:
    works = {
        "fit": ("`fit`", run.fit),
        "transform": ("`transform`", run.transform),
        "mcbc-smote": ("`MCBCSMOTE` to Parquet", run.mcbc_smote),
    }
    return [
        Row(
            f"100x/{name}",
            _ours(*work, CREDIT_100X),
            _ours(*work, CREDIT_10X),
            times_the_time=10,
            python_bytes=_PYTHON_BYTES_AT_SCALE,
        )
        for name, work in works.items()
    ]


def _on_executors() -> list[Row]:
    return [
        Row(
            f"executors/{job}{pinning.replace(', ', '-')}",
            _ours(f"{title} on two one-core executors{pinning}", run.two_executors, CREDIT_10X, job + pinning),
            Side("One such executor", run.one_executor, CREDIT_10X, (job + pinning,)),
            times_as_fast=1.7,
        )
        for pinning in ("", ", pinned")
        for job, title in (("transform", "`transform`"), ("smote", "`SMOTE`"))
    ]


def _against_the_clock(data: Path) -> list[Row]:
    heads = {name: load_table(data, name, _SMALL_TABLE_ROWS).frame for name in table_names(data)}
    small = [name for name, head in heads.items() if len(head) < _SMALL_TABLE_ROWS]
    evaluate = "`mcbc-spark evaluate` from CSV, with start-up"
    starts = {"help": "`mcbc-spark --help`", "mistake": "A mistake in the options"}
    return [
        *(Row(f"fit-small/{name}", _ours("`fit`", run.fit, name), seconds=5) for name in small),
        *(Row(f"evaluate-small/{name}", _ours(evaluate, run.evaluate_command, name), seconds=60) for name in small),
        *(
            Row(f"start/{key}", _ours(title, run.commands_without_spark, "", key), seconds=0.5)
            for key, title in starts.items()
        ),
    ]


def all_rows(data: Path) -> list[Row]:
    """Executors come last, since they end the warm session."""
    return [*_against_peers(), *_against_the_clock(data), *_at_scale(), *_on_executors()]
