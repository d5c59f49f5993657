"""Opening the rows that saved models are to score, with the log that --history names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import open_input
from mcbc_spark.cli.files.options import ColumnHints
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.history.coverage import missing_history
from mcbc_spark.errors import UsageError

Models = Sequence[MCBCClassificationModel]


@contextmanager
def open_for_models(
    spark: SparkSession, settings: Settings, models: Models, hints: ColumnHints, output: Output | None = None
) -> Iterator[tuple[DataFrame, Models]]:
    """The input, and the models with their history."""
    needs = {model: history for model in models if (history := model._learned.history)}
    if not settings["history"]:
        if lacking := [history for model, history in needs.items() if not model.getHistoryTable()]:
            raise missing_history(lacking[0], "--history")
        with open_input(spark, settings, hints, output=output) as table:
            yield table, models
        return
    if not needs:
        raise UsageError("--history is for a model that was trained with --entities. Drop it.")
    required = tuple(name for one in needs.values() for name in (*one.types, one.label) if name)
    ids = tuple(one.row_id for one in needs.values() if one.row_id)
    with open_input(spark, settings, replace(hints, required=required, ids=ids), "history") as past:
        # An id of the input is read with the type that it has in the history, so that the two match.
        known, types = ColumnNames(past.columns), dict(past.dtypes)
        typed = {name: types[known.find(name, "the id")] for name in ids if name in known}
        hints = replace(hints, roles=(*hints.roles, *typed), learned=typed | dict(hints.learned))
        with open_input(spark, settings, hints, output=output) as table:
            yield table, [model.withHistory(past) for model in models]
