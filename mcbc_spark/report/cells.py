"""A cell is one method with one classifier."""

from collections.abc import Iterable

Cell = tuple[str, str]

CELL_COLUMNS = ["method", "classifier"]
BASELINE = "none"
GIVEN = "given"
"""The classifier of a column of scores that the user brought."""


def classifiers_of(cells: Iterable[Cell]) -> list[str]:
    """In order of appearance. Given scores count only where nothing was trained."""
    return list(dict.fromkeys(classifier for _, classifier in cells if classifier != GIVEN)) or [GIVEN]


def compared_under(cell: Cell, classifiers: list[str]) -> str:
    """The classifier whose methods the cell is set beside: its own, or the first for given scores."""
    return classifiers[0] if cell[1] == GIVEN else cell[1]


def cell_name(cell: Cell, *, with_classifier: bool) -> str:
    method, classifier = cell
    if classifier == GIVEN:
        return f"{method} (given)"
    return f"{method} with {classifier}" if with_classifier else method
