"""One call's stay in the user's Spark session: what it cached, how its jobs are labelled, where it runs."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from mcbc_spark.errors import UsageError, require_choice
from mcbc_spark.runtime import limits
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.spark_rows import SparkRows, ship

log = logging.getLogger("mcbc_spark")

Item = TypeVar("Item")
Result = TypeVar("Result")

_DESCRIPTION = "spark.job.description"
_ASSUMED_CONNECT_SLOTS = 8
_REFUSAL = re.compile(r"\[mcbc-spark\] (.*?) \[end\]")


def refusal(message: str) -> Column:
    """Fails the job at a row that we cannot take. A workspace turns the failure into a UsageError."""
    return F.raise_error(F.lit(f"[mcbc-spark] {message} [end]"))


class Workspace:
    """As a context manager, it leaves the session as it found it."""

    def __init__(self, spark: SparkSession, engine: str = "auto", title: str = "") -> None:
        require_choice("engine", engine, ("auto", "spark", "local"))
        self.spark, self.engine, self._title = spark, engine, title
        self.context = None if "connect" in type(spark).__module__ else spark.sparkContext
        self._cached: list[DataFrame] = []

    def __enter__(self) -> "Workspace":
        if self.context:
            self._description = self.context.getLocalProperty(_DESCRIPTION)
        self._label("starting")
        return self

    def __exit__(self, _: type | None, error: BaseException | None, __: object) -> None:
        self._release(0)
        if self.context:
            self.context.setLocalProperty(_DESCRIPTION, self._description)  # type: ignore[arg-type]
        if error is not None and (refused := _REFUSAL.search(str(error))):
            raise UsageError(refused[1]) from None

    def step(self, doing: str) -> None:
        """Tell the progress log and the Spark UI what happens now."""
        log.info(doing)
        self._label(doing)

    def _label(self, doing: str) -> None:
        if self.context:
            self.context.setLocalProperty(_DESCRIPTION, f"mcbc-spark {self._title}: {doing}")

    def labelled(self, call: Callable[[Item], Result]) -> Callable[[Item], Result]:
        """`call`, for another thread, whose jobs then have this thread's label and group."""
        if not (context := self.context):
            return call
        inherited = {name: context.getLocalProperty(name) for name in (_DESCRIPTION, "spark.jobGroup.id")}

        def with_label(item: Item) -> Result:
            for name, value in inherited.items():
                context.setLocalProperty(name, value)  # type: ignore[arg-type]
            return call(item)

        return with_label

    @cached_property
    def slots(self) -> int:
        """How many tasks are worth starting at once."""
        return self.context.defaultParallelism if self.context else _ASSUMED_CONNECT_SLOTS

    def cache(self, frame: DataFrame) -> DataFrame:
        """The one place that caches. Where the platform refuses, the frame is recomputed, to the same rows."""
        try:
            self._cached.append(frame.persist())
        except PySparkException:
            log.debug("Caching is refused here.")
        return frame

    def keep_cached(self, only: DataFrame | None = None) -> None:
        """Hand what is cached over to a result that needs it."""
        self._cached = [frame for frame in self._cached if only is not None and frame is not only]

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Release, on the way out, what was cached inside."""
        before = len(self._cached)
        try:
            yield
        finally:
            self._release(before)

    def _release(self, down_to: int) -> None:
        while len(self._cached) > down_to:
            self._cached.pop().unpersist(blocking=True)

    def on_spark(self, rows: Rows) -> SparkRows:
        return rows if isinstance(rows, SparkRows) else ship(self, rows.collect())

    def chooses_spark(self, byte_count: float, *, large: bool) -> bool:
        """Whether this much work goes to the Spark engine. `large` is what engine="auto" goes by."""
        if self.engine == "spark" or (self.engine == "auto" and large):
            return True
        limits.require_room_on_driver(byte_count, "The local engine", 'Use engine="spark", or fewer rows.')
        return False

    def require_spark_ml(self, what: str) -> None:
        if not self.has_spark_ml:
            raise UsageError(f'{what} needs Spark 4 under Spark Connect. Use engine="local".')

    @property
    def has_spark_ml(self) -> bool:
        return bool(self.context) or not self.spark.version.startswith("3.")
