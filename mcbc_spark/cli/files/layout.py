"""Finds a CSV file's separator, header and column names from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mcbc_spark.cli.files.options import CsvOptions, fold
from mcbc_spark.cli.files.records import Dialect, ends_inside_quotes, explain
from mcbc_spark.errors import UsageError

_SEPARATORS = ",;\t|"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 20_000
_MAX_TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header_line: int
    """Counted from 1; 0 where there is no header."""
    header: list[str]
    """As written, so a name may be blank or repeated."""
    width: int


def find_layout(
    lines: list[str], options: CsvOptions, expected: Sequence[str], file: str
) -> tuple[Layout, list[list[str]]]:
    """The layout, and the data rows among the lines."""
    first_line = max(options.header or 1, 1)
    dialect = _find_dialect(lines[first_line - 1 :], options)
    records = _records(lines, first_line, dialect, file)
    if not records:
        raise UsageError(f"{file} is empty" + (f" from line {first_line} on." if first_line > 1 else "."))
    width = Counter(len(cells) for _, cells in reversed(records)).most_common(1)[0][0]
    if options.header == 0:
        return Layout(dialect, 0, [], width), [cells for _, cells in records if len(cells) == width]

    names = {fold(name) for name in expected}
    position = 0 if options.header else _header_position([cells for _, cells in records], width, names)
    line, header = records[position]
    body = [cells for _, cells in records[position + 1 :]]
    # Some exporters end each data row with a separator, but not the header.
    if not (body and all(len(cells) == width and not any(cells[len(header) :]) for cells in body)):
        width = len(header)
    width = max(width, len(header))
    rows = [cells for cells in body if len(cells) == width and cells != header]
    if options.header is None and _looks_like_data(header, rows, names):
        raise UsageError(
            f"{file} seems to have no header: line {line} holds numbers where the rows below it do. "
            "Pass --header none to call the columns column_1, column_2 and so on, "
            f"or --header {line} if that line does hold the names."
        )
    return Layout(dialect, line, header, width), rows


def _find_dialect(lines: list[str], options: CsvOptions) -> Dialect:
    import clevercsv  # Executors import this module, and need no sniffer.

    separator, quote = options.separator, options.quote
    if separator is None:
        filled = [line for line in lines if line.strip()][:_SNIFFED_LINES]
        # Wide rows make the sniffer slow, and a few of them tell it as much.
        keep = max(6, _SNIFFED_CHARACTERS // max(map(len, filled), default=1))
        sample = "".join(filled[:keep]).replace("\0", "")
        sniffed = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS) if sample else None
        separator = (sniffed and sniffed.delimiter) or ","
        if quote is None and sniffed and sniffed.quotechar == "'" and sample.startswith("'"):
            quote = "'"
    return Dialect(separator, '"' if quote is None else quote, options.escape)


def _records(lines: list[str], first_line: int, dialect: Dialect, file: str) -> list[tuple[int, list[str]]]:
    """Each record that is not blank, with the line that it starts on."""
    reader = dialect.reader(lines[first_line - 1 :])
    records, line = [], first_line
    try:
        for cells in reader:
            if "".join(cells).strip():
                records.append((line, cells))
            line = first_line + reader.line_num
    except csv.Error as error:
        # The head may end in the middle of a record.
        if not (records and ends_inside_quotes(error)):
            raise UsageError(f"{file}, line {line}: {explain(error, '')}") from None
    return records


def _header_position(records: list[list[str]], width: int, expected: set[str]) -> int:
    """The first record that is too full to be a title, or the one below it if that has the names."""

    def could_be_header(cells: list[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in cells)
        if len(cells) == width:
            return filled > width / 2 or (width == 2 and not cells[0].strip()) or has_names(cells)
        return filled > max(2, width / 2)

    def has_names(cells: list[str]) -> bool:
        named = any(fold(cell) in expected for cell in cells) and sum(map(bool, cells)) > 1
        return named and not any(_NUMBER.fullmatch(cell.strip()) for cell in cells)

    first = next((i for i, cells in enumerate(records[:_MAX_TITLE_ROWS]) if could_be_header(cells)), 0)
    under_group_names = not has_names(records[first]) and any(map(has_names, records[first + 1 : first + 2]))
    return first + under_group_names


def _looks_like_data(header: list[str], rows: list[list[str]], expected: set[str]) -> bool:
    if any(fold(cell) in expected and not _NUMBER.fullmatch(cell.strip()) for cell in header):
        return False
    above_numbers = [
        name.strip()
        for name, *cells in zip(header, *rows[:50], strict=False)
        if name.strip() and cells and all(_NUMBER.fullmatch(cell.strip()) for cell in cells)
    ]
    return 2 * sum(bool(_NUMBER.fullmatch(name)) for name in above_numbers) > len(above_numbers)


def column_names(written: Sequence[str]) -> list[str]:
    """Names that Spark can tell apart: a blank one becomes column_3, a repeated one amount_2."""
    trimmed = [name.removeprefix("\ufeff").strip() for name in written]
    reserved = {fold(name) for name in trimmed}
    names: dict[str, str] = {}
    for position, given in enumerate(trimmed, 1):
        name = base = given or f"column_{position}"
        copy = 1
        while fold(name) in names or (name != given and fold(name) in reserved):
            copy += 1
            name = f"{base}_{copy}"
        names[fold(name)] = name
    return list(names.values())
