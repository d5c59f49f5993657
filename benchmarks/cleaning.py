"""The cleaning samplers and the negative sampler beside their peers, and every sampler's average precision."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml.classification import GBTClassificationModel, GBTClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import mcbc_spark
from benchmarks import machine
from benchmarks.contenders import Bench
from benchmarks.inputs import CREDIT, CREDIT_10X, Inputs
from benchmarks.peers import cleaning as peers
from benchmarks.shapes import LABEL
from benchmarks.tables import load_table
from mcbc_spark.params.samplers import SAMPLER_PARAMS
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES

_WARM_UP_SHARE = 0.12
_SPLITS = 3
_SMALL_TABLES = ("stroke", "wine_quality")


@dataclass
class Study:
    bench: Bench
    with_peers: bool

    def timed(self, title: str, work: Callable[[], object]) -> None:
        self.bench.clear_output()
        machine.spark_on(machine.LOCAL).catalog.clearCache()
        started = time.perf_counter()
        work()
        print(f"{title}: {time.perf_counter() - started:.1f} s", flush=True)

    def write(self, method: str, rows: DataFrame, **params: Any) -> None:
        sampler = SAMPLER_STAGES[method](labelCol=LABEL, **params)
        sampler.fitResample(rows).write.parquet(str(self.bench.inputs.output))
        print(f"  {sampler.summary.after} {' '.join(sampler.summary.notes)}")

    def race(self, methods: list[str], table: str) -> None:
        """In the columns' own units, which is the work that imbalanced-learn does, and with our default."""
        self.timed("warming up", lambda: self.write(methods[-1], self.bench.read(CREDIT).sample(_WARM_UP_SHARE, 0)))
        for method in methods:
            for standardize in (True, False):
                title = f"{method} on {table}, standardize={standardize}"
                self.timed(title, partial(self.write, method, self.bench.read(table), standardize=standardize))
            if table == CREDIT and method != "smote-enn" and self.with_peers:
                ours, rows = (
                    pd.read_parquet(self.bench.inputs.output),
                    pd.read_parquet(self.bench.inputs.parquet(table)),
                )
                theirs = rows.iloc[self.peer(method)]
                _print_agreement(*(_hashes(rows) - _hashes(kept[rows.columns]) for kept in (ours, theirs)))

    def peer(self, method: str) -> np.ndarray:
        """It takes minutes, so its result is kept in the work folder."""
        inputs = self.bench.inputs
        if not (saved := inputs.work / f"imbalanced-learn-{method}.npz").exists():
            self.bench.clear_output()
            seconds, kept = peers.clean(method, inputs.parquet(CREDIT), inputs.output)
            np.savez(saved, seconds=seconds, kept=kept)
        print(f"imbalanced-learn's {method}: {np.load(saved)['seconds']:.1f} s")
        return np.load(saved)["kept"]


def credit(study: Study) -> None:
    study.race(["tomek", "enn"], CREDIT)


def tomek_10x(study: Study) -> None:
    study.race(["tomek"], CREDIT_10X)


def enn_10x(study: Study) -> None:
    study.race(["enn"], CREDIT_10X)


def peer_10x(study: Study) -> None:
    seconds = peers.extrapolated_seconds(study.bench.inputs.parquet(CREDIT_10X))
    print(f"imbalanced-learn's search, extrapolated: {seconds:.0f} s")


def smote_enn(study: Study) -> None:
    study.race(["smote-enn"], CREDIT)
    if study.with_peers:
        study.peer("smote-enn")


def negative_speed(study: Study) -> None:
    rows = study.bench.read(CREDIT_10X)
    study.timed("warming up", lambda: _boost_a_sample(study, study.bench.read(CREDIT)))
    study.timed("NegativeSampler, then GBTClassifier", lambda: _boost_a_sample(study, rows))
    if study.with_peers:
        study.timed("GBTClassifier on all rows", lambda: _boost(rows))


def negative_quality(study: Study) -> None:
    rows, evaluator = study.bench.read(CREDIT), mcbc_spark.AveragePrecisionEvaluator(labelCol=LABEL)
    for split in range(_SPLITS):
        held_out = F.pmod(F.xxhash64(*rows.columns), F.lit(_SPLITS)) == split
        training, test = rows.where(~held_out), _assembled(rows.where(held_out))
        study.bench.clear_output()
        scored = _boost_a_sample(study, training).transform(test)
        print(f"Average precision on the sample: {evaluator.evaluate(scored):.4f}")
        if study.with_peers:
            print(f"Average precision on all rows: {evaluator.evaluate(_boost(training).transform(test)):.4f}")


def quality(study: Study) -> None:
    """Mean average precision over small tables, on three folds of each."""
    methods, summaries = ["none", *(name for name in SAMPLER_PARAMS if name != "negative")], []
    for name in _SMALL_TABLES:
        params = load_table(study.bench.inputs.data, name, most_rows=1).params
        result = mcbc_spark.compare(
            study.bench.read(name), methods=methods, classifiers=["xgboost", "knn"], folds=3, numFolds=2, **params
        )
        summaries.append(result.summary.set_index(["classifier", "method"]).average_precision.rename(name))
        print(summaries[-1].round(4).to_dict(), flush=True)
    print(pd.concat(summaries, axis=1).mean(axis=1, skipna=False).unstack(0).round(3).to_string())


def _assembled(rows: DataFrame) -> DataFrame:
    features = [name for name in rows.columns if name not in (LABEL, "weight", "synthetic")]
    return VectorAssembler(inputCols=features, outputCol="features").transform(rows)


def _boost(rows: DataFrame) -> GBTClassificationModel:
    learner = GBTClassifier(labelCol=LABEL, seed=0)
    return (learner.setWeightCol("weight") if "weight" in rows.columns else learner).fit(_assembled(rows))


def _boost_a_sample(study: Study, rows: DataFrame) -> GBTClassificationModel:
    study.write("negative", rows)
    return _boost(rows.sparkSession.read.parquet(str(study.bench.inputs.output)))


def _hashes(rows: pd.DataFrame) -> set[int]:
    return set(pd.util.hash_pandas_object(rows, index=False))


def _print_agreement(ours: set[int], theirs: set[int]) -> None:
    print(f"  Removed: {len(ours):,} here, {len(theirs):,} by the exact search, {len(ours & theirs):,} by both")


def main() -> None:
    parts = [credit, tomek_10x, enn_10x, peer_10x, smote_enn, negative_speed, negative_quality, quality]
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder with catalog.csv and its tables")
    parser.add_argument("--no-peers", action="store_true", help="time only this library")
    machine.add_selection(parser, "--only", by_name)
    arguments = parser.parse_args()
    bench = Bench(Inputs(arguments.data.resolve(), machine.work_folder(arguments), arguments.scale))
    for name in arguments.only:
        by_name[name](Study(bench, not arguments.no_peers))
    bench.clear_output()
    print(machine.describe_machine(arguments.scale))


if __name__ == "__main__":
    main()
