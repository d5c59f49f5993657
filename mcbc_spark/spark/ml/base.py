"""The base classes of our estimators and models."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Generic, Self, TypeVar

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params
from pyspark.sql import DataFrame

from mcbc_spark.core.backend import Engine, log
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.backend import engine_in
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.persistence import Saveable
from mcbc_spark.spark.reading.source import SparkSource, read_table, require_dataframe

State = TypeVar("State")
M = TypeVar("M", bound="BaseModel")


class BaseModel(Model, Saveable, Generic[State]):
    """Once it is fitted, a change to a Param takes effect or is refused."""

    _scoring_params: ClassVar[tuple[str, ...]] = ()
    """The Params that still act after the fit."""

    @property
    def _learned(self) -> State:
        if self._state is None:
            raise UsageError(f"This {type(self).__name__} has not been fitted. Get one from `fit` or `load`.")
        return self._state

    def transform(self, dataset: DataFrame, params: Any = None) -> DataFrame:
        """The table with this model's columns added. `params` changes Params for this call only."""
        require_dataframe(dataset)
        return super().transform(dataset, params)

    def copy(self, extra: Any = None) -> Self:
        if not all(isinstance(param, Param) for param in extra or ()):
            raise UsageError("Key the values by Param, such as {model.predictionCol: 'flag'}.")
        copied = copy.copy(self)
        copied._paramMap, copied._defaultParamMap = dict(self._paramMap), dict(self._defaultParamMap)
        return copied.setParams(**{param.name: value for param, value in (extra or {}).items() if param in self.params})

    def _change(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if self._state is not None and name not in self._scoring_params:
                unchanged = (
                    not self._departs(name) if value is None else _identity(value) == _identity(self._value(name))
                )
                if not unchanged:
                    raise self._needs_refit(name)
        super()._change(values)

    def _needs_refit(self, name: str) -> UsageError:
        return UsageError(
            f"{name} acts only in training, so it cannot change on a fitted model. Set it on the estimator and "
            f"fit again. These can change here: {', '.join(self._scoring_params)}."
        )


class BaseEstimator(Estimator, Saveable, Generic[M]):
    _model_class: ClassVar[type[BaseModel]]

    def fit(self, dataset: DataFrame, params: Any = None) -> M:  # type: ignore[override]
        """Learn from the table, and give the model. `params` changes Params for this call only."""
        require_dataframe(dataset)
        return super().fit(dataset, params)

    def _fit(self, dataset: DataFrame) -> Any:
        # The model shares our uid, as Spark's models do, so that our Params also address it in `transform`.
        model = self._copyValues(self._model_class()._resetUid(self.uid))
        with ExecutionContext(dataset.sparkSession, type(self).__name__) as context:
            model._state = self._learn(dataset, context, engine_in(context, self._engine_name()))
        if not hasattr(model._state, "summary"):
            for warning in self._idle_warnings():
                log.warning(warning)
        return model

    @abstractmethod
    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> Any:
        """What the model will hold."""

    def _engine_name(self) -> str:
        return self._value("engine")

    def _label_if_any(self, dataset: DataFrame) -> str | None:
        label = self._value("labelCol")
        return label if self.isSet("labelCol") or label in ColumnNames(dataset.columns) else None

    def _read_vectors(
        self, dataset: DataFrame, context: ExecutionContext, *, many_classes: bool, **changes: Any
    ) -> SparkSource:
        settings = self._settings() | {"inputCols": [self._value("featuresCol")]} | changes
        source = read_table(context, dataset, settings, many_classes=many_classes)
        if source.data.schema.columns[0].kind != "vector":
            raise UsageError(
                f"{settings['featuresCol']!r} is no vector. Put TableEncoder or VectorAssembler before this."
            )
        return source


def _identity(value: Any) -> Any:
    return value.uid if isinstance(value, Params) else value
