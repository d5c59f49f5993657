import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import logit, logsumexp

from mcbc_spark import LocalModel, MCBCClassifier, UsageError
from mcbc_spark.core.learners.contributions import to_log_odds
from tests.in_process import fit
from tests.tables import gaussian, planted


@pytest.fixture(scope="module", params=[{}, {"mix": False, "k": 3}], ids=["blend", "multi-class"])
def model(request):
    return fit(MCBCClassifier(ignoreCols=["cause"], **request.param), planted(5000))


def contributions(explained):
    return pd.DataFrame([{one["column"]: one["contribution"] for one in row} for row in explained.reasons])


def test_contributions_and_the_baseline_add_up_to_the_scored_log_odds(model):
    local, rows = LocalModel(model), planted(300, seed=1)
    explained = local.explain(rows, top=None, allRows=True)
    np.testing.assert_array_equal(explained.positiveProbability, local.predict_proba(rows)[:, 1])
    total = local.baseline + contributions(explained).sum(axis=1)
    np.testing.assert_allclose(total, logit(explained.positiveProbability), atol=1e-6)


def test_the_first_reason_is_the_planted_cause_and_shows_the_rows_value(model):
    rows = planted(4000, seed=1)
    explained = LocalModel(model).explain(rows, top=2)
    assert (explained.reasons.isna() == (explained.prediction == 0)).all()
    flagged = rows.join(explained).query("prediction == 1")
    first = pd.DataFrame([reasons[0] for reasons in flagged.reasons], flagged.index)
    assert (first.column == flagged.cause).mean() >= 0.9
    assert set(first.value[first.column == "shop"]) == {"Shop 7"}
    assert list(first.value[first.column == "amount"].astype(float)) == list(flagged.amount[first.column == "amount"])
    assert all(len(r) <= 2 and r[0]["contribution"] >= r[-1]["contribution"] > 0 for r in flagged.reasons)


def test_a_binary_members_contributions_are_xgboosts_times_the_calibrations_slope():
    frame = gaussian()
    model = fit(MCBCClassifier(mix=False, k=1, xgboostParams={"monotone_constraints": {"x0": 1}}), frame)
    (member,) = model.ensemble.members
    theirs = member.predictor.booster.predict(xgboost.DMatrix(frame.iloc[:200, :4].to_numpy()), pred_contribs=True)
    ours = contributions(LocalModel(model).explain(frame[:200], top=None, allRows=True))
    np.testing.assert_allclose(ours[["x0", "x1", "x2", "x3"]], member.calibration.slope * theirs[:, :-1], atol=1e-4)


def test_the_multi_class_allocation_is_exact_and_gives_nothing_to_a_column_that_moves_all_classes_alike():
    by_class = np.random.default_rng(0).normal(0, 4, (50, 4, 6))
    by_class[:, :, 0], by_class[0, :, :-1] = 2.5, 0
    margins, found = by_class.sum(axis=2), to_log_odds(by_class)
    np.testing.assert_allclose(found.sum(axis=1), margins[:, -1] - logsumexp(margins[:, :-1], axis=1), atol=1e-9)
    np.testing.assert_allclose(found[:, 0], 0, atol=1e-12)


def test_values_of_every_kind_are_shown_as_the_row_has_them():
    frame = gaussian(600).reset_index(drop=True)
    frame = frame.assign(
        at=pd.Timestamp("2026-03-02 04:05:06") + pd.to_timedelta(frame.index, unit="h"),
        code=frame.index % 3 * 7,
        pair=[np.array([a, 2.0]) for a in frame.x2],
    )
    local = LocalModel(fit(MCBCClassifier(categoricalCols=["code"], mix=False, k=1), frame))
    (reasons,) = local.explain(frame[1:2].assign(x0=None, x1=0.1), top=None, allRows=True).reasons
    shown = {one["column"]: one["value"] for one in reasons}
    assert shown.items() >= {"x0": None, "x1": "0.1", "at": "2026-03-02T05:05:06", "code": "7", "pair[1]": "2"}.items()
    assert local.explain(frame[:0]).empty


def test_importances_put_a_weak_signal_above_noise_that_trees_can_overfit():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 5))).add_prefix("noise").assign(flag=random.random(3000) < 0.3)
    frame["label"] = (random.random(3000) < np.where(frame.flag, 0.1, 0.03)).astype(int)
    deep = {"n_estimators": 60, "max_depth": 6, "learning_rate": 0.3}
    importances = fit(MCBCClassifier(mix=False, k=1, xgboostParams=deep), frame).summary.importances
    assert next(iter(importances)) == "flag"
    assert sum(importances.values()) == pytest.approx(1)


def test_a_knn_model_says_that_it_has_no_reasons():
    local = LocalModel(fit(MCBCClassifier(classifier="knn", mix=False, k=1), frame := gaussian(400)))
    with pytest.raises(UsageError, match="no reasons"):
        local.explain(frame)


@pytest.mark.parametrize("top", [0, 1.5, True, "3"])
def test_a_wrong_number_of_reasons_is_refused(model, top):
    with pytest.raises(UsageError, match="top is"):
        LocalModel(model).explain(planted(5), top)
