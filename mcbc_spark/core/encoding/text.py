"""Text as one cross-fitted score: a logistic regression on the TF-IDF of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.tokens import tokens_of
from mcbc_spark.core.encoding.encodings import Encoding
from mcbc_spark.core.encoding.parts import Parts
from mcbc_spark.core.threads import cores, in_threads

_TRAINING_BYTES_A_CLASS = 2**22
_BYTES_AT_ONCE = 2**22
_MOST_TOKENS = 2**17
_SHORT_BYTES = 64
_LONG_WORD_BYTES = 15
_INVERSE_PENALTY = 4.0


@dataclass(frozen=True)
class TextScore(Encoding):
    """Gives the score and the text's length."""

    kind = "text"

    by_characters: bool
    tokens: np.ndarray
    """Sorted hashes."""
    idf: np.ndarray
    weights: np.ndarray
    """A column for each model, with a row for each token and a last one for the intercept."""
    models: np.ndarray
    """The model that encodes each part."""

    @property
    def width(self) -> int:
        return 2

    def __call__(self, batch: Batch, part: np.ndarray) -> np.ndarray:
        scores = self.with_scores(batch)[self._column]
        return np.column_stack([scores[np.arange(len(batch)), self.models[part]], scores[:, -1]])

    def describe(self, others: Sequence[str]) -> str:
        return "scored by its words" + " and characters" * self.by_characters

    def with_scores(self, batch: Batch) -> Batch:
        """Add every model's score, and the length, so that the folds need not each read the text."""
        if self._column in batch:
            return batch
        texts = Batch(text=batch.texts.field(str(self.features[0])))
        linear = np.vstack([self.tf_idf(piece["text"]) @ self.weights[:-1] for piece in texts.split(_BYTES_AT_ONCE)])
        length = pc.utf8_length(pc.utf8_trim_whitespace(texts["text"])).fill_null(0).to_numpy()
        scores = np.column_stack([linear + self.weights[-1], length]).astype(np.float32)
        return batch.add(**{self._column: np.where(length[:, None] > 0, scores, np.float32(np.nan))})

    def tf_idf(self, texts: pa.Array) -> sparse.csr_matrix:
        """A token counts once in a text, and each row has length 1."""
        rows, hashes = tokens_of(texts, self.by_characters)
        at = np.minimum(np.searchsorted(self.tokens, hashes), len(self.tokens) - 1)
        known = self.tokens[at] == hashes
        matrix = sparse.csr_matrix((np.ones(known.sum()), (rows[known], at[known])), (len(texts), len(self.tokens)))
        weights, row_of = self.idf[matrix.indices], np.repeat(np.arange(len(texts)), np.diff(matrix.indptr))
        matrix.data = weights / np.sqrt(np.bincount(row_of, weights**2, len(texts)))[row_of]
        return matrix

    def only_used_models(self) -> "TextScore":
        used, models = np.unique(self.models, return_inverse=True)
        return replace(self, weights=self.weights[:, used], models=models)

    @property
    def _column(self) -> str:
        return f"text scores {self.features[0]}"


@dataclass(frozen=True)
class TextModels:
    """The regressions of one column, each by the parts that it trained on."""

    score: TextScore
    positions: dict[bytes, int] = field(default_factory=dict)

    def encoding(self, seen: np.ndarray) -> TextScore:
        return replace(self.score, models=np.array([self.positions[one.tobytes()] for one in _in_twos(seen)]))


class TextTrainer:
    def __init__(self, data: Dataset, feature: int, parts: Parts) -> None:
        texts = data.sample.texts.field(str(feature))
        text_bytes, spaces = (
            pc.mean(n).as_py() or 0 for n in (pc.binary_length(texts), pc.count_substring(texts, " "))
        )
        self.rows = data.sample_by_class(int(_TRAINING_BYTES_A_CLASS / max(text_bytes, 1)) + 1)
        self._parts, texts = parts.of(self.rows), self.rows.texts.field(str(feature))
        # Characters find what words miss in short text, and in scripts without spaces. In prose they add only cost.
        by_characters = text_bytes < _SHORT_BYTES or text_bytes > _LONG_WORD_BYTES * (1 + spaces)
        tokens, idf = _vocabulary(texts.unique(), by_characters)
        score = TextScore(
            [feature], by_characters, tokens, idf, np.zeros((len(tokens) + 1, 0), np.float32), np.zeros(0)
        )
        self.models, self._matrix = TextModels(score), score.tf_idf(texts)

    def train(self, seen: np.ndarray) -> TextModels:
        """Add the regressions that these rows of `seen` still lack."""
        score, positions = self.models.score, self.models.positions
        lacking = {one.tobytes(): one for one in _in_twos(seen) if one.tobytes() not in positions}
        weights = np.column_stack([score.weights, *in_threads(self._regression, list(lacking.values()), cores())])
        added = {key: len(positions) + at for at, key in enumerate(lacking)}
        self.models = TextModels(replace(score, weights=weights.astype(np.float32)), positions | added)
        return self.models

    def scores(self, seen: np.ndarray) -> np.ndarray:
        """Those of its own rows."""
        score = self.train(seen).encoding(seen)
        every = self._matrix @ score.weights[:-1] + score.weights[-1]
        return every[np.arange(len(every)), score.models[self._parts]]

    def _regression(self, seen: np.ndarray) -> np.ndarray:
        from sklearn.linear_model import LogisticRegression

        trains = seen[self._parts]
        rare, weight = self.rows.label[trains] == 1, self.rows.weight[trains]
        if rare.all() or not rare.any():
            return np.zeros(self._matrix.shape[1] + 1)
        regression = LogisticRegression(C=_INVERSE_PENALTY, solver="liblinear", tol=0.01, random_state=0)
        regression.fit(self._matrix[trains], rare, sample_weight=weight / weight.mean())
        # Against the usual odds, so that no score tells which part or period a row is in.
        return np.r_[regression.coef_[0], regression.intercept_ - np.log(weight[rare].sum() / weight[~rare].sum())]


def _in_twos(seen: np.ndarray) -> np.ndarray:
    """Neighbouring parts are left out together, which halves the regressions."""
    paired = seen.shape[1] // 2 * 2
    return np.hstack([(seen[:, 0:paired:2] & seen[:, 1:paired:2]).repeat(2, axis=1), seen[:, paired:]])


def _vocabulary(texts: pa.Array, by_characters: bool) -> tuple[np.ndarray, np.ndarray]:
    """The commonest of the tokens that are in two or more distinct texts, with their IDF. No label is read."""
    rows, hashes = tokens_of(texts, by_characters)
    ordered = np.sort(hashes.astype(np.int64) << 30 | rows)
    tokens, counts = np.unique(ordered[np.diff(ordered, prepend=-1) > 0] >> 30, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_TOKENS, (counts > 1).sum())])
    if not len(kept):
        return np.zeros(1, np.uint32), np.ones(1, np.float32)
    return tokens[kept].astype(np.uint32), (1 + np.log((1 + len(texts)) / (1 + counts[kept]))).astype(np.float32)
