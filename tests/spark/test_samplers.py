"""The table that a sampler gives back. One sampler stands for each way of making it."""

import datetime
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import OneHotEncoder, VectorAssembler
from pyspark.sql import functions as F
from sklearn.neighbors import NearestNeighbors

from mcbc_spark import MCBCSMOTE, SMOTE, MCBCClassifier, RandomOverSampler, RandomUnderSampler, UsageError, compare
from mcbc_spark.core import limits
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from tests.tables import blobs, gaps, gaussian, numbered, sorted_rows

KINDS = {name: SAMPLER_STAGES[name] for name in ("undersample", "oversample", "smote", "mcbc")}
OVER = {name: kind for name, kind in KINDS.items() if kind is not RandomUnderSampler}
FRAME = numbered(gaussian(2000, 0.05))
BIG = 2**60


def each(samplers):
    return pytest.mark.parametrize("kind", samplers.values(), ids=samplers.keys())


def expected_counts(sampler, common, rare):
    if isinstance(sampler, MCBCSMOTE):
        return [common, max(rare, round(common / sampler.summary.elbow.k))]
    return [rare, rare] if isinstance(sampler, RandomUnderSampler) else [common, common]


@pytest.fixture(scope="module")
def mixed(spark):
    """Every awkward type and name at once. The rare label is 0, and some rows have none."""
    random = np.random.default_rng(0)
    rows = [
        (
            BIG + i,
            None if i % 100 == 1 else int(i % 10 > 0),
            random.choice([None, float("nan"), *random.normal(i % 10 == 0, 1, 8).tolist()]),
            int(random.integers(6)),
            float(random.integers(2)),
            Decimal(int(random.integers(10_000))) / 100,
            datetime.date(2024, 1, 1) + datetime.timedelta(int(random.integers(300))),
            datetime.datetime(9999 if i == 10 else 2024, 3, 1, i % 24),
            random.choice([None, "<script>", "=1+1", "c"]),
            bool(random.integers(2)),
            BIG + int(random.integers(50)),
            [float(random.normal()), None],
            float(random.uniform(1, 5)),
            f"g{i % 37}",
            f"note {i}",
        )
        for i in range(600)
    ]
    schema = (
        "id long, label int, `a.b` double, children short, `x``y` double, `[K] <5` decimal(8,2), day date, "
        "at timestamp, prediction string, flag boolean, huge long, features array<float>, w double, "
        "team string, note string"
    )
    table = spark.createDataFrame(rows, schema).coalesce(1).cache()
    yield table
    table.unpersist()


@each(KINDS)
def test_a_mixed_table_comes_back_with_valid_rows(mixed, kind):
    sampler = kind(idCol="id", weightCol="w", groupCol="team", ignoreCols=["note"])
    result = sampler.fitResample(mixed)
    added = ["synthetic", *["mcbc_class"] * (kind is MCBCSMOTE), "parent_a", "parent_b"]
    assert result.columns == mixed.columns + added
    assert result.dtypes[: len(mixed.columns)] == mixed.dtypes
    rows, original = result.collect(), {row.id: row for row in mixed.collect()}
    counts = Counter(row.label for row in rows)
    assert [counts[1], counts[0]] == expected_counts(sampler, 534, 60) == list(sampler.summary.after.values())
    assert counts[None] == sampler.summary.unlabelled_rows == 6
    assert "w" not in sampler.summary.columns.used

    real = [row for row in rows if not row.synthetic]
    assert all(repr(row[: len(mixed.columns)]) == repr(tuple(original[row.id])) for row in real)
    assert len({row.id for row in real}) == len(real) == (126 if kind is RandomUnderSampler else 600)
    for row in (row for row in rows if row.synthetic):
        a, b = original[row.parent_a], original[row.parent_b]
        note = a.note if kind is RandomOverSampler else None
        assert (row.id, row.note, row.label, row.team, a.label, b.label) == (None, note, 0, a.team, 0, 0)
        assert (a.id == b.id) == (kind is RandomOverSampler)
        for name in ("children", "x`y", "[K] <5", "day", "huge", "w"):
            assert min(a[name], b[name]) <= row[name] <= max(a[name], b[name])
        for name in ("prediction", "flag", "at", "x`y"):
            assert row[name] in (a[name], b[name])
        assert pd.notna(row["a.b"]) or pd.isna(a["a.b"]) or pd.isna(b["a.b"])
        assert row.features[0] is not None
        assert row.features[1] is None


