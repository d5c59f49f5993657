import logging
from typing import Any

from pyspark.sql import SparkSession

from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import fitting_hints, open_input, output_of
from mcbc_spark.cli.console import show, with_flags
from mcbc_spark.cli.files.as_written import as_written
from mcbc_spark.spark.ml.sampler_chain import SamplerChain
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES, SamplerStage

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    output = output_of(spark, settings)
    output.check()
    sampler = _sampler(settings["method"].split("+"), settings.params())
    with open_input(spark, settings, fitting_hints(settings), output=output) as table:
        balanced = sampler.fitResample(table)
        log.info("Writing %s", output.path)
        output.write_table(as_written(balanced, table, has_new_rows=True))
    show(f"{(summary := with_flags(sampler.summary))}\n\nTable: {output.path}")
    return {"summary": summary}


def _sampler(methods: list[str], params: dict[str, Any]) -> SamplerStage:
    """In a chain, a Param goes to each sampler that has it."""
    kinds = [SAMPLER_STAGES[method] for method in methods]
    steps = [kind(**{name: value for name, value in params.items() if name in kind._declared()}) for kind in kinds]
    return SamplerChain(steps) if len(steps) > 1 else steps[0]
