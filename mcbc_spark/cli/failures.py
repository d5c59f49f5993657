"""Tells the failures that a user can fix from our own faults, which keep their traceback."""

import re
from typing import TYPE_CHECKING

from mcbc_spark.cli.options import in_flags
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.storage.replacement import OutputError

if TYPE_CHECKING:
    from mcbc_spark.report.check import CheckResult

INSTALL_EXTRA = 'pip install "mcbc-spark[local]"'

# Failures inside Spark reach us as text, so text is what we match.
_REMEDIES = {
    r"mcbc_spark\.errors\.UsageError: (.*)": "{}",
    r"No space left on device|Disk quota exceeded|DiskSpace quota|not enough space on the disk": (
        "The disk is full. Free some space, or write elsewhere; SPARK_LOCAL_DIRS moves Spark's scratch "
        "files. Any earlier output is as it was."
    ),
    r"No module named '(pyspark|xgboost)'": (
        f"The package {{}} is missing. On your own machine, run: {INSTALL_EXTRA}. "
        "On a cluster, install it on every node."
    ),
    r"No module named 'mcbc_spark": (
        "The executors cannot import mcbc_spark. Install it on every node, or ship it with --py-files."
    ),
    r"java\.lang\.OutOfMemoryError": (
        "Spark ran out of memory. Give it more with --memory, or with spark-submit's --driver-memory and "
        "--executor-memory."
    ),
    r"(.*(?:Permission denied|AccessDenied|Read-only file system).*)": (
        "Access was refused: {}. Choose another path, or change its permissions."
    ),
    r"(?:Failed to find|Failed to find the) data source: ([\w.-]*\w)": (
        "This Spark does not have the format {!r}. Check its spelling, or add its package with spark-submit --packages."
    ),
    r"No FileSystem for scheme:? \"?(\w+)|Class org\.apache\.hadoop\.fs\.(\w+)\S* not found": (
        "This Spark has no connector for {} paths. Add one with spark-submit --packages."
    ),
    r"(\S+) is not a Parquet file": "{} is damaged, or not Parquet. Write it again, or name its --format.",
    r"Illegal Parquet type: (.*?)\.?$": (
        "Spark cannot read the Parquet type {}. For nanosecond times, write the file again with coerce_timestamps='us'."
    ),
    r"Unexpected end of input stream|not a gzip file|incorrect header check|invalid stored block lengths": (
        "The compressed input is cut short or damaged. Copy or compress it again."
    ),
    r"Malformed records are detected": "The input has a broken record. JSON needs one whole object a line.",
    r"Malformed ORC file ([^\s,]*[^\s.,])": "{} is damaged, or not ORC. Write it again, or name its --format.",
    r"\[LOCATION_ALREADY_EXISTS\].*?location '(.*?)'": (
        "The table's folder {} already holds files. Choose another name, or remove them."
    ),
    r"\[(?:UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE|SCHEMA_NOT_FOUND|UNABLE_TO_INFER_SCHEMA)\] (.*)": "{}",
}


class BrokenInput(UsageError):
    def __init__(self, check: "CheckResult", remedy: str) -> None:
        super().__init__(" ".join([*check.findings("broken").values(), remedy]))
        self.check = check


def users_mistake(error: BaseException) -> str | None:
    """The message to show, or None if the fault is not one that the user can fix."""
    if isinstance(error, UsageError):
        return in_flags(str(error))
    if isinstance(error, OutputError):
        return str(error)
    # Spark's own exceptions keep the Java causes apart from their message.
    causes = getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None) or ""
    text = f"{error}\n{causes}"
    for pattern, remedy in _REMEDIES.items():
        if found := re.search(pattern, text, re.MULTILINE):
            return in_flags(remedy.format(*filter(None, found.groups())))
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Choose another path."
    return None
