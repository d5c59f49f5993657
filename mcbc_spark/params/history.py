"""The Params of an event log's history."""

from collections.abc import Sequence
from typing import Any

from mcbc_spark.core.history.definition import STATISTICS
from mcbc_spark.params.declare import LABEL, NAMES, TEXT, Check, HasSettings, Setting, accessors, real, some_names
from mcbc_spark.params.shared import HasLabel, Names, idle


class HasHistory(HasSettings):
    entityCols: Setting[Names] = Setting(
        None, NAMES, "With timeCol: columns such as a card or a machine, whose earlier rows give features."
    )
    getEntityCols, setEntityCols = accessors(entityCols)
    labelDelay: Setting[float | None] = Setting(
        None, real(0, 1e300), "How long a label takes to be final, in days or timeCol's units; 0 for at once."
    )
    getLabelDelay, setLabelDelay = accessors(labelDelay)
    historyWindows: Setting[Sequence[float] | None] = Setting(
        None,
        Check("durations"),
        "How far history looks back, in labelDelay's units. A fit can choose by the log's pace.",
    )
    getHistoryWindows, setHistoryWindows = accessors(historyWindows)

    def _idle_params(self) -> dict[str, str]:
        without = idle(not self._value("entityCols"), "without entityCols", "historyWindows", "historyTable")
        return super()._idle_params() | without


class HasHistoryTable(HasHistory):
    historyTable: Setting[str | None] = Setting(
        None, TEXT, "A table or a path that scoring reads the history from, in place of withHistory."
    )
    getHistoryTable, setHistoryTable = accessors(historyTable)


class HistoryFeaturesParams(HasHistoryTable, HasLabel):
    positiveLabel: Setting[Any] = Setting(None, LABEL, "The rare value, or a cut. Default: 1 or true.")
    timeCol: Setting[str | None] = Setting(None, TEXT, "The date, timestamp or number that orders the rows.")
    getTimeCol, setTimeCol = accessors(timeCol)
    idCol: Setting[str | None] = Setting(None, TEXT, "Tells which rows are also in the history, and so count once.")
    getIdCol, setIdCol = accessors(idCol)
    valueCols: Setting[Names] = Setting(None, NAMES, "The numbers to sum, to average, and to compare with their mean.")
    getValueCols, setValueCols = accessors(valueCols)
    statistics: Setting[Names] = Setting(
        None, some_names(*STATISTICS), "What to compute. Default: count, mean, rare_count and rare_rate."
    )
    getStatistics, setStatistics = accessors(statistics)
