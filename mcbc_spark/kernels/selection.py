"""Step 2: which columns shape the distances."""

import numpy as np
from scipy.special import fdtrc


def class_moments(points: np.ndarray, classes: np.ndarray, class_count: int) -> np.ndarray:
    """Count, sum and sum of squares by class and column, missing values aside. They add up over batches."""
    present = np.isfinite(points)
    filled = np.where(present, points, 0.0).astype(np.float64, copy=False)
    membership = (classes == np.arange(class_count)[:, None]).astype(np.float64)
    return np.stack([membership @ present, membership @ filled, membership @ filled**2])


def anova(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The one-way F statistic and p-value of each column: for two classes, Student's t-test."""
    counts, sums, squares = moments
    rows, groups = counts.sum(axis=0), (counts > 0).sum(axis=0)
    with np.errstate(all="ignore"):
        explained = (sums**2 / np.maximum(counts, 1)).sum(axis=0)
        between = explained - sums.sum(axis=0) ** 2 / rows
        within = np.maximum(squares.sum(axis=0) - explained, 0)
        varies = between + within > 1e-12 * squares.sum(axis=0)
        statistic = np.maximum(between, 0) / (groups - 1) / (within / (rows - groups))
    statistic = np.where(varies & ~np.isnan(statistic), statistic, 0.0)
    return statistic, np.nan_to_num(fdtrc(groups - 1, rows - groups, statistic), nan=1.0)


def correlation_matrix(points: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.atleast_2d(np.corrcoef(points, rowvar=False))


def correlated_columns(correlation: np.ndarray, relevance: np.ndarray, threshold: float) -> dict[int, int]:
    """Each column to drop, with the more relevant column that it repeats."""
    strength = np.abs(np.nan_to_num(correlation))
    kept = np.zeros(len(relevance), dtype=bool)
    dropped = {}
    # Rounded, so that two equally relevant columns keep their order whatever the order of summation.
    for column in np.argsort(-relevance.astype(np.float32), kind="stable").tolist():
        rival = int(np.argmax(strength[column] * kept))
        if kept[rival] and strength[column, rival] > threshold:
            dropped[column] = rival
        else:
            kept[column] = True
    return dropped


def significant_columns(p_values: np.ndarray, threshold: float) -> np.ndarray:
    """The columns that pass the test, or all of them where none does."""
    passing = np.flatnonzero(p_values <= threshold)
    return passing if len(passing) else np.arange(len(p_values))
