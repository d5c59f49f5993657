"""How a Param is declared: its default, the values that it takes and its description."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, TypeVar, dataclass_transform

from mcbc_spark.errors import UsageError, require_choice

if TYPE_CHECKING:
    from pyspark.ml.param import Param

T = TypeVar("T")
Stage = TypeVar("Stage")


@dataclass(frozen=True)
class Check:
    kind: str
    """text, output (may be empty), flag, choice, integer, real, names, durations, costs, mapping, label or stage."""
    least: float = -math.inf
    most: float = math.inf
    """With `least`, the bounds of a number. A list of names has at least `least`."""
    choices: tuple[str, ...] = ()

    def __call__(self, name: str, value: Any) -> Any:
        """The value as JSON can hold it."""
        try:
            return self._converted(name, _from_numpy(value))
        except TypeError as error:
            raise UsageError(f"{name} cannot be {value!r}. {error}") from None

    def _converted(self, name: str, value: Any) -> Any:
        match self.kind:
            case "text" | "output":
                return _require(value, isinstance(value, str), "Give text.")
            case "flag":
                return _require(value, isinstance(value, bool), "Give True or False.")
            case "choice":
                require_choice(name, value, self.choices)
            case "integer" | "real":
                whole = self.kind == "integer"
                _require(value, _is_number(value) and not (whole and value % 1), f"Give a {'whole ' * whole}number.")
                if not self.least <= value <= self.most:
                    allowed = (
                        f"at least {self.least:g}" if self.most == math.inf else f"from {self.least:g} to {self.most:g}"
                    )
                    raise UsageError(f"{name} is {value}. It must be {allowed}.")
                return int(value) if whole else float(value)
            case "names":
                items = _listed([value] if isinstance(value, str) else value, lambda one: isinstance(one, str), "names")
                for item in items if self.choices else ():
                    require_choice(name.removesuffix("s"), item, self.choices)
                return _require(
                    items, len(items) >= self.least, "Name at least one, or leave it unset for the default."
                )
            case "durations":
                items = _listed([value] if _is_number(value) else value, _is_number, "numbers")
                _require(items, items and all(0 < one < math.inf for one in items), "Give lengths above 0.")
                return [float(one) for one in items]
            case "costs":
                listed = [] if isinstance(value, str) else value
                items = _listed(listed, lambda one: _is_number(one) or isinstance(one, str), "two costs")
                _require(
                    items, items and _is_number(items[0]), "Give a false alarm's cost, then a miss's or its column."
                )
                return [item if isinstance(item, str) else float(item) for item in items]
            case "mapping":
                _require(value, isinstance(value, Mapping), "Give a dict.")
                return {str(key): _from_numpy(item) for key, item in value.items()}
            case "label":
                return value if isinstance(value, bool | int | float) else str(value)
        return value


TEXT, OUTPUT, FLAG, NAMES, COSTS, MAPPING, LABEL, STAGE = map(
    Check, ("text", "output", "flag", "names", "costs", "mapping", "label", "stage")
)


def integer(least: float, most: float = math.inf) -> Check:
    return Check("integer", least, most)


def real(least: float, most: float = math.inf) -> Check:
    return Check("real", least, most)


def one_of(*choices: str) -> Check:
    return Check("choice", choices=choices)


def some_names(*choices: str) -> Check:
    return Check("names", 1, choices=choices)


def _require(value: T, holds: Any, remedy: str) -> T:
    if not holds:
        raise TypeError(remedy)
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _from_numpy(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _listed(value: Any, fits: Callable[[Any], bool], what: str) -> list[Any]:
    items = [_from_numpy(item) for item in value] if isinstance(value, Iterable) else None
    return _require(items or [], items is not None and all(map(fits, items)), f"Give a list of {what}.")


class Setting(Generic[T]):
    """A Param's declaration. A stage turns each into a Spark `Param` of its own, under the same name."""

    def __init__(self, default: T, check: Check, doc: str, *, field: str = "") -> None:
        """`field` is the config's field that it sets, where that is not its own name in snake case."""
        self.default, self.check, self.doc, self.field = default, check, doc, field

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.field = name, self.field or re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)

    def convert(self, value: Any) -> Any:
        return None if value is None else self.check(self.name, value)

    if TYPE_CHECKING:

        def __get__(self, stage: object, owner: type) -> "Param[T]": ...

        def __set__(self, stage: object, value: T | None) -> None: ...


@dataclass(frozen=True)
class Getter(Generic[T]):
    setting: Setting[T]

    def __get__(self, stage: Any, owner: type) -> Callable[[], T]:
        def get() -> T:
            return stage._value(self.setting.name)

        get.__doc__ = self.setting.doc
        return get


@dataclass(frozen=True)
class Setter(Generic[T]):
    setting: Setting[T]

    def __get__(self, stage: Stage, owner: type) -> Callable[[T | None], Stage]:
        def set_value(value: T | None) -> Stage:
            return stage.setParams(**{self.setting.name: value})  # type: ignore[attr-defined]

        set_value.__doc__ = self.setting.doc
        return set_value


def accessors(setting: Setting[T]) -> tuple[Getter[T], Setter[T]]:
    return Getter(setting), Setter(setting)


@dataclass_transform(kw_only_default=True, eq_default=False)
class HasSettings:
    """Type checkers and editors take a subclass's settings for the keywords of its constructor."""

    @classmethod
    def _declared(cls) -> dict[str, Setting[Any]]:
        """Those of the most general class first."""
        return {n: s for owner in reversed(cls.__mro__) for n, s in vars(owner).items() if isinstance(s, Setting)}

    def _value(self, name: str) -> Any:
        raise NotImplementedError

    def _idle_params(self) -> dict[str, str]:
        """The Params that the other settings leave without effect, with the reason. One that is set gets a warning."""
        return {}
