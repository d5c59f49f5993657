"""A training table's history features: many candidates on the sample, and the helpful ones on all rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import HistoryEncoder, NumberEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.encoding.candidates import SIGNAL
from mcbc_spark.core.encoding.evidence import Evidence
from mcbc_spark.core.encoding.label_free import label_free_encodings
from mcbc_spark.core.encoding.screening import gain_shares
from mcbc_spark.core.encoding.standardizer import LARGEST
from mcbc_spark.core.encoding.tree_features import TreeFeatures
from mcbc_spark.core.history.attach import Log, attach, feature_column
from mcbc_spark.core.history.definition import History, HistoryFeature
from mcbc_spark.core.history.log import read_struct, value_column
from mcbc_spark.core.numeric import anova, class_moments
from mcbc_spark.errors import UsageError

_DAYS = (1 / 1_440, 1 / 144, 1 / 24, 1 / 8, 1 / 2, 1, 3, 7, 14, 30, 90, 365)
_UNITS = tuple(step * 10.0**power for power in range(-9, 19) for step in (1, 3))
_LONGEST_SHARE_OF_THE_LOG = 1 / 4
_SHORTEST_SHARE_OF_A_GAP = 1 / 20
MOST_FEATURES = 32
_MOST_WINDOWS, _MOST_VALUES = 7, 8
_ROWS_A_CLASS, _ROUNDS, _BINS = 8_000, 40, 16
_LEAST_GAIN = 0.002
_BUSY_ROWS_A_WINDOW = 1_000


@dataclass(frozen=True)
class Pace:
    """Of a whole log."""

    rows: int
    span: float
    """In days, or the time column's units."""
    distinct: Mapping[str, int]
    """By entity."""

    def gap(self, entity: str) -> float:
        """Between two rows of an average one."""
        return self.span * max(self.distinct[entity], 1) / self.rows


def value_columns(data: Dataset) -> list[str]:
    """The numbers to sum and average: those that say most of the label, where there are many."""
    varies, rows = ~data.constant_features(), data.sample_by_class(_ROWS_A_CLASS)
    spans = {
        c.name: span.start for c, span in data.schema.spans() if isinstance(c, NumberEncoder) and varies[span.start]
    }
    relevance = anova(class_moments(rows.values[:, list(spans.values())].clip(-1e100, 1e100), rows.label, 2))[0]
    return sorted(np.array(list(spans), dtype=object)[np.argsort(-relevance, kind="stable")[:_MOST_VALUES]])


def with_history(
    data: Dataset, history: History, log: Log, pace: Pace, windows: Sequence[float] | None, groups: int, seed: int
) -> tuple[Dataset, History]:
    """The rows carry their time and entities as their `passthrough`. The features follow their other values."""
    features = {column.name: span.start for column, span in data.schema.spans()}

    def with_features(rows: Rows, wanted: History) -> Rows:
        def with_log(batch: Batch) -> Batch:
            own = read_struct(history, batch.passthrough.field(0)).columns
            return batch.add(**own, **{value_column(name): batch.values[:, features[name]] for name in wanted.values})

        def appended(batch: Batch) -> Batch:
            added = [batch[feature_column(wanted, one)] for one in wanted.features]
            return batch.only(*kept).add(values=np.column_stack([batch.values, *added]))

        return attach(wanted, rows.map(lambda batch: with_log(batch).without("passthrough")), log, groups).map(appended)

    kept = list(data.sample.without("passthrough").columns)
    signed = {name for name in history.values if (data.sample.values[:, features[name]] < 0).any()}
    tried = replace(history, features=list(_candidates(history, pace, windows, signed)))
    sample = with_features(LocalRows(data.sample), tried).collect()
    helpful = _helpful(data, sample.values[:, data.schema.width :], seed)
    instants = np.unique(log.survey["instant"])
    chosen = replace(
        history.keeping([tried.features[at] for at in helpful]),
        start=float(instants[0]),
        longest_gap=float(np.diff(instants).max(initial=0)),
    )
    sample = sample.add(values=sample.values[:, np.r_[: data.schema.width, data.schema.width + helpful]])
    rows = LocalRows(sample) if len(sample) == data.counts.sum() else with_features(data.rows, chosen)
    schema = Schema(
        data.schema.columns
        + [HistoryEncoder(chosen.name_of(one), "double", phrase=chosen.phrase(one)) for one in chosen.features]
    )
    row_bytes = data.row_bytes + 8 * len(helpful)
    return replace(data, schema=schema, rows=rows, sample=sample, row_bytes=row_bytes, minorities=None), chosen


