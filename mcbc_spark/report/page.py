"""What a summary says, apart from how a terminal or a browser shows it."""

from dataclasses import dataclass, field


@dataclass
class Table:
    """Cells are plain text. After a line break, a cell holds an aside, such as an interval."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """How many leading columns hold words. The others hold numbers."""
    caption: str = ""


@dataclass
class Page:
    title: str
    lead: str
    facts: dict[str, str]
    tables: list[Table]
    notes: list[str]
    warnings: list[str]
    details: list[Table] = field(default_factory=list)
    """Too long for a terminal, and shown in HTML only."""
