"""Step 1: from a row of values to a point: standardised numbers and one-hot categories, with nothing missing."""

from dataclasses import dataclass, replace

import numpy as np

from mcbc_spark.core.config import Config
from mcbc_spark.core.data.dataset import Dataset

LARGEST = 1e30
"""Trees' values are held within this, so that their 32-bit forms stay finite."""
_LARGEST_TO_SQUARE = 1e140
_MISSING_LEVEL = 0.5
"""No hash is this, so a missing category can be a level like any other."""
_MOST_INDICATORS = 2_000
_LEAST_ROWS_A_LEVEL = 5
_ROWS_TO_FIT_ON = 10_000
_CLIP_IN_DEVIATIONS = 6.0


@dataclass(frozen=True)
class Levels:
    """The levels of one category that are told apart. All others are pooled."""

    feature: int
    codes: np.ndarray

    def index(self, values: np.ndarray) -> np.ndarray:
        """Each row's level, or `len(codes)` for the pool."""
        seen = np.where(np.isnan(column := values[:, self.feature]), _MISSING_LEVEL, column)
        at = self.codes.searchsorted(seen)
        return np.where(self.codes.take(at, mode="clip") == seen, at, len(self.codes))


def fit_levels(data: Dataset, most: int, least_rows: int = _LEAST_ROWS_A_LEVEL) -> list[Levels]:
    fitted = []
    for feature in np.flatnonzero(data.schema.is_category()).tolist():
        codes, counts = np.unique(np.nan_to_num(data.sample.values[:, feature], nan=_MISSING_LEVEL), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        commonest = commonest[counts[commonest] >= least_rows]
        if len(codes) > 1 and len(commonest):
            fitted.append(Levels(feature, np.sort(codes[commonest])))
    return fitted


@dataclass(frozen=True)
class Standardizer:
    numbers: np.ndarray
    """The features that are numbers, and vary."""
    levels: list[Levels]
    centre: np.ndarray
    scale: np.ndarray
    clip: float
    components: np.ndarray | None = None
    """Principal axes as columns, below one row that holds the mean's projection."""

    @property
    def features(self) -> np.ndarray:
        """The feature that each coordinate comes from, before any projection."""
        return np.concatenate([self.numbers, *(np.full(len(c.codes), c.feature) for c in self.levels)])

    def of_numbers(self, features: np.ndarray) -> "Standardizer":
        """The same standardising of these features, without the categories or a projection."""
        kept = np.flatnonzero(np.isin(self.numbers, features))
        return Standardizer(self.numbers[kept], [], self.centre[kept], self.scale[kept], self.clip)

    def __call__(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        start = len(self.numbers)
        raw = values if start == values.shape[1] else values.take(self.numbers, axis=1)
        with np.errstate(over="ignore"):
            numbers = raw - self.centre[:start]
            numbers *= 1 / self.scale[:start]
        numbers.clip(-self.clip, self.clip, out=numbers)
        numbers[np.isnan(numbers)] = 0
        points = np.empty((len(values), len(self.centre)), dtype) if self.levels else numbers.astype(dtype, copy=False)
        points[:, :start] = numbers
        for category in self.levels:
            span = slice(start, start := start + len(category.codes))
            by_level = (np.eye(len(category.codes) + 1)[:, :-1] - self.centre[span]) / self.scale[span]
            points[:, span] = by_level.astype(dtype)[category.index(values)]
        return points if self.components is None else (points @ self.components[1:] - self.components[0]).astype(dtype)


def fit_standardizer(data: Dataset, config: Config) -> Standardizer:
    robust, textbook = config.standardize and config.robust, config.standardize and not config.robust
    rows, classes = data.sample_by_class(_ROWS_TO_FIT_ON), len(data.counts)
    weights = np.bincount(data.sample.label, minlength=classes) / data.sample_rates
    weights = (weights / np.maximum(np.bincount(rows.label, minlength=classes), 1))[rows.label]
    numbers = np.flatnonzero(~data.schema.is_category())
    centre, scale = _moments(rows.values[:, numbers], weights, robust)
    varying = scale > 0
    affordable = max(2, _MOST_INDICATORS // max(1, data.schema.width - len(numbers)))
    levels = fit_levels(data, min(config.max_levels, affordable), _LEAST_ROWS_A_LEVEL if robust else 1)
    centres, scales = [centre[varying]], [scale[varying]]
    for category in levels:
        share = np.bincount(category.index(rows.values), weights, len(category.codes) + 1)[:-1] / weights.sum()
        # Left as 0 and 1, two levels lie as far apart as two typical standardised numbers.
        centres.append(share * textbook)
        scales.append(np.sqrt(share * (1 - share)).clip(1e-3) if textbook else np.ones(len(share)))
    clip = _CLIP_IN_DEVIATIONS if robust else 1e6 if textbook else 1e15
    fitted = Standardizer(
        numbers[varying], levels, np.concatenate(centres), np.concatenate(scales) ** config.standardize, clip
    )
    if not config.pca_components:
        return fitted
    from sklearn.decomposition import PCA

    points = fitted(data.uniform_sample(_ROWS_TO_FIT_ON).values, np.float64)
    pca = PCA(min(config.pca_components, *points.shape), random_state=0).fit(points)
    return replace(fitted, components=np.vstack([pca.mean_ @ pca.components_.T, pca.components_.T]))


def _moments(numbers: np.ndarray, weights: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. The robust ones first pull in what lies far outside the bulk."""
    present = np.isfinite(numbers)
    numbers = np.where(present, numbers.clip(-_LARGEST_TO_SQUARE, _LARGEST_TO_SQUARE), np.nan)
    if robust and numbers.size:
        ordered, last, columns = (np.sort(numbers, axis=0), present.sum(axis=0) - 1, np.arange(numbers.shape[1]))
        tail = np.ceil(0.005 * np.maximum(last, 0)).astype(int)
        low, high = ordered[tail, columns], ordered[last - tail, columns]
        reach = np.where(high > low, high - low, np.inf)
        numbers = numbers.clip(low - reach, high + reach)
    origin = np.nan_to_num(np.fmin.reduce(numbers, axis=0))
    shifted = np.where(present, numbers - origin, 0.0)
    total = np.maximum(weights @ present, 1e-300)
    mean = weights @ shifted / total
    return origin + mean, np.sqrt(weights @ np.where(present, (shifted - mean) ** 2, 0.0) / total)
