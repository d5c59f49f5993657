"""Generated tables, in shapes that nothing was tuned to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LABEL = "Class"
FEWEST_RARE_ROWS = 50

_FEWEST_ROWS = 1000
_INFORMATIVE_COLUMNS = 8
_LEVELS_OF_FIRST_STRING = 70_000


@dataclass(frozen=True)
class Shape:
    rows: int
    rare_share: float = 0.02
    numbers: int = 20
    strings: int = 0
    distinct_share: float = 1.0
    files: int = 4


SHAPES = {
    "tiny": Shape(3000, files=1),
    "wide": Shape(20_000, numbers=1000),
    "strings": Shape(300_000, numbers=5, strings=40),
    "mild": Shape(500_000, rare_share=0.2),
    "needle": Shape(2_000_000, rare_share=0.0001),
    "many-rare": Shape(2_500_000, rare_share=0.2),
    "duplicates": Shape(1_000_000, distinct_share=0.05),
    "one-partition": Shape(500_000, files=1),
    "small-files": Shape(200_000, files=2000),
}


def generate(shape: Shape, scale: float) -> pd.DataFrame:
    """Five overlapping blobs. Each blob's rare rows lie to one side of it, in the first few columns."""
    generator = np.random.default_rng(0)
    rows = max(_FEWEST_ROWS, round(shape.rows * scale))
    distinct = max(_FEWEST_ROWS // 2, round(rows * shape.distinct_share))
    rare = generator.permutation(distinct) < max(FEWEST_RARE_ROWS, round(distinct * shape.rare_share))
    blob = generator.integers(5, size=distinct)
    centres, shifts = generator.normal(size=(2, 5, shape.numbers))
    shifts[:, _INFORMATIVE_COLUMNS:] = 0
    values = generator.normal(centres[blob])
    values[rare] += shifts[blob[rare]]

    columns = {f"x{place}": column for place, column in enumerate(values.T)}
    for place in range(shape.strings):
        count = 2 + 3 * place if place else max(2, round(_LEVELS_OF_FIRST_STRING * scale))
        codes = generator.permutation(distinct) % count
        codes[rare & (generator.random(distinct) < 0.1)] = 0
        columns[f"s{place}"] = np.array([f"level {code}" for code in range(count)], dtype=object)[codes]
    table = pd.DataFrame(columns | {LABEL: rare.astype(int)})
    return table.take(generator.permutation(rows) % distinct).reset_index(drop=True)
