"""Scoring with no Spark and no Java."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Number
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from mcbc_spark.core.data.batch import Batch, batch_from_arrow, concat, with_texts
from mcbc_spark.core.data.columns import CategoryEncoder, ColumnEncoder, MomentEncoder, NumberEncoder, TextEncoder
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.rows import LocalRows, Rows
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.few_rows import FEW_ROWS, for_few_rows
from mcbc_spark.core.findings import check_result, profile_in, score_tally
from mcbc_spark.core.history.coverage import missing_history
from mcbc_spark.core.history.in_memory import history_columns
from mcbc_spark.core.model import Model
from mcbc_spark.core.reasons import Explainer
from mcbc_spark.core.saved.folder import Folder, loading, read_metadata
from mcbc_spark.core.saved.format import MODEL
from mcbc_spark.errors import UsageError
from mcbc_spark.report.check import CheckResult
from mcbc_spark.report.summaries import ModelSummary

Table: TypeAlias = pd.DataFrame | pa.Table | pa.RecordBatch | Mapping[str, Any] | Sequence[Mapping[str, Any]]

_BATCH_VALUES = 2**22
_PAGE_CHECKS = {} if pa.__version__.startswith("14.") else {"page_checksum_verification": True}
_KINDS = {
    "number": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
    "category": (pa.types.is_string, pa.types.is_large_string),
    "date": (pa.types.is_date,),
    "timestamp": (pa.types.is_timestamp,),
    "vector": (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list),
}


class LocalModel:
    """A saved `MCBCClassifier` model, scoring in this process with the code that Spark's `transform` runs.

    Rows are a pandas or Arrow table, a list of dicts, or a dict: one row, or a list for each column. Dates and
    timestamps may be ISO 8601 text. A timestamp without a zone is in that of the session that trained. A model
    with `entityCols` needs `history`: the log of earlier rows, in any of those forms.

    Example:
        >>> local = LocalModel.load("fraud-model")
        >>> rows = table.limit(5).toPandas()
        >>> local.predict_proba(rows).shape
        (5, 2)
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the folder that `MCBCClassificationModel.save` or `mcbc-spark train` wrote, from this machine's disk."""
        folder = _LocalFolder(os.fspath(path).removeprefix("file://").removeprefix("file:"))
        if ":/" in folder.path[2:]:
            raise UsageError(f"LocalModel reads this machine's disk, and not {path}. Copy the folder here first.")
        with loading(folder.path, "MCBCClassificationModel"):
            return cls(MODEL.read(read_metadata(folder, "mcbc_spark.MCBCClassificationModel")["state"], folder))

    @property
    def summary(self) -> ModelSummary:
        """What the fit kept, dropped, chose and measured."""
        return self._model.summary

    @property
    def threshold(self) -> float | None:
        """A row is flagged from this probability up. None where the most probable class decides."""
        return self._model.ensemble.threshold

    @property
    def inputTypes(self) -> dict[str, str]:
        """The columns that scoring needs, with their Spark types in training."""
        return self._model.input_types

    @property
    def modelId(self) -> str:
        """Identifies the fit, as on the Spark model."""
        return self.summary.model_id

    @property
    def baseline(self) -> float:
        """The log-odds that a row's contributions are added to."""
        return Explainer(self._model.schema, self._model.ensemble).baseline

    def predict_proba(self, rows: Table, history: Table | None = None) -> np.ndarray:
        """Each row's probabilities, of shape (n, 2), with the rare class last."""
        score = self._scored(rows, history).score
        return np.column_stack([1 - score, score])

    def predict(self, rows: Table, history: Table | None = None) -> np.ndarray:
        """Each row's decision at the model's threshold, in the values that `transform`'s `prediction` has."""
        return self._predictions(self._scored(rows, history).flagged)

    def explain(
        self, rows: Table, top: int | None = 3, *, allRows: bool = False, history: Table | None = None
    ) -> pd.DataFrame:
        """`positiveProbability`, `prediction` and `reasons` for each row, as the Spark model's `explain` gives them.

        Example:
            >>> explained = LocalModel.load("fraud-model").explain(table.limit(1).toPandas(), top=None, allRows=True)
            >>> list(explained.reasons[0][0])
            ['column', 'value', 'contribution']
        """
        explain = Explainer(self._model.schema, self._model.ensemble, top, allRows)
        found = [row for batch in self._batches(rows, history, every_level=True) for row in explain(batch).to_pylist()]
        table = pd.DataFrame(
            found, rows.index if isinstance(rows, pd.DataFrame) else None, ["score", "flagged", "reasons"]
        )
        table["flagged"] = self._predictions(table["flagged"].to_numpy())
        return table.rename(columns={"score": "positiveProbability", "flagged": "prediction"})

    def check(self, rows: Table, history: Table | None = None) -> CheckResult:
        """Compare the rows and their scores with the model's profile of its training rows.

        Example:
            >>> LocalModel.load("fraud-model").check(table.toPandas().assign(merchant=None)).broken
            ['merchant']
        """
        profile, tally, scores = profile_in(self._model), 0, np.zeros(3)
        for batch in self._batches(rows, history):
            tally, scores = tally + profile.tally(batch.values), scores + score_tally(self._score(batch))
        return check_result(self._model, tally, scores)

    def _predictions(self, flagged: np.ndarray) -> np.ndarray:
        return np.array(self._model.labels.predictions)[flagged.astype(int)]

    @cached_property
    def _for_few_rows(self) -> Ensemble:
        return for_few_rows(self._model.ensemble)

    def _score(self, batch: Batch) -> Batch:
        ensemble = self._for_few_rows if len(batch) <= FEW_ROWS else self._model.ensemble
        return ensemble.score(LocalRows(batch)).only("score", "flagged").collect()

    def _scored(self, rows: Table, history: Table | None) -> Batch:
        return concat(map(self._score, self._batches(rows, history))) or Batch(
            score=np.zeros(0), flagged=np.zeros(0, bool)
        )

    def _batches(self, rows: Table, history: Table | None, *, every_level: bool = False) -> Iterator[Batch]:
        """With `every_level`, all categories keep their text."""
        schema, spans = self._model.schema, self._model.schema.spans()
        columns = self._with_history(rows, history) if self._model.history else _columns(rows, schema.used)
        count, step = len(next(iter(columns.values()))), max(1, _BATCH_VALUES // schema.width)
        with_text = CategoryEncoder if every_level else TextEncoder
        for start in range(0, count, step):
            absent = pa.nulls(min(step, count - start))
            given = {
                span.start: columns[c.name].slice(start, step) if c.kind != "unused" else absent for c, span in spans
            }
            values = np.hstack([c(given[span.start]) for c, span in spans])
            yield with_texts(values, {span.start: given[span.start] for c, span in spans if isinstance(c, with_text)})

    def _with_history(self, rows: Table, past: Table | None) -> dict[str, pa.Array]:
        history = self._model.history
        assert history
        if past is None:
            raise missing_history(history, "history=")
        features = [column for column in self._model.schema.used if column.kind != "history"]
        time = (MomentEncoder if history.dated else NumberEncoder)(history.time, history.types[history.time])
        needed: list[ColumnEncoder] = [time, *(NumberEncoder(name, history.types[name]) for name in history.values)]
        needed += [_AsItIs(name, history.types[name]) for name in history.entities]
        label, row_id = (
            [_AsItIs(name, "a label or an id")] if name else [] for name in (history.label, history.row_id)
        )
        own = _columns(rows, [*features, *needed], [*label, *row_id])
        earlier = _columns(past, [*needed, *label], [*row_id, *features])
        return own | history_columns(history, own, earlier)


class _AsItIs(ColumnEncoder):
    """For a column that history reads by value, whatever its type."""

    kind, accepts = "as it is", ()

    def require_readable(self, kind: str | None, name: str, type_name: str) -> None:
        if kind == "vector":
            super().require_readable(kind, name, type_name)


def _columns(rows: Table, encoders: list[ColumnEncoder], optional: Sequence[ColumnEncoder] = ()) -> dict[str, pa.Array]:
    """Only the model's own columns are interpreted."""
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        # A row without a key has no value there, but some row must have it.
        names = dict.fromkeys(name for row in rows for name in row) if rows else {c.name: None for c in encoders}
        rows = {name: [row.get(name) for row in rows] for name in names}
    elif not isinstance(rows, Mapping | pd.DataFrame | pa.Table | pa.RecordBatch):
        raise UsageError(
            f"LocalModel scores a pandas or Arrow table, a dict or a list of dicts, not a {type(rows).__name__}."
        )
    keys = list(rows.schema.names if isinstance(rows, pa.Table | pa.RecordBatch) else rows)
    encoders = [*(one for one in optional if one.name in ColumnNames(map(str, keys))), *encoders]
    found = _positions(tuple(map(str, keys)), tuple(c.name for c in encoders))
    given = [(rows[keys[at]], c) for at, c in zip(found, encoders, strict=True)]
    one_row = isinstance(rows, Mapping) and any(_is_one_value(*pair) for pair in given)
    columns = {c.name: _readable([values] if one_row else values, c) for values, c in given}
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        raise UsageError(f"The columns {list(lengths.values())} differ in length. Give each a value for every row.")
    return columns


@lru_cache(maxsize=64)
def _positions(keys: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Requests mostly repeat their keys, and matching names costs as much as encoding a row."""
    known, position = ColumnNames(keys), {key: at for at, key in enumerate(keys)}
    return [position[known.find(name, "a feature of this model")] for name in wanted]


@lru_cache(maxsize=64)
def _kind_of(data_type: pa.DataType) -> str | None:
    return next((kind for kind, tests in _KINDS.items() if any(test(data_type) for test in tests)), None)


def _is_one_value(given: Any, encoder: ColumnEncoder) -> bool:
    if not hasattr(given, "__len__") or isinstance(given, str | bytes):
        return True
    # NaN may stand for a whole vector that is missing.
    return encoder.kind == "vector" and any(isinstance(item, Number) and item == item for item in given)


def _readable(given: Any, encoder: ColumnEncoder) -> pa.Array:
    try:
        if not isinstance(given, pa.Array | pa.ChunkedArray):
            given = pa.array(list(map(_dense, given)) if encoder.kind == "vector" else given, from_pandas=True)
        values = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        if encoder.kind == "vector" and pa.types.is_struct(values.type):
            values = pa.array(list(map(_dense, values.to_pylist())))
        kind = _kind_of(values.type)
        if kind == "category" and "timestamp" in encoder.accepts:
            values, kind = _parsed_times(values), "timestamp"
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise UsageError(f"The column {encoder.name!r} cannot be read as {encoder.type}: {error}") from None
    if kind == "vector" and not any(test(values.type.value_type) for test in (pa.types.is_null, *_KINDS["number"])):
        kind = None
    if values.null_count < len(values):
        encoder.require_readable(kind, encoder.name, str(values.type))
    return values


def _dense(vector: Any) -> Any:
    """A Spark ML vector comes from `toPandas` as an object, and from Parquet or Arrow as a struct."""
    if isinstance(vector, Mapping) and vector.keys() == {"type", "size", "indices", "values"}:
        sparse = vector["type"] == 0
        return np.bincount(vector["indices"], vector["values"], vector["size"]).tolist() if sparse else vector["values"]
    return vector.toArray().tolist() if hasattr(vector, "toArray") else vector


def _parsed_times(texts: pa.Array) -> pa.Array:
    """All with an offset, or all without."""
    try:
        return texts.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return texts.cast(pa.timestamp("us", "UTC"))


class _LocalFolder(Folder):
    def _parts(self) -> list[Path]:
        return sorted(part for part in Path(self.path).iterdir() if not part.name.startswith(("_", ".")))

    def read_line(self) -> str:
        (line,) = (line for part in self._parts() for line in part.read_bytes().splitlines())
        return line.decode()

    def read_references(self) -> Rows:
        files = (parquet.ParquetFile(part, **_PAGE_CHECKS) for part in self._parts())
        tables = (file.read(["key", "point", "class", "weight"]) for file in files)
        batches = (
            b for table in tables for b in table.rename_columns(["key", "point", "label", "weight"]).to_batches()
        )
        return LocalRows(concat(map(batch_from_arrow, batches)))
