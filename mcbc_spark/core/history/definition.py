"""Which history features there are, what they are called, and which columns they are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

_MICROSECONDS_A_DAY = 86_400_000_000
_UNITS = (("day", 1), ("hour", 24), ("minute", 1_440), ("second", 86_400))

_PHRASES = {
    "count": "{who} has {x} rows in {span}",
    "sum": "{who}'s {value} adds up to {x} over {span}",
    "mean": "{who}'s mean {value} is {x} over {span}",
    "ratio": "{value} is {x} times {who}'s mean over {span}",
    "difference": "{value} is {x} above {who}'s mean over {span}",
    "since_last": "{who}'s last row was {x} {unit}ago",
    "distinct": "{who} has {x} distinct values of {other} in {span}",
    "rare_count": "{who} has {x} rare labels in {span} of known ones",
    "rare_rate": "{who}'s rare rate is {x} in {span} of known labels",
    "since_rare": "{who}'s last known rare row was {x} {unit}ago",
    "since_common": "{who}'s last known common row was {x} {unit}ago",
}
STATISTICS = tuple(_PHRASES)
OF_VALUES = ("sum", "mean", "ratio", "difference")
OF_LABELS = ("rare_count", "rare_rate", "since_rare", "since_common")


@dataclass(frozen=True)
class HistoryFeature:
    statistic: str
    entity: str
    window: float
    """In days, or in a number column's units."""
    value: str | None = None
    other: str | None = None
    """A second entity: the one whose distinct values are counted, or else the other half of a pair."""

    @property
    def key(self) -> tuple[str, ...]:
        """The entities whose rows it looks at."""
        return (self.entity, self.other) if self.other and self.statistic != "distinct" else (self.entity,)


@dataclass(frozen=True)
class History:
    time: str
    entities: Sequence[str]
    values: Sequence[str]
    types: Mapping[str, str]
    """Spark's, of those columns in training."""
    time_zone: str
    label: str | None = None
    classes: Sequence[str] = ()
    """The common label and the rare one. The common one is empty where it is every other value."""
    cut: str | None = None
    """In place of the classes: a cut such as "<=0", which the rare labels meet."""
    delay: float | None = None
    row_id: str | None = None
    features: Sequence[HistoryFeature] = ()
    start: float | None = None
    """Of the training log, in ticks."""
    longest_gap: float = 0.0
    """Between two of its rows, in ticks."""

    @property
    def dated(self) -> bool:
        return self.types[self.time].startswith(("date", "timestamp"))

    @property
    def names(self) -> list[str]:
        return [self.name_of(feature) for feature in self.features]

    @property
    def reach(self) -> float:
        """How far back the features look, in days or the time column's units."""
        return max(one.window + (self.delay or 0) * (one.statistic in OF_LABELS) for one in self.features)

    def ticks(self, duration: float) -> float:
        """Dates count in whole microseconds, so that a row exactly one window back is always inside it."""
        return float(round(duration * _MICROSECONDS_A_DAY)) if self.dated else duration

    def offsets(self, feature: HistoryFeature) -> tuple[float, float]:
        """How long ago its window begins and ends. A window of labels is moved back by the delay."""
        delay = self.ticks(self.delay or 0) * (feature.statistic in OF_LABELS)
        return self.ticks(feature.window) + delay, delay

    def keeping(self, features: Sequence[HistoryFeature]) -> "History":
        """With only the columns that these features need."""
        needed = {self.time, *(name for one in features for name in (one.entity, one.other, one.value))}
        entities, values = ([name for name in names if name in needed] for names in (self.entities, self.values))
        label = self.label if any(one.statistic in OF_LABELS for one in features) else None
        types = {name: kind for name, kind in self.types.items() if name in needed}
        return replace(self, entities=entities, values=values, types=types, label=label, features=features)

    def name_of(self, feature: HistoryFeature) -> str:
        """Such as `card_mean_amount_7d`."""
        number, unit = self._in_units(feature.window)
        subject = feature.value or (feature.other if feature.statistic == "distinct" else None)
        return "_".join(filter(None, [*feature.key, feature.statistic, subject, f"{number:g}{unit[:1]}"]))

    def in_words(self, duration: float) -> str:
        number, unit = self._in_units(duration)
        return f"{number:,.4g} {unit or 'unit'}{'s' * (number != 1)}"

    def phrase(self, feature: HistoryFeature) -> str:
        """Such as "amount is {x} times this card's mean over 30 days"."""
        who, span, unit = f"this {' and '.join(feature.key)}", self.in_words(feature.window), "days " * self.dated
        names = {"value": feature.value, "other": feature.other}
        return _PHRASES[feature.statistic].format(who=who, x="{x}", span=span, unit=unit, **names)

    def _in_units(self, duration: float) -> tuple[float, str]:
        if not self.dated:
            return duration, ""
        whole = ((n, unit) for unit, a_day in _UNITS if (n := round(duration * a_day, 6)) >= 1 and n % 1 == 0)
        return next(whole, (duration, "day"))
