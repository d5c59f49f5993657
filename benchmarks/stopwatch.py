"""Seconds and peak memory for each phase of a run."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.1


@dataclass
class Cost:
    """Memory is the peak resident size of the largest process of its kind."""

    seconds: float = 0
    jvm_bytes: int = 0
    python_bytes: int = 0


class Stopwatch:
    def __init__(self) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)

    @contextmanager
    def phase(self, name: str = "whole", *, new_processes_only: bool = False) -> Iterator[None]:
        """Watches this process and all below it, or only those that the phase starts."""
        cost, finished = self.costs[name], threading.Event()
        bystanders = _family() if new_processes_only else set()

        def sample() -> None:
            for process in _family() - bystanders:
                with suppress(psutil.Error):
                    if Path(process.exe()).name == "java":  # a child that the JVM has just forked has another name
                        cost.jvm_bytes = max(cost.jvm_bytes, process.memory_info().rss)
                    else:
                        cost.python_bytes = max(cost.python_bytes, process.memory_info().rss)

        def watch() -> None:
            while not finished.wait(_SECONDS_BETWEEN_SAMPLES):
                sample()
            sample()

        watcher = threading.Thread(target=watch)
        watcher.start()
        start = time.perf_counter()
        try:
            yield
        finally:
            cost.seconds += time.perf_counter() - start
            finished.set()
            watcher.join()


def _family() -> set[psutil.Process]:
    return {psutil.Process(), *psutil.Process().children(recursive=True)}
