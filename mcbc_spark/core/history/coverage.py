"""Whether a history is long and recent enough for the rows that are to be scored."""

import numpy as np

from mcbc_spark.core.backend import log
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.history.definition import History
from mcbc_spark.errors import UsageError

_TOLERATED_SHORTFALL = 0.05
_LONGEST_SILENCE = 0.25
"""Both are shares of the look-back."""


def missing_history(history: History, how: str) -> UsageError:
    return UsageError(
        f"This model looks at what each {' and '.join(map(repr, history.entities))} did before, so it needs the "
        f"log of the {history.in_words(history.reach)} before the rows. Pass that log with {how}."
    )


def require_coverage(history: History, survey: Batch) -> None:
    """`survey` has the earliest and the latest of the rows that are `scored`, and of the others."""
    if history.start is None or not survey or not survey["scored"].any():
        return
    instants, reach, usual_gap = survey["instant"], history.ticks(history.reach), 2 * history.longest_gap
    first, slack = instants[survey["scored"]].min(), max(_TOLERATED_SHORTFALL * reach, usual_gap)
    remedy = f"Pass a log that covers the {history.in_words(history.reach)} up to the first row to score."

    def in_words(ticks: float) -> str:
        return history.in_words(float(f"{ticks / history.ticks(1):.3g}"))

    # Rows at the start of the training log had no more than that to look back on.
    if instants.min() > max(first - reach, history.start) + slack:
        covered = first - instants.min()
        found = f"begins only {in_words(covered)} before" if covered else "has no row in the time before"
        raise UsageError(f"The history {found} the rows to score: it is too short, or too old. {remedy}")
    silence = first - np.max(instants[~survey["scored"]], initial=instants.min())
    if silence > max(_LONGEST_SILENCE * reach, usual_gap):
        raise UsageError(f"The history ends {in_words(silence)} before the rows to score. {remedy}")
    if silence > usual_gap:
        log.warning(
            "The history ends %s before the rows to score, so its latest rows may be missing.", in_words(silence)
        )
