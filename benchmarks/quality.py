"""Scores the default, its ablations and the baselines on the same folds of every table in a catalog.

Spark reads each table once. The fits then run in process, as `MCBCClassifier` runs them, so that the
variants can share their training rows and inner folds.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score

from benchmarks import machine, tables
from benchmarks.peers.catboost_defaults import catboost_scores
from benchmarks.peers.quality import baselines
from mcbc_spark import MCBCClassifier
from mcbc_spark.core.backend import Engine
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.fit import fit
from mcbc_spark.core.learners.boosting import Boosting
from mcbc_spark.core.learners.knn import KNN
from mcbc_spark.core.recipe import Candidate, Fit, Recipe, mcbc_recipe
from mcbc_spark.core.samplers.mcbc import MCBCSMOTE
from mcbc_spark.core.search import fit_with_search
from mcbc_spark.core.selection.folds import make_folds
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.reading.source import read_table

PARTS = ("default", "baselines", "catboost", "ablation", "search")
_ROW = "row number"
_DEFAULT = "Default"
_ABLATED_SAMPLERS: dict[str, dict[str, Any]] = {
    "clustering": {"k": 1},
    "synthesis": {"synthetic_weight": 0},
    "the boundary rule": {"boundary_rule": False},
    "adaptive w": {"mcbc_per_feature_rate": 0},
}

Outcome = tuple[str, np.ndarray, np.ndarray]


def ours(training: Dataset, test: Batch, config: Config, parts: list[str]) -> Iterator[Outcome]:
    def outcome(name: str, fitted: Fit) -> Outcome:
        scored = fitted.ensemble.score(LocalRows(test)).collect()
        return name, scored.score, scored.flagged

    default = mcbc_recipe(config, learner := Boosting(config))
    recipes, none = {_DEFAULT: default}, default.baseline
    if "default" in parts:
        recipes |= {"No resampling": Recipe(none), "MCBC alone": Recipe(default.challenger or none)}
        recipes["Default with KNN"] = mcbc_recipe(config, KNN(config))
    if "ablation" in parts:
        for part, off in _ABLATED_SAMPLERS.items():
            ablated = Candidate("mcbc", MCBCSMOTE(replace(config, **off)), learner)
            recipes |= {f"Without {part}": Recipe(none, ablated), f"MCBC alone, without {part}": Recipe(ablated)}
        plain = replace(none, learner=Boosting(replace(config, derived_pairs=0)))
        recipes["No resampling, without derived features"] = Recipe(plain)
    outcomes = list(map(outcome, recipes, fit(training, list(recipes.values()), config, Engine())))
    yield from outcomes
    if "default" in parts:
        yield "Without the tuned threshold", outcomes[0][1], outcomes[0][1] > 0.5
    if "ablation" in parts:
        (whole,) = fit(training, [default], replace(config, negative_sampling=False), Engine())
        yield outcome("Without negative sampling", whole)
    if "search" in parts:
        yield outcome("Search", fit_with_search(training, default, config, Engine(), ())[0])


def score_table(table: tables.Table, repeats: int, parts: list[str]) -> Iterator[dict[str, Any]]:
    spark, classifier = machine.spark_on(machine.LOCAL), MCBCClassifier(**table.params, engine="local")
    frame = spark.createDataFrame(table.frame.assign(**{_ROW: np.arange(len(table.frame))}))
    with ExecutionContext(spark) as context:
        data = read_table(context, frame, classifier._settings() | {"scoreCols": [_ROW]}).data
        rows = data.rows.collect()
        numbers, target = rows.given_scores[:, 0].astype(int), table.target
        for repeat in range(repeats):
            for at, fold in enumerate(make_folds(data.sample, 3, 0, f"quality {repeat}")):
                tested = fold.validates(rows)
                outcomes = list(ours(data.where(fold.trains), rows.take(tested), classifier._config(), parts))
                if "baselines" in parts:
                    outcomes += baselines(table.features, target, numbers[~tested], numbers[tested])
                if "catboost" in parts:
                    theirs = catboost_scores(table.features, target, numbers[~tested], numbers[tested])
                    outcomes.append(("CatBoost", theirs, theirs > 0.5))
                truth = target[numbers[tested]]
                for name, scores, flagged in outcomes:
                    yield {"table": table.name, "repeat": repeat, "fold": at, "model": name} | {
                        "AP": average_precision_score(truth, scores),
                        "F1": f1_score(truth, flagged),
                        "Brier": brier_score_loss(truth, scores),
                    }


def report(results: pd.DataFrame) -> str:
    """Means over the tables, then each table's gaps with their standard errors over folds."""
    by_split = results.pivot(index=["table", "repeat", "fold"], columns="model", values=["AP", "F1", "Brier"])
    lines, gaps = [], {}
    for model in results.model.unique():
        own = by_split.xs(model, axis=1, level="model").dropna()
        gap = (by_split.xs(_DEFAULT, axis=1, level="model") - own).dropna().groupby("table")
        gaps[model] = gap.mean().round(4).astype(str) + " ± " + gap.sem().round(4).astype(str)
        means, lead = own.groupby("table").mean().mean(), gap.mean().mean()
        lines.append([model, *(f"{means[m]:.4f}" for m in ("AP", "F1", "Brier")), f"{lead.AP:+.4f}", f"{lead.F1:+.4f}"])
    text = [machine.markdown(["Model", "AP", "F1", "Brier", "Default's lead in AP", "in F1"], lines)]
    text.append(
        f"{_DEFAULT}, by table\n{by_split.xs(_DEFAULT, axis=1, level='model').groupby('table').mean().round(4)}"
    )
    return "\n\n".join(text + [f"{_DEFAULT} minus {model}\n{gap}" for model, gap in gaps.items() if model != _DEFAULT])


def main() -> None:
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder with catalog.csv and its tables")
    parser.add_argument("--repeats", type=int, default=2, help="how often the three folds are drawn")
    parser.add_argument("--tables", help="comma-separated names (all)")
    machine.add_selection(parser, "--parts", PARTS)
    arguments = parser.parse_args()
    output, results = machine.work_folder(arguments) / "quality.csv", list[dict[str, Any]]()
    for name in arguments.tables.split(",") if arguments.tables else tables.table_names(arguments.data):
        print(f"Scoring {name}", flush=True)
        results += score_table(tables.load_table(arguments.data, name), arguments.repeats, arguments.parts)
        pd.DataFrame(results).to_csv(output, index=False)
    print(f"\n{report(pd.DataFrame(results))}\n\nEvery fold's scores are in {output}.")


if __name__ == "__main__":
    main()
