"""Declared settings as Spark ML Params, with a real signature, and as the core's config."""

import inspect
from dataclasses import fields, replace
from typing import Any, Self, get_args

from pyspark.ml.param import Param, Params

from mcbc_spark.core.config import DEFAULT, PRESETS, Config
from mcbc_spark.core.objective import objective_of
from mcbc_spark.errors import UsageError, suggest
from mcbc_spark.params.declare import HasSettings
from mcbc_spark.params.shared import OBJECTIVE_PARAMS

_CONFIG_FIELDS = {field.name for field in fields(Config)}


class Configurable(Params, HasSettings):
    """Takes its Params as keywords, and names the nearest one to a mistyped keyword."""

    _public_name = ""
    """For messages, where users never see the class."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{name: setting.default for name, setting in self._declared().items()})
        self.setParams(**params)

    def __init_subclass__(cls) -> None:
        """Shows the Params to `help` and to a notebook. Type checkers read them from the declarations."""
        super().__init_subclass__()
        types = {n: t for owner in reversed(cls.__mro__) for n, t in inspect.get_annotations(owner).items()}
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=get_args(types[name])[0]
            )
            for name, one in cls._declared().items()
        ]
        if "__init__" not in vars(cls):

            def __init__(self: Configurable, **params: Any) -> None:
                super(cls, self).__init__(**params)

            this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
            vars(__init__)["__signature__"] = inspect.Signature([this, *keywords])
            cls.__init__ = __init__  # type: ignore[method-assign]
        if keywords:
            cls.__doc__ = cls._with_params(cls.__doc__)

    @classmethod
    def _with_params(cls, doc: str | None) -> str | None:
        described = "".join(f"\n    {name}: {setting.doc}" for name, setting in cls._declared().items())
        return doc and f"{inspect.cleandoc(doc)}\n\nParams:{described}"

    def _copy_params(self) -> None:
        for name, setting in self._declared().items():
            setattr(self, name, Param(self, name, setting.doc, setting.convert))

    def setParams(self, **params: Any) -> Self:
        """Set Params by name. None gives one its default again."""
        declared = self._declared()
        for name in params:
            if name not in declared:
                raise UsageError(
                    f"{self._public_name or type(self).__name__} has no Param {name!r}. {suggest(name, declared)}"
                )
        self._change({name: declared[name].convert(value) for name, value in params.items()})
        return self

    def set(self, param: Param, value: Any) -> None:
        self.setParams(**{self._resolveParam(param).name: value})

    def clear(self, param: Param) -> None:
        self.set(param, None)

    def _change(self, values: dict[str, Any]) -> None:
        """Every change that a user makes ends here, with checked values."""
        for name, value in values.items():
            if value is None:
                self._paramMap.pop(self.getParam(name), None)
            else:
                self._paramMap[self.getParam(name)] = value

    @property
    def _preset(self) -> Config:
        return PRESETS[self.getOrDefault("preset")] if self.hasParam("preset") else DEFAULT

    def _value(self, name: str) -> Any:
        """A preset changes defaults only: what is set holds under it too."""
        if name == "timeGap" and not self.isSet(name) and self.hasParam("labelDelay"):
            return self._value("labelDelay") or DEFAULT.time_gap
        field = getattr(type(self), name).field
        if self.isSet(name) or getattr(self._preset, field, None) == getattr(DEFAULT, field, None):
            return self.getOrDefault(name)
        return (name == "thinning" and self.isSet("thinRows")) or getattr(self._preset, field)

    def _settings(self) -> dict[str, Any]:
        return {name: self._value(name) for name in self._declared()}

    def _config(self, base: Config | None = None) -> Config:
        """The preset, or `base`, with this stage's values."""
        values = {setting.field: self._value(name) for name, setting in self._declared().items()}
        config = base or replace(self._preset, select_features=self.hasParam("pValueThreshold"))
        own = {field: value for field, value in values.items() if field in _CONFIG_FIELDS and value is not None}
        if self.hasParam("costs"):
            own["objective"] = objective_of(*map(self._value, OBJECTIVE_PARAMS))
        return replace(config, **own)

    def _departs(self, name: str) -> bool:
        """Whether the stage has this Param, set to another value than it would have anyway."""
        if not (self.hasParam(name) and self.isSet(name)):
            return False
        setting = self._declared()[name]
        return self.getOrDefault(name) != getattr(self._preset, setting.field, setting.default)

    def _idle_warnings(self, idle: dict[str, str] | None = None) -> list[str]:
        """No error, since a grid may set a Param for its other cases."""
        idle = self._idle_params() if idle is None else idle
        return [f"{name} has no effect {why}." for name, why in idle.items() if self._departs(name)]
