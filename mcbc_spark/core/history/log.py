"""The columns of a log that history reads, as a batch.

It has `instant`, a column for each entity and value, and perhaps `known`: 1 for a rare label, 0 for a common one,
and -1 for none. An entity is a hash, with 0 for null.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from mcbc_spark.core.data.batch import Batch, ranks_in_runs
from mcbc_spark.core.data.columns import NumberEncoder, clock_seconds
from mcbc_spark.core.data.labels import COMPARISONS, CUT, match_classes, meaning
from mcbc_spark.core.history.definition import History
from mcbc_spark.errors import UsageError


def entity_column(name: str) -> str:
    return f"entity {name}"


def value_column(name: str) -> str:
    return f"value {name}"


def read_log(history: History, columns: Mapping[str, pa.Array]) -> Batch:
    """`columns` has `time`, perhaps `label` and `identity`, and the entities' hashes and the values by position."""
    log = {"instant": _instants(history, columns["time"])}
    for at, name in enumerate(history.entities):
        log[entity_column(name)] = columns[f"e{at}"].fill_null(0).to_numpy()
    for at, name in enumerate(history.values):
        if f"v{at}" in columns:
            log[value_column(name)] = NumberEncoder(name, "double")(columns[f"v{at}"])[:, 0]
    if "label" in columns:
        log["known"] = _known_labels(history, columns["label"])
    return Batch(log, **({"identity": columns["identity"].to_numpy()} if "identity" in columns else {}))


def read_struct(history: History, log: pa.StructArray) -> Batch:
    return read_log(history, {field.name: one for field, one in zip(log.type, log.flatten(), strict=True)})


def counted_once(log: Batch) -> Batch:
    """A row that is both `scored` and in the history counts once, and a known label beats none."""
    if "identity" not in log:
        return log
    identity, scored = pd.factorize(log["identity"])[0], log["scored"]

    def on_each_side(counted: np.ndarray) -> list[np.ndarray]:
        return [np.bincount(identity, counted & side) for side in (scored, ~scored)]

    in_input, in_history = on_each_side(np.ones(len(log), dtype=bool))
    shared = np.flatnonzero(((in_input > 0) & (in_history > 0))[identity])
    # The input's rows come first, so that its version of a row is the one that is kept.
    shared = shared[np.lexsort((log["instant"][shared], ~scored[shared], identity[shared]))]
    rank, of = ranks_in_runs(np.unique(identity[shared], return_counts=True)[1]), identity[shared]
    kept = np.ones(len(log), dtype=bool)
    kept[shared] = rank < np.maximum(in_input, in_history)[of]
    if "known" in log:
        rare, common = (np.maximum(*on_each_side(log["known"] == label))[of] for label in (1, 0))
        log = log.add(known=log["known"].copy())
        log["known"][shared] = np.select([rank < rare, rank < rare + common], [1, 0], -1)
    return log.without("identity").take(kept)


def _instants(history: History, times: pa.Array) -> np.ndarray:
    """In ticks. A time without a zone is on the clock of the session that trained."""
    dated = pa.types.is_temporal(times.type)
    if times.null_count < len(times) and (dated != history.dated or pa.types.is_string(times.type)):
        trained = history.types[history.time]
        raise UsageError(f"The time column {history.time!r} is a {times.type}, but should be a {trained}. Cast it.")
    if not dated or times.null_count:
        numbers = np.full(1, np.nan) if times.null_count else NumberEncoder("", "double")(times)[:, 0]
        if not np.isfinite(numbers).all():
            raise UsageError(f"The time column {history.time!r} has a missing value. Fill or drop that row.")
        return numbers
    ticks = times.to_numpy(zero_copy_only=False).astype("datetime64[us]").astype(np.int64)

    def offset(at: np.ndarray) -> np.ndarray:
        return 1e6 * (clock_seconds(pa.array(at.astype("datetime64[us]")), history.time_zone) - at // 10**6)

    zoned, trained_zoned = bool(getattr(times.type, "tz", None)), history.types[history.time] == "timestamp"
    if zoned != trained_zoned:
        return ticks + offset(ticks) if zoned else ticks - offset(ticks - offset(ticks).astype(np.int64))
    return ticks.astype(np.float64)


def _known_labels(history: History, labels: pa.Array) -> np.ndarray:
    encoded = labels.cast(pa.string()).dictionary_encode()
    texts, at = encoded.dictionary.to_pylist(), encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    if cut := CUT.fullmatch(history.cut or ""):
        numbers = pd.to_numeric(pd.Series(texts, dtype=object)).to_numpy(float)
        states = np.where(np.isnan(numbers), -1, COMPARISONS[cut[1]](numbers, float(cut[2]))).tolist()
    else:
        known = {meaning(name): index for index, name in enumerate(history.classes) if name}
        found = dict(zip(texts, np.bincount(at).tolist(), strict=False))
        class_of = match_classes(f"{history.label}", found, known, None if history.classes[0] else 0)
        states = [class_of.get(text, -1) for text in texts]
    return np.array([*states, -1], dtype=np.int8)[at]


def refuse_mixed_keys(name: str, are_text: list[bool]) -> None:
    """Numbers of different types match by value. Whether "007" is 7 cannot be told."""
    if len(set(are_text)) > 1:
        raise UsageError(f"{name!r} is text in only one of the rows and their history. Cast one to the other's type.")
