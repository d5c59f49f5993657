"""Tables as CSV text that is safe to open in a spreadsheet."""

import pandas as pd

_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay as they are."""
    words = table.select_dtypes(exclude="number").astype("string")
    quoted = {name: words[name].str.replace(_FORMULA_START, "'", regex=True) for name in words}
    return table.assign(**quoted).to_csv(index=False, lineterminator="\n")
