"""What the user, or a model, says about a table before we look at it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


def fold(name: str) -> str:
    """Column names match whatever their letter case and surrounding spaces."""
    return name.strip().casefold()


@dataclass(frozen=True)
class CsvOptions:
    """Each is named after its flag. None leaves the matter to the file."""

    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    encoding: str = "utf-8"
    header: int | None = None
    """The header's line, counted from 1; 0 where there is none."""
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnHints:
    """What the command does with each column, which decides how strictly its text is read."""

    expected: tuple[str, ...] = ()
    """Names that the header should have."""
    keys: tuple[str, ...] = ()
    """Identifiers: plain whole numbers, or else text."""
    lenient: tuple[str, ...] = ()
    """Never used as numbers, so text will do where no other type fits."""
    used: tuple[str, ...] | None = None
    """The only columns that the command uses, if it names them. All others are then lenient."""
    learned: Mapping[str, str] | None = None
    """A model's Spark type for each of its features. All other columns are then lenient."""
