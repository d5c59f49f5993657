"""A sampler's plan as a DataFrame. Real rows never leave the JVM."""

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType

from mcbc_spark.core import limits
from mcbc_spark.core.data.rows import Rows, union_of
from mcbc_spark.core.samplers.base import Plan, Removed
from mcbc_spark.core.samplers.synthesis import Synthetic
from mcbc_spark.errors import TableChanged
from mcbc_spark.spark.backend import SparkBackend
from mcbc_spark.spark.columns import column, private_name, repeated_rows
from mcbc_spark.spark.context import ExecutionContext, refusal
from mcbc_spark.spark.ml.scoring import with_cluster
from mcbc_spark.spark.ml.synthetic_rows import synthetic_frame
from mcbc_spark.spark.reading.resolve import CARRIED_MARK, RESAMPLED_MARK
from mcbc_spark.spark.reading.source import SparkSource
from mcbc_spark.spark.rows import SparkRows
from mcbc_spark.spark.stability import with_count_check


def resampled_table(
    context: ExecutionContext, source: SparkSource, plan: Plan, names: dict[str, str], *, copies: bool
) -> DataFrame:
    """`names` has the columns to add, by Param. With `copies`, the new rows are copies of their base rows."""
    frame, row_class, row_id = source.scan.frame, F.coalesce(source.row_class, F.lit(-1)), source.roles.id
    real = frame.where(~row_class.isin(list(plan.replaced))) if plan.replaced else frame
    real = _without(context, source, real, plan.removed) if plan.removed else real
    counts = source.data.counts - (plan.removed.counts if plan.removed else 0)
    others = {at: rows for at, rows in enumerate(counts.tolist()) if at not in plan.replaced}
    weight, unweighted = private_name(frame, "weight"), F.lit(None).cast("double")
    real = with_count_check(real, row_class, others | {-1: source.unlabelled}).withColumn(weight, unweighted)
    if plan.replaced:
        chosen, sizes = zip(*plan.replaced.values(), strict=True)
        real = real.union(
            _chosen_rows(context, source, union_of(chosen), sum(sizes), list(plan.replaced), repeat=False)
        )
    table = real.select("*", F.lit(False).alias(names["syntheticCol"], metadata={RESAMPLED_MARK: True}))
    if plan.clusters:
        table = with_cluster(table, names["classCol"], source.scan.values, plan.clusters, source.row_class == 1)
    parents = [names["parentACol"], names["parentBCol"]] if row_id else []
    table = table.select("*", *(F.lit(None).cast(frame.schema[row_id or ""].dataType).alias(name) for name in parents))
    marks, width = (
        [unweighted, F.lit(True), *([F.lit(len(plan.clusters))] if plan.clusters else [])],
        len(frame.columns),
    )
    for synthetic in plan.synthetic:
        if copies:
            made = _copies(context, source, synthetic, parents)
        else:
            made = synthetic_frame(SparkRows.of(context, synthetic.rows(SparkBackend(context))), source)
        made = made.toDF(*(f"c{at}" for at in range(len(made.columns))))
        table = table.union(made.select(*made.columns[:width], *marks, *made.columns[width:]))
    return _with_weights(table, weight, source, names) if plan.weighted else table.drop(weight)


def weight_notes(source: SparkSource, plan: Plan) -> list[str]:
    if not (plan.weighted and (name := source.roles.weight)):
        return []
    retyped = source.scan.frame.schema[name].dataType != DoubleType()
    return [f"{name!r} holds the new weights{', as doubles' * retyped}."]


def _with_weights(table: DataFrame, new: str, source: SparkSource, names: dict[str, str]) -> DataFrame:
    """The column `new` has the weights that changed. They go into the user's weight column, or else ours."""
    if not (name := source.roles.weight):
        return table.select("*", F.coalesce(new, F.lit(1.0)).alias(names["outputWeightCol"])).drop(new)
    # A CSV cell's own text would be written in place of the new weight.
    texts = [one.name for one in table.schema if one.metadata.get(CARRIED_MARK, {}).get("column") == name]
    changed = {text: F.when(F.col(new).isNull(), column(text)) for text in texts}
    return table.withColumns(changed | {name: F.coalesce(F.col(new), column(name).cast("double"))}).drop(new)


