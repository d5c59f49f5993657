"""Every Param takes effect, is refused, or is named in a warning."""

import numpy as np
import pytest
from pyspark.ml.classification import LinearSVC, LogisticRegression, RandomForestClassifier

from mcbc_spark import (
    MCBCSMOTE,
    SMOTE,
    AveragePrecisionEvaluator,
    KNNClassifier,
    MajorityClusterer,
    MCBCClassificationModel,
    MCBCClassifier,
    ResampledClassifier,
    TableEncoder,
    UsageError,
    compare,
)
from tests.tables import assembled, gaussian, numbered, scores, sorted_rows

FRAME = numbered(gaussian(1200, 0.1))
QUICK = {"ignoreCols": ["row"], "k": 2, "numFolds": 2, "xgboostParams": {"n_estimators": 10, "learning_rate": 0.5}}


@pytest.fixture(scope="module")
def table(spark):
    return spark.createDataFrame(FRAME)


@pytest.fixture(scope="module")
def estimator():
    return MCBCClassifier(targetPrecision=0.8, **QUICK)


@pytest.fixture(scope="module")
def model(estimator, table):
    return estimator.fit(table)


def flagged(scored):
    return scored.where("prediction = 1").count()


def test_an_objective_set_on_a_model_moves_its_threshold(estimator, model, table, tmp_path):
    wanted, before = model.withThreshold(targetRecall=0.97), model.threshold
    count = flagged(wanted.transform(table))
    assert count > 2 * flagged(model.transform(table))
    for owner in (model, estimator):
        assert flagged(model.transform(table, {owner.targetRecall: 0.97})) == count
    changed = model.copy().setTargetRecall(0.97)
    assert (changed.threshold, changed.getTargetPrecision(), model.threshold) == (wanted.threshold, None, before)
    assert (changed.summary.settings["targetRecall"], changed.summary.aim) == (0.97, "recall 0.97")
    changed.save(str(tmp_path / "model"))
    loaded = MCBCClassificationModel.load(str(tmp_path / "model"))
    assert loaded.setTargetRecall(None).threshold == model.withThreshold().threshold
    with pytest.raises(UsageError, match="k acts only in training"):
        loaded.setK(3)


def test_a_training_param_cannot_change_on_a_model(spark, model, table):
    vectors = assembled(spark, FRAME)
    for fitted, rows, name in ((model, table, "numFolds"), (KNNClassifier().fit(vectors), vectors, "numNeighbors")):
        with pytest.raises(UsageError, match=f"{name} acts only in training"):
            fitted.transform(rows, {fitted.getParam(name): 9})
        with pytest.raises(UsageError, match=f"{name} acts only in training"):
            fitted.set(fitted.getParam(name), 9)


def test_a_threshold_between_two_coarse_scores_gets_their_counts(spark):
    table = spark.range(900).selectExpr("id row", "id % 3 x", "int(id % 3 = 0 OR id % 30 = 1) label")
    model = MCBCClassifier(classifier="knn", k=1, mix=False, ignoreCols=["row"], numFolds=2).fit(table)
    points = model.operatingPoints
    first, second = points.threshold[1], points.threshold[2]
    top = 2 * points.threshold[0] - 1
    between = 2 * first - top  # the second highest score
    for threshold, step in ((top - 1e-9, 1), (between + 1e-9, 1), (between - 1e-9, 2), (second, 2), (top + 1e-9, 0)):
        metrics = model.withThreshold(threshold).summary.metrics
        assert (metrics["tp"], metrics["fp"]) == (points.tp[step], points.fp[step])


def test_after_a_search_the_settings_repeat_the_run_and_a_threshold_keeps_the_rows(table):
    settings = QUICK | {"k": None, "numNeighbors": 5, "maxK": 3, "search": True, "searchTrials": 2}
    model = MCBCClassifier(**settings).fit(table)
    assert model.withThreshold(model.threshold).summary.metrics == pytest.approx(model.summary.metrics)
    again = MCBCClassifier(**model.summary.settings)
    assert [again.isSet(name) for name in ("gapShape", "perFeatureRate", "syntheticWeight", "numNeighbors")] == [
        0,
        0,
        0,
        1,
    ]
    assert again.fit(table).summary.notes == model.summary.notes


