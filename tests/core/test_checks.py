from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mcbc_spark import LocalModel, MCBCClassifier, UsageError
from tests.in_process import fit
from tests.tables import planted


def payments(rows, seed, start="2026-01-01"):
    random = np.random.default_rng(seed)
    frame = planted(rows, seed).drop(columns="cause")
    return frame.assign(
        at=pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 30 * 86_400, rows), unit="s"),
        card=100_000 * seed + random.integers(0, 300, rows),
        seldom=np.where(random.random(rows) < 0.1, frame.noise0 + frame.label, np.nan),
        pair=list(random.normal(size=(rows, 2))),
    )


@pytest.fixture(scope="module")
def model():
    return fit(MCBCClassifier(timeCol="at", groupCol="card", mix=False, k=1), payments(4000, 0))


@pytest.fixture(scope="module")
def later():
    return payments(3000, 1, "2027-06-01")


@pytest.mark.parametrize("rows", [0, 1, 99, 100, 500, 3000])
def test_clean_rows_with_new_cards_and_later_dates_are_fine(model, later, rows):
    result = LocalModel(model).check(later[:rows])
    assert (result.rows, result.broken, result.drifted, result.scores_drifted) == (rows, [], [], False)
    assert "No column is broken" in result.html()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("amount", lambda values: np.nan, "100% of the values are missing, against 0%"),
        ("amount", lambda values: values.mask(values.index % 2 == 0), "50% of the values are missing"),
        ("seldom", lambda values: None, "100% of the values are missing"),
        ("amount", lambda values: values * 100, "over 20 times"),
        ("amount", lambda values: values / 100, "under 1/20"),
        ("tries", lambda values: values * 100, "over 20 times"),
        ("shop", lambda values: values.str.replace("Shop", "S"), "100% of the values are unknown levels"),
        ("pair", lambda values: values.map(lambda pair: pair * [1, 100]), "in pair[1], most values"),
    ],
)
def test_a_broken_column_is_named_from_100_rows(model, later, name, change, words):
    local, rows = LocalModel(model), later.assign(**{name: change(later[name])})
    result = local.check(rows[:500])
    assert result.broken == [name]
    assert words in result.findings("broken")[name]
    assert local.check(rows[:99]).broken == []


def test_another_letter_case_changes_nothing_for_the_model_and_is_fine(model, later):
    assert set(LocalModel(model).check(later.assign(shop=later.shop.str.upper())).columns.status) == {"fine"}


def test_moved_values_and_scores_have_drifted(model, later):
    local, rows = LocalModel(model), later.assign(amount=later.amount * 8)
    result = local.check(rows)
    assert (result.broken, result.drifted, result.scores_drifted) == ([], ["amount"], True)
    assert result.scores["flagged_share"] == local.predict(rows).mean()
    assert result.scores["mean_probability"] == pytest.approx(local.predict_proba(rows)[:, 1].mean())


def test_levels_that_are_often_new_are_expected_to_be():
    def table(seed):
        random = np.random.default_rng(seed)
        return planted(3000, seed).assign(cause=random.zipf(1.2, 3000).astype(str).astype(object))

    local = LocalModel(fit(MCBCClassifier(categoricalCols=["cause"], mix=False, k=1), table(0)))
    found = local.check(table(1)).columns.set_index("column").loc["cause"]
    assert found.unknown == (~table(1).cause.isin(table(0).cause)).mean()
    assert (found.status, found.usual_unknown) == ("fine", pytest.approx(found.unknown, abs=0.04))


def test_a_model_without_a_profile_says_so(model, later):
    with pytest.raises(UsageError, match="format 1, so it has no profile"):
        LocalModel(replace(model, profile=None)).check(later)
