"""From the user's label values to classes: 0 is the common one and, where there are two, 1 the rare."""

import operator
import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from mcbc_spark.core import limits
from mcbc_spark.errors import UsageError

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
CUT = re.compile(rf"\s*(<=|>=|<|>)\s*({NUMBER.pattern})\s*")
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MISSING_WORDS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "-", "--", "."}
_YES_OR_NO = {0, 1, "yes", "no", "y", "n"}

Found = dict[Any, int]
"""The rows of each label value."""
ClassOf = dict[Any, int]
"""The class of each value that is a label."""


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

    def position_of(self, index: int) -> int:
        """A class's place in a vector of scores. More than two are in the order of their labels."""
        if len(self.names) > 2:
            return sorted(self.predictions).index(self.predictions[index])
        return self.rare_position if index else 1 - self.rare_position

    @property
    def pools_values(self) -> bool:
        """Whether the common class is every value but the rare one."""
        return self.names[0] == "other" and self.predictions == [0.0, 1.0]

    def index_of(self, wanted: Any) -> int | None:
        return next((at for at, name in enumerate(self.names) if meaning(name) == meaning(wanted)), None)


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def meaning(value: Any) -> Decimal | str:
    """Equal for all spellings of one label: "Yes" and "yes ", or 1, "1.0" and true."""
    text = as_text(value).casefold()
    text = {"true": "1", "false": "0"}.get(text, text)
    return Decimal(text) if NUMBER.fullmatch(text) else text


def assign_classes(
    name: str, found: Found, positive: Any = None, *, is_cut: bool = False, many: bool = False
) -> tuple[Labels, ClassOf]:
    """Where `positive` is a cut, the values are its outcomes. With `many`, each may be a class of its own."""
    spellings = spellings_of(found, positive)
    counts = Counter({same[0]: sum(found[value] for value in same) for same in spellings.values()})
    values = sorted(counts, key=lambda value: (-counts[value], value))
    shown = f"The label {name!r}{f' cut at {positive}' if is_cut else ''} has {_listed(values, counts, found)}."
    if len(found) > limits.MAX_LABEL_VALUES:
        raise UsageError(f'{shown} Give positiveLabel a cut such as "<=0", or choose another column.')
    if len(values) < 2:
        raise UsageError(f"{shown} Rows of two classes are needed: check labelCol and any filter.")
    if is_cut:
        words = as_text(positive).replace(" ", "")
        return Labels(name, [f"not {words}", words], [0.0, 1.0]), {False: 0, True: 1}
    if positive is not None:
        rare = [value for value in values if meaning(value) == meaning(positive)]
        if not rare:
            raise UsageError(f"{shown} None is {positive!r}: set positiveLabel to one of them.")
        classes = [[value for value in values if value not in rare], rare]
    elif len(values) == 2 or (many and len(values) <= limits.MAX_SAMPLER_CLASSES):
        classes = [[value] for value in values]
    else:
        raise UsageError(f'{shown} Set positiveLabel to the rare value, or to a cut such as "<=0".')
    class_of = {
        same: at for at, members in enumerate(classes) for value in members for same in spellings[meaning(value)]
    }
    if len(classes[0]) > 1:
        return Labels(name, ["other", as_text(classes[1][0])], [0.0, 1.0]), class_of
    own = [value if isinstance(value, bool | str) else float(value) for (value,) in classes]
    return Labels(name, [as_text(value) for (value,) in classes], own), class_of


def spellings_of(found: Found, positive: Any = None) -> dict[Decimal | str, list[Any]]:
    """The values by their meaning, the most frequent spelling first, and without those that mean no label.

    Such a word is a class after all if it is the positive one, or if there would not be two classes without it.
    """
    spellings: dict[Decimal | str, list[Any]] = {}
    for value in sorted((v for v in found if v is not None and as_text(v)), key=lambda v: (-found[v], v)):
        spellings.setdefault(meaning(value), []).append(value)
    missing = _missing_words(set(spellings)) - (set() if positive is None else {meaning(positive)})
    labelled = {key: same for key, same in spellings.items() if key not in missing}
    return labelled if len(labelled) >= 2 else spellings


def match_classes(name: str, found: Found, known: dict[Decimal | str, int], others: int | None) -> ClassOf:
    """The class of each value in another table. `others` is the class of unknown values, or None to refuse them."""
    missing, class_of = _missing_words(set(known)) - known.keys(), {}
    for value in (v for v in found if v is not None and as_text(v) and meaning(v) not in missing):
        if (index := known.get(meaning(value), others)) is None:
            raise UsageError(
                f"The label {name!r} is {as_text(value)!r} in {found[value]:,} rows, a value that training never "
                "saw. Correct or filter out those rows."
            )
        class_of[value] = index
    return class_of


def _missing_words(meanings: set[Decimal | str]) -> set[str]:
    """Unless the label is a yes or a no, "None" may be a kind of failure."""
    return _MISSING_WORDS | ({"none"} if meanings - _MISSING_WORDS - {"none"} <= _YES_OR_NO else set())


def _listed(values: list[Any], counts: Counter, found: Found) -> str:
    if not found:
        return "no rows"
    parts = [f"{as_text(value)!r} in {counts[value]:,} rows" for value in values[:8]]
    if len(values) > 8:
        parts.append(f"{'over ' * (len(found) > limits.MAX_LABEL_VALUES)}{len(values) - 8:,} more values")
    if unlabelled := sum(found.values()) - counts.total():
        parts.append(f"no value in {unlabelled:,} rows")
    return ", ".join(parts)
