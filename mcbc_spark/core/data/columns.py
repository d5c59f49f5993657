"""One encoder for each kind of column: what its values mean to a model, in Spark and in `LocalModel` alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.core.data.levels import level_codes
from mcbc_spark.core.data.spelling import code_of, spelling
from mcbc_spark.errors import UsageError

_DAY = 86_400
_PANDAS_LAST_YEAR = 106_650 * _DAY
"""It ends on 31 December 2261, so that the usual placeholder, 9999-12-31, gets the offset of that day."""
_FIXED_OFFSET = re.compile(r"(?:UTC?|GMT|Z)?(?:([-+])(\d\d):(\d\d)(?::\d\d)?)?")


@dataclass(frozen=True)
class ColumnEncoder:
    """Turns a column's Arrow values into `width` features. Missing is NaN."""

    kind: ClassVar[str]
    """Its name in a saved model."""
    accepts: ClassVar[tuple[str, ...]]
    """The kinds of column that it can read when scoring."""

    name: str
    type: str
    """Spark's name for the column's type in training."""
    width: int = 1
    blocks: Sequence[Sequence[int]] = ()
    """Runs of its features, as [start, stop], that a synthetic row takes whole from one parent."""

    def __call__(self, values: pa.Array) -> np.ndarray:
        """A matrix with a row for each value. A column with no value at all may have any type."""
        return np.full((len(values), self.width), np.nan) if values.null_count == len(values) else self.encode(values)

    def encode(self, values: pa.Array) -> np.ndarray:
        raise NotImplementedError

    def describe(self, encoded: np.ndarray) -> str:
        """How it was read, for the summary."""
        return self.kind

    def require_readable(self, kind: str | None, name: str, type_name: str) -> None:
        if kind not in self.accepts:
            raise UsageError(f"The column {name!r} is a {type_name}, but was a {self.type} in training. Cast it.")


class UnusedColumn(ColumnEncoder):
    """One that turned out to be of no use. It keeps its place, and scoring does not need it."""

    kind, accepts = "unused", ()


class NumberEncoder(ColumnEncoder):
    kind, accepts = "number", ("number",)

    def encode(self, values: pa.Array) -> np.ndarray:
        return _doubles(values)[:, None]


@dataclass(frozen=True)
class HistoryEncoder(ColumnEncoder):
    """A history feature, which scoring adds to the table before it is read."""

    kind, accepts = "history", ("number",)

    phrase: str = ""
    """What it is, with {x} for its value."""

    def encode(self, values: pa.Array) -> np.ndarray:
        return _doubles(values)[:, None]

    def describe(self, encoded: np.ndarray) -> str:
        return f"history: {self.phrase.replace('{x}', 'x')}"


@dataclass(frozen=True)
class VectorEncoder(ColumnEncoder):
    """A Spark ML vector, or an array of numbers."""

    kind, accepts = "vector", ("vector",)

    slots: Sequence[str] = ()
    """Their names, if all have one."""

    @property
    def ragged_message(self) -> str:
        return f"The rows of {self.name!r} differ in length: {self.width} was expected. Give them all one length."

    def encode(self, values: pa.Array) -> np.ndarray:
        if pc.any(pc.not_equal(pc.list_value_length(values), self.width)).as_py():
            raise UsageError(self.ragged_message)
        matrix = np.full((len(values), self.width), np.nan)
        matrix[values.is_valid().to_numpy(False)] = _doubles(values.flatten()).reshape(-1, self.width)
        return matrix

    def describe(self, encoded: np.ndarray) -> str:
        return f"{self.type.partition('<')[0]} of {self.width}"


@dataclass(frozen=True)
class CategoryEncoder(ColumnEncoder):
    """A level is a hash of its exact text. Only models saved in format 1 read a category this way."""

    kind = "category"
    accepts: ClassVar[tuple[str, ...]] = ("category", "number")

    plain_decimals: bool = True
    """False writes a tiny decimal with an exponent, as Spark 3 did."""

    def encode(self, values: pa.Array) -> np.ndarray:
        if len(values) == 1:  # In serving, Arrow's kernels would cost more than the rest of the column's work.
            return self._codes(values)[:, None]
        encoded = values.dictionary_encode()
        codes = np.append(self._codes(encoded.dictionary), np.nan)
        return codes[encoded.indices.fill_null(len(codes) - 1).to_numpy(), None]

    def _codes(self, levels: pa.Array) -> np.ndarray:
        return level_codes(levels, self.type, self.plain_decimals)

    def describe(self, encoded: np.ndarray) -> str:
        return f"category ({len(np.unique(encoded[~np.isnan(encoded)])):,} levels)"


