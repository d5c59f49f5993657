"""What is refused at once, and how much may travel or be held in one piece. docs/scale.md gives the reasons."""

from mcbc_spark.errors import UsageError

MAX_FEATURES = 10_000
MAX_LABEL_VALUES = 10_000
MAX_SAMPLER_CLASSES = 1_000
MAX_SYNTHETIC_ROWS = 10_000_000_000
MAX_DRIVER_BYTES = 2**30
MAX_ENCODED_LEVELS = 1_500_000
"""Of all target encodings together. Past it, the levels with the fewest rows count as unseen."""

IN_PROCESS_BYTES = 2**28
"""With engine="auto", more than this goes to Spark."""
DISTRIBUTED_ROWS = 100_000
"""So do this many rows, if Spark has more cores than the driver."""
COLLECTED_BYTES = 2**27
"""What a driver's JVM of the default size can pass on at once. A table up to this size is read only once."""
BROADCAST_BYTES = 2**26
"""Rows up to this size travel with a task's function, well inside Spark Connect's message limit."""
BATCH_BYTES = 2**23
GROUP_BYTES = 2**25


def require_room_on_driver(byte_count: float, what: str, remedy: str) -> None:
    if byte_count > MAX_DRIVER_BYTES:
        raise UsageError(
            f"{what} would bring {byte_count / 2**30:.1f} GiB to the driver, past the limit of "
            f"{MAX_DRIVER_BYTES / 2**30:g} GiB. {remedy}"
        )
