"""What a table's sample shows of its columns: which are ids, which are text, and how their levels are spelled."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcbc_spark.core.data.batch import Batch, with_texts
from mcbc_spark.core.data.columns import ColumnEncoder, LevelEncoder, NumberEncoder, TextEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import level_keys
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.data.spelling import is_number, spelling
from mcbc_spark.core.data.tokens import words_of
from mcbc_spark.core.source import empty_columns
from mcbc_spark.report.wording import listing, shorten

_LEAST_ROWS = 50
_NEARLY_ALL, _ALL_BUT_A_FEW = 0.95, 0.998
_LEAST_ADJACENT_SERIALS = 30
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|key|no|nr)$|[a-z](Id|ID|Key)$")
_REVIEWED_TEXTS, _LEAST_TEXTS = 2_000, 20
_LEAST_NEW_TEXTS = 0.02


@dataclass(frozen=True)
class Review:
    schema: Schema
    """Without the ids, and with the encoder that each other column turned out to need."""
    ids: dict[str, str]
    notes: list[str]
    changes_values: bool
    """Whether the table has to be read again with this schema."""


def review_columns(data: Dataset, named: Collection[str], *, learns: bool, finds_serials: bool) -> Review:
    """`named` columns are never ids. Only where encodings are learned can text, or a seldom repeat, be of use."""
    columns, ids, notes, changed = list[ColumnEncoder](), {}, [], False
    distinct, serials = _without_copies(data.sample), {}
    for column, span in data.schema.spans():
        if isinstance(column, LevelEncoder) and not isinstance(column, TextEncoder):
            if (texts := _strings(data.sample, span.start)) is not None:
                reviewed, merged = _with_spellings(column, texts.unique().drop_null().to_pylist())
                is_text = learns and column.name not in named and _is_text(_strings(distinct, span.start))
                changed |= reviewed.exact_digits != column.exact_digits
                column = TextEncoder(**vars(reviewed)) if is_text else reviewed
                notes += [] if is_text else merged
            if column.kind == "level" and _is_id(data, distinct, span.start, _ALL_BUT_A_FEW if learns else _NEARLY_ALL):
                ids[column.name] = "taken for an id: a different value in nearly every row"
        elif finds_serials and isinstance(column, NumberEncoder) and _is_serial(column, data, distinct, span.start):
            serials[column.name] = "taken for an id: a serial number"
        columns.append(column)
    if {column.name for column in data.schema.used} - {*ids, *serials, *empty_columns(data)}:
        ids |= serials  # With nothing else to learn from, the number is what the user means.
    ids = {name: why for name, why in ids.items() if name not in named}
    return Review(Schema(columns).without(ids), ids, notes, changed or bool(ids))


def with_review(data: Dataset, review: Review) -> Dataset:
    """Only the text columns keep their text."""
    features = [span.start for column, span in review.schema.spans() if isinstance(column, TextEncoder)]

    def narrowed(batch: Batch) -> Batch:
        kept = with_texts(batch.values, {at: batch.texts.field(str(at)) for at in features})
        return batch.without("texts").add(**kept.columns)

    return replace(data.map(narrowed) if "texts" in data.sample else data, schema=review.schema)


def _without_copies(sample: Batch) -> Batch:
    return sample.take(~pd.Series(sample.feature_hash).duplicated().to_numpy())


def _strings(rows: Batch, feature: int) -> pa.Array | None:
    has_them = "texts" in rows and rows.texts.type.get_field_index(str(feature)) >= 0
    return rows.texts.field(str(feature)) if has_them else None


def _with_spellings(column: LevelEncoder, texts: list[str]) -> tuple[LevelEncoder, list[str]]:
    """Where the table itself tells 007 from 7, they stay two levels, and a number can stand for neither."""
    by_level = defaultdict(list)
    for text in sorted(texts):
        by_level[spelling(text, column.case_sensitive, column.exact_digits)].append(text)
    merged = [forms for forms in by_level.values() if len(forms) > 1]
    if not column.exact_digits and any(len({spelling(t, column.case_sensitive, True) for t in f}) > 1 for f in merged):
        return _with_spellings(replace(column, exact_digits=True), texts)
    examples = listing((" = ".join(ascii(shorten(text)) for text in forms[:3]) for forms in merged), 3)
    note = f"In {column.name!r}, some spellings are one level: {examples}. caseSensitive keeps case and padding apart."
    takes_numbers = not column.exact_digits and (not by_level or any(map(is_number, by_level)))
    return replace(column, takes_numbers=takes_numbers), [note] * bool(merged)


def _is_text(texts: pa.Array) -> bool:
    """New values keep coming, and they are made of words that recur, though not all in every value."""
    counts = pc.value_counts(texts.drop_null())
    once = pc.sum(pc.equal(counts.field("counts"), 1)).as_py() or 0
    if once < max(_LEAST_TEXTS, _LEAST_NEW_TEXTS * (len(texts) - texts.null_count)):
        return False
    values = counts.field("values")[:_REVIEWED_TEXTS]
    # An e-mail address, or a script that is written without spaces.
    if pc.mean(pc.match_substring_regex(values, r"\w@\w|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}")).as_py() > 0.5:
        return True
    rows, words = words_of(values)
    found = pd.DataFrame({"row": rows, "word": words.indices.to_numpy()})
    found = found[pc.utf8_is_alpha(words.dictionary).to_numpy(False)[found.word]].drop_duplicates()
    values_with_it = found.groupby("word").row.transform("size")
    recurring, telling = found.row[values_with_it > 1], found.row[values_with_it.between(2, 0.99 * len(values))]
    return recurring.nunique() >= 0.5 * len(values) and telling.nunique() >= 0.01 * len(values)


def _is_id(data: Dataset, distinct: Batch, feature: int, least_share: float) -> bool:
    def differs_in_every_row(rows: Batch) -> bool:
        present = rows.values[~np.isnan(rows.values[:, feature]), feature]
        return len(present) >= _LEAST_ROWS and len(pd.unique(present)) >= least_share * len(present)

    return differs_in_every_row(distinct) and (differs_in_every_row(data.sample) or _copied(data, distinct, feature))


def _copied(data: Dataset, distinct: Batch, feature: int) -> bool:
    """Whether repeated rows are copies. They are not if little but this feature tells rows apart."""
    others = level_keys(distinct.values[:_REVIEWED_TEXTS], np.delete(np.arange(data.schema.width), feature).tolist())
    return 2 * len(pd.unique(others)) > len(others)


def _is_serial(column: NumberEncoder, data: Dataset, distinct: Batch, feature: int) -> bool:
    """Whole numbers that never repeat, though they lie so close that measurements would."""
    head = distinct.values[:_LEAST_ROWS, feature]
    if (head != np.rint(head))[np.isfinite(head)].any() or not _is_id(data, distinct, feature, _ALL_BUT_A_FEW):
        return False
    numbers = np.sort(distinct.values[np.isfinite(distinct.values[:, feature]), feature])
    if len(numbers) < _LEAST_ROWS or (numbers != np.rint(numbers)).any() or np.ptp(numbers) >= 2**62:
        return False
    gaps = np.diff(numbers).astype(np.int64)
    step = np.gcd.reduce(gaps)
    adjacent = (gaps == step).sum() >= _LEAST_ADJACENT_SERIALS * (1 + (gaps == 0).sum())
    # A sample of a huge table has few adjacent numbers, but its range is still the table's length.
    as_long_as_the_table = 0.98 <= gaps.sum() / step / data.counts.sum() <= 1.02
    return bool(adjacent or as_long_as_the_table or _ID_NAME.search(column.name))
