"""The Spark jobs of one call: their label, and stopping them without touching anyone else's."""

import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

_DESCRIPTION = "spark.job.description"
_INHERITED = (_DESCRIPTION, "spark.job.tags", "spark.jobGroup.id", "spark.scheduler.pool")


def _new_tag() -> str:
    return f"mcbc-spark-{uuid.uuid4().hex[:12]}"


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def quiet_if_spark_died() -> AbstractContextManager[None]:
    """For tidying up, which must not hide the error that stopped Spark."""
    return suppress(Exception)


class ClassicJobs:
    def __init__(self, spark: SparkSession) -> None:
        self._context, self._tag = spark.sparkContext, _new_tag()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The jobs that this thread starts meanwhile are ours."""
        description = self._context.getLocalProperty(_DESCRIPTION)
        self._context.addJobTag(self._tag)
        try:
            with _plain_interrupts(self._context._gateway._gateway_client):  # type: ignore[union-attr]
                yield
        finally:
            with quiet_if_spark_died():
                self._context.removeJobTag(self._tag)
                self.describe(description)

    def describe(self, description: str | None) -> None:
        self._context.setLocalProperty(_DESCRIPTION, description)  # type: ignore[arg-type]

    def cancel(self) -> None:
        with quiet_if_spark_died():
            self._context.cancelJobsWithTag(self._tag)

    def for_another_thread(self, call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        inherited = {name: self._context.getLocalProperty(name) for name in _INHERITED}

        def with_properties(item: Any) -> Any:
            for name, value in inherited.items():
                self._context.setLocalProperty(name, value)  # type: ignore[arg-type]
            return call(item)

        return with_properties


class ConnectJobs:
    """Spark Connect has tags, but no descriptions."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark, self._tag = spark, _new_tag()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self._spark.addTag(self._tag)
        try:
            yield
        finally:
            self._spark.removeTag(self._tag)

    def describe(self, description: str | None) -> None:
        pass

    def cancel(self) -> None:
        self._spark.interruptTag(self._tag)

    def for_another_thread(self, call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return inheritable_thread_target(self._spark)(call)


@contextmanager
def _plain_interrupts(client: Any) -> Iterator[None]:
    """Ctrl-C raises KeyboardInterrupt, and leaves the JVM within reach for cancelling.

    In the middle of a JVM call, PySpark 3.5's handler raises another error. Under Python's own, Py4J has the
    JVM drop every connection, at times also the next one. An application's own handler is left alone.
    """

    def interrupt(*_: object) -> None:
        with suppress(AttributeError):  # There is no connection, or PYSPARK_PIN_THREAD is off.
            if (connection := client.get_thread_connection()) not in client.deque:  # those are idle
                connection.close()
        raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    usual = handler is signal.default_int_handler or getattr(handler, "__module__", "").startswith("pyspark.")
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
