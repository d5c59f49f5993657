"""Turns the text of a flag, or a value from a config file, into a checked setting."""

import csv
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcbc_spark.errors import UsageError, require_choice

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise UsageError(f"it takes one value, not {value!r}.")
    if not str(value).strip():
        raise UsageError("it cannot be empty.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"it takes true or false, not {value!r}.")
    return value


def whole(least: int) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"\d{1,18}", str(value)) or int(value) < least:
            raise UsageError(f"it takes a whole number of at least {least}, not {value!r}.")
        return int(value)

    return parse


def number(most: float = math.inf, *, zero: bool = False) -> Parser:
    def parse(value: Any) -> float:
        with suppress(ValueError):
            parsed = float(str(value))
            if math.isfinite(parsed) and (0 < parsed <= most or (zero and parsed == 0)):
                return parsed
        limits = ("of at least 0" if zero else "above 0") + (f" and up to {most:g}" if most < math.inf else "")
        raise UsageError(f"it takes a number {limits}, not {value!r}.")

    return parse


def choice(*choices: str, **meanings: str) -> Parser:
    def parse(value: Any) -> str:
        given = text(value).strip().lower()
        if given not in meanings.values():
            require_choice("value", given, [*choices, *meanings])
        return meanings.get(given, given)

    return parse


def list_of(item: Parser) -> Parser:
    """Comma-separated, with double quotes around an item that holds a comma."""

    def parse(value: Any) -> list[Any]:
        if not isinstance(value, list):
            value = [cell.strip() for cell in next(csv.reader([str(value)], skipinitialspace=True), [])]
        return [item(entry) for entry in value if entry != ""]

    return parse


def pairs(item: Parser) -> Parser:
    def parse(value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return {name: item(entry) for name, entry in value.items()}
        entries = [entry.rpartition("=") for entry in list_of(text)(value)]
        if not all(name for name, _, _ in entries):
            raise UsageError(f"it takes NAME=VALUE pairs with commas between them, not {value!r}.")
        return {name.strip(): item(entry.strip()) for name, _, entry in entries}

    return parse


def literal(value: Any) -> Any:
    """A number or a boolean where the text is one."""
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def two_costs(value: Any) -> list[float]:
    costs = list_of(number())(value)
    if len(costs) != 2:
        raise UsageError("it takes two numbers, the cost of a false alarm and of a miss, such as 1,20.")
    return costs


def character(value: Any) -> str:
    given = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}.get(str(value), str(value))
    if len(given) != 1 or given in "\r\n":
        raise UsageError(f"it takes one character, or 'tab', not {value!r}.")
    return given


def quote(value: Any) -> str:
    return "" if value == "none" else character(value)


def header_line(value: Any) -> int:
    return 0 if value == "none" else whole(1)(value)


def encoding(value: Any) -> str:
    try:
        "".encode(text(value))
    except LookupError:
        raise UsageError(f"{value!r} is not an encoding. Usual ones are windows-1252 and utf-16.") from None
    return str(value)


def memory(value: Any) -> str:
    if not re.fullmatch(r"[1-9]\d*[mg]", str(value).lower()):
        raise UsageError(f"it takes a size such as 8g or 1500m, not {value!r}.")
    return str(value)
