"""Groups and times that a test table shares with the training table."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.spark.columns import as_text
from mcbc_spark.spark.reading.scan import time_column
from mcbc_spark.spark.reading.source import SparkSource


def overlap_warnings(source: SparkSource, test: DataFrame) -> list[str]:
    training, roles, known, warnings = source.scan.frame, source.scan.roles, ColumnNames(test.columns), []
    for name in (name for name in (roles.group, roles.time) if name and name not in known):
        warnings.append(f"The test table has no column {name!r}, so its overlap with training was not checked.")
    if roles.group and roles.group in known:
        trained, tested = (
            frame.select(as_text(frame, name).alias("group"))
            for frame, name in ((training, roles.group), (test, known.find(roles.group, "")))
        )
        rows, groups = (
            tested.join(trained, "group", "left_semi").selectExpr("count(*)", "count(DISTINCT group)").head(1)[0]
        )
        if rows:
            warnings.append(
                f"{rows:,} test rows belong to {groups:,} groups of {roles.group!r} that are also in training, "
                "which may flatter every method."
            )
    if roles.time and roles.time in known:
        last = training.agg(F.max(time_column(training, roles.time))).head(1)[0][0]
        if rows := test.where(time_column(test, known.find(roles.time, "")) < last).count():
            warnings.append(
                f"{rows:,} test rows are earlier in {roles.time!r} than the last training row, "
                "which may flatter every method."
            )
    return warnings
