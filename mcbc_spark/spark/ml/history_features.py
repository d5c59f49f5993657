"""History as a stage, for any learner."""

from dataclasses import replace

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from mcbc_spark.core.data.labels import as_text
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.history.definition import OF_LABELS, OF_VALUES, HistoryFeature
from mcbc_spark.errors import UsageError
from mcbc_spark.params.history import HistoryFeaturesParams
from mcbc_spark.spark.history.log import with_history
from mcbc_spark.spark.history.training import history_of
from mcbc_spark.spark.ml.takes_history import TakesHistory
from mcbc_spark.spark.reading.resolve import refuse_resampled
from mcbc_spark.spark.reading.source import require_dataframe

_USUAL_STATISTICS = ("count", "mean", "rare_count", "rare_rate")


class HistoryFeatures(Transformer, TakesHistory, HistoryFeaturesParams):
    """Adds what each entity did before a row, from strictly earlier rows and from labels at least `labelDelay` old.

    It learns nothing, and belongs before a `CrossValidator`: inside one, it would see only a fold's rows.

    Example:
        >>> stage = HistoryFeatures(entityCols=["card"], timeCol="paid_at", valueCols=["amount"], historyWindows=[7])
        >>> stage.transform(table).columns[-2:]
        ['card_count_7d', 'card_mean_amount_7d']
    """

    def _transform(self, dataset: DataFrame) -> DataFrame:
        require_dataframe(dataset)
        settings, known, past = self._settings(), ColumnNames(dataset.columns), self._past(dataset.sparkSession)
        if lacking := [name for name in ("entityCols", "timeCol", "historyWindows") if not settings[name]]:
            raise UsageError(f"HistoryFeatures learns nothing, so it needs {' and '.join(lacking)}.")
        refuse_resampled(dataset, settings)
        values = list(dict.fromkeys(known.find(name, "valueCols") for name in settings["valueCols"] or ()))
        if settings["labelCol"] in ColumnNames(values):
            raise UsageError("The label cannot be in valueCols, which would skip its delay. Use rare_rate.")
        history, positive = history_of(dataset, settings, values), settings["positiveLabel"]
        features = [
            HistoryFeature(statistic, entity, window, value, other)
            for entity in history.entities
            for statistic in self._statistics(values, len(history.entities))
            for value in (values if statistic in OF_VALUES else [None])
            for other in ([one for one in history.entities if one != entity] if statistic == "distinct" else [None])
            for window in dict.fromkeys(settings["historyWindows"])
        ]
        history = replace(
            history.keeping(features), classes=["0", "1"] if positive is None else ["", as_text(positive)]
        )
        if history.label and past is None:
            known.find(history.label, "labelCol")
        others = [name for name in dataset.columns if settings["labelCol"] not in ColumnNames([name])]
        return with_history(dataset, history, past, others)

    def _statistics(self, values: list[str], entities: int) -> list[str]:
        """By default, those of the usual four that the other Params allow."""
        lacks = dict.fromkeys(OF_VALUES, "valueCols" * (not values)) | {"distinct": "a second entity" * (entities < 2)}
        lacks |= dict.fromkeys(OF_LABELS, "labelDelay" * (self._value("labelDelay") is None))
        if not (asked := self._value("statistics")):
            return [name for name in _USUAL_STATISTICS if not lacks.get(name)]
        if name := next((name for name in asked if lacks.get(name)), None):
            raise UsageError(f"The statistic {name} needs {lacks[name]}. Set it, or drop the statistic.")
        return list(dict.fromkeys(asked))
