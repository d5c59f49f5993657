"""Turns the text of a flag, or a value from a config file, into a checked setting."""

import csv
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcbc_spark.errors import UsageError
from mcbc_spark.params.declare import Check, integer, one_of

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise UsageError(f"it takes one value, not {value!r}.")
    if not str(value).strip():
        raise UsageError("it cannot be empty.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def checked(check: Check) -> Parser:
    """Reads the kind of value that the check takes, and applies it."""
    readers: dict[str, Parser] = {
        "output": lambda value: "" if value == "" else text(value),
        "flag": switch,
        "choice": word,
        "integer": _number,
        "real": _number,
        "names": list_of(word if check.choices else text),
        "durations": list_of(_number),
        "costs": list_of(_number_or_name),
        "mapping": pairs(_literal),
    }
    return lambda value: check("value", readers.get(check.kind, text)(value))


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"it takes true or false, not {value!r}.")
    return value


def word(value: Any) -> str:
    return text(value).strip().lower()


def _number(value: Any) -> float:
    for kind in (int, float):
        with suppress(ValueError):
            if abs(number := kind(str(value))) < math.inf:
                return number
    raise UsageError(f"it takes a number, not {value!r}.")


def _number_or_name(value: Any) -> float | str:
    with suppress(UsageError):
        return _number(value)
    return text(value)


def partition(value: Any) -> tuple[str, str]:
    """Only characters that a folder's name and SQL both take as they are."""
    if not (found := re.fullmatch(r"([A-Za-z]\w*)=(\w[\w.-]*)", text(value), re.ASCII)):
        raise UsageError(
            f"it takes COL=VALUE in letters, digits, '_', '.' and '-', such as day=2026-03-02, not {value!r}."
        )
    return found[1], found[2]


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


def _literal(value: Any) -> Any:
    """A number or a boolean where the text is one."""
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def decimal_mark(value: Any) -> str:
    marks = {"point": ".", "comma": ","}
    return value if value in marks.values() else marks[checked(one_of(*marks))(value)]


def character(value: Any) -> str:
    given = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}.get(str(value), str(value))
    if len(given) != 1 or given in "\r\n":
        raise UsageError(f"it takes one character, or 'tab', not {value!r}.")
    return given


def quote(value: Any) -> str:
    return "" if value == "none" else character(value)


def header_line(value: Any) -> int:
    return 0 if value == "none" else checked(integer(1))(value)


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
