"""The label as a column: its values, a cut on it, and each row's class."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core.data.labels import COMPARISONS, CUT, NUMBER, ClassOf, as_text, meaning
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column


def label_column(frame: DataFrame, name: str, positive: Any) -> Column:
    """The label as it is counted: a cut's outcome, a number, a boolean or text."""
    data_type, label = frame.schema[name].dataType, column(name)
    if not isinstance(data_type, T.AtomicType | T.NullType):
        raise UsageError(f"The label {name!r} is a {data_type.simpleString()}. Use a column of single values.")
    if isinstance(data_type, T.FractionalType):
        label = F.nanvl(label.cast("double"), F.lit(None))
    if cut := cut_of(frame, name, positive):
        return COMPARISONS[cut[1]](label, float(as_stored(frame, name, cut[2])))
    return label if isinstance(data_type, T.NumericType | T.BooleanType) else label.cast("string")


def cut_of(frame: DataFrame, name: str, positive: Any) -> re.Match[str] | None:
    numeric = isinstance(frame.schema[name].dataType, T.NumericType)
    return CUT.fullmatch(positive) if numeric and isinstance(positive, str) else None


def as_stored(frame: DataFrame, name: str, value: Any) -> Any:
    """A number as the column would hold it: in 32 bits, 0.1 lies above the double 0.1."""
    is_float32 = isinstance(frame.schema[name].dataType, T.FloatType) and NUMBER.fullmatch(str(value))
    return float(np.float32(value)) if is_float32 else value


def class_column(label: Column, class_of: ClassOf) -> Column:
    """Null for a row with no label."""
    members: dict[int, list[Any]] = {}
    for value, index in class_of.items():
        members.setdefault(index, []).append(value)
    chosen: Any = F
    for index, values in members.items():
        chosen = chosen.when(label.isin(values), index)
    return chosen


def is_among(frame: DataFrame, name: str, positive: Any, values: list[Any]) -> Column:
    """Whether the label has the meaning of one of the values, for a table that has not been counted."""
    text = F.lower(F.trim(label_column(frame, name, positive).cast("string")))
    text = F.when(text == "true", "1").when(text == "false", "0").otherwise(text)
    number = F.when(text.rlike(f"^{NUMBER.pattern}$"), text.cast("double"))
    as_number = number.isin([float(key) for key in map(meaning, values) if isinstance(key, Decimal)])
    return (text.isin([as_text(value).lower() for value in values]) | as_number).eqNullSafe(True)