@each(KINDS)
def test_order_partitions_and_reevaluation_change_nothing(spark, kind):
    frame = numbered(pd.concat([gaussian(400, 0.1)] * 2))
    first = kind(ignoreCols=["row"]).fitResample(spark.createDataFrame(frame).coalesce(1))
    shuffled = spark.createDataFrame(frame.sample(frac=1, random_state=1)).repartition(37 if kind is MCBCSMOTE else 3)
    assert sorted_rows(first) == sorted_rows(first) == sorted_rows(kind(ignoreCols=["row"]).fitResample(shuffled))


@each(KINDS)
def test_identical_rare_rows_give_the_exact_count_and_no_nan(spark, kind):
    frame = gaussian(840, 40 / 840).assign(label=lambda f: f.label == 1)
    frame.loc[frame.label, ["x0", "x1", "x2", "x3"]] = 2.5
    sampler = kind()
    result = sampler.fitResample(spark.createDataFrame(frame)).toPandas()
    assert np.bincount(result.label).tolist() == expected_counts(sampler, 800, 40)
    assert (result[result.label][["x0", "x1", "x2", "x3"]] == 2.5).all(axis=None)


@each(OVER)
def test_only_the_vector_is_used_and_its_blocks_stay_one_hot(spark, kind):
    frame = numbered(gaussian(500, 0.08)).assign(first=lambda f: f.row % 3, second=lambda f: f.row % 4)
    encoder = OneHotEncoder(inputCols=["first", "second"], outputCols=["hot1", "hot2"], dropLast=False)
    assembler = VectorAssembler(inputCols=["x0", "hot1", "hot2", "x1"], outputCol="features")
    table = spark.createDataFrame(frame)
    table = assembler.transform(encoder.fit(table).transform(table))
    sampler = kind(**({} if kind is RandomOverSampler else {"perFeatureRate": 0.5}))
    result = sampler.fitResample(table)
    made = result.where("synthetic").collect()
    vectors = np.array([row.features.toArray() for row in made])
    assert list(sampler.summary.columns.used) == ["features"]
    assert result.schema["features"].metadata == table.schema["features"].metadata
    assert ({(row.row, row.x0, row.hot1) for row in made} == {(None, None, None)}) == (kind is not RandomOverSampler)
    for block in (vectors[:, 1:4], vectors[:, 4:8]):
        assert (np.sort(block, axis=1)[:, -2:] == [0, 1]).all()


@pytest.fixture(scope="module")
def many_levels(spark):
    return spark.range(140_000).selectExpr(
        "id", "concat('level ', id % 70000) level", "sin(id) + int(id % 701 = 0) x", "int(id % 701 = 0) label"
    )


@each(OVER)
def test_a_synthetic_row_takes_one_of_seventy_thousand_levels_from_a_parent(many_levels, kind):
    sampler = kind(idCol="id", **({"k": 50} if kind is MCBCSMOTE else {"ratio": 0.01}))
    made = sampler.fitResample(many_levels).where("synthetic").select("level", "parent_a", "parent_b").collect()
    assert len(made) > 1000
    assert all(level in (f"level {a % 70_000}", f"level {b % 70_000}") for level, a, b in made)


@each(KINDS)
def test_a_table_of_fifty_distinct_rows_keeps_its_proportions(spark, kind):
    table = spark.range(200_000).selectExpr("double(id % 50) x", "int(id % 50 < 5) label")
    sampler = kind()
    result = sampler.fitResample(table).groupBy("label", F.col("x").cast("int").alias("x")).count().toPandas()
    assert result.groupby("label")["count"].sum().tolist() == expected_counts(sampler, 180_000, 20_000)
    common = result[result.label == 0]["count"]
    assert common.to_numpy() == pytest.approx(np.full(45, common.mean()), rel=0.2)


