"""Rows in Spark.

Steps that follow each other run in one Python call. Between stages a batch travels pickled, in a binary
column: the JVM converts nothing, and pandas never sees, and so never alters, a user's value.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from mcbc_spark.core import limits
from mcbc_spark.core.data.batch import Batch, batch_from_arrow, concat, matrix_to_arrow
from mcbc_spark.core.data.rows import GroupStep, LocalRows, Rows, Step
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.streams import stream_of

Arrow = Iterator[pa.RecordBatch]
Reader = Callable[[Arrow], Iterable[Batch]]

_PIECE_BYTES = 2**12
"""Spark's cache and Arrow hold 10,000 values at a time, so with whole batches they would hold a whole partition."""


class SparkRows(Rows):
    def __init__(self, context: ExecutionContext, frame: DataFrame, read: Reader) -> None:
        self.context, self._frame, self._read = context, frame, read

    def __deepcopy__(self, memo: Any) -> "SparkRows":
        return self

    def __reduce__(self) -> NoReturn:
        raise UsageError("This model keeps its many rows in Spark, so it cannot be pickled. Use its save and load.")

    @classmethod
    def of_frame(
        cls, context: ExecutionContext, frame: DataFrame, decode: Callable[[Any], Batch] | None = None
    ) -> "SparkRows":
        """A frame with a batch's columns. `decode` reads its `values`."""
        return cls(context, frame, _Columns(decode))

    @classmethod
    def generated(cls, context: ExecutionContext, count: int, make: Callable[[int], Batch], tasks: int) -> "SparkRows":
        def read(batches: Arrow) -> Iterator[Batch]:
            return (make(piece) for batch in batches for piece in batch.column(0).to_pylist())

        return cls(context, context.spark.range(0, count, 1, max(1, min(count, tasks))), read)

    @classmethod
    def of(cls, context: ExecutionContext, rows: Rows) -> "SparkRows":
        """The rows, sent to Spark if they are in process."""
        if isinstance(rows, SparkRows):
            return rows
        batch = rows.collect()
        pieces = batch.split(max(2**16, min(limits.BATCH_BYTES, batch.nbytes // context.slots)))
        if batch.nbytes <= limits.BROADCAST_BYTES:
            return cls.generated(context, len(pieces), pieces.__getitem__, context.slots)
        return cls(
            context, context.spark.createDataFrame([(_pack(piece),) for piece in pieces], "data binary"), _unpack
        )

    def flat_map(self, step: Step) -> Rows:
        read = self._read
        return SparkRows(self.context, self._frame, lambda sent: (made for b in read(sent) if b for made in step(b)))

    def of_class(self, index: int) -> Rows:
        if isinstance(self._read, _Columns):  # then the other rows never reach Python
            return SparkRows(self.context, self._frame.where(self._frame["label"] == index), self._read)
        return super().of_class(index)

    def only(self, *names: str) -> Rows:
        if isinstance(self._read, _Columns):  # nor do the other columns
            return SparkRows(
                self.context, self._frame.select([n for n in names if n in self._frame.columns]), self._read
            )
        return super().only(*names)

    def regroup(self, step: GroupStep, groups: int, other: Rows | None = None, *, outer: bool = False) -> Rows:
        addressed, side_count = self._addressed(0), 1
        if other is not None:
            addressed, side_count = addressed.union(self.beside(other)._addressed(1)), 2

        def on_group(pieces: pd.DataFrame) -> pd.DataFrame:
            sides = [concat(map(pickle.loads, pieces.data[pieces.side == side])) for side in range(side_count)]
            made = step(*(side.in_key_order() for side in sides)) if all(sides[:1] if outer else sides) else []
            return pd.DataFrame({"data": pd.Series([_pack(batch) for batch in made if batch], dtype=object)})

        grouped = addressed.repartition(groups, "group").groupBy("group")
        return SparkRows(self.context, grouped.applyInPandas(self.context.sendable(on_group), "data binary"), _unpack)

    def _addressed(self, side: int) -> DataFrame:
        read = self._read

        def address(sent: Arrow) -> Arrow:
            for batch in _joined(read(sent), limits.GROUP_BYTES):
                groups, pieces = zip(*batch.by_group(), strict=True)
                columns = [pa.array(groups), pa.array([side] * len(groups)), pa.array(map(_pack, pieces))]
                yield pa.RecordBatch.from_arrays(columns, ["group", "side", "data"])

        return self._frame.mapInArrow(self.context.sendable(address), "group long, side long, data binary")

    def union(self, other: Rows) -> Rows:
        return SparkRows(self.context, self._packed().union(self.beside(other)._packed()), _unpack)

    def beside(self, other: Rows) -> "SparkRows":
        return SparkRows.of(self.context, other)

    def total(self, measure: Callable[[Batch], Any]) -> Any:
        read = self._read
        return sum(_collected(self._packed(lambda sent: [sum(map(measure, filter(None, read(sent))))])))

    def collect(self, byte_count: float = 0) -> Batch:
        if (slices := int(byte_count // limits.COLLECTED_BYTES) + 1) > 1:
            rows = self.cached()
            parts = (rows.filter(lambda batch, at=at: batch.key % slices == at).collect() for at in range(slices))  # type: ignore[misc]
            return concat(parts).in_key_order()
        if not hasattr(DataFrame, "toArrow"):  # from Spark 4; it takes under half the time
            return concat(_collected(self._packed())).in_key_order()
        frame, read = (self._frame, self._read) if isinstance(self._read, _Columns) else (self._packed(), _unpack)
        # In a thread, since after Ctrl-C `toArrow` waits for its job, which only the caller can then cancel.
        (table,) = self.context.in_threads(lambda frame: frame.toArrow(), [frame], 1)
        return concat(read(iter(table.to_batches()))).in_key_order()

    def cached(self) -> Rows:
        # Such large arrays would splinter the JVM's heap, and the system's file cache serves them about as fast.
        return SparkRows(self.context, self.context.cache(self._packed(), StorageLevel.DISK_ONLY), _unpack)

    def in_batches_of(self, byte_count: int) -> Rows:
        read = self._read
        return SparkRows(self.context, self._frame, lambda sent: _joined(read(sent), byte_count))

    def keep_cached(self) -> None:
        self.context.keep_cached(self._frame)

    def group_count(self, byte_count: float) -> int:
        return max(int(byte_count // limits.GROUP_BYTES) + 1, min(self.context.slots, int(byte_count // 2**18) + 1))

    def local_if_small(self, byte_count: float) -> Rows:
        return LocalRows(self.collect()) if byte_count <= limits.BROADCAST_BYTES else self

    def to_frame(self, schema: StructType | str, columns: Callable[[Batch], Batch]) -> DataFrame:
        """A DataFrame of the columns that `columns` gives for each batch, in the schema's order."""
        read = self._read

        def emit(sent: Arrow) -> Arrow:
            for named in (columns(batch).columns for batch in read(sent) if batch):
                yield pa.RecordBatch.from_arrays([_to_arrow(column) for column in named.values()], list(named))

        return self._frame.mapInArrow(self.context.sendable(emit), schema)

    def _packed(self, produce: Callable[[Arrow], Iterable[Any]] | None = None) -> DataFrame:
        read = self._read
        if produce is None and read is _unpack:
            return self._frame

        def pack(sent: Arrow) -> Arrow:
            for data in map(_pack, produce(sent) if produce else _joined(read(sent), limits.BATCH_BYTES)):
                pieces = [data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES)]
                yield pa.RecordBatch.from_arrays([pa.array(pieces, pa.binary())], ["data"])

        return self._frame.mapInArrow(self.context.sendable(pack), "data binary")


@dataclass(frozen=True)
class _Columns:
    """Reads a frame that has a batch's columns as they are."""

    decode: Callable[[Any], Batch] | None

    def __call__(self, sent: Arrow) -> Iterator[Batch]:
        return _joined((batch_from_arrow(table, self.decode) for table in sent), limits.BATCH_BYTES)


def _pack(value: Any) -> bytes:
    return pickle.dumps(value, protocol=pickle.HIGHEST_PROTOCOL)


def _unpack(sent: Arrow) -> Iterator[Batch]:
    return _unpickled(b"".join(batch.column(0).to_pylist()) for batch in sent)


def _collected(packed: DataFrame) -> Iterator[Any]:
    return _unpickled(row[0] for row in packed.collect())


def _unpickled(pieces: Iterable[bytes]) -> Iterator[Any]:
    stream = stream_of(pieces)
    while stream.peek(1):
        yield pickle.load(stream)


def _joined(batches: Iterable[Batch], byte_limit: int) -> Iterator[Batch]:
    waiting, waiting_bytes = list[Batch](), 0
    for batch in filter(None, batches):
        waiting.append(batch)
        waiting_bytes += batch.nbytes
        if waiting_bytes >= byte_limit:
            yield concat(waiting)
            waiting, waiting_bytes = [], 0
    if waiting:
        yield concat(waiting)


def _to_arrow(column: Any) -> pa.Array:
    if not isinstance(column, np.ndarray):
        return column
    return matrix_to_arrow(column) if column.ndim == 2 else pa.array(column)
