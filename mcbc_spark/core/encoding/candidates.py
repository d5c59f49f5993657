"""Which categories, codes and pairs to target encode, by what the sample shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from mcbc_spark.core.data.columns import MomentEncoder, NumberEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import level_keys
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.encoding.encodings import Encoding, Encodings
from mcbc_spark.core.encoding.evidence import Evidence
from mcbc_spark.core.encoding.label_free import LevelNumber
from mcbc_spark.core.encoding.parts import Parts
from mcbc_spark.core.encoding.screening import out_of_fold_log_odds
from mcbc_spark.core.encoding.target import count_levels
from mcbc_spark.core.encoding.tree_features import RANKED_LEVELS, TreeFeatures
from mcbc_spark.core.numeric import anova, class_moments, row_log_loss

SIGNAL = 3.0
"""The z-score from which a column counts as having signal."""
_CLEAR_SIGNAL = 4.5
"""The same for codes and pairs, of which many are tried."""
_LEVELS_ALWAYS_RANKED = 32
_RARE_ROWS_A_RANKED_LEVEL = 20
_LEVELS_A_BIN, _MOST_BINS = 8, 32
_MOST_CODES = 16
_PAIRED_COLUMNS, _MOST_PAIRS = 14, 24
_NEW_LEVELS_IN_A_PAIR = 1.02
_PROBE_ROWS_A_CLASS, _PROBE_NUMBERS, _PROBE_ROUNDS = 5_000, 48, 20
_LEAST_CUT_IN_LOSS, _STANDARD_ERRORS = 0.02, 2

Category = tuple[int, ...]
"""One feature, or a pair."""


@dataclass(frozen=True)
class Choice:
    fixed: Encodings
    """Those that need no label, with the features that are hidden."""
    categories: Sequence[Category] = ()


class Candidates:
    def __init__(self, data: Dataset, parts: Parts, seed: int) -> None:
        sample = data.sample.add(weight=data.sample.weight / data.sample_rates[data.sample.label]).without("texts")
        self._data = replace(data, sample=sample).with_rows(LocalRows(sample))
        self._values, self._parts, self._seed = sample.values, parts, seed
        self._probes: dict[tuple[Category, ...], np.ndarray] = {}

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._data.sample)

    def choose(self, fixed: Encodings, time_column: str | None, *, combines_columns: bool) -> Choice:
        """Few levels stay ranks. Many are target encoded if they have signal, and are left out if not."""
        categories = np.flatnonzero(self._data.schema.is_category()).tolist()
        rare_rows = int((self._data.sample.label == 1).sum())
        most_ranked = np.clip(rare_rows / _RARE_ROWS_A_RANKED_LEVEL, _LEVELS_ALWAYS_RANKED, RANKED_LEVELS)
        many = [at for at in categories if at in fixed.hidden or self._level_count(at) > most_ranked]
        ordered: list[Encoding] = [LevelNumber([at]) for at in many if self._has_signal_in_order(at)]
        hidden = sorted({*fixed.hidden, *many, *self._silent_time(time_column, fixed)})
        choice = Choice(
            replace(fixed, added=[*fixed.added, *ordered], hidden=hidden),
            [(at,) for at in many if self._has_signal(at)],
        )
        if not combines_columns:
            return choice
        codes = self._codes()
        choice = self._best_of(choice, [[(at,) for at in codes]])
        paired = [*categories, *(at for at in codes if (at,) in choice.categories)]
        return self._best_of(choice, self._sets_of_pairs(choice, paired))

    def _levels(self, *features: int) -> np.ndarray:
        return level_keys(self._values, features)

    def _level_count(self, *features: int) -> int:
        return len(pd.unique(self._levels(*features)))

    def _has_signal(self, feature: int) -> bool:
        """In its levels' rates, or in their counts."""
        rows, levels = self._data.sample, pd.factorize(self._levels(feature))[0]
        cells = pd.factorize(rows.fold_group ^ levels)[0]
        others = np.bincount(levels, rows.weight)[levels] - np.bincount(cells, rows.weight)[cells]
        return max(self._evidence.of_levels(levels), abs(self._evidence.of_trend(others.round(6)))) > SIGNAL

    def _has_signal_in_order(self, feature: int) -> bool:
        """Only where levels repeat: the order of a serial number may be that of the label."""
        numbers = LevelNumber([feature])(self._data.sample, np.zeros(0))[:, 0]
        if np.isnan(numbers).mean() > 0.5 or 2 * self._level_count(feature) > len(numbers):
            return False
        bins = pd.Series(numbers).rank(method="dense", pct=True).fillna(-1).to_numpy() * _LEVELS_A_BIN // 1
        return self._evidence.of_levels(bins) > SIGNAL

    def _silent_time(self, name: str | None, fixed: Encodings) -> list[int]:
        """Without signal in its hour or weekday, and with no other date, scoring need not have the time column."""
        if name in fixed.descriptions(self._data.schema):
            return []
        spans = (span for c, span in self._data.schema.spans() if c.name == name and isinstance(c, MomentEncoder))
        clock = [at for span in spans for at in range(span.start, span.stop - 1)]
        return [] if any(self._evidence.of_levels(self._levels(at)) > SIGNAL for at in clock) else clock

    def _codes(self) -> list[int]:
        """Whole numbers whose rare rate jumps from one value to the next."""
        numbers = [span.start for column, span in self._data.schema.spans() if isinstance(column, NumberEncoder)]
        scores = {}
        for at in numbers:
            if _is_whole(self._values[:100, at]) and _is_whole(self._values[:, at]):
                bins = min(self._level_count(at) // _LEVELS_A_BIN, _MOST_BINS)
                if bins * _LEVELS_A_BIN >= _LEVELS_ALWAYS_RANKED:
                    scores[at] = self._evidence.of_levels_beyond_order(self._values[:, at], bins)
        return [at for at in sorted(scores, key=lambda at: -scores[at])[:_MOST_CODES] if scores[at] > _CLEAR_SIGNAL]

    def _sets_of_pairs(self, choice: Choice, features: list[int]) -> list[list[Category]]:
        """The pairs that the single columns clearly fail to explain, and then those with the next best."""
        counts = {at: self._level_count(at) for at in features}
        strongest = sorted(features, key=lambda at: -self._evidence.of_levels(self._levels(at)))[:_PAIRED_COLUMNS]
        pairs: dict[tuple[int, float], Category] = {}
        for pair in combinations(sorted(strongest), 2):
            least = max(_LEVELS_ALWAYS_RANKED, _NEW_LEVELS_IN_A_PAIR * max(counts[at] for at in pair))
            count = self._level_count(*pair)
            if count > least and (z := self._evidence.of_levels(self._levels(*pair))) > _CLEAR_SIGNAL:
                pairs.setdefault((count, round(z, 6)), pair)  # Two names for one thing give the same pairs.
        if not pairs:
            return []
        sample = self._data.sample
        residuals = (sample.label == 1) - expit(self._probe(choice))
        unexplained = {pair: self._evidence.of_levels(self._levels(*pair), residuals) for pair in pairs.values()}
        best = sorted(unexplained, key=lambda pair: -unexplained[pair])[:_MOST_PAIRS]
        return [[pair for pair in best if unexplained[pair] > _CLEAR_SIGNAL], best]

    def _best_of(self, choice: Choice, additions: list[list[Category]]) -> Choice:
        """Each addition must cut the probe model's validation loss below that of the best so far."""
        best, rare = choice, self._data.sample.label == 1
        for tried in (replace(choice, categories=[*choice.categories, *one]) for one in additions if one):
            before, after = (row_log_loss(self._probe(one), rare) for one in (best, tried))
            noise = _STANDARD_ERRORS * np.linalg.norm(before - after)
            best = tried if (before - after).sum() > max(_LEAST_CUT_IN_LOSS * before.sum(), noise) else best
        return best

    def _probe(self, choice: Choice) -> np.ndarray:
        """The log-odds of the sample's rows, out of fold."""
        if (key := tuple(choice.categories)) not in self._probes:
            counted, seen = count_levels(self._data, choice.categories, self._parts), self._parts.seen()
            added = [*choice.fixed.added, *(one.encoding(seen, with_count=False) for one in counted)]
            data = replace(choice.fixed, added=added, parts=self._parts).applied_to(self._data)
            features, rows = TreeFeatures.fit(data), data.sample
            own = features.numbers[features.numbers < self._data.schema.width]
            relevance = anova(class_moments(rows.values[:, own].clip(-1e100, 1e100), rows.label, 2))[0]
            features = features.with_numbers(
                np.setdiff1d(features.numbers, own[np.argsort(-relevance)[_PROBE_NUMBERS:]])
            )
            self._probes[key] = out_of_fold_log_odds(
                features(rows.values), rows, _PROBE_ROUNDS, self._seed, _PROBE_ROWS_A_CLASS
            )
        return self._probes[key]


def _is_whole(numbers: np.ndarray) -> bool:
    return bool(((numbers == np.rint(numbers)) | np.isnan(numbers)).all())
