"""Text as hashed words, pairs of words and runs of characters."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh64_intdigest

from mcbc_spark.core.data.hashing import rehash

_RUNS = (3, 5)
"""In bytes of UTF-8."""


def words_of(texts: pa.Array) -> tuple[np.ndarray, pa.DictionaryArray]:
    """The row of each word, and the words: runs of letters and digits, in lower case."""
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(_folded(texts), r"[^\pL\pN\pM ]+", " "))
    present = pc.not_equal(words := lists.flatten(), "")
    return pc.list_parent_indices(lists).filter(present).to_numpy(), words.filter(present).dictionary_encode()


def tokens_of(texts: pa.Array, by_characters: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row of each token, and its 32-bit hash."""
    rows, words = words_of(texts)
    distinct = map(xxh64_intdigest, words.dictionary.cast(pa.large_binary()).to_pylist())
    hashes = np.fromiter(distinct, np.uint64, len(words.dictionary)).view(np.int64)[words.indices.to_numpy()]
    adjacent = rows[1:] == rows[:-1]
    found = [(rows, hashes), (rows[1:][adjacent], (rehash(hashes[:-1], "word") ^ hashes[1:])[adjacent])]
    found += _runs_of_characters(texts) if by_characters else []
    return np.concatenate([at for at, _ in found]), np.concatenate([one.astype(np.uint32) for _, one in found])


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(texts.cast(pa.large_string()).fill_null(""), "NFKD"))


def _runs_of_characters(texts: pa.Array) -> list[tuple[np.ndarray, np.ndarray]]:
    """Every digit reads as 0, so that the pattern of a number counts, and not a serial's place in the table."""
    padded = pc.utf8_trim_whitespace(_folded(texts))
    padded = pc.binary_join_element_wise(space := pa.scalar(" ", padded.type), padded, space, pa.scalar("", space.type))
    lengths = pc.binary_length(padded).to_numpy()
    letters = np.frombuffer(padded.buffers()[2], np.uint8, lengths.sum()).astype(np.int64)
    letters[(letters > ord("0")) & (letters <= ord("9"))] = ord("0")
    rows, runs, found = np.repeat(np.arange(len(texts)), lengths), letters, []
    for length in range(2, max(_RUNS) + 1):
        runs = runs[:-1] << 8 | letters[length - 1 :]
        if length in _RUNS:
            within_a_row = rows[: len(runs)] == rows[length - 1 :]
            found.append((rows[: len(runs)][within_a_row], rehash(runs[within_a_row], "characters")))
    return found
