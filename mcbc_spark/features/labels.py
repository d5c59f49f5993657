"""From the user's label values to classes: 0 is the common one and, where there are two, 1 the rare."""

import operator
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.errors import UsageError
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.columns import column

_CUT = re.compile(r"\s*(<=|>=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Labels:
    column: str
    names: list[str]
    """Each class in words."""
    predictions: list[Any]
    """What `prediction` holds for each class."""

    @property
    def rare_position(self) -> int:
        """In a vector of two scores. For a 0/1 label it is the label, as Spark's evaluators assume."""
        return 0 if isinstance(self.predictions[1], float) and self.predictions == [1.0, 0.0] else 1

    def index_of(self, wanted: Any) -> int | None:
        return next((at for at, name in enumerate(self.names) if _same(name, wanted)), None)


def label_column(frame: DataFrame, name: str, positive: Any) -> Column:
    """The label as it is counted: a cut's outcome, a number, a boolean or text."""
    data_type, label = frame.schema[name].dataType, column(name)
    if not isinstance(data_type, T.AtomicType | T.NullType):
        raise UsageError(f"The label {name!r} is a {data_type.simpleString()}. Use a column of single values.")
    if isinstance(data_type, T.FractionalType):
        label = F.nanvl(label.cast("double"), F.lit(None))
    if cut := _cut(frame, name, positive):
        return _COMPARISONS[cut[1]](label, float(cut[2]))
    return label if isinstance(data_type, T.NumericType | T.BooleanType) else label.cast("string")


def assign_classes(
    frame: DataFrame, name: str, positive: Any, found: dict[Any, int], *, many: bool
) -> tuple[Labels, dict[Any, int]]:
    """The classes, and the class of each value found. With `many`, each value may be a class of its own."""
    spellings: dict[str, list[Any]] = {}
    for value in sorted((v for v in found if v is not None and _text(v)), key=lambda v: (-found[v], v)):
        spellings.setdefault(_text(value).casefold(), []).append(value)
    counts = Counter({same[0]: sum(found[value] for value in same) for same in spellings.values()})
    values = sorted(counts, key=lambda value: (-counts[value], value))
    cut = _cut(frame, name, positive)
    shown = f"The label {name!r}{f' cut at {positive}' if cut else ''} has {_census(values, counts, found)}."
    if len(found) > limits.MAX_LABEL_VALUES:
        raise UsageError(f'{shown} Give positiveLabel a cut such as "<=0", or choose another column.')
    if len(values) < 2:
        raise UsageError(f"{shown} Rows of two classes are needed: check labelCol and any filter.")
    if cut:
        words = _text(positive).replace(" ", "")
        return Labels(name, [f"not {words}", words], [0.0, 1.0]), {False: 0, True: 1}
    if positive is not None:
        rare = [value for value in values if _same(_text(value), positive)][:1]
        if not rare:
            raise UsageError(f"{shown} None is {positive!r}: set positiveLabel to one of them.")
        classes = [[value for value in values if value not in rare], rare]
    elif len(values) == 2 or (many and len(values) <= limits.MAX_SAMPLER_CLASSES):
        classes = [[value] for value in values]
    else:
        raise UsageError(f'{shown} Set positiveLabel to the rare value, or to a cut such as "<=0".')
    class_of = {
        spelling: index
        for index, members in enumerate(classes)
        for value in members
        for spelling in spellings[_text(value).casefold()]
    }
    if len(classes[0]) > 1:
        return Labels(name, ["other", _text(classes[1][0])], [0.0, 1.0]), class_of
    own = [value if isinstance(value, bool | str) else float(value) for (value,) in classes]
    return Labels(name, [_text(value) for (value,) in classes], own), class_of


def class_column(label: Column, class_of: dict[Any, int]) -> Column:
    """Null for a row with no label."""
    members: dict[int, list[Any]] = {}
    for value, index in class_of.items():
        members.setdefault(index, []).append(value)
    (index, values), *others = members.items()
    chosen = F.when(label.isin(values), index)
    for index, values in others:
        chosen = chosen.when(label.isin(values), index)
    return chosen


def _cut(frame: DataFrame, name: str, positive: Any) -> re.Match[str] | None:
    numeric = isinstance(frame.schema[name].dataType, T.NumericType)
    return _CUT.fullmatch(positive) if numeric and isinstance(positive, str) else None


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _same(name: str, wanted: Any) -> bool:
    as_digit = {"true": "1", "false": "0"}
    first, second = (as_digit.get(text.casefold(), text.casefold()) for text in (name, _text(wanted)))
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False


def _census(values: list[Any], counts: Counter, found: dict[Any, int]) -> str:
    if not found:
        return "no rows"
    parts = [f"{_text(value)!r} in {counts[value]:,} rows" for value in values[:8]]
    if len(values) > 8:
        parts.append(f"{'over ' * (len(found) > limits.MAX_LABEL_VALUES)}{len(values) - 8:,} more values")
    if unlabelled := sum(found.values()) - counts.total():
        parts.append(f"no value in {unlabelled:,} rows")
    return ", ".join(parts)
