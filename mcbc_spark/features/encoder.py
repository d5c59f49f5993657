"""Step 1: from a row of values to a point: standardised numbers and one-hot categories, with nothing missing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcbc_spark.features.table import Table

LARGEST = 1e30
"""Values are held within this, so that their squares and their 32-bit forms stay finite."""
MISSING_LEVEL = 0.5
"""No hash is this, so a missing category can be a level like any other."""
_MOST_INDICATORS = 2_000
_LEAST_ROWS_A_LEVEL = 5
_ROWS_TO_FIT_ON = 10_000
_CLIP_IN_DEVIATIONS = 6.0


@dataclass(frozen=True)
class Levels:
    """The levels of one category that are told apart. All others are pooled."""

    slot: int
    codes: np.ndarray

    @classmethod
    def fit(cls, table: Table, most: int, least_rows: int = _LEAST_ROWS_A_LEVEL) -> "list[Levels]":
        slots = np.flatnonzero(table.schema.slots_of_kind("category")).tolist()
        fitted = []
        for slot in slots:
            seen = np.nan_to_num(table.sample["values"][:, slot], nan=MISSING_LEVEL)
            codes, counts = np.unique(seen, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:most]
            commonest = commonest[counts[commonest] >= least_rows]
            if len(codes) > 1 and len(commonest):
                fitted.append(cls(slot, np.sort(codes[commonest])))
        return fitted

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Levels":
        return cls(saved["slot"], np.array(saved["codes"], dtype=np.float64))

    def index(self, values: np.ndarray) -> np.ndarray:
        """Each row's level, or `len(codes)` for the pool."""
        seen = np.nan_to_num(values[:, self.slot], nan=MISSING_LEVEL)
        at = np.minimum(np.searchsorted(self.codes, seen), len(self.codes) - 1)
        return np.where(self.codes[at] == seen, at, len(self.codes))

    def one_hot(self, values: np.ndarray) -> np.ndarray:
        return self.index(values)[:, None] == np.arange(len(self.codes))


@dataclass(frozen=True)
class Encoder:
    number_slots: np.ndarray
    levels: list[Levels]
    centre: np.ndarray
    scale: np.ndarray
    clip: float
    components: np.ndarray | None = None
    """Principal axes as columns, below one row that holds the mean's projection."""

    @classmethod
    def fit(cls, table: Table, max_levels: int, components: int | None, scaling: str) -> "Encoder":
        """`scaling` is "robust" (outliers clipped, rare levels pooled), "plain" (as published) or "none"."""
        rows = table.sample_by_class(_ROWS_TO_FIT_ON)
        classes = len(table.counts)
        weights = np.bincount(table.sample["class"], minlength=classes) / table.rates
        weights = (weights / np.maximum(np.bincount(rows["class"], minlength=classes), 1))[rows["class"]]
        numeric = np.flatnonzero(~table.schema.slots_of_kind("category"))
        centre, scale = _moments(rows["values"][:, numeric], weights, robust=scaling == "robust")
        varying = scale > 0
        affordable = max(2, _MOST_INDICATORS // max(1, table.schema.width - len(numeric)))
        levels = Levels.fit(table, min(max_levels, affordable), _LEAST_ROWS_A_LEVEL if scaling == "robust" else 1)
        centres, scales = [centre[varying]], [scale[varying]]
        for category in levels:
            share = weights @ category.one_hot(rows["values"]) / weights.sum()
            # Left as 0 and 1, two levels lie as far apart as two typical standardised numbers.
            centres.append(share * (scaling == "plain"))
            scales.append(np.sqrt(share * (1 - share)).clip(1e-3) if scaling == "plain" else np.ones(len(share)))
        scale = np.concatenate(scales)
        clip = {"robust": _CLIP_IN_DEVIATIONS, "plain": 1e6, "none": 1e15}[scaling]
        encoder = cls(numeric[varying], levels, np.concatenate(centres), scale ** (scaling != "none"), clip)
        return encoder._with_components(table, components) if components else encoder

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Encoder":
        return cls(
            np.array(saved["number_slots"], dtype=np.int64),
            [Levels.from_json(category) for category in saved["levels"]],
            np.array(saved["centre"]),
            np.array(saved["scale"]),
            saved["clip"],
            None if saved["components"] is None else np.array(saved["components"]),
        )

    @property
    def slots(self) -> np.ndarray:
        """The slot that each coordinate comes from, before any projection."""
        return np.concatenate([self.number_slots, *(np.full(len(c.codes), c.slot) for c in self.levels)])

    def of_numbers(self, slots: np.ndarray) -> "Encoder":
        """The same standardising of these slots, without the categories or a projection."""
        kept = np.flatnonzero(np.isin(self.number_slots, slots))
        return Encoder(self.number_slots[kept], [], self.centre[kept], self.scale[kept], self.clip)

    def __call__(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        start = len(self.number_slots)
        raw = values if start == values.shape[1] else values.take(self.number_slots, axis=1)
        with np.errstate(over="ignore"):
            numbers = raw - self.centre[:start]
            numbers *= 1 / self.scale[:start]
        numbers.clip(-self.clip, self.clip, out=numbers)
        numbers[np.isnan(numbers)] = 0
        points = (
            np.empty((len(values), len(self.centre)), dtype=dtype) if self.levels else numbers.astype(dtype, copy=False)
        )
        points[:, :start] = numbers
        for category in self.levels:
            span = slice(start, start := start + len(category.codes))
            by_level = (np.eye(len(category.codes) + 1)[:, :-1] - self.centre[span]) / self.scale[span]
            points[:, span] = by_level.astype(dtype)[category.index(values)]
        if self.components is None:
            return points
        return (points @ self.components[1:] - self.components[0]).astype(dtype)

    def _with_components(self, table: Table, count: int) -> "Encoder":
        from sklearn.decomposition import PCA

        points = self(table.uniform_sample(_ROWS_TO_FIT_ON)["values"], np.float64)
        fitted = PCA(min(count, *points.shape), random_state=0).fit(points)
        return replace(self, components=np.vstack([fitted.mean_ @ fitted.components_.T, fitted.components_.T]))


def _moments(numbers: np.ndarray, weights: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. The robust ones first pull in what lies far outside the bulk."""
    present = np.isfinite(numbers)
    numbers = np.where(present, numbers.clip(-LARGEST, LARGEST), np.nan)
    if robust and numbers.size:
        ordered, last, columns = (np.sort(numbers, axis=0), present.sum(axis=0) - 1, np.arange(numbers.shape[1]))
        tail = np.ceil(0.005 * np.maximum(last, 0)).astype(int)
        low, high = ordered[tail, columns], ordered[last - tail, columns]
        reach = np.where(high > low, high - low, np.inf)
        numbers = numbers.clip(low - reach, high + reach)
    origin = np.nan_to_num(np.fmin.reduce(numbers, axis=0))
    shifted = np.where(present, numbers - origin, 0.0)
    mass = np.maximum(weights @ present, 1e-300)
    mean = weights @ shifted / mass
    return origin + mean, np.sqrt(weights @ np.where(present, (shifted - mean) ** 2, 0.0) / mass)
