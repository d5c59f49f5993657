"""Why a row has its score: the trees' contributions to the log-odds, credited to the user's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pyarrow as pa
from scipy import sparse

from mcbc_spark.core.data.batch import Batch, members
from mcbc_spark.core.data.columns import CategoryEncoder, ColumnEncoder, HistoryEncoder, VectorEncoder
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.learners.base import Predictor
from mcbc_spark.errors import UsageError

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LONGEST_TEXT = 200
_ROWS_TIMES_FEATURES = 2**19
"""XGBoost gives a number for each row, column and class at once."""


@dataclass(frozen=True)
class Input:
    """What a reason can name: a column, or one slot of a vector."""

    name: str
    column: ColumnEncoder
    features: range


def inputs_of(schema: Schema) -> list[Input]:
    found = []
    for column, span in schema.spans():
        if isinstance(column, VectorEncoder):
            names = column.slots or [f"{column.name}[{slot}]" for slot in range(column.width)]
            found += [Input(name, column, range(at, at + 1)) for at, name in enumerate(names, span.start)]
        elif column.kind != "unused":
            found.append(Input(column.name, column, range(span.start, span.stop)))
    return found


def value_text(one: Input, rows: Batch) -> list[str | None]:
    """What a reason says of each row's value. None where it is missing."""
    column, first = one.column, one.features.start
    if isinstance(column, CategoryEncoder):
        return [text and text[:_LONGEST_TEXT] for text in rows.texts.field(str(first)).to_pylist()]

    if isinstance(column, HistoryEncoder):
        shown = (f"{x:,.0f}" if abs(x) >= 100 else f"{x:.2g}" for x in rows.values[:, first])
        return ["no earlier row to tell from" if x == "nan" else column.phrase.replace("{x}", x) for x in shown]

    def text(numbers: np.ndarray) -> str:
        if column.kind == "moment":
            return str(
                np.datetime64(int(numbers[2]), "s").astype("datetime64[D]" if column.type == "date" else "M8[s]")
            )
        if column.kind in ("date", "timestamp"):  # These keep no more than the weekday and the hour.
            return _WEEKDAYS[int(numbers[-1])] + f", hour {numbers[0]:.0f}" * (column.kind == "timestamp")
        if column.type == "boolean":
            return "true" if numbers[0] else "false"
        return str(np.float32(numbers[0]) if column.type == "float" else numbers[0]).removesuffix(".0")

    return [None if np.isnan(numbers[0]) else text(numbers) for numbers in rows.values[:, one.features]]


class Credit:
    """Shares out a predictor's contributions. A feature made from several inputs is split between them."""

    def __init__(self, schema: Schema, sources: Sequence[Sequence[int]]) -> None:
        """`sources` holds the schema's features behind each encoded one."""
        self.inputs, self.width = inputs_of(schema), len(sources)
        owner = {feature: at for at, one in enumerate(self.inputs) for feature in one.features}
        owners = [{owner[feature] for feature in features if feature in owner} for features in sources]
        self._by_feature = _shares([dict.fromkeys(one, 1 / max(len(one), 1)) for one in owners], len(self.inputs))

    def __call__(self, predictor: Predictor, encoded: np.ndarray) -> np.ndarray:
        """For each row, what each input adds to the predictor's own log-odds, and last the baseline."""
        shares = _shares(predictor.sources, self.width) @ self._by_feature
        pieces = np.array_split(encoded, encoded.size // _ROWS_TIMES_FEATURES + 1)
        found = map(predictor.contributions, pieces)
        return np.vstack([np.column_stack([one[:, :-1] @ shares, one[:, -1]]) for one in found])


def _shares(rows: Sequence[Mapping[int, float]], width: int) -> sparse.csr_matrix:
    starts = np.cumsum([0, *map(len, rows)])
    columns, shares = [at for row in rows for at in row], [share for row in rows for share in row.values()]
    return sparse.csr_matrix((shares, columns, starts), (len(rows), width))


class Explainer:
    """Scores rows, and gives the reasons of those that are flagged, or of all."""

    def __init__(self, schema: Schema, ensemble: Ensemble, top: int | None = None, all_rows: bool = False) -> None:
        if top is not None and (isinstance(top, bool) or not isinstance(top, Integral) or top < 1):
            raise UsageError(f"top is {top!r}. Give a whole number of reasons from 1 up, or None for every column.")
        if not all(member.predictor.sources for member in ensemble.members):
            raise UsageError(
                "This model has no reasons. They come from XGBoost's trees on the columns, which a KNN model and one "
                'on principal components lack. Train with classifier="xgboost" and the default preset.'
            )
        self._ensemble, self._top, self._all_rows = ensemble, top, all_rows
        self._credit = Credit(schema, ensemble.encodings.sources(schema))

    @property
    def baseline(self) -> float:
        """The log-odds before any contribution."""
        return float(self._blended(np.full((1, self._credit.width), np.nan))[0, -1])

    def __call__(self, rows: Batch) -> pa.StructArray:
        """`score`, `flagged` and `reasons`. The rows' `texts` hold every category."""
        scored = self._ensemble.score(LocalRows(rows)).collect()
        wanted = scored.flagged | self._all_rows
        contributions = np.zeros((0, len(self._credit.inputs)))
        if wanted.any():
            contributions = self._contributions(scored.take(wanted))
        reasons = self._reasons(rows.take(wanted), contributions, wanted)
        return pa.StructArray.from_arrays([scored.score, scored.flagged, reasons], ["score", "flagged", "reasons"])

    def _blended(self, encoded: np.ndarray) -> np.ndarray:
        blend = self._ensemble.members
        total = np.sum([m.weight * m.calibration.slope * self._credit(m.predictor, encoded) for m in blend], axis=0)
        total[:, -1] += sum(member.weight * member.calibration.intercept for member in blend)
        return total

    def _contributions(self, scored: Batch) -> np.ndarray:
        blended = self._blended(scored.values)
        # The score comes from 32-bit probabilities, which round the log-odds where they are near 0 or 1.
        rounding, sizes = scored["log_odds"] - blended.sum(axis=1), np.abs(blended[:, :-1])
        return blended[:, :-1] + sizes * (rounding / np.maximum(sizes.sum(axis=1), 1e-300))[:, None]

    def _reasons(self, rows: Batch, contributions: np.ndarray, wanted: np.ndarray) -> pa.Array:
        order = np.argsort(-contributions, axis=1, kind="stable")[:, : self._top]
        ranked, inputs = np.take_along_axis(contributions, order, axis=1), self._credit.inputs
        kept = (ranked > 0) | (self._top is None)
        row, chosen = np.nonzero(kept)[0], order[kept]
        values = np.empty(len(chosen), dtype=object)
        for at, places in members(chosen):
            values[places] = value_text(inputs[at], rows.take(row[places]))
        names = pa.array([one.name for one in inputs]).take(chosen)
        fields = [names, pa.array(values, pa.string()), pa.array(ranked[kept])]
        counts = np.zeros(len(wanted), dtype=np.int32)
        counts[wanted] = kept.sum(axis=1)
        offsets = pa.array(np.r_[0, np.cumsum(counts)], pa.int32(), mask=np.r_[~wanted, False])
        return pa.ListArray.from_arrays(
            offsets, pa.StructArray.from_arrays(fields, ["column", "value", "contribution"])
        )
