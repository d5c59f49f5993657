"""Noticing that the latest rows still lack their rare labels."""

import numpy as np
from scipy.special import pdtr

from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.errors import UsageError

_PERIODS = 20
_LEAST_EARLIER_PERIODS = 8
_SHARE_OF_THE_USUAL_RATE = 0.5
_SHARE_OF_THE_LOWEST_RATE = 0.6
_CHANCE = 1e-5


def refuse_late_labels(data: Dataset) -> None:
    """The last periods must lie far below the usual rate, and below every earlier stretch of their length."""
    sample = data.sample
    if "time" not in sample or len(data.counts) != 2:
        return
    stands_for, rare = 1 / data.sample_rates[sample.label], sample.label == 1
    cuts = np.quantile(sample.time[~rare], np.arange(1, _PERIODS) / _PERIODS)
    period = np.unique(np.searchsorted(cuts, sample.time), return_inverse=True)[1]
    rows, rare_rows = np.bincount(period, stands_for), np.bincount(period, stands_for * rare)
    for last in range(len(rows) - _LEAST_EARLIER_PERIODS, 0, -1):
        usual, rate = np.median((rare_rows / rows)[:-last]), rare_rows[-last:].sum() / rows[-last:].sum()
        stretch = np.ones(min(last, (len(rows) - last) // 2))
        lowest = (np.convolve(rare_rows[:-last], stretch, "valid") / np.convolve(rows[:-last], stretch, "valid")).min()
        seen, expected = (one * rows[-last:].sum() * data.sample_rates[1] for one in (rate, usual))
        collapsed = rate < min(_SHARE_OF_THE_USUAL_RATE * usual, _SHARE_OF_THE_LOWEST_RATE * lowest)
        if collapsed and pdtr(round(seen), expected) < _CHANCE:
            rates = ", ".join(f"{one:.2%}" for one in rare_rows / rows)
            raise UsageError(
                f"The rare rate collapses towards the end of {data.time_column!r}. In {len(rows)} periods of about "
                f"equal size it is {rates}. If labels arrive late, set labelDelay to the time that they take. If these "
                "labels are final, set labelDelay=0."
            )