def test_what_is_set_holds_under_the_paper_preset(table):
    def made(**params):
        return sorted_rows(MCBCSMOTE(preset="paper", k=2, ignoreCols=["row"], **params).fitResample(table))

    assert made(gapShape=5) != made() != made(perFeatureRate=0.5)
    plain, mixed = (MCBCClassifier(preset="paper", **QUICK, **more).fit(table) for more in ({}, {"mix": True}))
    assert (list(plain.summary.mix), list(mixed.summary.mix)) == (["mcbc"], ["mcbc", "none"])
    assert scores(MCBCClassifier(**plain.summary.settings).fit(table), table).tolist() == scores(plain, table).tolist()


@pytest.mark.parametrize(
    ("make", "rare", "cut"),
    [
        (lambda: LogisticRegression(threshold=0.9, maxIter=3), 1, 0.9),
        (lambda: LogisticRegression(threshold=0.9, maxIter=3), 0, 0.1),
        (lambda: RandomForestClassifier(numTrees=3).setThresholds([1, 3]), 1, 0.75),
        (lambda: LinearSVC(threshold=1.0, maxIter=3), 1, 1 / (1 + np.exp(-2))),
    ],
)
def test_the_wrapped_classifiers_threshold_decides(spark, make, rare, cut):
    vectors = assembled(spark, FRAME.assign(label=(FRAME.label == rare) * 1))
    model = ResampledClassifier(sampler=SMOTE(), classifier=make(), calibrate=False).fit(vectors)
    assert model.threshold == pytest.approx(cut)


def test_params_that_other_settings_leave_idle_are_named(table):
    idle = {
        "knnNeighbors": 3,
        "searchTrials": 5,
        "maxK": 4,
        "thinning": False,
        "thinRows": 500,
        "categoricalCols": "row",
    }
    warnings = MCBCClassifier(**QUICK, **idle, mix=False).fit(table).summary.warnings
    assert {warning.split()[0] for warning in warnings if "no effect" in warning} == idle.keys() - {"thinning"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table, model: compare(table, methods=[]), "methods cannot be"),
        (lambda table, model: MCBCClassifier(inputCols=[]), "inputCols cannot be"),
        (lambda table, model: MCBCClassifier(timeGap=3).fit(table), "needs a timeCol"),
        (lambda table, model: MCBCClassifier(xgboostParams={"n_estimators": 0}).fit(table), "n_estimators"),
        (lambda table, model: SMOTE(ratio=0.5, counts={1: 500}).fitResample(table), "either ratio"),
        (lambda table, model: MCBCClassifier(costs=[5, None]), "list of two costs"),
        (lambda table, model: model.withThreshold(costs=[5, "amount"]), "numeric features"),
        (lambda table, model: model.withThreshold("0.5"), "threshold from 0 to 1"),
        (lambda table, model: model.transform(table, {"targetRecall": 0.9}), "by Param"),
        (lambda table, model: MCBCClassifier().fit(FRAME), "not a pandas.DataFrame"),
        (lambda table, model: TableEncoder().fit(FRAME), "createDataFrame"),
        (lambda table, model: MajorityClusterer().fit(FRAME.to_numpy()), "not a numpy.ndarray"),
        (lambda table, model: SMOTE().fitResample(FRAME), "createDataFrame"),
        (lambda table, model: model.transform(FRAME), "createDataFrame"),
        (lambda table, model: compare(table, test=FRAME), "createDataFrame"),
        (lambda table, model: AveragePrecisionEvaluator().evaluate(FRAME), "createDataFrame"),
    ],
)
def test_a_mistake_is_a_usage_error(table, model, call, message):
    with pytest.raises(UsageError, match=message):
        call(table, model)


def test_the_order_of_the_columns_changes_no_score(estimator, model, table):
    reordered = estimator.fit(table.select(table.columns[::-1]))
    assert scores(reordered, table).tolist() == scores(model, table).tolist()


def test_the_summary_says_why_there_is_one_cluster(spark):
    table = spark.range(300).selectExpr("if(id < 30, id + 5, 1) x", "int(id < 30) label")
    for k, reason in ((None, "1, since the majority's rows are all alike"), (3, "too few distinct rows for 3")):
        (sampler := MCBCSMOTE(k=k)).fitResample(table)
        assert reason in str(sampler.summary)
