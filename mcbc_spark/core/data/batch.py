"""A batch of rows, held as named columns of equal length."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa


class Batch:
    """It has some of the columns below. A step may add others for its own use, and read them by `batch[name]`."""

    values: np.ndarray
    """The encoded features, a row of doubles each. NaN is missing."""
    texts: pa.StructArray
    """The text columns as they are written, each named by its feature's position."""
    label: np.ndarray
    """The class's index: 0 for the commonest. The rare class is the last."""
    weight: np.ndarray
    key: np.ndarray
    """A hash of the row. Every sample, order and draw follows from it, so partitioning never matters."""
    feature_hash: np.ndarray
    """Equal for duplicates."""
    fold_group: np.ndarray
    """Rows that share it share a fold: a user's group, or a row and its copies."""
    group_hash: np.ndarray
    """Of the user's group, and 0 for a row without one."""
    time: np.ndarray
    given_scores: np.ndarray
    """Scores from the user's present model, to compare with."""
    passthrough: pa.StructArray
    """Columns in their own types, for a synthetic row to take from its parents."""
    point: np.ndarray
    """The features as distances see them."""
    group: np.ndarray
    """Where `Rows.regroup` sends the row."""
    probabilities: np.ndarray
    """A learner's, with a column for each class."""
    score: np.ndarray
    """The rare class's probability."""
    flagged: np.ndarray

    def __init__(self, columns: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        vars(self).update(columns or {}, **named)

    @property
    def columns(self) -> dict[str, Any]:
        return vars(self)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def add(self, **columns: Any) -> "Batch":
        return Batch(self.columns, **columns)

    def only(self, *names: str) -> "Batch":
        """Those of the named columns that it has."""
        return Batch({name: self[name] for name in names if name in self})

    def without(self, *names: str) -> "Batch":
        return self.only(*(name for name in self.columns if name not in names))

    def take(self, index: np.ndarray) -> "Batch":
        """The rows at some positions, or where a mask is true."""
        if index.dtype == bool:
            return self if index.all() else self.take(np.flatnonzero(index))
        return Batch(
            {
                name: column.take(index, axis=0) if isinstance(column, np.ndarray) else column.take(index)
                for name, column in self.columns.items()
            }
        )

    def in_key_order(self) -> "Batch":
        """The one order that does not depend on how the rows were partitioned."""
        if "key" not in self or (self.key[1:] >= self.key[:-1]).all():
            return self
        return self.take(np.argsort(self.key, kind="stable"))

    def first_of_each(self, identity: np.ndarray, keep: int = 1) -> "Batch":
        """Of the rows that share an identity, the `keep` with the smallest keys."""
        order = np.lexsort((self.key, identity))
        _, counts = np.unique(identity[order], return_counts=True)
        return self.take(np.sort(order[ranks_in_runs(counts) < keep]))

    def by_group(self) -> Iterator[tuple[int, "Batch"]]:
        for group, rows in members(self.group) if self else ():
            yield group, (self if len(rows) == len(self) else self.take(rows)).without("group")

    def split(self, byte_limit: int) -> list["Batch"]:
        pieces = min(len(self), -(-self.nbytes // byte_limit))
        return [self] if pieces <= 1 else [self.take(rows) for rows in np.array_split(np.arange(len(self)), pieces)]

    def class_totals(self, classes: int) -> np.ndarray:
        """The rows of each class, above their weight."""
        return np.array([np.bincount(self.label, weights, classes) for weights in (None, self.weight)])


def concat(batches: Iterable[Batch]) -> Batch:
    filled = [batch for batch in batches if batch]
    if len(filled) <= 1:
        return filled[0] if filled else Batch()
    return Batch(
        {
            name: (np.concatenate if isinstance(first, np.ndarray) else pa.concat_arrays)([b[name] for b in filled])
            for name, first in filled[0].columns.items()
        }
    )


def members(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct label, with the positions that hold it."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def ranks_in_runs(counts: np.ndarray) -> np.ndarray:
    """0, 1, ..., count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def matrix_from_arrow(lists: pa.Array) -> np.ndarray:
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), -1)


def matrix_to_arrow(matrix: np.ndarray) -> pa.Array:
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * np.int32(matrix.shape[1])
    return pa.ListArray.from_arrays(offsets, pa.array(matrix.ravel()))


def with_texts(values: np.ndarray, texts: Mapping[int, pa.Array]) -> Batch:
    """`texts` is by feature."""
    arrays = [one.cast(pa.large_string()) for one in texts.values()]
    return Batch({"texts": pa.StructArray.from_arrays(arrays, list(map(str, texts)))} if texts else {}, values=values)


def batch_from_arrow(table: pa.RecordBatch, decode: Callable[[pa.Array], Batch] | None = None) -> Batch:
    """Numbers become vectors, and lists of numbers matrices. A struct stays in Arrow. `decode` reads `values`."""

    def convert(name: str, column: pa.Array) -> dict[str, Any]:
        if decode and name == "values":
            return decode(column).columns
        if pa.types.is_list(column.type):
            return {name: matrix_from_arrow(column)}
        return {name: column if pa.types.is_struct(column.type) else column.to_numpy(False)}

    names = table.schema.names if table.num_rows else []
    return Batch({name: one for sent in names for name, one in convert(sent, table[sent]).items()})
