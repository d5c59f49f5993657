"""Running fits side by side in this process."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def cores() -> int:
    """The cores that this thread may use: its share of a pool's or, in a Spark task, of the task's."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return getattr(_worker, "cores", None) or int(os.environ.get("OMP_NUM_THREADS", available))


def abandoned() -> bool:
    """Whether nobody waits for this thread's work any more, as after Ctrl-C."""
    return hasattr(_worker, "abandoned") and _worker.abandoned.is_set()


def in_threads(call: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    if min(threads, len(items)) <= 1:
        return [call(item) for item in items]
    return in_pool(call, items, threads, hurry=lambda: None)


def in_pool(
    call: Callable[[Item], Result], items: Sequence[Item], threads: int, hurry: Callable[[], None]
) -> list[Result]:
    """No thread outlives this. After a failure or Ctrl-C, `hurry` is called until all have ended."""
    threads = max(1, min(threads, len(items)))
    state = {"abandoned": threading.Event(), "cores": max(1, cores() // threads)}
    with ThreadPoolExecutor(threads, initializer=lambda: _worker.__dict__.update(state)) as pool:
        futures: list[Future[Result]] = []
        try:
            for item in items:  # Ctrl-C can come while the first threads already work.
                futures.append(pool.submit(call, item))
            return [future.result() for future in futures]
        finally:
            state["abandoned"].set()  # type: ignore[attr-defined]
            running = [future for future in futures if not future.cancel()]
            while wait(running, timeout=0.1).not_done:
                hurry()
