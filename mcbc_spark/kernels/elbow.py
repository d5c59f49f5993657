"""Step 3: k-means in process, and the elbow of its error curve."""

import numpy as np

_NEAR_TIE = 0.9
# Rows without clusters give SSE ~ 1 / k^c, whose log lies below its chord by 0.27 of its fall.
_CLEAR_SHARE_OF_FALL = 0.33
_CLEAR_LOG_GAP = 0.1


def find_elbow(sse: np.ndarray) -> tuple[int, bool]:
    """The k where log SSE (for k = 1, 2, ...) lies farthest below its chord, and whether that is clear."""
    if sse[0] <= 0 or len(sse) == 1:
        return 1, False
    logs = np.log(np.maximum(np.minimum.accumulate(sse), sse[0] * 1e-9))
    gaps = (np.linspace(logs[0], logs[-1], len(logs)) - logs)[1:]
    widest = gaps.max()
    if widest <= 0:
        return 2, False
    # Nearly straight curves make the widest gap wander with the seed; the smallest near tie does not.
    clear = widest > max(_CLEAR_LOG_GAP, _CLEAR_SHARE_OF_FALL * (logs[0] - logs[-1]))
    return 2 + int(np.argmax(gaps >= widest * (1.0 if clear else _NEAR_TIE))), bool(clear)


def kmeans(points: np.ndarray, k: int, seed: int, restarts: int = 2) -> tuple[np.ndarray, float]:
    from sklearn.cluster import KMeans

    fitted = KMeans(k, n_init=restarts, max_iter=30, tol=1e-3, random_state=seed % 2**32).fit(points)
    return fitted.cluster_centers_.astype(np.float64), float(fitted.inertia_)


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
