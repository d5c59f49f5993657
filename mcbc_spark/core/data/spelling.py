"""One spelling for a category's level, whatever its letter case, padding or type, and that spelling's code."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from xxhash import xxh64_intdigest

FIRST_HASH = 2**52
"""A whole number is its own code. The codes of all other levels are hashes from here up, which doubles hold exactly."""

_DECIMAL = re.compile(r"(-?)0*([0-9]+?)(?:\.([0-9]*?)0*)?")
_EXPONENT = re.compile(r"-?[0-9]\.[0-9]+[eE][-+]?[0-9]{1,3}")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER_STARTS = frozenset("-0123456789")
_BOOLEANS = {"true": "1", "false": "0"}
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
)


def spelling(value: Any, case_sensitive: bool, exact_digits: bool) -> str:
    """`exact_digits` keeps 007 apart from 7, and 1.10 from 1.1. Even then, 3.0 is 3."""
    if not isinstance(value, str):
        text = str(int(value)) if isinstance(value, int) else f"{Decimal(str(value)):f}"
    elif case_sensitive:
        text = value
    else:
        plain = value if value.isascii() else unicodedata.normalize("NFKC", value).translate(_TYPOGRAPHY)
        text = " ".join(plain.casefold().split())
    if text[:1] not in _NUMBER_STARTS:
        return _BOOLEANS.get(text, text)
    if exact_digits:
        return text.removesuffix(".0")
    if not (number := _DECIMAL.fullmatch(f"{Decimal(text):f}" if _EXPONENT.fullmatch(text) else text)):
        return text
    digits = f"{number[2]}.{number[3]}" if number[3] else number[2]
    return digits if digits == "0" else number[1] + digits


def is_number(spelled: str) -> bool:
    return bool(_DECIMAL.fullmatch(spelled))


def code_of(spelled: str) -> int:
    if spelled[:1] in _NUMBER_STARTS and _WHOLE.fullmatch(spelled):
        return int(spelled)
    return FIRST_HASH + (xxh64_intdigest(spelled.encode()) >> 12)
