"""pandas, imbalanced-learn, scikit-learn and XGBoost, from Parquet."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from xgboost import XGBClassifier

from benchmarks.inputs import split
from benchmarks.machine import CORES
from benchmarks.shapes import LABEL
from benchmarks.stopwatch import Stopwatch


def read(source: Path) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_parquet(source)
    labels = table.pop(LABEL).to_numpy()
    return table, labels


def smote(sampling_strategy: str | dict[int, int] = "auto") -> SMOTE:
    neighbours = NearestNeighbors(n_neighbors=6, n_jobs=CORES)
    return SMOTE(sampling_strategy=sampling_strategy, k_neighbors=neighbours, random_state=0)


def smote_and_fit(watch: Stopwatch, source: Path) -> None:
    with watch.phase():
        features, labels = read(source)
        XGBClassifier(n_jobs=CORES).fit(*smote().fit_resample(features.to_numpy(), labels))


def smote_to_parquet(watch: Stopwatch, source: Path, output: Path) -> None:
    with watch.phase():
        features, labels = read(source)
        values, labels = smote().fit_resample(features.to_numpy(), labels)
        balanced = pd.DataFrame(values, columns=features.columns)
        balanced[LABEL] = labels
        write(balanced, output)


def exact_knn(watch: Stopwatch, reference: Path, queries: Path, output: Path, most_queries: int | None) -> None:
    """With `most_queries`, only that many are answered, and the search's time is scaled up to all."""
    with watch.phase():
        features, labels = read(reference)
        model = KNeighborsClassifier(5, algorithm="brute", n_jobs=CORES).fit(features.to_numpy(), labels)
        table = pd.read_parquet(queries)
        points = table.drop(columns=LABEL).to_numpy()[:most_queries]
    with watch.phase("search"):
        probability = model.predict_proba(points)[:, 1]
    watch.costs["search"].seconds *= len(table) / len(points)
    with watch.phase():
        write(table.assign(probability=np.resize(probability, len(table))), output)


def write(table: pd.DataFrame, output: Path) -> None:
    """A file for each core, since one Parquet writer uses one. Dictionaries only slow down doubles."""

    def write_part(number: int, part: pd.DataFrame) -> None:
        part.to_parquet(output / f"part-{number}.parquet", index=False, use_dictionary=False)

    output.mkdir()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(write_part, range(CORES), split(table, CORES)))
