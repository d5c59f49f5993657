"""The encodings that need no label: the time between dates, ages, and numbers in extreme units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import MomentEncoder, TextEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.names import name_key
from mcbc_spark.core.data.spelling import FIRST_HASH
from mcbc_spark.core.encoding.encodings import Encoding, Encodings, Rescaling
from mcbc_spark.core.numeric import correlation_matrix

_ROWS_A_CLASS = 1_000
_MOST_SPREADS_FROM_ZERO = 2**10
_ORDINARY_SPREAD = (1e-12, 1e12)
_DATES_IN_EVERY_PAIR = 6
_BIRTH_NAME = re.compile(r"birth|(^|_)(born|dob)($|_)")
_GENERATION_DAYS = 25 * 365
_FOLLOWS_THE_EVENT = 0.9


@dataclass(frozen=True)
class TimeBetween(Encoding):
    """The days from the second date to the first."""

    kind = "time_between"

    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        return (batch.values[:, [self.features[0]]] - batch.values[:, [self.features[1]]]) / 86_400

    def describe(self, others: Sequence[str]) -> str:
        return f"time to {others[0]!r}"


@dataclass(frozen=True)
class Age(Encoding):
    """In a table with no event date, the days up to 1970 stand for the age."""

    kind = "age"

    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        return batch.values[:, list(self.features)] / -86_400

    def describe(self, others: Sequence[str]) -> str:
        return "age"


@dataclass(frozen=True)
class LevelNumber(Encoding):
    """The levels that are whole numbers, as those numbers."""

    kind = "level_number"

    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        codes = batch.values[:, list(self.features)]
        return np.where(codes < FIRST_HASH, codes, np.nan)

    def describe(self, others: Sequence[str]) -> str:
        return "its order as a number"


def label_free_encodings(data: Dataset, time_column: str | None, *, combines_columns: bool = True) -> Encodings:
    values, spans = data.sample_by_class(_ROWS_A_CLASS).values, data.schema.spans()
    clocks = {column.name: span.stop - 1 for column, span in spans if isinstance(column, MomentEncoder)}
    hidden = [*clocks.values(), *(span.start for column, span in spans if isinstance(column, TextEncoder))]
    dated = {name: at for name, at in clocks.items() if not np.isnan(values[:, at]).all()}
    added = [one for one in _from_dates(values, dated, time_column) if combines_columns or len(one.features) == 1]
    numbers = np.setdiff1d(np.flatnonzero(~data.schema.is_category()), hidden)
    return Encodings(added, hidden, _rescaling(values[:, numbers], numbers))


def _from_dates(values: np.ndarray, clocks: dict[str, int], time_column: str | None) -> list[Encoding]:
    """Never the event's own date, nor what follows it: where labels arrive late, recent rows would look safe."""

    def is_birth(name: str) -> bool:
        days = np.ptp(np.nanquantile(values[:, clocks[name]], [0.05, 0.95])) / 86_400
        return name != time_column and bool(_BIRTH_NAME.search(name_key(name)) or days > _GENERATION_DAYS)

    def follows(gap: np.ndarray, event: int) -> bool:
        both = np.column_stack([gap, values[:, event]])
        ranks = both[~np.isnan(both).any(axis=1)].argsort(axis=0).argsort(axis=0)
        return len(np.unique(gap[~np.isnan(gap)])) > 1 and abs(correlation_matrix(ranks)[0, 1]) > _FOLLOWS_THE_EVENT

    latest_first = sorted(clocks, key=lambda name: (name != time_column, -np.nanmedian(values[:, clocks[name]])))
    # A constant, such as the day of the export, is no event.
    events = [clocks[n] for n in latest_first if not is_birth(n) and np.nanstd(values[:, clocks[n]]) > 0]
    ordered = [clocks[name] for name in latest_first]
    pairs = [
        (later, earlier)
        for later, earlier in combinations(ordered, 2)
        if (len(ordered) <= _DATES_IN_EVERY_PAIR or later == ordered[0])
        and not (events and follows(values[:, later] - values[:, earlier], events[0]))
    ]
    return [*map(TimeBetween, pairs), *(Age([at]) for at in ordered if not events)]


def _rescaling(numbers: np.ndarray, features: np.ndarray) -> Rescaling:
    def median(columns: np.ndarray, counted: np.ndarray) -> np.ndarray:
        ordered = np.sort(np.where(counted, columns, np.nan), axis=0)
        return ordered[counted.sum(axis=0) // 2, np.arange(columns.shape[1])]

    centre = median(numbers, np.isfinite(numbers))
    with np.errstate(all="ignore"):
        deviations = np.abs(numbers - centre)
        spread = median(deviations, np.isfinite(deviations) & (deviations > 0))
        offset = np.abs(centre) / _MOST_SPREADS_FROM_ZERO > spread
    extreme = (spread < _ORDINARY_SPREAD[0]) | (spread > _ORDINARY_SPREAD[1])
    chosen = offset | extreme
    return Rescaling(
        features[chosen].tolist(), (centre * offset)[chosen].tolist(), np.where(extreme, spread, 1)[chosen].tolist()
    )