@each({name: kind for name, kind in KINDS.items() if kind is not MCBCSMOTE})
def test_ratios_and_counts_are_exact_for_three_classes(spark, kind):
    frame = gaussian(700, 0.1)
    table = spark.createDataFrame(
        frame.assign(label=np.where(np.arange(700) < 150, "b", np.where(frame.label, "c", "a")))
    )
    before = Counter(row.label for row in table.collect())
    under = kind is RandomUnderSampler
    by_ratio = (
        {"a": 2 * before["c"], "b": min(150, 2 * before["c"])} if under else dict.fromkeys("bc", before["a"] // 2)
    )
    for params, changed in (
        ({"ratio": 0.5}, by_ratio),
        ({"counts": {"b": 77 if under else 333}}, {"b": 77 if under else 333}),
    ):
        assert dict(kind(**params).fitResample(table).groupBy("label").count().collect()) == {**before, **changed}


@each(SAMPLER_STAGES)
def test_misuse_is_refused_with_the_way_out(spark, kind):
    table = spark.createDataFrame(gaussian(100, 0.1))
    with pytest.raises(UsageError, match="ResampledClassifier"):
        Pipeline(stages=[kind()]).fit(table)
    with pytest.raises(UsageError, match="syntheticCol"):
        kind().fitResample(table.withColumnRenamed("x3", "Synthetic"))


def test_a_resampled_table_is_refused_for_training(spark, tmp_path):
    RandomOverSampler(syntheticCol="made").fitResample(spark.createDataFrame(gaussian(100))).write.parquet(
        str(tmp_path / "t")
    )
    table = spark.read.parquet(str(tmp_path / "t"))
    for call in (MCBCClassifier().fit, compare):
        with pytest.raises(UsageError, match="ResampledClassifier"):
            call(table)


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=pytest.mark.slow)])
def test_the_paper_preset_ends_at_the_cap_on_segments_within_one_cluster(spark, engine):
    frame = numbered(blobs())
    sampler = MCBCSMOTE(preset="paper", idCol="row", engine=engine, pValueThreshold=1, maxK=7)
    result = sampler.fitResample(spark.createDataFrame(frame)).toPandas()
    spark.catalog.clearCache()
    assert (sampler.summary.elbow.k, sampler.summary.engine) == (5, engine)
    assert result.mcbc_class.value_counts().to_dict() == dict.fromkeys(range(6), 300)
    made = result[result.synthetic]
    w = gaps(made, frame)
    assert w[:, 0] == pytest.approx(w[:, 1], abs=1e-6)
    assert 0 <= w.min() <= w.max() <= 1
    assert (made.parent_a % 5 == made.parent_b % 5).all()
    rare = frame[frame.label == 1]
    scaled = rare[["x0", "x1"]] / frame[["x0", "x1"]].std()
    nearest = rare.row.to_numpy()[NearestNeighbors(n_neighbors=6).fit(scaled).kneighbors(scaled)[1]]
    assert set(zip(made.parent_a, made.parent_b, strict=True)) <= {(row[0], b) for row in nearest for b in row[1:]}


def test_long_texts_count_towards_what_may_come_to_the_driver(spark, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DRIVER_BYTES", 10**6)
    table = spark.createDataFrame(FRAME.assign(essay=np.resize(["a" * 1000, "b" * 1000], 2000)))
    SMOTE(ignoreCols=["essay"]).fitResample(table)
    with pytest.raises(UsageError, match="sampleRows"):
        SMOTE().fitResample(table)


@pytest.mark.parametrize("method", ["smote", "adasyn", "undersample"])
@pytest.mark.slow
def test_rows_that_fit_on_no_machine_give_the_same_result(spark, monkeypatch, method):
    table = spark.createDataFrame(FRAME.head(600))
    params = {"idCol": "row"} | ({} if method == "undersample" else {"numProbes": 100})
    expected = sorted_rows(SAMPLER_STAGES[method](**params).fitResample(table))
    monkeypatch.setattr(limits, "BROADCAST_BYTES", 0)
    monkeypatch.setattr(limits, "GROUP_BYTES", 2**15 if method == "adasyn" else 2**16)
    assert sorted_rows(SAMPLER_STAGES[method](**params, engine="spark").fitResample(table)) == expected
    spark.catalog.clearCache()
