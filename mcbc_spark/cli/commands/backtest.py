"""`evaluate --models`."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from pyspark.sql import SparkSession

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.history import open_for_models
from mcbc_spark.cli.commands.score import budget_columns, scoring_hints
from mcbc_spark.cli.commands.tables import named, report_folder, show_report
from mcbc_spark.cli.files.options import ColumnHints

_ROLES = ("label", "weight", "group")


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    output, paths = report_folder(spark, settings), settings["models"]
    names = [PurePosixPath(path).name for path in paths]
    names = names if len(set(names)) == len(paths) else paths
    models = [MCBCClassificationModel.load(path) for path in paths]
    options = settings.params(*_ROLES, "time", "by", "top", "per", "amount")
    with open_for_models(spark, settings, models, _hints(models, settings)) as (table, (champion, *challengers)):
        by_name = dict(zip(names[1:], challengers, strict=True))
        result = champion.evaluate(table, challengers=by_name, name=names[0], **options)
    show_report(result, output)
    return result.to_dict()


def _hints(models: list[MCBCClassificationModel], settings: Settings) -> ColumnHints:
    """What any of the models reads."""
    label, *others = (settings[role] or models[0].getOrDefault(f"{role}Col") for role in _ROLES)
    roles = (label, *filter(None, others), *budget_columns(models[0], settings))
    each = [scoring_hints(model, named(settings, "id"), roles) for model in models]
    features = tuple(dict.fromkeys(name for hints in each for name in hints.required))
    return replace(
        each[0],
        required=(*features, label),
        features=features,
        categories=tuple(name for hints in each for name in hints.categories),
        learned={name: kind for hints in reversed(each) for name, kind in hints.learned.items()},
    )
