"""The one scorer: a weighted list of calibrated learners, and the threshold."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.learners.base import Predictor
from mcbc_spark.core.selection.calibration import PlattScaling


@dataclass(frozen=True)
class Member:
    method: str
    weight: float
    calibration: PlattScaling
    predictor: Predictor


@dataclass(frozen=True)
class AmountCosts:
    """A row is flagged where its expected loss reaches the expected cost of a false alarm."""

    false_alarm: float
    feature: int
    """The amount, which is what a miss costs."""


@dataclass(frozen=True)
class Ensemble:
    """The probability is the sigmoid of the members' weighted log-odds."""

    members: list[Member]
    threshold: float | None
    """None where the one member's most probable class decides."""
    encodings: Encodings = field(default_factory=Encodings)
    costs: AmountCosts | None = None
    """With them, the threshold decides only the rows that have no amount."""

    @property
    def in_memory(self) -> bool:
        return all(member.predictor.in_memory for member in self.members)

    def score(self, rows: Rows) -> Rows:
        """Add `log_odds`, `score` and `flagged` to rows with `values`, wherever they and the members are."""
        if (costs := self.costs) is None:
            return self.score_encoded(rows.map(self.encodings))
        rows = rows.add("amount", lambda batch: batch.values[:, costs.feature])  # before it is rescaled
        return self.score_encoded(rows.map(self.encodings)).map(partial(_decide_by_cost, costs.false_alarm))

    def score_encoded(self, rows: Rows) -> Rows:
        for member in self.members:
            rows = member.predictor.predict(rows).map(partial(_add_log_odds, member.weight, member.calibration))
        return rows.map(partial(_decide, self.threshold))


def rare_class_wins(probabilities: np.ndarray) -> np.ndarray:
    return probabilities[:, -1] > probabilities[:, :-1].max(axis=1)


def _add_log_odds(weight: float, calibration: PlattScaling, batch: Batch) -> Batch:
    so_far = batch.columns.get("log_odds", 0.0)
    return batch.add(log_odds=so_far + weight * calibration.log_odds(batch.probabilities[:, -1]))


def _decide(threshold: float | None, batch: Batch) -> Batch:
    score = expit(batch["log_odds"])
    flagged = rare_class_wins(batch.probabilities) if threshold is None else score >= threshold
    return batch.without("probabilities").add(score=score, flagged=flagged)


def _decide_by_cost(false_alarm: float, batch: Batch) -> Batch:
    worth_it = batch.score * batch["amount"] >= (1 - batch.score) * false_alarm
    return batch.add(flagged=np.where(np.isnan(batch["amount"]), batch.flagged, worth_it))
