"""Samplers in a row, the negative sampler, and the two over-samplers that cluster in their own ways."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn import under_sampling as theirs

from mcbc_spark import (
    ADASYN,
    CURESMOTE,
    MCBCSMOTE,
    SMOTE,
    SMOTEENN,
    EditedNearestNeighbours,
    NearMiss,
    NegativeSampler,
    RandomUnderSampler,
    SamplerChain,
    SmallClusterSMOTE,
    SMOTETomek,
    TomekLinks,
    UsageError,
)
from mcbc_spark.core.samplers.cure import cure
from tests.in_process import compare, resampled
from tests.sampled import kept
from tests.tables import gaussian, numbered

FRAME = numbered(gaussian(800, 0.1))
QUICK = {"folds": 2, "numFolds": 2, "xgboostParams": {"n_estimators": 3}}


def points(*frames):
    return sorted(map(tuple, pd.concat(frames).filter(regex="^x|label").sort_index(axis=1).to_numpy()))


@pytest.mark.parametrize(
    ("kind", "peer"), [(SMOTETomek, theirs.TomekLinks), (SMOTEENN, theirs.EditedNearestNeighbours)]
)
def test_a_combination_is_imbalanced_learns_cleaning_of_our_smote(kind, peer):
    params = {"standardize": False, "ratio": 0.8, "numNeighbors": 4}
    grown = pd.concat([FRAME, resampled(SMOTE(**params), FRAME)[0]])[["x0", "x1", "x2", "x3", "label"]]
    values, labels = peer(sampling_strategy="all").fit_resample(grown.drop(columns="label"), grown.label.to_numpy())
    real, made = kept(sampler := kind(**params), FRAME), resampled(kind(**params), FRAME)[0]
    assert points(real, made) == points(values.assign(label=labels))
    assert len(real) < len(FRAME)
    assert len(made) == sampler.summary.synthetic_rows < len(grown) - len(FRAME)


def test_each_step_sees_what_the_one_before_it_left():
    raw = {"standardize": False}
    chain = SamplerChain([EditedNearestNeighbours(**raw), TomekLinks(cleanClasses="all", **raw), NearMiss(**raw)])
    rows = FRAME
    for step in (theirs.EditedNearestNeighbours(), theirs.TomekLinks(sampling_strategy="all"), theirs.NearMiss()):
        step.fit_resample(rows.filter(like="x"), rows.label)
        rows = rows.iloc[step.sample_indices_]
    assert kept(chain, FRAME).row.tolist() == sorted(rows.row)


def test_a_removed_row_is_no_parent_and_ratios_count_the_rows_that_are_left():
    cleaned = kept(TomekLinks(cleanClasses="all"), FRAME)
    chain = SamplerChain([TomekLinks(cleanClasses="all"), SMOTE()])
    made = resampled(chain, FRAME)[0]
    assert {*made.parent_a, *made.parent_b} == set(cleaned.row[cleaned.label == 1]) != set(FRAME.row[FRAME.label == 1])
    assert list(chain.summary.after.values()) == [(cleaned.label == 0).sum()] * 2


def test_synthetic_rows_can_be_under_sampled_too():
    chain = SamplerChain([SMOTE(), RandomUnderSampler(counts={0: 300, 1: 200})])
    real, made = kept(chain, FRAME), resampled(chain, FRAME)[0]
    assert pd.concat([real, made]).label.value_counts().to_dict() == {0: 300, 1: 200}
    assert 5 < real.label.sum() < 50
    assert chain.summary.method == "SMOTE + RandomUnderSampler"


def test_mcbc_keeps_its_own_settings_in_a_chain():
    kept(chain := SamplerChain([TomekLinks(), MCBCSMOTE(k=2)]), FRAME)
    assert (chain.summary.elbow.k, chain.summary.after["1"]) == (2, round(chain.summary.after["0"] / 2))


def test_a_chain_passes_a_grid_on_and_pickles():
    chain = SamplerChain([smote := SMOTE(seed=3), TomekLinks()])
    copied = pickle.loads(pickle.dumps(chain.copy({smote.ratio: 0.5})))
    assert (copied.samplers[0].getRatio(), smote.getRatio(), copied._resolved().getSeed()) == (0.5, 1, 3)


@pytest.mark.parametrize(
    ("samplers", "message"),
    [
        ([SMOTE(), ADASYN()], "SMOTE and ADASYN each add rows"),
        ([SMOTEENN(), SMOTE()], "each add rows"),
        ([SMOTE(seed=1), TomekLinks(seed=2)], "one seed"),
        ([], "no sampler"),
        (["smote"], "list of samplers"),
        (SMOTE(), "list of samplers"),
        ([NegativeSampler(counts={1: 5})], "keeps every rare row"),
    ],
)
def test_a_wrong_chain_is_refused(samplers, message):
    with pytest.raises(UsageError, match=message):
        kept(SamplerChain(samplers), FRAME)


def test_compare_takes_chains_and_a_samplers_own_params():
    methods = ["none", "smote+undersample", ["tomek", "near-miss"]]
    own = {"smote": {"ratio": 0.25}, "undersample": {"ratio": 0.5}}
    folds = compare(FRAME.drop(columns="row"), methods=methods, samplerParams=own, **QUICK).folds
    shares = folds.groupby("method").minority_share.mean().to_dict()
    assert shares == pytest.approx({"none": 0.1, "smote+undersample": 1 / 3, "tomek+near-miss": 0.5}, abs=0.01)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"methods": ["smote+none"]}, "Unknown method 'none'"),
        ({"samplerParams": {"enn": {"maxIter": 2}}}, "among the methods"),
        ({"samplerParams": {"smote": {"ration": 1}}}, "nearest name is 'ratio'"),
        ({"samplerParams": {"smote": {"standardize": False}}}, "Drop standardize"),
        ({"samplerParams": {"smote": {"seed": 1}}}, "Give them to compare"),
    ],
)
def test_compare_refuses_what_no_sampler_would_use(params, message):
    with pytest.raises(UsageError, match=message):
        compare(FRAME, **params)


def test_a_negative_sample_stands_for_the_majority_and_favours_what_looks_rare():
    frame = numbered(gaussian(20_000, 0.01, shift=2)).assign(w=lambda f: 1.0 + f.row % 3)
    rows = kept(NegativeSampler(ratio=0.1, weightCol="w"), frame)
    common, all_common = rows[rows.label == 0], frame[frame.label == 0]
    assert 1500 < len(common) < 2200
    assert rows.weight[rows.label == 1].tolist() == frame.w[frame.label == 1].tolist()
    assert common.weight.sum() == pytest.approx(all_common.w.sum(), rel=0.08)
    assert np.average(common.x0, weights=common.weight) == pytest.approx(0, abs=0.08)
    assert common.x0.mean() > 0.2


def test_a_small_majority_is_kept_whole():
    assert len(kept(sampler := NegativeSampler(), FRAME)) == len(FRAME)
    assert any("already small" in note for note in sampler.summary.notes)


def test_cure_parts_two_long_clusters_that_kmeans_would_cut_across_and_drops_an_outlier():
    along = np.random.default_rng(0).uniform(0, 20, 200)
    rows = np.r_[np.c_[along, 6.0 * (np.arange(200) % 2)], [[10, 90]]]
    clusters = cure(rows, 2, 10, 0.3)
    assert sorted(np.unique(rows[members, 1]).tolist() for members in clusters) == [[0], [6]]
    assert sum(map(len, clusters)) > 170


def test_cure_smote_runs_from_the_edge_of_a_cluster_to_its_centre():
    x = np.r_[np.arange(1000) % 97, [0, 1, 2, 3, 4], [100, 101, 102], [5000]] * 1.0
    frame = numbered(pd.DataFrame({"x": x, "label": np.arange(len(x)) >= 1000}))
    made = resampled(CURESMOTE(numClusters=2, numRepresentatives=2, standardize=False), frame)[0]
    assert set(zip(x[made.parent_a], x[made.parent_b], strict=True)) == {(0, 2), (4, 2), (100, 101), (102, 101)}


def test_small_clusters_grow_by_what_they_lack_of_the_largest():
    random, sizes = np.random.default_rng(0), [600, 400, 100]
    frame = pd.DataFrame({"x": np.repeat([0, 50, 100], sizes) + random.normal(size=1100)})
    frame = numbered(frame.assign(label=np.arange(1100) % 10 == 0))
    made = resampled(SmallClusterSMOTE(numClusters=3, counts={True: 810}), frame)[0]
    assert (made.x / 50).round().value_counts().to_dict() == pytest.approx({1: 200, 2: 500}, abs=8)
