"""What every sampler promises."""

import numpy as np
import pandas as pd
import pytest

from mcbc_spark import (
    CURESMOTE,
    MCBCSMOTE,
    NearMiss,
    NegativeSampler,
    RandomOverSampler,
    RandomUnderSampler,
    UsageError,
)
from mcbc_spark.core.config import DEFAULT
from mcbc_spark.core.samplers import catalog
from mcbc_spark.params.samplers import SAMPLER_PARAMS, SamplerParams
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from tests.in_process import resampled
from tests.sampled import kept
from tests.tables import gaussian, numbered

OVER = {name: kind for name, kind in SAMPLER_STAGES.items() if catalog.SAMPLERS[name](DEFAULT).adds_rows}
MAKING = OVER | {name: SAMPLER_STAGES[name] for name in ("smote-tomek", "smote-enn")}
INTERPOLATING = {name: kind for name, kind in OVER.items() if kind is not RandomOverSampler}


def each(samplers):
    return pytest.mark.parametrize("kind", samplers.values(), ids=samplers.keys())


def busy(kind):
    """With settings at which it changes a small table."""
    return kind(ratio=0.5) if kind is NegativeSampler else kind()


def rows_wanted(sampler, common, rare):
    return max(0, round(common / (sampler.summary.elbow.k if isinstance(sampler, MCBCSMOTE) else 1)) - rare)


@each(MAKING)
def test_new_rows_lie_between_two_rare_parents(kind):
    random = np.random.default_rng(0)
    frame = numbered(gaussian(600, 0.1)).assign(
        children=random.integers(6, size=600), flag=random.integers(2, size=600)
    )
    frame.loc[random.random(600) < 0.2, "x3"] = np.nan
    made = resampled(sampler := kind(), frame)[0]
    a, b = (frame.iloc[made[parent]].reset_index(drop=True) for parent in ("parent_a", "parent_b"))
    assert len(made) == sampler.summary.synthetic_rows
    assert (len(made) == rows_wanted(sampler, 540, 60)) == (kind in OVER.values())
    assert set(made.label) == set(a.label) == set(b.label) == {1}
    assert ((a.row == b.row) == (kind is RandomOverSampler)).all()
    for name in ("x0", "children", "flag"):
        assert made[name].between(np.minimum(a[name], b[name]), np.maximum(a[name], b[name])).all()
    assert (made[["children", "flag"]] % 1 == 0).all(axis=None)
    assert (made.x3.notna() | a.x3.isna() | b.x3.isna()).all()


@each(SAMPLER_STAGES)
def test_the_order_of_the_rows_changes_nothing(kind):
    frame = numbered(pd.concat([gaussian(400, 0.1).round(1), gaussian(200, 0.1).round(1)] * 2).iloc[:-300])
    (first, real), (second, same) = (
        (resampled(busy(kind), one)[0].filter(like="x"), sorted(kept(busy(kind), one).filter(like="x").values.tolist()))
        for one in (frame, frame.sample(frac=1, random_state=1))
    )
    assert first.equals(second)
    assert real == same


@each(SAMPLER_STAGES)
def test_a_mixed_table_changes_as_the_summary_says(kind):
    frame = numbered(gaussian(600, 0.1)).assign(shop=lambda f: np.resize(["a", "b", None], 600), constant=1)
    frame.loc[frame.row % 7 == 0, "x3"] = np.nan
    real, made = kept(sampler := busy(kind), frame), resampled(busy(kind), frame)[0]
    assert real.row.is_unique
    assert sampler.summary.after != sampler.summary.before == {"0": 540, "1": 60}
    assert np.bincount(pd.concat([real, made]).label.astype(int)).tolist() == list(sampler.summary.after.values())
    assert len(made) == sampler.summary.synthetic_rows
    assert (len(real) == 600) == (kind in OVER.values())
    assert real.label.sum() == 60 or kind in MAKING.values()


