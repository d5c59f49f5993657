from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from mcbc_spark import MCBCClassifier, UsageError
from mcbc_spark.core import limits
from mcbc_spark.core.data.columns import LevelEncoder
from mcbc_spark.core.encoding.learned import learn_encodings
from mcbc_spark.core.encoding.parts import GroupParts
from mcbc_spark.core.encoding.target import count_levels
from mcbc_spark.core.encoding.text import TextTrainer
from mcbc_spark.core.selection.folds import plan_folds
from tests.core.test_columns import drawn, levels, sentences
from tests.in_process import source_of


def shops(seed, **params):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"note": sentences(random, 1500), "shop": levels(random, 120, 1500)})
    frame = frame.assign(day=random.integers(60, size=1500) + 0.5, weight=random.uniform(0.5, 2, 1500))
    risky = frame.shop.str.endswith("7") | frame.note.str.contains("bar|cen")
    classifier = MCBCClassifier(**{"weightCol": "weight", "ignoreCols": ["day"]} | params)
    frame["label"] = drawn(random, np.where(risky, 0.7, 0.03))
    return source_of(frame, classifier._settings()).data, classifier._config()


@pytest.mark.parametrize("seed", range(3))
def test_rates_and_counts_are_those_of_the_other_parts(seed):
    (data, _), parts = shops(seed), GroupParts()
    rows, part = data.sample, parts.of(data.sample)
    (counted,) = count_levels(data, [(1,)], parts)
    found, weight = counted.encoding(parts.seen(), with_count=True)(rows, part), rows.weight / rows.weight.mean()
    for at in range(0, len(rows), 50):
        others = part != part[at]
        alike = others & (rows.values[:, 1] == rows.values[at, 1])
        expected = weight[alike].sum() * np.average(rows.label[others], weights=weight[others])
        wanted = [np.log((weight[alike] @ rows.label[alike] + 0.2) / (expected + 0.2)), np.log1p(weight[alike].sum())]
        assert found[at] == pytest.approx(wanted, abs=0.005)


def test_past_the_limit_the_commonest_levels_are_kept(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENCODED_LEVELS", 40)
    data, _ = shops(0, weightCol=None, ignoreCols=["day", "weight"])
    (counted,), sizes = count_levels(data, [(1,)], GroupParts()), pd.Series(data.sample.values[:, 1]).value_counts()
    assert 30 < len(counted.levels) < 40
    assert counted.rows.sum(axis=1).min() >= 0.8 * sizes.iloc[40]


@pytest.mark.parametrize("params", [{}, {"timeCol": "day", "ignoreCols": None, "timeGap": 4}])
def test_no_encoding_depends_on_the_rows_own_label_a_validation_label_or_a_later_one(params):
    data, config = shops(1, **params)
    plan = plan_folds(data.sample, config)
    fold, rows = plan.chosen[1], data.sample

    def encoded(flipped):
        changed = data.map(lambda batch: batch.add(label=batch.label ^ np.isin(batch.key, rows.key[flipped])))
        encodings = learn_encodings(changed, plan, config).cross_fitted(fold)
        assert [one.kind for one in encodings.added] == ["target", "text"]
        return encodings(rows).values[:, 2:]

    before, some = encoded(np.zeros(len(rows), bool)), np.arange(len(rows)) % 8 == 0
    np.testing.assert_allclose(encoded(some & ~fold.trains(rows)), before, atol=2e-3)
    row = np.flatnonzero(fold.trains(rows))[np.argsort(rows.columns.get("time", rows.key)[fold.trains(rows)])[300]]
    after = encoded(np.arange(len(rows)) == row)
    unaffected = rows.time < rows.time[row] + 4 if params else np.arange(len(rows)) == row
    np.testing.assert_allclose(after[unaffected], before[unaffected], atol=2e-3)
    assert np.abs(after - before).max() > 0.05


def test_tf_idf_is_scikit_learns(monkeypatch):
    monkeypatch.setattr("mcbc_spark.core.encoding.text._SHORT_BYTES", 0)
    data, _ = shops(0)
    texts = data.sample.texts.field(0)
    ours = TextTrainer(data, 0, GroupParts()).models.score.tf_idf(texts)[:200]
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True).fit_transform(texts.to_pylist())[:200]
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "forms",
    [
        ["True", True, 1, " TRUE", "1", 1.0],
        ["02139", 2139, "2139.0", 2139.0, Decimal("2139.00")],
        [Decimal("0.10"), Decimal("0.1000"), 0.1, np.float32(0.1), "0.10"],
        [1e7, "1.0E7", 10**7],
        [-0.0, "0", "-0.0", False],
        [2**60 + 1, str(2**60 + 1), Decimal(2**60 + 1)],
        ["Café", "CAFE\u0301", "café "],
        ["Straße", "STRASSE"],
        ["Joe's - Bar", "joe\u2019s \u2013  bar"],
    ],
)
def test_every_form_of_a_level_has_one_code(forms):
    encoder = LevelEncoder("c", "string")
    (code,) = {encoder(pa.array([form]))[0, 0] for form in forms}
    assert code not in encoder(pa.array(["other", "2", "21390", "0.01", str(2**60), "cafe", "12e3"]))


def test_digits_that_training_tells_apart_stay_apart_and_a_number_is_then_refused():
    frame = pd.DataFrame(
        {"code": np.resize(["007", "7", "1.10", "1.1", "3", "3.0"], 600), "label": np.arange(600) % 7 == 0}
    )
    (encoder,) = source_of(frame, MCBCClassifier()._settings()).schema.columns
    assert len(np.unique(encoder(pa.array(frame.code)))) == 5
    with pytest.raises(UsageError, match="Pass it as that text"):
        encoder.require_readable("number", "code", "int")


def test_codes_that_lost_digits_as_floats_are_refused():
    with pytest.raises(UsageError, match="lost digits"):
        LevelEncoder("account", "bigint")(pa.array([float(2**60)]))
