"""From the four Params to a threshold's objective. The command imports this, so it imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcbc_spark.core.config import Objective


@dataclass(frozen=True)
class AmountObjective(Objective):
    """A miss costs the row's own amount. The threshold, the best F1's, is left for rows that have none."""

    false_alarm: float = 1.0
    amount: str = ""

    def __str__(self) -> str:
        return f"least cost, at {self.false_alarm:g} a false alarm and {self.amount!r} a miss; best F1 without one"


def objective_of(
    precision: float | None, recall: float | None, flag_share: float | None, costs: Sequence[Any] | None
) -> Objective:
    if costs is None or len(costs) != 2 or not isinstance(costs[1], str):
        return Objective(precision, recall, flag_share, costs)
    Objective(precision, recall, flag_share, [costs[0], 1.0])  # It checks the rest.
    return AmountObjective(false_alarm=costs[0], amount=costs[1])