@each({name: kind for name, kind in SAMPLER_STAGES.items() if kind not in OVER.values()})
def test_few_rare_rows_and_few_distinct_rows_leave_both_classes(kind):
    few_distinct = pd.DataFrame({"x": np.arange(3000) % 50.0}).assign(label=lambda f: (f.x < 5) * 1)
    for frame in (gaussian(1003, 3 / 1003), few_distinct):
        kept(sampler := busy(kind), numbered(frame))
        assert min(sampler.summary.after.values()) >= frame.label.sum()


@each({"undersample": RandomUnderSampler, "near-miss": NearMiss})
def test_an_under_sampler_keeps_the_exact_count_of_identical_rows(kind):
    frame = numbered(pd.DataFrame({"x": np.arange(2000) % 10.0}).assign(label=lambda f: (f.x < 1) * 1))
    assert kept(kind(ratio=0.4), frame).label.value_counts().to_dict() == {0: 500, 1: 200}


@each(INTERPOLATING)
def test_three_rare_rows_are_enough_and_one_is_not(kind):
    frame = gaussian(10_003, 3 / 10_003).assign(label=lambda f: np.where(f.label, "fraud", "ok"))
    made = resampled(sampler := kind(), numbered(frame))[0]
    assert made.label.tolist() == ["fraud"] * rows_wanted(sampler, 10_000, 3)
    assert kind is CURESMOTE or any("2 neighbours" in note for note in sampler.summary.notes)
    with pytest.raises(UsageError, match="has 1 row"):
        resampled(kind(), numbered(gaussian(200, 1 / 200)))


@each(OVER)
def test_identical_rare_rows_give_the_exact_count_and_no_nan(kind):
    frame = numbered(gaussian(840, 40 / 840))
    frame.loc[frame.label == 1, ["x0", "x1", "x2", "x3"]] = 2.5
    made = resampled(sampler := kind(), frame)[0]
    assert len(made) == rows_wanted(sampler, 800, 40)
    assert (made.filter(like="x") == 2.5).all(axis=None)


@each(INTERPOLATING)
def test_a_row_is_never_paired_with_its_own_copy(kind):
    frame = gaussian(600, 0.05)
    frame = numbered(pd.concat([frame, *[frame[frame.label == 1].head(5)] * 6]))
    made, x0 = resampled(kind(), frame)[0], frame.set_index("row").x0
    assert len(made) > 0
    assert (x0[made.parent_a].to_numpy() != x0[made.parent_b].to_numpy()).all()


@each(OVER)
def test_a_table_of_fifty_distinct_rows_gets_the_exact_count(kind):
    frame = numbered(pd.DataFrame({"x": np.arange(20_000) % 50.0}).assign(label=lambda f: f.x < 5))
    assert len(resampled(sampler := kind(), frame)[0]) == rows_wanted(sampler, 18_000, 2_000)


@each({name: kind for name, kind in OVER.items() if kind is not MCBCSMOTE})
def test_ratios_and_counts_are_exact_for_three_classes(kind):
    frame = numbered(gaussian(700, 0.1))
    frame["label"] = np.where(frame.row < 150, "b", np.where(frame.label, "c", "a"))
    before = frame.label.value_counts()
    for params, after in (
        ({"ratio": 0.5}, dict.fromkeys("bc", before["a"] // 2)),
        ({"counts": {"b": 333}}, {"b": 333}),
    ):
        made = resampled(kind(**params), frame)[0].label.value_counts()
        assert (made + before[made.index]).to_dict() == after


@pytest.mark.parametrize("method", SAMPLER_PARAMS)
def test_a_method_has_its_core_sampler_and_its_class_and_every_param_reaches_the_config(method):
    assert SAMPLER_STAGES.keys() == catalog.SAMPLERS.keys() == SAMPLER_PARAMS.keys()
    assert issubclass(SAMPLER_STAGES[method], SAMPLER_PARAMS[method])
    about_the_table = {*SamplerParams._declared(), "classCol", "outputWeightCol", "preset"}
    wanted = {one.field for name, one in SAMPLER_STAGES[method]._declared().items() if name not in about_the_table}
    assert wanted <= vars(DEFAULT).keys()
