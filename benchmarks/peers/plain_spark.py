"""MCBC-SMOTE and SMOTE from Spark ML's own parts."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.clustering import KMeans, KMeansModel
from pyspark.ml.feature import BucketedRandomProjectionLSH, StandardScaler, VectorAssembler, VectorSlicer
from pyspark.ml.stat import Correlation
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from xgboost.spark import SparkXGBClassifier, SparkXGBClassifierModel

from benchmarks.machine import CORES
from benchmarks.peers.elbow import elbow_of
from benchmarks.shapes import LABEL
from benchmarks.stopwatch import Stopwatch

_NEIGHBOURS = 5
# Buckets narrow as the rare rows grow, which keeps each row's candidates few.
_BUCKET_LENGTH_TIMES_ROWS = 2000


def recipe(table: DataFrame, output: Path, watch: Stopwatch) -> PipelineModel:
    """Fitting is the phases "resample" and "train". Resampling to Parquet is "resample" and "write"."""
    with watch.phase("resample"):
        scaler = _fit_scaler(table)
        scaled = scaler.transform(table).select("scaled", LABEL).cache()
        correlations = Correlation.corr(scaled, "scaled").collect()[0][0].toArray()
        redundant = np.triu(abs(correlations) > 0.9, 1).any(axis=0)
        pruner = VectorSlicer(inputCol="scaled", outputCol="features", indices=np.flatnonzero(~redundant).tolist())
        encoder = PipelineModel([*scaler.stages, pruner])

        majority = pruner.transform(scaled.where(F.col(LABEL) == 0)).select("features").cache()
        clusters = _elbow(majority)
        k = clusters.getK()
        rare = encoder.transform(table.where(F.col(LABEL) == 1)).cache()
        wanted = max(0, round(majority.count() / k) - rare.count())
        synthetic = lsh_smote(rare, "features", _features(table), wanted).cache()
        synthetic.count()

    with watch.phase("train"):
        minority = rare.select("features").union(encoder.transform(synthetic).select("features"))
        training = clusters.transform(majority).union(minority.withColumn("cluster", F.lit(k)))
        booster = _xgboost(label_col="cluster").fit(training)

    with watch.phase("write"):
        real = clusters.transform(encoder.transform(table))
        relabelled = real.select(*table.columns, F.when(F.col(LABEL) == 1, k).otherwise(real.cluster).alias("cluster"))
        relabelled.unionByName(synthetic.withColumn("cluster", F.lit(k))).write.parquet(str(output))
    return PipelineModel([*encoder.stages, booster])


def smote_to_parquet(table: DataFrame, output: Path) -> None:
    rare = _fit_scaler(table).transform(table.where(F.col(LABEL) == 1)).cache()
    synthetic = lsh_smote(rare, "scaled", _features(table), table.count() - 2 * rare.count())
    table.unionByName(synthetic).write.parquet(str(output))


def lsh_smote(rare: DataFrame, vector: str, columns: list[str], wanted: int) -> DataFrame:
    """Only ids and vectors go through the self-join, and no Python runs in the tasks."""
    rare = rare.repartition(2 * CORES).withColumn("id", F.monotonically_increasing_id()).cache()
    pairs = lsh_neighbours(rare.select("id", vector), vector).cache()
    each, extra = divmod(wanted, pairs.count())
    gets_extra = F.row_number().over(Window.orderBy(F.hash("a", "b"))) <= extra
    seeds = pairs.withColumn("copies", each + gets_extra.cast("int")).repartition(2 * CORES)
    first, second = (F.broadcast(rare.select("id", *columns).alias(name)) for name in ("first", "second"))
    segments = seeds.join(first, F.col("a") == F.col("first.id")).join(second, F.col("b") == F.col("second.id"))
    rows = segments.select("*", F.explode(F.array_repeat(F.lit(0), F.col("copies")))).withColumn("w", F.rand(0))
    ends = {name: (F.col(f"first.{name}"), F.col(f"second.{name}")) for name in columns}
    values = [(a + F.col("w") * (b - a)).alias(name) for name, (a, b) in ends.items()]
    return rows.select(*values, F.lit(1).alias(LABEL))


def lsh_neighbours(points: DataFrame, vector: str) -> DataFrame:
    """Each `id` as `a`, beside each of its nearest others as `b`."""
    length = _BUCKET_LENGTH_TIMES_ROWS / points.count()
    hasher = BucketedRandomProjectionLSH(inputCol=vector, bucketLength=length, numHashTables=3, seed=0)
    joined = hasher.fit(points).approxSimilarityJoin(points, points, float("inf"))
    pairs = joined.select(F.col("datasetA.id").alias("a"), F.col("datasetB.id").alias("b"), "distCol")
    rank = F.row_number().over(Window.partitionBy("a").orderBy("distCol"))
    return pairs.where("a != b").withColumn("rank", rank).where(F.col("rank") <= _NEIGHBOURS).select("a", "b")


def fit_booster(table: DataFrame, trees: int) -> SparkXGBClassifierModel:
    return _xgboost(label_col=LABEL, n_estimators=trees).fit(_with_array(table))


def score_with_booster(booster: SparkXGBClassifierModel, table: DataFrame) -> DataFrame:
    return booster.transform(_with_array(table)).drop("features")


def score_with_recipe(model: PipelineModel, table: DataFrame) -> DataFrame:
    return model.transform(table).drop("assembled", "scaled", "features")


def _xgboost(**settings: Any) -> SparkXGBClassifier:
    logging.getLogger("XGBoost-PySpark").setLevel(logging.WARNING)
    return SparkXGBClassifier(num_workers=CORES, verbose=False, **settings)


def _features(table: DataFrame) -> list[str]:
    return [name for name in table.columns if name != LABEL]


def _with_array(table: DataFrame) -> DataFrame:
    # xgboost.spark would turn a vector into an array anyway.
    return table.withColumn("features", F.array(*_features(table)).cast("array<float>"))


def _fit_scaler(table: DataFrame) -> PipelineModel:
    assembler = VectorAssembler(inputCols=_features(table), outputCol="assembled")
    scaler = StandardScaler(inputCol="assembled", outputCol="scaled", withMean=True)
    return Pipeline(stages=[assembler, scaler]).fit(table)


def _elbow(majority: DataFrame) -> KMeansModel:
    models = {k: KMeans(k=k, predictionCol="cluster", seed=0).fit(majority) for k in range(2, 11)}
    return models[elbow_of({k: model.summary.trainingCost for k, model in models.items()})]
