import logging
from typing import Any

from pyspark.sql import SparkSession

from mcbc_spark import MCBCClassifier
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.tables import fitting_hints, open_input, output_of
from mcbc_spark.cli.console import show, with_flags
from mcbc_spark.spark.storage.staging import storage_of

log = logging.getLogger("mcbc_spark")


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    path = settings["out"].rstrip("/") or "/"
    report = output_of(spark, settings, f"{path}.report.html")
    output_of(spark, settings).check()
    report.check()
    classifier = MCBCClassifier(**settings.params())
    with open_input(spark, settings, fitting_hints(settings)) as table:
        model = classifier.fit(table)
    summary = with_flags(model.summary)
    page = summary.html()
    (model.write().overwrite() if settings["overwrite"] else model.write()).save(path)
    show(f"{summary}\n\nModel:  {path}")
    result = {"model_id": model.modelId, "summary": summary}
    if storage_of(spark, path) is None:
        log.warning("No report was written, since only the Spark Connect server can reach %s", path)
        return result
    report.write_texts(page)
    show(f"Report: {report.path}")
    return result | {"report": report.path}
