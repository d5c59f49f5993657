"""A block is a batch of rows held as named columns: NumPy arrays of any rank, or Arrow arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

Block = dict[str, Any]


def size(block: Block) -> int:
    return len(next(iter(block.values()), ()))


def nbytes(block: Block) -> int:
    return sum(column.nbytes for column in block.values())


def take(block: Block, index: np.ndarray) -> Block:
    """The rows at some positions, or where a mask is true."""
    if index.dtype == bool:
        if index.all():
            return block
        index = np.flatnonzero(index)
    return {name: column.take(index, **_by_row(column)) for name, column in block.items()}


def _by_row(column: Any) -> dict[str, int]:
    return {"axis": 0} if isinstance(column, np.ndarray) else {}


def only(block: Block, *names: str) -> Block:
    return {name: block[name] for name in names if name in block}


def without(block: Block, *names: str) -> Block:
    return {name: column for name, column in block.items() if name not in names}


def concat(blocks: Iterable[Block]) -> Block:
    filled = [block for block in blocks if size(block)]
    if len(filled) <= 1:
        return filled[0] if filled else {}
    return {
        name: (np.concatenate if isinstance(first, np.ndarray) else pa.concat_arrays)([b[name] for b in filled])
        for name, first in filled[0].items()
    }


def in_key_order(block: Block) -> Block:
    """The one order that does not depend on how the rows were partitioned."""
    return take(block, np.argsort(block["key"], kind="stable")) if "key" in block else block


def members(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct label, with the positions that hold it."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def ranks_in_runs(counts: np.ndarray) -> np.ndarray:
    """0, 1, ..., count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def first_of_each(block: Block, identity: np.ndarray, keep: int = 1) -> Block:
    """Of the rows that share an identity, the `keep` with the smallest keys."""
    order = np.lexsort((block["key"], identity))
    _, counts = np.unique(identity[order], return_counts=True)
    return take(block, np.sort(order[ranks_in_runs(counts) < keep]))


def matrix_from_arrow(lists: pa.Array) -> np.ndarray:
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), -1)


def matrix_to_arrow(matrix: np.ndarray) -> pa.Array:
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * np.int32(matrix.shape[1])
    return pa.ListArray.from_arrays(offsets, pa.array(matrix.ravel()))