def _without(context: ExecutionContext, source: SparkSource, rows: DataFrame, removed: Removed) -> DataFrame:
    hashed, label = (private_name(rows, name) for name in ("hash", "label"))
    gone = SparkRows.of(context, removed.rows).to_frame(
        f"{hashed} long, {label} int", lambda batch: batch.only("feature_hash", "label")
    )
    same = (source.scan.feature_hash == F.col(hashed)) & (source.row_class == F.col(label))
    return rows.join(_broadcast_if_small(gone, int(removed.counts.sum())), same, "left_anti")


def _broadcast_if_small(hashes: DataFrame, count: int) -> DataFrame:
    return F.broadcast(hashes) if count * 32 < limits.BROADCAST_BYTES else hashes


def _copies(context: ExecutionContext, source: SparkSource, synthetic: Synthetic, parents: list[str]) -> DataFrame:
    """Exact in every column but the id, which moves to the parents' columns."""
    most, row_id = int(source.data.counts[synthetic.label]), source.roles.id
    chosen = synthetic.kept[0] if synthetic.kept else synthetic.base_rows
    copies = _chosen_rows(context, source, chosen, most, [synthetic.label], repeat=True)
    copies = copies.drop(copies.columns[-1])
    if row_id is None:
        return copies
    copies = copies.select("*", *(column(row_id).alias(name) for name in parents))
    return copies.withColumn(row_id, F.lit(None).cast(copies.schema[row_id].dataType))


def _chosen_rows(
    context: ExecutionContext, source: SparkSource, chosen: Rows, most: int, classes: list[int], *, repeat: bool
) -> DataFrame:
    """`chosen` has at `most` so many rows of `feature_hash`, `label` and `count`: how often to take such a row.

    Rows with equal features share their counts evenly. Without `repeat`, none is taken twice. The result fails
    to compute if the table no longer has the rows. Its last column is their mean `weight`, if they have one.
    """
    frame = source.scan.frame
    hashed, label, quota, weight, tie, present, times = (
        private_name(frame, n) for n in ("hash", "label", "quota", "weight", "tie", "present", "times")
    )
    identity, schema = [hashed, label], f"{hashed} long, {label} int, {quota} long, {weight} double"
    plan = SparkRows.of(context, chosen).to_frame(
        schema,
        lambda b: b.only("feature_hash", "label", "count").add(weight=b.columns.get("weight", b["count"] * np.nan)),
    )
    plan = plan.groupBy(identity).agg(F.sum(quota).alias(quota), F.avg(weight).alias(weight))
    keyed = frame.where(source.row_class.isin(classes))
    keyed = keyed.select("*", source.scan.feature_hash.alias(hashed), source.row_class.alias(label))
    found = keyed.join(_broadcast_if_small(plan, most), identity, "left_semi")
    # Rows with the same features may differ elsewhere, so the whole row decides among them.
    found, alike = found.withColumn(tie, F.xxhash64(F.expr("string(struct(*))"))), Window.partitionBy(*identity)
    matched = found.join(plan, identity, "right").withColumn(present, F.count(tie).over(alike))
    # Checked in the window's order, where no later filter can take a lost row away first.
    enough = F.col(present) >= (F.lit(1) if repeat else F.col(quota))
    order = F.when(enough, F.col(tie)).otherwise(refusal(str(TableChanged())))
    ranked = matched.withColumn(times, F.row_number().over(alike.orderBy(order)))
    ranked = ranked.withColumn(times, F.expr(f"({quota} + {present} - {times}) div {present}"))
    taken = repeated_rows(ranked, times, present, tie, context.slots) if repeat else ranked.where(F.col(times) > 0)
    return taken.drop(*identity, quota, tie, present, times)
