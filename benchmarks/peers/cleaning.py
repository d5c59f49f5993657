"""imbalanced-learn's cleaning samplers on every core, from Parquet to Parquet."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.combine import SMOTEENN
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from sklearn.neighbors import NearestNeighbors

from benchmarks.machine import CORES
from benchmarks.peers.single_machine import read, smote, write
from benchmarks.shapes import LABEL

_SAMPLED_QUERIES = 3_000


def clean(method: str, source: Path, output: Path) -> tuple[float, np.ndarray]:
    """The seconds, and the positions of the rows that the cleaning kept."""
    sampler = {
        "tomek": TomekLinks(n_jobs=CORES),
        "enn": EditedNearestNeighbours(n_jobs=CORES),
        "smote-enn": SMOTEENN(smote=smote(), n_jobs=CORES),
    }[method]
    started = time.perf_counter()
    features, labels = read(source)
    values, labels = sampler.fit_resample(features.to_numpy(), labels)
    write(pd.DataFrame(values, columns=features.columns).assign(**{LABEL: labels}), output)
    return time.perf_counter() - started, getattr(sampler, "enn_", sampler).sample_indices_


def extrapolated_seconds(source: Path) -> float:
    """Tomek links and editing both search for every row's neighbours. That search alone, timed on a few rows."""
    points = read(source)[0].to_numpy()
    searcher, started = NearestNeighbors(n_neighbors=2, n_jobs=CORES).fit(points), time.perf_counter()
    searcher.kneighbors(points[:_SAMPLED_QUERIES], return_distance=False)
    return (time.perf_counter() - started) * len(points) / min(_SAMPLED_QUERIES, len(points))