def windows_for(history: History, pace: Pace, entity: str) -> list[float]:
    """Round ones, from a small part of the entity's usual gap to a quarter of the log, which few rows then lack."""
    if not pace.span:
        raise UsageError(f"Every row has the same {history.time!r}, so none has a history. Check timeCol.")
    ladder = np.array(_DAYS if history.dated else _UNITS)
    ladder = ladder[ladder >= 1] if history.types[history.time].endswith(("date", "int")) else ladder
    ladder = ladder[: max(1, (ladder <= _LONGEST_SHARE_OF_THE_LOG * pace.span).sum())]
    ladder = ladder[min(len(ladder) - 1, (ladder < _SHORTEST_SHARE_OF_A_GAP * pace.gap(entity)).sum()) :]
    return ladder[np.unique(np.linspace(0, len(ladder) - 1, _MOST_WINDOWS).round().astype(int))].tolist()


def _candidates(
    history: History, pace: Pace, given: Sequence[float] | None, signed: set[str]
) -> Iterator[HistoryFeature]:
    windows = {entity: sorted(set(given or windows_for(history, pace, entity))) for entity in history.entities}
    labelled = history.delay is not None
    for entity, own in windows.items():
        for window in own:
            counts = ("count", "rare_count", "rare_rate") if labelled else ("count",)
            yield from (HistoryFeature(statistic, entity, window) for statistic in counts)
            for value in history.values:
                of_value = ("mean", "difference") if value in signed else ("mean", "ratio", "sum")
                yield from (HistoryFeature(statistic, entity, window, value) for statistic in of_value)
        since = ("since_last", "since_rare", "since_common") if labelled else ("since_last",)
        yield from (HistoryFeature(statistic, entity, own[-1]) for statistic in since)
    for entity, other in permutations(history.entities, 2):
        own = windows[entity]
        some = sorted({own[len(own) // 2], own[-1]})
        # The rows of a busy entity cannot be summed up for a later period while they differ in another.
        if own[-1] < _BUSY_ROWS_A_WINDOW * pace.gap(entity):
            yield from (HistoryFeature("distinct", entity, window, other=other) for window in some)
        if (pace.distinct[entity], entity) > (pace.distinct[other], other):
            yield HistoryFeature("since_last", entity, own[-1], other=other)
            for statistic in ("count", "rare_rate") if labelled else ("count",):
                yield from (HistoryFeature(statistic, entity, window, other=other) for window in some)


def _helpful(data: Dataset, candidates: np.ndarray, seed: int) -> np.ndarray:
    """Of those with signal, the ones that a probe model uses most beside the table's own columns. At least one."""
    numbered = replace(data, sample=data.sample.add(position=np.arange(len(data.sample))), rows=LocalRows(Batch()))
    encoded = label_free_encodings(data, data.time_column).applied_to(numbered)
    rows = encoded.sample_by_class(_ROWS_A_CLASS)
    candidates, evidence = candidates[rows["position"]].clip(-LARGEST, LARGEST), Evidence(rows)
    bins = np.nan_to_num(pd.DataFrame(candidates).rank(pct=True).to_numpy() * _BINS // 1, nan=-1)
    signal = np.array([evidence.of_levels(column) for column in bins.T])
    eligible = np.flatnonzero(signal > SIGNAL)
    if not len(eligible):
        return np.array([signal.argmax()])
    columns = np.hstack([candidates[:, eligible], TreeFeatures.fit(encoded)(rows.values)]).astype(np.float32)
    gains = gain_shares(columns, rows.label == 1, _ROUNDS, seed)[: len(eligible)]
    best = np.argsort(-gains, kind="stable")[: np.clip((gains >= _LEAST_GAIN).sum(), 1, MOST_FEATURES)]
    return eligible[np.sort(best)]
