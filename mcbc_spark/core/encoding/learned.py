"""Step 1's encodings, learned once from all real rows, and then seen through each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from mcbc_spark.core.backend import Backend
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.columns import TextEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.encoding.candidates import SIGNAL, Candidates
from mcbc_spark.core.encoding.encodings import Encodings
from mcbc_spark.core.encoding.evidence import Evidence
from mcbc_spark.core.encoding.label_free import label_free_encodings
from mcbc_spark.core.encoding.parts import GroupParts, Parts, parts_for
from mcbc_spark.core.encoding.target import LevelCounts, count_levels
from mcbc_spark.core.encoding.text import TextModels, TextTrainer
from mcbc_spark.core.selection.folds import Fold, FoldPlan


@dataclass(frozen=True)
class LearnedEncodings:
    folds: FoldPlan
    label_free: Encodings = field(default_factory=Encodings)
    fixed: Encodings = field(default_factory=Encodings)
    """Those, as the choice of categories has changed them."""
    parts: Parts = field(default_factory=GroupParts)
    categories: Sequence[LevelCounts] = ()
    texts: Sequence[TextModels] = ()

    @property
    def use_labels(self) -> bool:
        return bool(self.categories or self.texts)

    def cross_fitted(self, fold: Fold | None = None) -> Encodings:
        """For the training rows. No row sees its own part, and none sees the fold's validation rows."""
        return self._from(self.parts.seen(fold), self.parts)

    def encode(self, data: Dataset, backend: Backend, fold: Fold | None = None) -> Dataset:
        data = self.cross_fitted(fold).applied_to(data)
        # The encodings can be large, so they travel to the rows once.
        return replace(data, rows=backend.hold(data.rows)) if self.use_labels else data

    def frozen(self) -> Encodings:
        """For new rows."""
        return self._from(_everything(self.parts), None)

    def with_text_scores(self, batch: Batch) -> Batch:
        """The scores replace the text, so that it is read once and need not be kept."""
        return reduce(lambda rows, text: text.score.with_scores(rows), self.texts, batch).without("texts")

    def _from(self, seen: np.ndarray, parts: Parts | None) -> Encodings:
        # Along time a count only grows, and so would tell the date.
        counts = isinstance(self.parts, GroupParts)
        rates = [one.encoding(seen, with_count=counts and len(one.features) == 1) for one in self.categories]
        scores = [text.encoding(seen) if parts else text.encoding(seen).only_used_models() for text in self.texts]
        added = [*self.fixed.added, *rates, *scores]
        return replace(self.fixed, added=added, parts=parts if self.use_labels else None)


def learn_encodings(data: Dataset, folds: FoldPlan, config: Config) -> LearnedEncodings:
    if not config.encode:
        return LearnedEncodings(folds)
    parts, combines = parts_for(data.sample, folds.chosen, config.time_gap), not config.has_constraints
    label_free = label_free_encodings(data, data.time_column, combines_columns=combines)
    choice = Candidates(data, parts, config.seed).choose(label_free, data.time_column, combines_columns=combines)
    categories = count_levels(data, choice.categories, parts) if choice.categories else []
    features = [span.start for column, span in data.schema.spans() if isinstance(column, TextEncoder)]
    seen = np.vstack([_everything(parts), *(parts.seen(fold) for fold in folds.chosen)])
    texts = [trainer.train(seen) for at in features if _has_signal(trainer := TextTrainer(data, at, parts), at, parts)]
    return LearnedEncodings(folds, label_free, choice.fixed, parts, categories, texts)


def _has_signal(trainer: TextTrainer, feature: int, parts: Parts) -> bool:
    """In its score, or in its length."""
    evidence, length = Evidence(trainer.rows), pc.utf8_length(trainer.rows.texts.field(str(feature)))
    return max(evidence.of_trend(trainer.scores(parts.seen())), abs(evidence.of_trend(length.to_numpy(False)))) > SIGNAL


def _everything(parts: Parts) -> np.ndarray:
    return np.ones((1, len(parts)), dtype=bool)
