from typing import Any

from pyspark.sql import SparkSession

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.history import open_for_models
from mcbc_spark.cli.commands.score import scoring_hints
from mcbc_spark.cli.commands.tables import named, report_folder, show_report
from mcbc_spark.cli.failures import BrokenInput


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    output = report_folder(spark, settings)
    model = MCBCClassificationModel.load(settings["model"])
    with open_for_models(spark, settings, [model], scoring_hints(model, named(settings, "id", "group"))) as (
        table,
        (model,),
    ):
        result = model.check(table)
    show_report(result, output)
    if result.broken:
        raise BrokenInput(result, "Repair the input, or train on rows like it.")
    return {"check": result}
