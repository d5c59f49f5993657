import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import (
    DecisionTreeClassifier,
    GBTClassifier,
    LinearSVC,
    LogisticRegression,
    MultilayerPerceptronClassifier,
    RandomForestClassifier,
)
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn.metrics import recall_score, roc_auc_score
from xgboost.spark import SparkXGBClassifier

from mcbc_spark import MCBCSMOTE, SMOTE, AveragePrecisionEvaluator, KNNClassifier, ResampledClassifier, UsageError
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from tests.tables import assembled, feature_names, gaussian, numbered, sorted_rows


@pytest.fixture(scope="module")
def training(spark):
    return assembled(spark, gaussian(6000, 0.01, shift=2))


@pytest.fixture(scope="module")
def fresh(spark):
    return assembled(spark, gaussian(10_000, 0.01, shift=2, seed=1))


def outputs(estimator, training, fresh):
    return estimator.fit(training).transform(fresh).select("label", "positiveProbability", "prediction").toPandas()


@pytest.mark.parametrize("method", ["undersample", "smote", "mcbc"])
@pytest.mark.slow
def test_probabilities_are_near_the_true_rate_after_sampling(training, fresh, method):
    estimator = ResampledClassifier(
        sampler=SAMPLER_STAGES[method](), classifier=LogisticRegression(maxIter=6), numFolds=2
    )
    found = outputs(estimator, training, fresh)
    assert len(found) == 10_000
    assert found.positiveProbability.mean() == pytest.approx(0.01, rel=0.35)
    assert roc_auc_score(found.label, found.positiveProbability) > 0.9


@pytest.mark.slow
def test_a_small_forest_has_useful_recall(training, fresh):
    found = outputs(
        ResampledClassifier(sampler=SMOTE(), classifier=RandomForestClassifier(numTrees=10, seed=0)), training, fresh
    )
    assert recall_score(found.label, found.prediction) > 0.3
    assert found.prediction.mean() < 0.04


def test_without_calibration_it_is_the_classifier_on_the_resampled_table(training, fresh):
    classifier = LogisticRegression(tol=1e-9)
    found = outputs(ResampledClassifier(sampler=SMOTE(), classifier=classifier, calibrate=False), training, fresh)
    plain = classifier.fit(SMOTE().fitResample(training)).transform(fresh).collect()
    assert found.positiveProbability.to_numpy() == pytest.approx([row.probability[1] for row in plain], abs=0.05)
    assert found.prediction.tolist() == (found.positiveProbability > 0.5).tolist()


@pytest.mark.parametrize(
    ("sampler", "make"),
    [
        (MCBCSMOTE(k=3), lambda: SparkXGBClassifier(label_col="y", features_col="v", n_estimators=10, verbose=False)),
        (MCBCSMOTE(k=3), lambda: KNNClassifier(labelCol="y", featuresCol="v")),
        (SMOTE(), lambda: LinearSVC(labelCol="y", featuresCol="v", maxIter=10)),
    ],
    ids=["xgboost", "knn", "svc"],
)
@pytest.mark.slow
def test_it_takes_the_classifiers_columns_maps_classes_back_and_saves(spark, tmp_path, sampler, make):
    frame = numbered(gaussian(1000, shift=3.5)).assign(y=lambda f: np.where(f.label, "fraud", "ok"))
    table = spark.createDataFrame(frame)
    stages = [
        VectorAssembler(inputCols=feature_names(frame), outputCol="v"),
        ResampledClassifier(sampler=sampler, classifier=make(), calibrate=False),
    ]
    model = Pipeline(stages=stages).fit(table)
    assert np.mean([row.prediction == row.y for row in model.transform(table).collect()]) > 0.97
    model.save(str(tmp_path / "model"))
    assert sorted_rows(PipelineModel.load(str(tmp_path / "model")).transform(table)) == sorted_rows(
        model.transform(table)
    )


def test_a_classifier_without_weights_gets_fewer_synthetic_rows_instead_of_lighter_ones(training):
    network = MultilayerPerceptronClassifier(layers=[4, 3], maxIter=3)
    model = ResampledClassifier(sampler=MCBCSMOTE(k=2), classifier=network, calibrate=False).fit(training)
    assert model.summary.synthetic_rows == 60


def test_three_classes_come_back_as_their_labels(spark):
    table = assembled(spark, gaussian(1000).assign(label=lambda f: np.digitize(f.x0, [-1.5, 1.2])))
    estimator = ResampledClassifier(sampler=SMOTE(), classifier=DecisionTreeClassifier(), calibrate=False)
    rows = estimator.fit(table).transform(table).collect()
    assert np.mean([row.prediction == row.label == np.argmax(row.probability.toArray()) for row in rows]) > 0.95


@pytest.mark.slow
def test_a_grid_reaches_the_sampler_and_the_classifier(training):
    sampler, classifier = SMOTE(), DecisionTreeClassifier()
    estimator = ResampledClassifier(sampler=sampler, classifier=classifier, calibrate=False)
    grid = ParamGridBuilder().addGrid(sampler.ratio, [0.2]).addGrid(classifier.maxDepth, [0, 4]).build()
    tuned = CrossValidator(
        estimator=Pipeline(stages=[estimator]),
        estimatorParamMaps=grid,
        evaluator=AveragePrecisionEvaluator(),
        numFolds=2,
        seed=0,
    ).fit(training)
    best = tuned.bestModel.stages[0]
    assert tuned.avgMetrics[0] == pytest.approx(0.01, abs=0.002)
    assert tuned.avgMetrics[1] > 0.1
    assert (best.classifierModel.getMaxDepth(), best.summary.synthetic_rows) == (4, 1188 - 60)
    assert sampler.getRatio() == 1


def test_an_unfitted_one_saves_with_what_it_wraps(spark, tmp_path):
    ResampledClassifier(sampler=SMOTE(ratio=0.3), classifier=LogisticRegression(maxIter=7)).save(str(tmp_path / "e"))
    loaded = ResampledClassifier.load(str(tmp_path / "e"))
    assert (loaded.getSampler().getRatio(), loaded.getClassifier().getMaxIter()) == (0.3, 7)


def test_a_binary_learner_under_mcbc_is_refused_with_the_way_out(training):
    with pytest.raises(UsageError, match="k=1"):
        ResampledClassifier(sampler=MCBCSMOTE(), classifier=GBTClassifier()).fit(training)
