"""Window statistics on a sorted log. Each is a difference of running totals, so a window's size costs nothing.

A log's row may stand for several: it then has a `count`, and `limbs` in place of each value.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import rehash
from mcbc_spark.core.history.definition import History, HistoryFeature
from mcbc_spark.core.history.log import entity_column, value_column

_LIMB_UNITS = 2.0 ** np.array([31, 0, -31, -62])
_LARGEST_VALUE = 2.0**90


def limbs_of(values: np.ndarray) -> np.ndarray:
    """Whether each value is there, and then its digits in base 2^31.

    Sums of integers are exact. A running total of floats would let other rows, even later ones, round a window's sum.
    """
    limbs = np.zeros((1 + len(_LIMB_UNITS), len(values)), dtype=np.int64)
    limbs[0] = present = np.isfinite(values)
    rest = np.where(present, values, 0).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    for digits, unit in zip(limbs[1:], _LIMB_UNITS, strict=True):
        if max(rest.max(initial=0), -rest.min(initial=0)) >= unit:
            np.multiply(rest, 1 / unit, out=digits, casting="unsafe")
            rest -= digits * unit
    return limbs.T


def key_of(rows: Batch, entities: Sequence[str]) -> np.ndarray:
    """0 where an entity is null."""
    first, *others = (rows[entity_column(name)] for name in entities)
    return np.where((first != 0) & (others[0] != 0), rehash(first, "pair") ^ others[0], 0) if others else first


class SortedLog:
    """The log's rows by key and then time."""

    def __init__(self, log: Batch, entities: Sequence[str]) -> None:
        keys = key_of(log, entities)
        groups, distinct = pd.factorize(keys)
        self._keys, (self._instants, ranks) = pd.Index(distinct), np.unique(log["instant"], return_inverse=True)
        places = groups * (len(self._instants) + 1) + ranks
        self._order = np.argsort(places)
        self._log, self._entities, self._places, self._kept = log, entities, places[self._order], dict[Any, Any]()

    def features(self, history: History, features: Sequence[HistoryFeature], rows: Batch) -> list[np.ndarray]:
        keys = key_of(rows, self._entities)
        instants, ranks = np.unique(rows["instant"], return_inverse=True)
        groups = self._keys.get_indexer(keys)  # -1 for a new key, whose windows all lie before the first row
        order = np.argsort(groups * len(instants) + ranks)  # Sorted searches are several times as quick.
        first_places, ranks, positions = groups[order] * (len(self._instants) + 1), ranks[order], {}

        def position(offset: float, side: Any) -> np.ndarray:
            """Past the key's rows that are more than `offset` old or, on the right side, at least that old."""
            if (offset, side) not in positions:
                older = np.searchsorted(self._instants + offset, instants, side)
                positions[offset, side] = np.searchsorted(self._places, first_places + older[ranks])
            return positions[offset, side]

        found = []
        for feature in features:
            longest, shortest = history.offsets(feature)
            start, stop = position(longest, "left"), position(shortest, "right" if shortest else "left")
            column = np.empty(len(rows))
            with np.errstate(all="ignore"):
                column[order] = self._statistic(history, feature, start, stop, instants[ranks])
                if feature.statistic in ("ratio", "difference"):
                    own = rows[value_column(feature.value or "")]
                    column = own / column if feature.statistic == "ratio" else own - column
            found.append(np.where((keys != 0) & np.isfinite(column), column, np.nan))
        return found

    def _statistic(
        self, history: History, feature: HistoryFeature, start: np.ndarray, stop: np.ndarray, now: np.ndarray
    ) -> np.ndarray:
        def within(*counted: int) -> np.ndarray:
            totals = self._once(counted, lambda: _running(self._column("count") * self._has_label(counted)))
            return totals[stop] - totals[start]

        def since(*counted: int) -> np.ndarray:
            def last_positions() -> np.ndarray:
                return np.maximum.accumulate(
                    np.r_[-1, np.where(self._has_label(counted), np.arange(len(self._log)), -1)]
                )

            last = self._once(("last", counted), last_positions)[stop]
            return np.where(last >= start, now - self._column("instant")[last], np.nan) / history.ticks(1)

        match feature.statistic:
            case "count":
                return within()
            case "rare_count":
                return within(1)
            case "rare_rate":
                return within(1) / within(0, 1)
            case "since_last" | "since_rare" | "since_common":
                return since(*{"since_rare": [1], "since_common": [0]}.get(feature.statistic, []))
            case "distinct":
                begun, ended = self._once(feature, lambda: self._runs(feature, history.offsets(feature)[0]))
                return begun[stop] - ended[start]
        present, *limbs = self._once(feature.value, lambda: self._running_limbs(feature.value or ""))
        total = sum(
            (one[stop] - one[start]) * unit for one, unit in zip(limbs, _LIMB_UNITS, strict=True) if one[1:].size
        )
        return total + np.zeros(len(now)) if feature.statistic == "sum" else total / (present[stop] - present[start])

    def _once(self, name: Any, compute: Callable[[], Any]) -> Any:
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]

    def _column(self, name: str) -> np.ndarray:
        column = self._log[name] if name in self._log else np.ones(len(self._log), dtype=np.int64)
        return self._once(("column", name), lambda: column.take(self._order, axis=0))

    def _has_label(self, labels: Sequence[int]) -> np.ndarray:
        if not labels:
            return np.ones(len(self._log), dtype=bool)
        return self._column("known") >= 0 if len(labels) == 2 else self._column("known") == labels[0]

    def _running_limbs(self, value: str) -> list[np.ndarray]:
        """A limb that is 0 in every row is left empty."""
        column = self._log[value_column(value)].take(self._order, axis=0)
        present, *limbs = (column if column.ndim == 2 else limbs_of(column)).T
        return [_running(present), *(_running(one if one.any() else one[:0]) for one in limbs)]

    def _runs(self, feature: HistoryFeature, window: float) -> list[np.ndarray]:
        """How many runs have begun and ended: rows with one value of the other entity, at most a window apart.

        A value is in a window if one of its runs began before the window's end, and did not end before its start.
        """
        pairs, instants = key_of(self._log, [feature.entity, feature.other or ""])[self._order], self._column("instant")
        order = np.argsort(pairs, kind="stable")
        linked = (pairs[order][1:] == pairs[order][:-1]) & (instants[order][:-1] + window >= instants[order][1:])
        begins, ends = np.empty((2, len(pairs)), dtype=bool)
        begins[order], ends[order] = np.r_[True, ~linked], np.r_[~linked, True]
        return [_running(marks & (pairs != 0)) for marks in (begins, ends)]


def _running(counts: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=totals[1:])
    return totals
