"""Random numbers as a function of a row's key, so that order and partitioning never matter."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

_ODD = 0x9E3779B97F4A7C15


def rehash(keys: np.ndarray, purpose: str) -> np.ndarray:
    """Fresh 64-bit keys, independent for each purpose (the SplitMix64 finaliser)."""
    bits = keys.astype(np.int64, copy=False).view(np.uint64) + np.uint64(crc32(purpose.encode()) * _ODD % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return bits.view(np.int64)


def position(keys: np.ndarray) -> np.ndarray:
    """Where each key lies in [0, 1), in the keys' own order."""
    return ((keys >> 11) + 2**52) / 2**53


def uniform(keys: np.ndarray, purpose: str) -> np.ndarray:
    return position(rehash(keys, purpose))


def level_keys(values: np.ndarray, features: Sequence[int]) -> np.ndarray:
    """Equal for rows with equal values of these features. A missing value is a value too."""
    keys = np.zeros(len(values), dtype=np.int64)
    for at in features:
        keys = rehash(keys ^ np.where(np.isnan(values[:, at]), -1, (values[:, at] + 0.0).view(np.int64)), "level")
    return keys


def hash_rows(matrix: np.ndarray) -> np.ndarray:
    """Equal rows get equal keys."""
    words = (matrix.astype(np.float32) + np.float32(0)).view(np.uint32)  # adding 0 turns -0.0 into 0.0
    multipliers = rehash(np.arange(matrix.shape[1]), "column") | 1
    return rehash(np.einsum("ij,j->i", words, multipliers, dtype=np.int64), "row")
