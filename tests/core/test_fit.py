import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from mcbc_spark import MCBCClassifier, UsageError
from mcbc_spark.core.backend import Engine
from mcbc_spark.core.config import Config
from mcbc_spark.core.fit import fit as fit_recipes
from mcbc_spark.core.learners.boosting import Boosting
from mcbc_spark.core.recipe import Candidate, Recipe
from mcbc_spark.core.samplers.catalog import SAMPLERS
from mcbc_spark.core.summary import model_of
from tests.in_process import fit, scored, scores, source_of
from tests.tables import blobs, gaussian, numbered, shop

QUICK = {"k": 2, "numFolds": 2, "xgboostParams": {"n_estimators": 30, "learning_rate": 0.3}}


def test_an_objective_out_of_reach_is_reported():
    table = gaussian(3000, 0.2, shift=0.1)
    assert "cannot be reached" in fit(MCBCClassifier(targetPrecision=0.95, **QUICK), table).summary.warnings[-1]


def test_the_paper_preset_drops_incomplete_rows_and_takes_the_most_probable_class():
    frame = blobs()
    frame.loc[:9, "x0"] = np.nan
    table = frame
    fitted = fit(MCBCClassifier(preset="paper", pValueThreshold=1), table)
    summary = fitted.summary
    assert (summary.kept_rows, summary.synthetic_rows, summary.elbow.k, fitted.ensemble.threshold) == (
        1530,
        298 - 40,
        5,
        None,
    )
    assert fitted.ensemble.members[0].predictor.tree_count == 600
    found = scored(fitted, table)
    assert found.prediction[10:].tolist() == found.label[10:].tolist()


def test_negative_sampling_keeps_the_ranking_and_the_rate():
    table, fresh = shop(40_000, 2), shop(40_000, 1)
    sampled, whole = (
        fit(MCBCClassifier(ignoreCols=["row"], k=1, mix=False, **how), table)
        for how in ({"thinRows": 5000}, {"thinning": False})
    )
    assert sampled.summary.kept_rows < 6500
    assert sampled.summary.metrics["tn"] + sampled.summary.metrics["fp"] == pytest.approx(38_800, rel=0.06)
    first, second = scored(sampled, fresh), scored(whole, fresh)
    assert first.positiveProbability.mean() == pytest.approx(0.03, rel=0.15)
    assert (
        average_precision_score(first.label, first.positiveProbability)
        > average_precision_score(second.label, second.positiveProbability) - 0.015
    )


def test_a_weight_counts_as_that_many_rows():
    frame, fresh = gaussian(4000, 0.1), gaussian(20_000, 0.1, seed=1)
    for scale in (1, 1e-4):
        table = frame.assign(w=np.where(frame.label, 1, 9) * scale)
        fitted = fit(MCBCClassifier(weightCol="w", k=2), table)
        mean = np.average(scores(fitted, fresh), weights=np.where(fresh.label, 1, 9))
        assert mean == pytest.approx(400 / 32_800, rel=0.2)
        assert fitted.summary.metrics["tn"] + fitted.summary.metrics["fp"] == pytest.approx(32_400 * scale)
        assert fitted.summary.metrics["roc_auc"] > 0.88


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"classifier": "knn"},
        {"preset": "paper", "classifier": "knn"},
        {"thinRows": 800},
        {"thinRows": 800, "classifier": "knn"},
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_random_labels_score_as_chance(params, copies):
    values = np.random.default_rng(0).normal(size=(4000, 20 if "thinRows" in params else 1000)).round(2)
    frame = pd.concat([pd.DataFrame({"v": list(values), "label": np.arange(4000) % 50 == 0})] * copies)
    cheap = {"xgboostParams": {"n_estimators": 10, "learning_rate": 0.3, "max_bin": 16}, "k": 2, "mix": False}
    fitted = fit(MCBCClassifier(**cheap | params), frame)
    assert fitted.summary.metrics["roc_auc"] == pytest.approx(0.5, abs=0.1)


def test_groups_stay_whole():
    random = np.random.default_rng(0)
    group = np.arange(3000) // 10
    frame = pd.DataFrame(random.normal(size=(300, 3))[group] + random.normal(0, 0.01, (3000, 3))).add_prefix("x")
    table = frame.assign(company=group, label=group % 6 == 0)
    leaky, honest = (
        fit(MCBCClassifier(**QUICK, **how), table) for how in ({"ignoreCols": ["company"]}, {"groupCol": "company"})
    )
    assert leaky.summary.metrics["roc_auc"] > 0.8
    assert honest.summary.metrics["roc_auc"] < 0.62


def test_training_goes_on_with_three_rare_rows_null_labels_and_clusters_that_vanish():
    frame = gaussian(1000, 0.003, shift=5).assign(label=lambda f: f.label.where((f.x3 < 1) | (f.label == 1)))
    table = frame
    fitted = fit(
        MCBCClassifier(k=60, thinRows=100, mix=False, xgboostParams={"n_estimators": 5, "min_child_weight": 0}), table
    )
    found = scored(fitted, table).dropna()
    assert fitted.summary.unlabelled_rows == frame.label.isna().sum() > 100
    assert roc_auc_score(found.label, found.positiveProbability) > 0.9


def test_a_monotone_constraint_needs_one_cluster_and_then_holds():
    frame = gaussian(2000).assign(x1=lambda f: f.x0 + 0.1 * f.x1)
    table, params = frame, {"monotone_constraints": {"x0": -1}}
    with pytest.raises(UsageError, match="k=1"):
        fit(MCBCClassifier(xgboostParams=params), table)
    rising = numbered(pd.DataFrame({"x0": np.linspace(-3, 5, 50), "x1": 1.0, "x2": 0.0, "x3": 0.0}))
    assert (np.diff(scores(fit(MCBCClassifier(xgboostParams=params, k=1), table), rising)) <= 0).all()


@pytest.mark.parametrize(("params", "message"), [({"max_dept": 3}, "'max_depth'"), ({"max_depth": -4}, "refuses")])
def test_a_wrong_xgboost_setting_is_named(params, message):
    with pytest.raises(UsageError, match=message):
        fit(MCBCClassifier(xgboostParams=params, k=2), gaussian(300))


@pytest.mark.parametrize("method", [name for name in SAMPLERS if SAMPLERS[name](Config()).adds_rows])
def test_probabilities_are_near_the_true_rate_after_any_over_sampler(method):
    settings, config = MCBCClassifier()._settings(), Config(num_folds=2)
    source, fresh = source_of(gaussian(6000, 0.01, shift=2), settings), gaussian(10_000, 0.01, shift=2, seed=1)
    recipe = Recipe(Candidate(method, SAMPLERS[method](config), Boosting(config)))
    found = scores(model_of(source, fit_recipes(source.data, [recipe], config, Engine())[0], config), fresh)
    assert found.mean() == pytest.approx(0.01, rel=0.35)
    assert roc_auc_score(fresh.label, found) > 0.9
