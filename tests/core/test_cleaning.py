"""The samplers that choose rows by their neighbours, against imbalanced-learn and cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from imblearn import under_sampling as theirs

from mcbc_spark import EditedNearestNeighbours, NearMiss, TomekLinks, UsageError
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.samplers.allocation import lowest
from mcbc_spark.core.samplers.neighborhoods import APPROXIMATE
from tests.sampled import kept
from tests.tables import gaussian, numbered

ENN = EditedNearestNeighbours
PAIRS = {
    "tomek": (TomekLinks, {}, theirs.TomekLinks()),
    "enn": (ENN, {}, theirs.EditedNearestNeighbours()),
    "enn mode": (ENN, {"kindSel": "mode"}, theirs.EditedNearestNeighbours(kind_sel="mode")),
    "enn even mode": (
        ENN,
        {"kindSel": "mode", "numNeighbors": 4},
        theirs.EditedNearestNeighbours(kind_sel="mode", n_neighbors=4),
    ),
    "enn repeated": (ENN, {"maxIter": 100}, theirs.RepeatedEditedNearestNeighbours()),
    "enn twice": (ENN, {"maxIter": 2}, theirs.RepeatedEditedNearestNeighbours(max_iter=2)),
    "near miss": (NearMiss, {}, theirs.NearMiss()),
    "near miss of one": (NearMiss, {"numNeighbors": 1}, theirs.NearMiss(n_neighbors=1)),
    "near miss counts": (NearMiss, {"counts": {0: 200}}, theirs.NearMiss(sampling_strategy={0: 200})),
    **{
        f"{kind.__name__} {which}": (
            kind,
            {"cleanClasses": which},
            getattr(theirs, kind.__name__)(sampling_strategy=which),
        )
        for kind in (TomekLinks, ENN)
        for which in ("all", "majority", "not majority")
    },
}


def their_rows(sampler, frame):
    sampler.fit_resample(frame.filter(like="x").to_numpy(), frame.label.to_numpy())
    return sorted(sampler.sample_indices_)


def line(common, rare):
    return numbered(pd.DataFrame({"x": np.r_[common, rare] * 1.0, "label": [0] * len(common) + [1] * len(rare)}))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("kind", "params", "peer"), PAIRS.values(), ids=PAIRS)
def test_the_rows_are_those_that_imbalanced_learn_keeps(kind, params, peer, classes):
    frame = numbered(gaussian(900, 0.1, shift=2)).assign(x3=lambda f: 3 * f.x3 + 100)
    frame.loc[(frame.x2 + frame.row % 3 > 2) & (frame.label == 0) & (classes == 3), "label"] = 2
    rows = kept(sampler := kind(standardize=False, **params), frame)
    assert rows.row.tolist() == their_rows(peer, frame)
    assert len(rows) < len(frame)
    assert sampler.summary.after == rows.label.astype(str).value_counts().to_dict()


@pytest.mark.parametrize(
    "name", ["tomek", "enn", "enn mode", "enn repeated", "EditedNearestNeighbours all", "near miss"]
)
def test_an_index_that_is_searched_whole_gives_the_exact_rows(name):
    (kind, params, peer), frame = PAIRS[name], numbered(gaussian(2500, 0.03, shift=2))
    sampler = kind(standardize=False, exactRows=100 if kind is ENN else 0, neighborRecall=1, numProbes=1, **params)
    assert kept(sampler, frame).row.tolist() == their_rows(peer, frame)
    assert APPROXIMATE not in sampler.summary.notes


def test_probes_are_added_until_the_removed_rows_agree():
    frame = numbered(gaussian(6000, 0.1, columns=16))
    removed = set(frame.row) - set(their_rows(theirs.EditedNearestNeighbours(), frame))

    def agreement(**params):
        ours = set(frame.row) - set(
            kept(sampler := ENN(standardize=False, exactRows=0, numProbes=2, **params), frame).row
        )
        assert APPROXIMATE in sampler.summary.notes
        return len(ours & removed) / len(ours | removed)

    assert agreement(neighborRecall=0) < 0.9
    assert agreement() > 0.98


@pytest.mark.parametrize("kind", [TomekLinks, ENN, NearMiss])
def test_standardised_distances_ignore_the_units(kind):
    frame = numbered(gaussian(500, 0.1))
    stretched = frame.assign(x3=frame.x3 * 1024)
    assert kept(kind(), frame).row.equals(kept(kind(), stretched).row)
    assert not kept(kind(), frame).row.equals(kept(kind(standardize=False), stretched).row)


def test_a_link_needs_both_rows_to_be_each_others_nearest():
    # 10 and 11 are a link. 20 is nearest to 23, but is itself nearer to 19. 30 has a copy.
    frame = line([0, 1, 10, 19, 20, 30, 30], [11, 23, 31])
    assert kept(TomekLinks(), frame).x.tolist() == [0, 1, 19, 20, 30, 30, 11, 23, 31]
    assert kept(TomekLinks(cleanClasses="all"), frame).x.tolist() == [0, 1, 19, 20, 30, 30, 23, 31]


@pytest.mark.parametrize("kind", [TomekLinks, ENN])
def test_a_rare_row_among_many_equal_common_rows_removes_none(kind):
    frame = line([5] * 50 + [6] * 50, [5, 6, 40, 41])
    assert len(kept(sampler := kind(), frame)) == len(frame)
    assert any("none was removed" in note for note in sampler.summary.notes)


def test_a_category_counts_in_the_distance():
    frame = line([0, 0.1, 0.2, 0.3, 9], [0.11, 9.1]).assign(shop=list("aaaaaba"))
    frame = numbered(pd.concat([frame.assign(x=frame.x + 100 * at) for at in range(5)]))
    assert set(frame.x) - set(kept(TomekLinks(standardize=False), frame).x) == {9, 109, 209, 309, 409}


def test_a_class_that_is_cleaned_away_is_reported():
    rows = kept(sampler := ENN(cleanClasses="all"), line(np.arange(40), [10.4, 30.4]))
    assert set(rows.label) == {0}
    assert sampler.summary.after["1"] == 0
    assert "Cleaning removed every row of '1'." in sampler.summary.notes


def test_near_miss_ranks_by_the_mean_distance_to_the_rare_rows_that_there_are():
    rows = kept(sampler := NearMiss(counts={0: 3}), line([-9, -3, 4, 7, 12, 20], [0, 10]))
    assert rows.x.tolist() == [4, 7, 12, 0, 10]
    assert any("2 neighbours" in note for note in sampler.summary.notes)


@pytest.mark.parametrize("count", [1, 7, 500, 999, 1000])
def test_the_lowest_scores_are_found_among_ties(count):
    scores = np.random.default_rng(0).exponential(size=1000).round(1) * (1 + 1e-5 * (np.arange(1000) % 3))
    found = lowest(LocalRows(Batch(key=np.arange(1000), score=scores)), count).collect()
    assert sorted(found.score) == sorted(scores)[:count]
    assert len(set(found.key)) == found["count"].sum() == count


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ENN(kindSel="most"), "Choose from: all, mode"),
        (lambda: ENN(maxIter=0), "at least 1"),
        (lambda: TomekLinks(cleanClasses="rare"), "not minority"),
        (lambda: TomekLinks(ratio=0.5), "no Param 'ratio'"),
        (lambda: kept(ENN(numNeighbors=9), line([1, 2, 3], [4, 5])), "among 5 rows"),
        (lambda: kept(NearMiss(counts={0: 9}), line([1, 2, 3], [4, 5])), "at most"),
    ],
)
def test_a_wrong_setting_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()
