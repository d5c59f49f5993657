import logging

from pyspark.sql import DataFrame, SparkSession

from mcbc_spark import MCBCClassificationModel
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import open_input, output_of
from mcbc_spark.cli.console import show
from mcbc_spark.cli.options import AIMS

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> None:
    output = output_of(spark, settings)
    output.check()
    model = MCBCClassificationModel.load(settings["model"])
    if aim := settings.params(*AIMS):
        model = model.withThreshold(**aim)
    with open_input(spark, settings, learned=model.inputTypes) as table:
        log.info("Scoring")
        output.write_table(with_scores(model, table, settings))
    show(f"Scores: {output.path}")


def with_scores(model: MCBCClassificationModel, table: DataFrame, settings: Settings) -> DataFrame:
    """The table's columns, the probability and the decision: no vectors, which few file formats hold."""
    names = {
        "rawPredictionCol": "",
        "probabilityCol": "",
        **settings.params("prediction-col", "probability-col"),
    }
    return model.transform(table, {model.getParam(param): name for param, name in names.items()})
