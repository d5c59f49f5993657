"""What is shipped: a weighted list of calibrated learners, and the threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from mcbc_spark.kernels.blocks import Block, without
from mcbc_spark.kernels.calibration import Sigmoid
from mcbc_spark.learners.base import Predictor
from mcbc_spark.learners.boosting import Trees
from mcbc_spark.learners.knn import Neighborhoods
from mcbc_spark.learners.spark_ml import FittedModel
from mcbc_spark.runtime.persistence import Folder
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.training.attempts import rare_class_wins, scored

_KINDS: dict[str, type[Predictor]] = {kind.kind: kind for kind in (Trees, Neighborhoods, FittedModel)}


@dataclass(frozen=True)
class Member:
    method: str
    weight: float
    sigmoid: Sigmoid
    predictor: Predictor


@dataclass(frozen=True)
class Ensemble:
    """The probability is the sigmoid of the members' weighted log-odds."""

    members: list[Member]
    threshold: float | None
    """None where the one member's most probable class decides."""

    @property
    def in_memory(self) -> bool:
        return all(member.predictor.in_memory for member in self.members)

    def judge(self, values: np.ndarray) -> np.ndarray:
        """For each row, the probability and whether it is flagged."""
        log_odds = np.zeros(len(values))
        for member in self.members:
            probabilities = member.predictor.probabilities(values)
            log_odds += member.weight * member.sigmoid.log_odds(probabilities[:, -1])
        probability = expit(log_odds)
        flagged = rare_class_wins(probabilities) if self.threshold is None else probability >= self.threshold
        return np.column_stack([probability, flagged])

    def judged(self, rows: Rows) -> Rows:
        """Add `score` and `flagged`, wherever the members are."""
        for member in self.members:
            rows = scored(member.predictor, rows).map(_Accumulate(member.weight, member.sigmoid))
        threshold = self.threshold

        def decide(block: Block) -> Block:
            probability = expit(block["log_odds"])
            flagged = block["wins"] if threshold is None else probability >= threshold
            return without(block, "log_odds", "wins") | {"score": probability, "flagged": flagged}

        return rows.map(decide)

    def save(self, folder: Folder) -> dict[str, Any]:
        learners = [
            {"method": member.method, "weight": member.weight, "sigmoid": member.sigmoid, "kind": member.predictor.kind}
            | {"state": member.predictor.save(folder / "learners" / str(at))}
            for at, member in enumerate(self.members)
        ]
        return {"learners": learners, "threshold": self.threshold}

    @classmethod
    def load(cls, state: dict[str, Any], folder: Folder) -> "Ensemble":
        members = [
            Member(
                saved["method"],
                saved["weight"],
                Sigmoid(**saved["sigmoid"]),
                _KINDS[saved["kind"]].load(saved["state"], folder / "learners" / str(at)),
            )
            for at, saved in enumerate(state["learners"])
        ]
        return cls(members, state["threshold"])


@dataclass(frozen=True)
class _Accumulate:
    weight: float
    sigmoid: Sigmoid

    def __call__(self, block: Block) -> Block:
        return block | {"log_odds": block.get("log_odds", 0.0) + self.weight * self.sigmoid.log_odds(block["score"])}
