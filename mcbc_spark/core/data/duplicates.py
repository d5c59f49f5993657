"""Whether rows with equal features are copies of one row, or separate rows that are equal by chance.

Copies must share a fold, or a model is validated on rows that it trained on. Rows that are equal by chance, as
in a table of a few categories, must not, or a model is validated only on combinations that it never saw.
"""

from dataclasses import dataclass

import numpy as np

_FEW_DISTINCT_ROWS = 100
_LEAST_ROWS_FOR_A_COMMON_FACTOR = 20
_DOMINANT_SHARE = 0.01


@dataclass(frozen=True)
class Repeats:
    """`distinct[i]` distinct feature rows each occur `common[i]` times as common and `rare[i]` times as rare."""

    common: np.ndarray
    rare: np.ndarray
    distinct: np.ndarray

    def by_chance(self, one_category: bool) -> bool:
        """But for one category, the common class has to repeat. Then chance shows in rows with both labels."""
        if one_category or self._usual_common_count < 2:
            return one_category
        with_rare = self.distinct[self.rare > 0].sum()
        with_both = self.distinct[(self.rare > 0) & (self.common > 0)].sum()
        return bool(self.distinct.sum() <= _FEW_DISTINCT_ROWS or 2 * with_both >= with_rare)

    @property
    def rare_copies(self) -> int:
        """Where rare rows occur 11, 22 or 33 times and never otherwise, each was copied 11 times."""
        counts, with_rare = np.unique(self.rare[self.rare > 0]), self.distinct[self.rare > 0].sum()
        telling = len(counts) > 2 or (len(counts) == 2 and 2 * with_rare < self.distinct.sum())
        if not telling or with_rare < _LEAST_ROWS_FOR_A_COMMON_FACTOR:
            return 1
        return 1 if (counts % counts[0]).any() else int(counts[0])

    @property
    def dominant_from(self) -> float:
        """A common row that occurs this often is a default, such as all zeros, and no copy."""
        return max(_DOMINANT_SHARE * float(self.common @ self.distinct), 10 * self._usual_common_count)

    def distinct_rows_above(self, count: int) -> int:
        return int(self.distinct[self.common + self.rare > count].sum())

    @property
    def _usual_common_count(self) -> float:
        """The median over distinct rows, which one dominant row cannot move."""
        order = np.argsort(self.common)
        rows = np.cumsum((self.distinct * (self.common > 0))[order])
        return float(self.common[order][np.searchsorted(rows, rows[-1] / 2)])
