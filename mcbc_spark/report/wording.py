"""How numbers, names and lists are written."""

import math
from collections.abc import Iterable

_ABSENT = "-"


def number(value: float, form: str = ".3f") -> str:
    return _ABSENT if math.isnan(value) else format(value, form)


def count(value: float) -> str:
    return number(value, ",.0f")


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def share(value: float) -> str:
    """A percentage that keeps its digits when the class is very rare."""
    return _ABSENT if math.isnan(value) else f"{100 * value:.3g}%"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)


def printable(text: str) -> str:
    """Without line breaks and control characters, which would break a terminal's layout or an SVG file."""
    return "".join(character if character.isprintable() else " " for character in text)


def shorten(name: str, width: int = 32) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    half = width // 2
    return printable(name if len(name) <= width else f"{name[: half - 1]}...{name[2 - half :]}")


def listing(names: Iterable[str], most: int = 5) -> str:
    """Such as "a", "a and b" or "a, b and 7 more"."""
    parts = list(names)
    if len(parts) > most:
        parts[most:] = [f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
