"""Progress on stderr, and nothing else there unless asked for."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any, TextIO

from mcbc_spark.cli.options import in_flags


class _ProgressFormat(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.time()

    def format(self, record: logging.LogRecord) -> str:
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        return f"[{record.created - self._started:4.0f} s] {kind}{in_flags(record.getMessage())}"


@contextmanager
def progress_to(stream: TextIO) -> Iterator[None]:
    log, handler = logging.getLogger("mcbc_spark"), logging.StreamHandler(stream)
    handler.setFormatter(_ProgressFormat())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def stderr_diverted(sink: IO[Any]) -> Iterator[TextIO]:
    """Send stderr to the sink, also for child processes such as the JVM, and yield the real one."""
    sys.stderr.flush()
    with open(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace") as real:
        os.dup2(sink.fileno(), 2)
        try:
            yield real
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), 2)


def with_flags(summary: Any) -> Any:
    """The summary, with its advice and its reasons in flags. The rest of it holds the user's names, which stay."""
    dropped = {name: in_flags(reason) for name, reason in summary.columns.dropped.items()}
    notes, warnings = [*map(in_flags, summary.notes)], [*map(in_flags, summary.warnings)]
    if hasattr(summary, "cautions"):
        summary = replace(summary, cautions=[*map(in_flags, summary.cautions)])
    return replace(summary, notes=notes, warnings=warnings, columns=replace(summary.columns, dropped=dropped))


def show(result: object) -> None:
    """Print a result, even where the terminal lacks some of its letters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(str(result).encode(encoding, "backslashreplace").decode(encoding), flush=True)
