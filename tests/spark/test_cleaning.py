"""Tables from the samplers that remove or weight rows and from chains, and bagging."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn import under_sampling as theirs
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression
from sklearn.metrics import roc_auc_score

from mcbc_spark import (
    SMOTE,
    SMOTEENN,
    EditedNearestNeighbours,
    NearMiss,
    NegativeSampler,
    RandomOverSampler,
    RandomUnderSampler,
    ResampledClassificationModel,
    ResampledClassifier,
    SamplerChain,
    TomekLinks,
    UsageError,
)
from mcbc_spark.core import limits
from mcbc_spark.core.neighbors.joins import anti_join, semi_join
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.rows import SparkRows
from tests.tables import assembled, gaussian, numbered, scores, sorted_rows

FRAME = numbered(gaussian(600, 0.1))
RAW = {"idCol": "row", "standardize": False}


@pytest.fixture(scope="module")
def table(spark):
    return spark.createDataFrame(FRAME)


def test_cleaning_leaves_the_other_rows_as_they_were(spark):
    unlabelled = FRAME.head(5).assign(label=None, row=lambda f: f.row + 1000)
    frame = pd.concat([FRAME, unlabelled]).astype({"label": "Int64"}).rename(columns={"x0": "a.b"})
    result = EditedNearestNeighbours(**RAW).fitResample(spark.createDataFrame(frame)).toPandas()
    (peer := theirs.EditedNearestNeighbours()).fit_resample(FRAME.filter(like="x"), FRAME.label)
    assert sorted(result.row) == [*sorted(peer.sample_indices_), *unlabelled.row]
    assert result.sort_values("row")["a.b"].tolist() == frame.set_index("row")["a.b"][sorted(result.row)].tolist()


def test_a_chain_gives_a_mixed_table_its_own_types(spark):
    frame = FRAME.assign(shop=np.resize(["a", "b"], 600), items=FRAME.row % 5)
    chain = SamplerChain([TomekLinks(), SMOTEENN(ratio=0.5), RandomUnderSampler()], idCol="row")
    result = chain.fitResample(table := spark.createDataFrame(frame))
    rows = result.collect()
    assert result.dtypes[: len(table.columns)] == table.dtypes
    assert Counter(str(row.label) for row in rows) == chain.summary.after
    assert len(made := [row for row in rows if row.synthetic]) == chain.summary.synthetic_rows > 0
    assert all(row.shop in ("ab"[row.parent_a % 2], "ab"[row.parent_b % 2]) for row in made)


def test_copies_that_a_later_step_drops_are_not_in_the_table(table):
    chain = SamplerChain([RandomOverSampler(), RandomUnderSampler(counts={1: 200})], idCol="row")
    result = chain.fitResample(table).toPandas()
    copies = result[result.synthetic]
    assert (result.label.sum(), len(copies)) == (200, chain.summary.synthetic_rows)
    assert copies.x0.tolist() == FRAME.x0.to_numpy()[copies.parent_a.astype(int)].tolist()


def test_negative_sampling_adds_weights_or_multiplies_those_that_there_are(table):
    added = NegativeSampler(idCol="row", ratio=0.3).fitResample(table).toPandas()
    assert added.weight[added.label == 1].tolist() == [1.0] * 60
    assert len(added) < 300
    assert added.weight.sum() == pytest.approx(600, rel=0.25)

    weighted = table.selectExpr("*", "3 AS Weight")
    with pytest.raises(UsageError, match="name it as weightCol"):
        NegativeSampler().fitResample(weighted)
    sampler = NegativeSampler(idCol="row", ratio=0.3, weightCol="Weight")
    result = sampler.fitResample(weighted).toPandas()
    assert list(result) == [*weighted.columns, "synthetic", "parent_a", "parent_b"]
    assert result.Weight[result.label == 1].tolist() == [3.0] * 60
    assert result.Weight.sum() == pytest.approx(1800, rel=0.25)
    assert "'Weight' holds the new weights, as doubles." in sampler.summary.notes


@pytest.mark.slow
def test_the_spark_engine_gives_the_same_table(spark, table):
    chain = SamplerChain([NearMiss(ratio=0.2), SMOTEENN()], idCol="row")
    expected = sorted_rows(chain.fitResample(table))
    assert sorted_rows(chain.setEngine("spark").fitResample(table.repartition(2))) == expected
    spark.catalog.clearCache()


@pytest.mark.slow
def test_rows_too_many_to_broadcast_are_joined_by_a_shuffle(spark, monkeypatch):
    monkeypatch.setattr(limits, "BROADCAST_BYTES", 0)
    monkeypatch.setattr(limits, "GROUP_BYTES", 200)
    with ExecutionContext(spark) as context:
        rows, others = (SparkRows.of_frame(context, spark.range(1, n, 1, 1).toDF("key")) for n in (80, 3))
        assert anti_join(rows, others).collect().key.tolist() == list(range(3, 80))
        assert semi_join(rows, others.add("twice", lambda batch: 2 * batch.key)).collect()["twice"].tolist() == [2, 4]


@pytest.mark.slow
def test_bags_differ_and_their_mean_is_saved_with_its_chain(spark, tmp_path):
    training, fresh = assembled(spark, FRAME), assembled(spark, test := numbered(gaussian(1000, 0.1, seed=1)))
    estimator = ResampledClassifier(
        sampler=[TomekLinks(), RandomUnderSampler()], classifier=DecisionTreeClassifier(), calibrate=False, numBags=3
    )
    model = estimator.fit(training)
    vectors = fresh.orderBy("row").selectExpr("features AS _mcbc_features")
    each = [
        [row[0][1] for row in bag.transform(vectors).select(bag.getProbabilityCol()).collect()]
        for bag in model.classifierModel.stages
    ]
    assert len({tuple(one) for one in each}) == 3
    assert (found := scores(model, fresh)) == pytest.approx(np.mean(each, axis=0), abs=1e-5)
    assert roc_auc_score(test.label, found) > np.mean([roc_auc_score(test.label, one) for one in each])
    model.save(str(tmp_path / "model"))
    loaded = ResampledClassificationModel.load(str(tmp_path / "model"))
    assert scores(loaded, fresh).tolist() == found.tolist()
    assert [type(one) for one in loaded.getSampler().samplers] == [TomekLinks, RandomUnderSampler]


def test_a_grid_reaches_into_a_list_of_samplers_and_equal_bags_are_refused(spark):
    estimator = ResampledClassifier(sampler=[smote := SMOTE(), TomekLinks()], classifier=LogisticRegression())
    assert estimator.copy({smote.ratio: 0.2}).getSampler().samplers[0].getRatio() == 0.2
    with pytest.raises(UsageError, match="same rows in every bag"):
        estimator.fit(assembled(spark, FRAME), {estimator.sampler: [NearMiss()], estimator.numBags: 2})
