"""The ways to read a column of text. Each gives null for a cell that does not fit it."""

from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

_MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "nat", "?", "-", "--", ".", "#n/a", "<na>", "\\n")
_MISSING = pa.array(
    sorted({case(w) for w in _MISSING_WORDS for case in (str.lower, str.upper, str.title)} | {"NaN", "NaT"})
)
_SPACES = " \u00a0\u202f'\u2019"
_PADDING = " \t\n\0\u00a0\u202f\u3000"
_MINUS = "\u2212"


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?i:{pattern})$")


def only_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, values, pa.scalar(None, values.type))


def tidy(cells: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    """Without surrounding spaces, and null where blank or one of the user's words for missing."""
    cells = pc.utf8_trim(cells, _PADDING)
    return only_where(pc.invert(pc.is_in(cells, pa.array(["", *missing]))), cells)


def without_missing_words(cells: pa.Array) -> pa.Array:
    return only_where(pc.invert(pc.is_in(cells, _MISSING)), cells)


class Reading:
    noun: ClassVar[str]

    @property
    def spark_type(self) -> str:
        return "string"

    def convert(self, cells: pa.Array) -> pa.Array:
        raise NotImplementedError

    def read(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The values, and the cells that do not fit."""
        cells = without_missing_words(cells)
        values = self.convert(cells)
        return values, cells.filter(pc.and_(cells.is_valid(), values.is_null()))

    def fits(self, cells: pa.Array) -> bool:
        return not len(self.read(cells)[1])


@dataclass(frozen=True)
class Text(Reading):
    """As written: "NA" may be Namibia."""

    def read(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        return cells, cells[:0]


@dataclass(frozen=True)
class Blank(Reading):
    """No value seen yet."""

    def read(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        return cells, without_missing_words(cells).drop_null()


@dataclass(frozen=True)
class Boolean(Reading):
    noun = "true or false"
    words: tuple[str, ...] = ("false", "true")

    @property
    def spark_type(self) -> str:
        return "boolean"

    def convert(self, cells: pa.Array) -> pa.Array:
        position = pc.index_in(pc.utf8_lower(cells), pa.array(self.words))
        return pc.equal(pc.bit_wise_and(position, 1), 1)


@dataclass(frozen=True)
class Key(Reading):
    """A whole number that is written back exactly as it was read."""

    @property
    def spark_type(self) -> str:
        return "bigint"

    def convert(self, cells: pa.Array) -> pa.Array:
        return only_where(matches(cells, r"0|-?[1-9]\d{0,17}"), cells).cast(pa.int64())


@dataclass(frozen=True)
class Number(Reading):
    noun = "numbers"
    mark: str = "."
    """The decimal mark; empty while none has been seen."""
    grouped: bool = False
    """Allows thousands separators and typographic signs, at some cost."""
    padded: bool = False
    """Allows leading zeros."""
    whole: bool = False

    @property
    def spark_type(self) -> str:
        return "bigint" if self.whole else "double"

    @property
    def _group_marks(self) -> str:
        return _SPACES + ("." if self.mark == "," else ",")

    def _pattern(self) -> str:
        digits = r"\d+" if self.padded else r"0|[1-9]\d*"
        if self.grouped:
            digits += rf"|[1-9]\d{{0,2}}(?:[{self._group_marks}]\d{{3}})+"
        body = rf"(?:{digits})(?:[{self.mark}]\d*)?|[{self.mark}]\d+" if self.mark else digits
        return rf"[-+{_MINUS * self.grouped}]?(?:(?:{body})(?:e[-+]?\d+)?|inf|infinity)"

    def convert(self, cells: pa.Array) -> pa.Array:
        text = only_where(matches(cells, self._pattern()), cells)
        if self.grouped:
            text = pc.replace_substring_regex(text, f"[{self._group_marks}]", "")
            text = pc.replace_substring(text, _MINUS, "-")
        if self.mark == ",":
            text = pc.replace_substring(text, ",", ".")
        numbers = text.cast(pa.float64())
        if not self.whole:
            return numbers
        # A double is exact only up to 2^53, so long integers are read from their digits.
        digits = pc.replace_substring_regex(text, r"\.0*$", "")
        exact = only_where(matches(digits, r"-?\d{1,18}"), digits).cast(pa.int64())
        integral = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**53))
        return pc.coalesce(exact, only_where(integral, numbers).cast(pa.int64()))


@dataclass(frozen=True)
class Undecided(Reading):
    """Two readings fit every cell so far. A cell that fits only one of them settles it."""

    first: Reading
    second: Reading
    question: str

    def convert(self, cells: pa.Array) -> pa.Array:
        both = pc.and_(self.first.convert(cells).is_valid(), self.second.convert(cells).is_valid())
        return only_where(both, cells)
