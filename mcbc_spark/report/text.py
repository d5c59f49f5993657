"""A page as short text for a terminal."""

import textwrap

from mcbc_spark.report.page import Page, Table
from mcbc_spark.report.wording import printable, shorten

_WIDTH = 100
_MOST_ROWS = 40
_MOST_REMARKS = 12


def as_text(page: Page) -> str:
    margin = max(map(len, page.facts)) + 2
    blocks = [
        [printable(page.title), _wrap(page.lead)],
        [_wrap(value, f"  {name:<{margin}}") for name, value in page.facts.items()],
        *(_table_lines(table) for table in page.tables),
        _remark_lines("Notes", page.notes),
        _remark_lines("Warnings", page.warnings),
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _wrap(text: str, opening: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=opening,
        subsequent_indent=" " * len(opening),
        break_on_hyphens=False,
    )


def _table_lines(table: Table) -> list[str]:
    rows = [[shorten(cell.partition("\n")[0]) for cell in row] for row in table.rows[:_MOST_ROWS]]
    widths = [max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    forms = [f"{'<' if place < table.text_columns else '>'}{width}" for place, width in enumerate(widths)]
    lines = ["  " + "  ".join(map(format, row, forms)).rstrip() for row in [table.header, *rows]]
    return [table.title, *lines, *_rest(len(table.rows) - _MOST_ROWS)]


def _remark_lines(title: str, remarks: list[str]) -> list[str]:
    lines = [_wrap(remark, "  - ") for remark in remarks[:_MOST_REMARKS]]
    return [title, *lines, *_rest(len(remarks) - _MOST_REMARKS)] if lines else []


def _rest(hidden: int) -> list[str]:
    return [f"  ... and {hidden:,} more, in the HTML report"] if hidden > 0 else []
