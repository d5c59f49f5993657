"""What is refused at once, and the sizes at which work changes place."""

from mcbc_spark.errors import UsageError

MAX_FEATURE_SLOTS = 10_000
MAX_LABEL_VALUES = 10_000
MAX_SAMPLER_CLASSES = 1_000
MAX_SYNTHETIC_ROWS = 10_000_000_000
MAX_DRIVER_BYTES = 2**30

WHOLE_TABLE_BYTES = 2**27
"""A table up to this size is read once and kept in process."""
SHIPPED_BYTES = 2**26
"""Rows up to this size travel with a task's function, well inside Spark Connect's message limit."""
SPARK_TRAINING_ROWS = 100_000
"""With engine="auto", this many training rows go to Spark, if it has more cores than the driver."""
SPARK_TRAINING_BYTES = 2**28
"""And these go there in any case."""
BLOCK_BYTES = 2**23
GROUP_BYTES = 2**25


def require_room_on_driver(byte_count: float, what: str, remedy: str) -> None:
    if byte_count > MAX_DRIVER_BYTES:
        raise UsageError(
            f"{what} would bring {byte_count / 2**30:.1f} GiB to the driver, past the limit of "
            f"{MAX_DRIVER_BYTES / 2**30:g} GiB. {remedy}"
        )
