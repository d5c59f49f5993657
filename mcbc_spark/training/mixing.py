"""Weighing models against each other by their out-of-fold scores, with care for the noise of a small minority."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcbc_spark.kernels.blocks import Block, take
from mcbc_spark.kernels.calibration import Sigmoid, fit_sigmoid, row_log_loss

_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
_STANDARD_ERRORS_TO_EARN = 1.0


@dataclass(frozen=True)
class Mix:
    """Named models, each with its share and its sigmoid, and their log-odds together out of fold."""

    shares: dict[str, float]
    sigmoids: dict[str, Sigmoid]
    log_odds: np.ndarray

    @classmethod
    def of_one(cls, name: str, scored: Block) -> "Mix":
        sigmoid = fit_sigmoid(scored["score"], scored["class"] == 1, scored["weight"])
        return cls({name: 1.0}, {name: sigmoid}, sigmoid.log_odds(scored["score"]))

    @classmethod
    def of(cls, scored: Mapping[str, Block], least_gain: float = 0.0) -> "Mix":
        """One model, or two, of which the first has to earn its share from the second."""
        *challengers, incumbent = (cls.of_one(*named) for named in scored.items())
        rows = next(iter(scored.values()))
        return incumbent.challenged(challengers[0], rows, least_gain=least_gain) if challengers else incumbent

    @classmethod
    def weighted(cls, parts: Sequence["Mix"], weights: Sequence[float]) -> "Mix":
        weighed = list(zip(parts, weights, strict=True))
        return cls(
            {name: weight * share for part, weight in weighed for name, share in part.shares.items()},
            {name: sigmoid for part in parts for name, sigmoid in part.sigmoids.items()},
            np.dot(weights, [part.log_odds for part in parts]),
        )

    def challenged(self, other: "Mix", rows: Block, among: np.ndarray | None = None, least_gain: float = 0.0) -> "Mix":
        """Give the other the share that it earns on these rows, or on those of them that `among` marks."""
        among = np.ones(len(self.log_odds), dtype=bool) if among is None else among
        share = earned_share(other.log_odds[among], self.log_odds[among], take(rows, among), least_gain)
        return Mix.weighted([other, self], [share, 1 - share])


def earned_share(challenger: np.ndarray, incumbent: np.ndarray, rows: Block, least_gain: float = 0.0) -> float:
    """The share at which log loss most surely falls; 0 unless that fall passes `least_gain`, as a part of the loss."""
    rare = rows["class"] == 1
    before = row_log_loss(incumbent, rare)
    units = np.unique(rows["unit"], return_inverse=True)[1]

    def assured_gain(share: float) -> float:
        """The weighted total, less its standard error. A unit's rows count as one observation."""
        after = row_log_loss(share * challenger + (1 - share) * incumbent, rare)
        gains = np.bincount(units, (before - after) * rows["weight"])
        return float(gains.sum() - _STANDARD_ERRORS_TO_EARN * gains.std() * np.sqrt(len(gains)))

    best = max(_SHARES, key=assured_gain)
    return best if assured_gain(best) > least_gain * (rows["weight"] @ before) else 0.0
