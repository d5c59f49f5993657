import logging

from pyspark.sql import SparkSession

from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import fitting_hints, open_input, output_of
from mcbc_spark.cli.console import show, with_flags
from mcbc_spark.cli.files.as_written import as_written
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> None:
    output = output_of(spark, settings)
    output.check()
    sampler = SAMPLER_STAGES[settings["method"]](**settings.params())
    with open_input(spark, settings, fitting_hints(settings), output=output) as table:
        balanced = sampler.fitResample(table)
        log.info("Writing %s", output.path)
        output.write_table(as_written(balanced, table, has_new_rows=True))
    show(f"{with_flags(sampler.summary)}\n\nTable: {output.path}")
