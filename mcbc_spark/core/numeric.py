"""Statistics and k-means on a matrix in memory."""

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


def kmeans(points: np.ndarray, k: int, seed: int, restarts: int = 2) -> tuple[np.ndarray, float]:
    from sklearn.cluster import KMeans

    fitted = KMeans(k, n_init=restarts, max_iter=30, tol=1e-3, random_state=seed % 2**32).fit(points)
    return fitted.cluster_centers_.astype(np.float64), float(fitted.inertia_)


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)


def assured_total(gains: np.ndarray, groups: np.ndarray, standard_errors: float = 1.0) -> float:
    """The total, less some standard errors. A group, numbered from 0, counts as one observation."""
    by_group = np.bincount(groups, gains)
    return float(by_group.sum() - standard_errors * by_group.std() * np.sqrt(len(by_group)))


def row_log_loss(log_odds: np.ndarray, rare: np.ndarray) -> np.ndarray:
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds))) - rare * log_odds
