import logging

from pyspark.sql import SparkSession

from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import open_input, output_of
from mcbc_spark.cli.console import show
from mcbc_spark.sampling.catalog import SAMPLERS

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> None:
    output = output_of(spark, settings)
    output.check()
    method, params = settings["method"] or "mcbc", settings.params()
    if method != "mcbc":
        params.pop("preset", None)
    sampler = SAMPLERS[method](**params)
    with open_input(spark, settings) as table:
        balanced = sampler.fitResample(table)
        log.info("Writing %s", output.path)
        output.write_table(balanced)
    show(f"{sampler.summary}\n\nTable: {output.path}")
