"""The error for a user's mistake, and the wording that such errors share."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """The input or a setting is wrong. The message names the cause and the remedy.

    Example:
        >>> try:
        ...     SMOTE(ratio=2)
        ... except UsageError as error:
        ...     print(error)
        ratio is 2. It must be from 1e-09 to 1.
    """


class TableChanged(UsageError):
    """Two passes over one table disagree."""

    def __str__(self) -> str:
        return (
            "The table gave other rows when it was read again. The usual causes are a UDF that is random, the "
            "current time, and a source that is being written to. Write the table out, or read one version of it, "
            "and pass that."
        )


def first_line(error: BaseException) -> str:
    """Py4J puts a line of its own before Java's message."""
    lines = (line for line in str(error).splitlines() if line.strip() and "occurred while calling" not in line)
    return next(lines, type(error).__name__).strip(": .")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return f"The nearest name is {by_folded[nearest[0]]!r}." if nearest else ""


def require_choice(what: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise UsageError(f"Unknown {what} {value!r}. {suggest(str(value), choices)} Choose from: {', '.join(choices)}.")
