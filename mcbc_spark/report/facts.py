"""The plain data that summaries and reports are made of."""

from dataclasses import dataclass, field

LEVEL = 0.05
"""Of significance, in every test and interval."""
BROKEN, DRIFTED, FINE = "broken", "drifted", "fine"
"""What a check finds a column to be."""


@dataclass
class ColumnFacts:
    """What became of the user's columns, by their names."""

    used: dict[str, str]
    """How each feature is read: "number", "category (12 levels)", "hour and weekday"."""
    dropped: dict[str, str]
    """Why a column is no feature at all."""
    left_out_of_distances: dict[str, str] = field(default_factory=dict)
    """Why step 2 left a feature out of clustering and the neighbour search."""


@dataclass
class Period:
    """An inner fold along time. Dates are in UTC."""

    trained_from: str
    trained_until: str
    validated_from: str
    validated_until: str
    rare_rate: float
    average_precision: float


@dataclass
class Elbow:
    """The sum of squared errors for each cluster count tried. One count only, where the user fixed k."""

    ks: list[int]
    sse: list[float]
    k: int
    clear: bool
    engine: str


@dataclass
class Curves:
    """Points of the precision-recall curve by rising recall, and of the calibration curve."""

    recall: list[float]
    precision: list[float]
    predicted_rate: list[float]
    observed_rate: list[float]


@dataclass
class Histogram:
    """The share of the rows in each bin, in training and in a table that was checked."""

    bins: list[str]
    usual: list[float]
    found: list[float]


@dataclass
class Picture:
    """Some hundreds of rows on their first two principal components. Rare rows are over-represented."""

    x: list[float]
    y: list[float]
    rare: list[bool]
    cluster: list[int]
    """The majority cluster nearest to the row."""
    flagged: list[bool]
    """The model's decision for the row."""
    synthetic_x: list[float]
    synthetic_y: list[float]