@dataclass(frozen=True)
class LevelEncoder(CategoryEncoder):
    """A level is the code of its one spelling, so that letter case, padding and type do not matter."""

    kind = "level"

    case_sensitive: bool = False
    exact_digits: bool = False
    """Whether training had levels that differ only as 007 and 7 do."""
    takes_numbers: bool = True
    """False where it is unclear which level a number or a boolean stands for."""

    def _codes(self, levels: pa.Array) -> np.ndarray:
        floating = pa.types.is_floating(levels.type)
        given = levels.to_numpy(zero_copy_only=False) if floating else levels.to_pylist()
        if floating and self.type not in ("float", "double") and (np.spacing(np.abs(given)) > 1).any():
            raise UsageError(f"The codes in {self.name!r} have lost digits as floats. Pass them as {self.type}.")
        spelled = [spelling(level, self.case_sensitive, self.exact_digits) if level == level else "" for level in given]
        return np.array([code_of(one) if one else np.nan for one in spelled], dtype=np.float64)

    def require_readable(self, kind: str | None, name: str, type_name: str) -> None:
        if kind == "number" and not self.takes_numbers:
            raise UsageError(
                f"The column {name!r} is a {type_name}, but in training it had text that no {type_name} can stand "
                "for. Pass it as that text."
            )
        super().require_readable(kind, name, type_name)


class TextEncoder(LevelEncoder):
    """The whole text is a level, and the text itself goes along in the batch's `texts`."""

    kind, accepts = "text", ("category",)

    def describe(self, encoded: np.ndarray) -> str:
        return "text"


class DateEncoder(ColumnEncoder):
    """Never the date itself: where labels arrive late, a model would learn that recent rows are safe."""

    kind, accepts = "date", ("date", "timestamp")

    def encode(self, values: pa.Array) -> np.ndarray:
        return _weekday(clock_seconds(values, getattr(values.type, "tz", None)))[:, None]

    def describe(self, encoded: np.ndarray) -> str:
        return "weekday"


@dataclass(frozen=True)
class TimestampEncoder(ColumnEncoder):
    kind, accepts = "timestamp", ("timestamp",)

    time_zone: str = "UTC"
    """That of the session that trained. A value without a zone is taken as it is written."""

    def encode(self, values: pa.Array) -> np.ndarray:
        seconds = clock_seconds(values, values.type.tz and self.time_zone)
        return np.column_stack([seconds // 3600 % 24, _weekday(seconds)])

    def describe(self, encoded: np.ndarray) -> str:
        return "hour and weekday"


class MomentEncoder(TimestampEncoder):
    """A date or a timestamp, as its hour, its weekday and its seconds. Only encodings read the seconds."""

    kind = "moment"

    def encode(self, values: pa.Array) -> np.ndarray:
        seconds = clock_seconds(values, getattr(values.type, "tz", None) and self.time_zone)
        seconds = seconds // _DAY * _DAY if self.type == "date" else seconds
        return np.column_stack([seconds // 3600 % 24, _weekday(seconds), seconds])

    def describe(self, encoded: np.ndarray) -> str:
        return "weekday" if self.type == "date" else "hour and weekday"

    def require_readable(self, kind: str | None, name: str, type_name: str) -> None:
        super().require_readable("timestamp" if kind == self.type == "date" else kind, name, type_name)


def _doubles(values: pa.Array) -> np.ndarray:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if pa.types.is_decimal(values.type):  # Through text it is rounded correctly, as in Spark.
        values = values.cast(pa.string())
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _weekday(seconds: np.ndarray) -> np.ndarray:
    return (seconds // _DAY + 3) % 7  # 1970 began on a Thursday, and Monday is 0.


def clock_seconds(values: pa.Array, zone: str | None) -> np.ndarray:
    """Seconds since 1970 on a clock in the zone."""
    moments = values.to_numpy(zero_copy_only=False).astype("datetime64[s]")
    seconds = moments.astype(np.int64)
    if fixed := _FIXED_OFFSET.fullmatch(zone or ""):
        offset = int(f"{fixed[1]}1") * (3600 * int(fixed[2]) + 60 * int(fixed[3])) if fixed[1] else 0
    else:
        within_range = pd.to_datetime(seconds.clip(-_PANDAS_LAST_YEAR, _PANDAS_LAST_YEAR), unit="s")
        # pandas' own tables are far quicker, but have no summer time after 2037.
        rules = ZoneInfo(str(zone)) if seconds.max() >= 2**31 else zone
        offset = (within_range.tz_localize("UTC").tz_convert(rules).tz_localize(None) - within_range).total_seconds()
    return np.where(np.isnat(moments), np.nan, seconds + np.asarray(offset, dtype=np.float64))
