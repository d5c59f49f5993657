"""Step 6: the arithmetic of a synthetic row, x = a + w (b - a)."""

from dataclasses import dataclass

import numpy as np

from mcbc_spark.kernels.draws import rehash, uniform


@dataclass(frozen=True)
class Slots:
    """How each slot of a row of values may be mixed."""

    whole: np.ndarray
    """Rounded to a whole number."""
    inherited: np.ndarray
    """Taken from one parent."""
    leader: np.ndarray
    """The slot whose w this one follows: the first of its one-hot block, or itself."""


@dataclass(frozen=True)
class Interpolation:
    """How w is drawn. The defaults are SMOTE's: uniform, and on the line between the parents."""

    shape: float = 1.0
    """Below 1, w keeps near the parents; above 1, near their middle."""
    per_feature_rate: float = 0.0
    """The chance that a feature draws a w of its own, which takes the row off the line."""

    def draw(self, keys: np.ndarray, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
        """Each row's own w, and the w of its slots: one column where all slots share it."""
        row_w = self._shaped(uniform(keys, "w"))
        if not self.per_feature_rate:
            return row_w, row_w[:, None]
        draws = uniform(keys[:, None] ^ rehash(slots.leader, "slot"), "slot w") / self.per_feature_rate
        # A draw below 1 both chooses the slot and, being uniform there, is its w.
        return row_w, np.where(draws < 1, self._shaped(np.minimum(draws, 1)), row_w[:, None])

    def _shaped(self, draws: np.ndarray) -> np.ndarray:
        if self.shape == 1:
            return draws
        rising, falling = draws ** (1 / self.shape), (1 - draws) ** (1 / self.shape)
        return rising / (rising + falling)


def interpolate(a: np.ndarray, b: np.ndarray, w: np.ndarray, slots: Slots) -> np.ndarray:
    """Rows between their parents. What cannot be mixed, such as a missing value, is the nearer parent's."""
    with np.errstate(all="ignore"):
        mixed = b - a
        mixed *= w
        mixed += a
    if slots.whole.any():
        first, second = a[:, slots.whole], b[:, slots.whole]
        rounded = np.rint(mixed[:, slots.whole])
        mixed[:, slots.whole] = np.clip(rounded, np.minimum(first, second), np.maximum(first, second))
    unmixable = slots.inherited | ~np.isfinite(mixed)
    return np.where(unmixable, np.where(w > 0.5, b, a), mixed) if unmixable.any() else mixed


def apportion(shares: np.ndarray, start: float, stop: float) -> tuple[np.ndarray, np.ndarray]:
    """Split the stretch from `start` to `stop` of a count into whole numbers, in proportion to shares.

    Gives each row's first serial number and its count, which is its exact part rounded up or down.
    Adjoining stretches add up to the whole count exactly.
    """
    running = np.concatenate([[0.0], np.cumsum(shares, dtype=np.float64)])
    edges = np.minimum(start + running * ((stop - start) / (running[-1] or 1.0)), stop)
    edges[running == running[-1]] = stop
    serials = np.floor(edges + 0.499).astype(np.int64)
    return serials[:-1], np.diff(serials)
