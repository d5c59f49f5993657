"""The default comparison, as a script on imbalanced-learn and XGBoost."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import KMeansSMOTE
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks.machine import CORES
from benchmarks.peers.elbow import elbow_of
from benchmarks.peers.single_machine import read, smote
from benchmarks.stopwatch import Stopwatch

METHODS = ["none", "weights", "smote", "kmeans-smote", "mcbc"]

_ELBOW_ROWS = 10_000


def compare(watch: Stopwatch, source: Path, output: Path, inner_folds: int | None) -> None:
    """Thresholds come from inner folds and a refit, or without them from one fit and a held-out fifth."""
    with watch.phase():
        features, labels = read(source)
        output.mkdir()
        pd.DataFrame(_cells(features.to_numpy(), labels, inner_folds)).to_csv(output / "folds.csv")


def _cells(features: np.ndarray, labels: np.ndarray, inner_folds: int | None) -> Iterator[dict[str, object]]:
    inner = (
        StratifiedKFold(inner_folds, shuffle=True, random_state=0)
        if inner_folds
        else StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    )
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels):
        scaled = StandardScaler().fit(features[train]).transform(features)
        splits = [(train[fit], train[held]) for fit, held in inner.split(train, labels[train])]
        for method in METHODS:
            models = [(_fit(method, scaled[fit], labels[fit]), held) for fit, held in splits]
            threshold = _best_f1_threshold(
                np.concatenate([labels[held] for _, held in models]),
                np.concatenate([model.predict_proba(scaled[held])[:, -1] for model, held in models]),
            )
            final = _fit(method, scaled[train], labels[train]) if inner_folds else models[0][0]
            score = final.predict_proba(scaled[test])[:, -1]
            yield {
                "method": method,
                "average_precision": metrics.average_precision_score(labels[test], score),
                "roc_auc": metrics.roc_auc_score(labels[test], score),
                "brier": metrics.brier_score_loss(labels[test], score),
                "f1": metrics.f1_score(labels[test], score >= threshold),
            }


def _fit(method: str, features: np.ndarray, labels: np.ndarray) -> XGBClassifier:
    """The rare class is the model's last."""
    rare_share = labels.mean()
    if method == "weights":
        return XGBClassifier(n_jobs=CORES, scale_pos_weight=(1 - rare_share) / rare_share).fit(features, labels)
    if method == "smote":
        features, labels = smote().fit_resample(features, labels)
    elif method == "kmeans-smote":
        # At its default threshold, it finds no cluster rare enough and raises.
        sampler = KMeansSMOTE(cluster_balance_threshold=rare_share, random_state=0, n_jobs=CORES)
        features, labels = sampler.fit_resample(features, labels)
    elif method == "mcbc":
        features, labels = _mcbc_smote(features, labels)
    return XGBClassifier(n_jobs=CORES).fit(features, labels)


def _mcbc_smote(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    majority = features[labels == 0]
    sample = majority[np.random.default_rng(0).permutation(len(majority))[:_ELBOW_ROWS]]
    models = {k: KMeans(k, n_init=1, random_state=0).fit(sample) for k in range(1, 11)}
    k = elbow_of({k: model.inertia_ for k, model in models.items()})
    classes = np.where(labels == 1, k, models[k].predict(features))
    return smote({k: max(labels.sum(), round(len(majority) / k))}).fit_resample(features, classes)


def _best_f1_threshold(labels: np.ndarray, score: np.ndarray) -> float:
    precision, recall, thresholds = metrics.precision_recall_curve(labels, score)
    f1 = precision * recall / np.maximum(precision + recall, 1e-12)
    return thresholds[np.argmax(f1[:-1])]
