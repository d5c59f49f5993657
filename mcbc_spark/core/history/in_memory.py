"""History features for rows and a log that are Arrow columns, as `LocalModel` has them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.core.data.batch import Batch, concat
from mcbc_spark.core.data.hashing import rehash
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.history.attach import Log, attach, feature_column
from mcbc_spark.core.history.coverage import require_coverage
from mcbc_spark.core.history.definition import History
from mcbc_spark.core.history.log import entity_column, read_log, refuse_mixed_keys

Columns = Mapping[str, pa.Array]


def history_columns(history: History, rows: Columns, past: Columns) -> dict[str, pa.Array]:
    """Both have the history's columns, and may have the label, the id and other features, which tell rows apart."""
    count = len(rows[history.time])
    sides = [side for side in (rows, past) if len(side[history.time])]
    if not count:
        return dict.fromkeys(history.names, pa.array([], pa.float64()))
    keys = {name: _keys(name, [side[name] for side in sides]) for name in history.entities}
    ends = np.cumsum([len(side[history.time]) for side in sides])[:-1]
    logs = []
    for at, side in enumerate(sides):
        columns = {"time": side[history.time]} | {f"v{n}": side[name] for n, name in enumerate(history.values)}
        columns |= {f"e{n}": pa.array(np.split(keys[name], ends)[at]) for n, name in enumerate(history.entities)}
        if history.label:
            columns["label"] = side.get(history.label, pa.nulls(len(side[history.time])))
        logs.append(read_log(history, columns).add(scored=np.full(len(side[history.time]), not at)))
    log = concat(logs)
    log = log.add(identity=_identities(history, log, sides))
    own = logs[0]["instant"]
    log = log.take((log["instant"] + history.ticks(history.reach) >= own.min()) & (log["instant"] <= own.max()))
    require_coverage(history, log)
    found = attach(history, LocalRows(logs[0]), Log.of(LocalRows(log), len(log), 0, 0), 1).collect()
    return {history.name_of(one): pa.array(found[feature_column(history, one)]) for one in history.features}


def _keys(name: str, sides: list[pa.Array], *, exact: bool = True) -> np.ndarray:
    """The same number for equal values, whichever side they are on, and 0 for null."""
    filled = [side.type for side in sides if side.null_count < len(side)]
    if exact:
        refuse_mixed_keys(name, [pa.types.is_string(kind) or pa.types.is_large_string(kind) for kind in filled])
    if len(set(filled)) > 1:  # By value: 7, 7.0 and the decimal 7.00 are equal in Python.
        return pd.factorize(np.array([value for side in sides for value in side.to_pylist()], dtype=object))[0] + 1
    joined = pa.concat_arrays(
        [side if side.null_count < len(side) else pa.nulls(len(side), *filled[:1]) for side in sides]
    )
    if not filled:
        return np.zeros(len(joined), dtype=np.int64)
    codes = joined.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64) + 1
    return np.where(pc.is_null(joined, nan_is_null=True).to_numpy(False), 0, codes)


def _identities(history: History, log: Batch, sides: list[Columns]) -> np.ndarray:
    """The id or, for a row without one, its time, entities and features."""
    shared = set(sides[0]).intersection(*sides[1:])
    content = log["instant"].view(np.int64)
    others = sorted(shared - {history.time, history.label, history.row_id, *history.entities})
    others = [name for name in others if not any(pa.types.is_nested(side[name].type) for side in sides)]
    for keys in (
        *(log[entity_column(n)] for n in history.entities),
        *(_keys(n, [s[n] for s in sides], exact=False) for n in others),
    ):
        content = rehash(content, "identity") ^ keys
    if history.row_id is None or history.row_id not in shared:
        return content
    ids = _keys(history.row_id, [side[history.row_id] for side in sides])
    return np.where(ids != 0, ids, content)
