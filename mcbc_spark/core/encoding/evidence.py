"""Tests of whether a candidate feature says anything of the label. Each gives a z-score, which is near 0 by chance.

A group, or a row with its copies, counts as one observation.
"""

import numpy as np
import pandas as pd

from mcbc_spark.core.data.batch import Batch


class Evidence:
    def __init__(self, rows: Batch) -> None:
        self.residuals = (rows.label == 1) - np.mean(rows.label == 1)
        self._groups = pd.factorize(rows.fold_group)[0]
        self._grouped = self._groups.max() + 1 < len(rows)

    def of_levels(self, levels: np.ndarray, residuals: np.ndarray | None = None) -> float:
        """Whether rows of one level have like residuals: the score test for a random effect."""
        levels, residuals = pd.factorize(levels)[0], self.residuals if residuals is None else residuals
        if self._grouped:
            cells, distinct = pd.factorize(levels * len(levels) + self._groups)
            levels, residuals = distinct // len(levels), np.bincount(cells, residuals)
        squares = residuals**2
        within_levels = np.square(np.bincount(levels, residuals)).sum() - squares.sum()
        variance = 2 * (np.square(np.bincount(levels, squares)).sum() - np.square(squares).sum())
        return float(within_levels / np.sqrt(variance)) if variance > 1e-12 else 0.0

    def of_levels_beyond_order(self, numbers: np.ndarray, bins: int) -> float:
        """The same, for what a smooth curve through the numbers leaves unexplained."""
        ranks = np.unique(np.nan_to_num(numbers, nan=-np.inf), return_inverse=True)[1]
        place = np.where(np.isnan(numbers), -1, ranks / (ranks.max() + 1))
        bin_of = pd.factorize(np.floor(place * bins), sort=True)[0]
        centres, means = (np.bincount(bin_of, one) / np.bincount(bin_of) for one in (place, self.residuals))
        return self.of_levels(ranks, self.residuals - np.interp(place, centres, means))

    def of_trend(self, numbers: np.ndarray) -> float:
        """Whether the rare rows have the higher numbers."""
        ranks = pd.Series(numbers).rank().fillna(0).to_numpy()
        products = np.bincount(self._groups, (ranks - ranks.mean()) * self.residuals)
        return float(products.sum() / (np.linalg.norm(products) or 1.0))
