"""Several samplers as one stage."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

from mcbc_spark.core.config import Config
from mcbc_spark.core.samplers.chain import Chain
from mcbc_spark.core.saved.fields import Field, in_folder, list_of, record
from mcbc_spark.errors import UsageError
from mcbc_spark.params.samplers import SamplerParams
from mcbc_spark.spark.ml.persistence import SparkFolder
from mcbc_spark.spark.ml.samplers import MCBCSMOTE, SamplerStage

_STAGE = Field(
    lambda stage, folder: cast(SparkFolder, folder).write_stage(stage),
    lambda saved, folder: cast(SparkFolder, folder).read_stage(saved),
)
_OF_ONE_STEP = ("classCol", "outputWeightCol")


class SamplerChain(SamplerStage):
    """Runs samplers in turn, each on the rows that the one before it leaves. At most one of them may add rows.

    The Params below hold for the whole chain. Set each on the chain, or on any of its samplers.

    Example:
        >>> chain = SamplerChain([SMOTE(counts={1: 300}), RandomUnderSampler(ratio=0.5)], labelCol="fraud")
        >>> chain.fitResample(table).count()
        900
    """

    _saved_form = record(dict, samplers=in_folder("samplers", list_of(_STAGE, numbered_folders=True)))

    def __init__(self, samplers: Sequence[SamplerStage] = (), **params: Any) -> None:
        super().__init__(**params)
        if not isinstance(samplers, Sequence) or not all(isinstance(one, SamplerStage) for one in samplers):
            raise UsageError("A chain is a list of samplers, such as [SMOTE(), TomekLinks()].")
        self._state = {"samplers": list(samplers)}

    vars(__init__)["__signature__"] = inspect.Signature(
        [
            *list(inspect.signature(__init__).parameters.values())[:2],
            *inspect.signature(SamplerStage).parameters.values(),
        ]
    )

    @property
    def samplers(self) -> list[SamplerStage]:
        """In the order in which they run."""
        return list(self._state["samplers"])

    def copy(self, extra: Any = None) -> Self:
        """Passes `extra` on, so that a grid can hold the samplers' Params."""
        copied = super().copy(extra)
        copied._state = {"samplers": [one.copy(extra) for one in self.samplers]}
        return copied

    def _steps(self) -> list[SamplerStage]:
        return [step for one in self.samplers for step in one._steps()]

    def _resolved(self) -> Self:
        if not self.samplers:
            raise UsageError("The chain has no sampler. Give a list, such as [SMOTE(), TomekLinks()].")
        stages: list[SamplerStage] = [self, *(one._resolved() for one in self.samplers)]
        shared: dict[str, Any] = {}
        for name in SamplerParams._declared():
            given = [stage._value(name) for stage in stages if stage.isSet(name)]
            if others := [value for value in given if value != given[0]]:
                raise UsageError(f"A chain has one {name}, but {given[0]!r} and {others[0]!r} are set. Keep one.")
            shared |= {name: given[0]} if given else {}
        resolved = self.copy().setParams(**shared)
        resolved._state = {"samplers": [step.copy().setParams(**shared) for step in self._steps()]}
        return resolved

    def _settings(self) -> dict[str, Any]:
        steps = [step._settings() for step in self._steps()]
        return super()._settings() | {name: own[name] for own in steps for name in _OF_ONE_STEP if name in own}

    def _config(self, base: Config | None = None) -> Config:
        """MCBC-SMOTE's, if it is a step, since its features and clusters are prepared before the chain runs."""
        mcbc = [step for step in self._steps() if isinstance(step, MCBCSMOTE)]
        return mcbc[0]._config(base) if mcbc else super()._config(base)

    def _method(self, config: Config) -> Chain:
        takes_weights = config.learner_takes_weights
        steps = [step._method(replace(step._config(), learner_takes_weights=takes_weights)) for step in self._steps()]
        return Chain.of(config, steps)

    def _idle_warnings(self, idle: dict[str, str] | None = None) -> list[str]:
        """A shared Param is idle only if it is so in every step."""
        each = [(step, step._idle_params() if idle is None else idle) for step in self._steps()]
        used = {name for name in SamplerParams._declared() if any(name not in own for _, own in each)}
        found = (step._idle_warnings({n: why for n, why in own.items() if n not in used}) for step, own in each)
        return list(dict.fromkeys(warning for warnings in found for warning in warnings))


def as_one_sampler(value: Any) -> Any:
    return SamplerChain(value) if isinstance(value, list | tuple) else value
