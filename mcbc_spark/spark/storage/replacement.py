"""The one way to replace an output: move the old one to a backup, move the new one in, delete the backup.

A rename on an object store copies file by file, and one that fails leaves files in both places. The new
output is whole during the first rename, and the backup during the second.
"""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from mcbc_spark.errors import first_line

log = logging.getLogger("mcbc_spark")


class OutputError(OSError):
    """A finished output could not be put in its place. The message says what is there now."""


class RestoreError(OutputError):
    """Nor could the old output be put back. Nothing more may be deleted."""


class Store(Protocol):
    """Holds outputs by name: a file system, or a catalog."""

    def exists(self, name: str) -> bool: ...

    def rename(self, source: str, target: str) -> None: ...

    def delete(self, name: str) -> None: ...


def replace(store: Store, new: str, target: str, backup: str, restore: Callable[[str, str], None]) -> None:
    """Put `new` in the place of `target`. After any failure but a RestoreError, the caller deletes `new`.

    `restore(backup, target)` undoes a rename of the target to the backup, however far it got.
    """
    with _interrupts_deferred(target):
        if not store.exists(target):
            _move_in(store, new, target)
            return
        vacated = False
        try:
            store.rename(target, backup)
            vacated = True
            store.rename(new, target)
        except FileExistsError as error:
            raise RestoreError(
                f"Another process wrote {target} while it was being replaced. "
                f"The earlier output is in {backup}, and the new one in {new}."
            ) from error
        except BaseException as error:
            failed = f"{target} could not be replaced ({first_line(error)})"
            try:
                if vacated:
                    store.delete(target)
                restore(backup, target)
            except BaseException as second:
                whole, which = (backup, "earlier") if vacated else (new, "new")
                rest = "" if vacated else f" What {target} lacks of the earlier output is in {backup}."
                raise RestoreError(
                    f"{failed}, nor restored ({first_line(second)}). The {which} output is whole in {whole}: "
                    f"move it to {target}, in place of anything there.{rest}"
                ) from error
            discard(store, backup)
            if isinstance(error, Exception):
                raise OutputError(
                    f"{failed}. The earlier output is as it was. Fix the cause, and run again."
                ) from error
            raise
        discard(store, backup)


def _move_in(store: Store, new: str, target: str) -> None:
    try:
        store.rename(new, target)
    except FileExistsError as error:
        raise OutputError(f"Another process wrote {target} meanwhile. Choose another path.") from error
    except BaseException as error:
        discard(store, target)
        if isinstance(error, Exception):
            raise OutputError(
                f"{target} could not be written ({first_line(error)}). Fix the cause, and run again."
            ) from error
        raise


def discard(store: Store, name: str) -> None:
    """Delete what is no longer needed. A failure changes no result, so it is only a warning."""
    try:
        store.delete(name)
    except Exception as error:
        log.warning("%s is not needed, but could not be deleted (%s). Delete it yourself.", name, first_line(error))


@contextmanager
def _interrupts_deferred(target: str) -> Iterator[None]:
    """Ctrl-C and SIGTERM wait for the block. The JVM would go on with an interrupted rename while we undid it."""
    received: list[int] = []

    def defer(number: int, _: Any) -> None:
        received.append(number)
        log.warning("Stopping as soon as %s is whole", target)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, defer) for number in numbers if signal.getsignal(number) is not None}
    try:
        yield
    except RestoreError:
        received.clear()  # This error stops the run too, and its message must reach the user.
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
