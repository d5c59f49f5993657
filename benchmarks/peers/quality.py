"""The quality baselines: scikit-learn, imbalanced-learn and XGBoost at their defaults."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.impute import SimpleImputer
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier


def baselines(
    features: pd.DataFrame, target: np.ndarray, training: np.ndarray, test: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each baseline's name, and its scores and decisions for the test rows."""
    matrix, labels = pd.get_dummies(features).to_numpy(float), target[training]

    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    out_of_fold = cross_val_predict(XGBClassifier(), matrix[training], labels, cv=folds, method="predict_proba")
    precision, recall, thresholds = precision_recall_curve(labels, out_of_fold[:, 1])
    threshold = thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]
    scores = XGBClassifier().fit(matrix[training], labels).predict_proba(matrix[test])[:, 1]
    yield "XGBoost alone, tuned threshold", scores, scores >= threshold

    # SMOTE and KNN take no missing values, and measure distances.
    prepared = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(matrix[training])
    resampled = SMOTE(random_state=0).fit_resample(prepared.transform(matrix[training]), labels)
    for name, learner in (("SMOTE with XGBoost", XGBClassifier()), ("SMOTE with KNN", KNeighborsClassifier())):
        scores = learner.fit(*resampled).predict_proba(prepared.transform(matrix[test]))[:, 1]
        yield name, scores, scores > 0.5
