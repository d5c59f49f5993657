"""Adding history features to rows, wherever they and the log are.

A small log travels to the rows. A large one is split by entity, and a busy entity by time as well.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from mcbc_spark.core import limits
from mcbc_spark.core.data.batch import Batch, members, ranks_in_runs
from mcbc_spark.core.data.hashing import rehash
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.history.definition import History, HistoryFeature
from mcbc_spark.core.history.log import counted_once, entity_column, value_column
from mcbc_spark.core.history.windows import SortedLog, limbs_of
from mcbc_spark.core.threads import cores, in_threads

_SURVEYED_ROWS = 200_000
_BUSY_GROUPS = 1.5
"""An entity is split by time if it has the rows of this many average groups."""
_MOST_PERIODS = 256
_USUAL_FEATURES = 32


@dataclass(frozen=True)
class Log:
    rows: Rows
    count: int
    survey: Batch
    """Evenly drawn rows, with the earliest and the latest of the input and of the history."""
    sorted_logs: dict[tuple[str, ...], SortedLog] = field(default_factory=dict)
    """Kept between calls in this process."""

    @classmethod
    def of(cls, rows: Rows, count: int, row_bytes: int, most_bytes: int) -> "Log":
        """It is brought into this process if it has at most `most_bytes`."""
        if rows.is_local or count * row_bytes <= most_bytes:
            every = rows.collect()
            return cls(LocalRows(counted_once(every)), count, every)

        def surveyed(batch: Batch) -> Batch:
            sides = (at for _, at in members(batch["scored"]))
            ends = [at[find(batch["instant"][at])] for at in sides for find in (np.argmin, np.argmax)]
            return batch.take(np.r_[ends, : len(batch) : 1 + count // _SURVEYED_ROWS])

        return cls(rows, count, rows.map(surveyed).collect())


def feature_column(history: History, feature: HistoryFeature) -> str:
    return f"history {history.name_of(feature)}"


def attach(history: History, rows: Rows, log: Log, groups: int) -> Rows:
    """Add each feature's column to rows that have the log's columns. `groups` is for a log that is in Spark."""
    if log.rows.is_local and groups <= 1:
        # A large batch searches the log more densely, which takes half the time. Its features must still fit.
        rows = rows.in_batches_of(limits.GROUP_BYTES * _USUAL_FEATURES // max(len(history.features), _USUAL_FEATURES))
        return rows.map(_Lookup(history, log.rows.collect(), log.sorted_logs if rows.is_local else {}))
    for entity in history.entities:
        if features := [one for one in history.features if one.entity == entity]:
            rows = _by_entity(history.keeping(features), entity, rows, log, groups)
    return rows


@dataclass
class _Lookup:
    """Sorts the log where it is first called, since the sorted forms are much larger to send."""

    history: History
    log: Batch
    sorted_logs: dict[tuple[str, ...], SortedLog] = field(default_factory=dict)

    def __call__(self, rows: Batch) -> Batch:
        def of_key(key: tuple[str, ...]) -> dict[str, np.ndarray]:
            if key not in self.sorted_logs:
                self.sorted_logs[key] = SortedLog(self.log, key)
            features = [one for one in self.history.features if one.key == key]
            found = self.sorted_logs[key].features(self.history, features, rows)
            return {feature_column(self.history, one): column for one, column in zip(features, found, strict=True)}

        by_key = in_threads(of_key, list(dict.fromkeys(one.key for one in self.history.features)), cores())
        return rows.add(**{name: column for columns in by_key for name, column in columns.items()})


@dataclass(frozen=True)
class _Routes:
    """The group of a row. Each busy entity has groups of its own, one for each period."""

    column: str
    groups: int
    cuts: dict[int, np.ndarray]
    """Between the periods, by busy entity."""

    @classmethod
    def of(cls, entity: str, survey: Batch, groups: int) -> "_Routes":
        keys = survey[column := entity_column(entity)]
        sizes = pd.Series(keys[keys != 0]).value_counts() * groups / len(keys)
        periods = np.ceil(sizes[sizes > _BUSY_GROUPS]).clip(upper=_MOST_PERIODS).astype(int)
        cuts = {key: np.quantile(survey["instant"][keys == key], np.arange(1, n) / n) for key, n in periods.items()}
        return cls(column, groups, cuts)

    @property
    def count(self) -> int:
        return self.groups + sum(len(cuts) + 1 for cuts in self.cuts.values())

    def group(self, batch: Batch, offset: float = 0.0) -> np.ndarray:
        """`offset` moves the rows to a later time."""
        keys, first = batch[self.column], self.groups
        groups = rehash(np.where(keys == 0, np.arange(len(keys)), keys), "entity") % self.groups
        for key, cuts in self.cuts.items():
            busy = keys == key
            groups[busy] = first + np.searchsorted(cuts, batch["instant"][busy] + offset, side="right")
            first += len(cuts) + 1
        return groups


def _by_entity(history: History, entity: str, rows: Rows, log: Log, groups: int) -> Rows:
    routes = _Routes.of(entity, log.survey, groups)
    needed = [*map(entity_column, history.entities), *map(value_column, history.values), "instant", "known"]
    events = log.rows.map(lambda batch: batch.only(*needed, "identity", "scored").take(batch[routes.column] != 0))
    events = events.add("group", routes.group)
    if routes.cuts:
        events = events.regroup(partial(_for_later_periods, history, routes), routes.count)

    def look_up(rows: Batch, events: Batch) -> list[Batch]:
        nobody = log_row.add(**{routes.column: np.zeros(1, dtype=np.int64)})
        return _Lookup(history, counted_once(events or nobody))(rows).split(limits.BATCH_BYTES)

    log_row = log.survey.only(*needed).take(np.arange(1))
    return rows.add("group", routes.group).regroup(look_up, routes.count, events, outer=True)


def _for_later_periods(history: History, routes: _Routes, events: Batch) -> Iterator[Batch]:
    """A period gets the earlier rows that one of its windows' ends passes over. The rows between come as totals."""
    events = counted_once(events).without("scored", "group")
    totals = {value_column(name): limbs_of(events[value_column(name)]) for name in history.values}
    events = events.add(**totals, count=np.ones(len(events), dtype=np.int64))
    offsets = sorted({0.0, *(offset for one in history.features for offset in history.offsets(one))})
    reached = np.column_stack([routes.group(events, offset) for offset in offsets])
    for at in range(len(offsets)):
        yield events.add(group=reached[:, at]).take(reached[:, at] != (reached[:, at - 1] if at else -1))
    if (reached[:, 0] == reached[:, -1]).all():
        return
    # Rows that are alike but for their time, and lie between the same ends, become one at their latest time.
    alike = [events[name] for name in events.columns if name not in ("instant", "count", *totals)]
    cell = np.unique(np.column_stack([reached, *alike]), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((events["instant"], cell))
    starts = np.flatnonzero(np.diff(cell[order], prepend=-1))
    latest = order[np.r_[starts[1:], len(order)] - 1]
    summed = events.take(latest).add(**{n: np.add.reduceat(events[n][order], starts) for n in ("count", *totals)})
    spans = reached[latest, -1] - reached[latest, 0]
    each = np.repeat(np.arange(len(summed)), spans)
    group = reached[latest, 0][each] + ranks_in_runs(spans)
    yield summed.take(each).add(group=group).take((reached[latest][each] != group[:, None]).all(axis=1))
