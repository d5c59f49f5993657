"""A sampler on its own, for a resampled table."""

from dataclasses import replace

from mcbc_spark.core.backend import Engine
from mcbc_spark.core.fit import prepare
from mcbc_spark.core.samplers.base import Plan, Sampler
from mcbc_spark.core.source import Source
from mcbc_spark.report.summaries import ResampleSummary


def resample(source: Source, sampler: Sampler, engine: Engine) -> tuple[Plan, ResampleSummary]:
    data = source.data
    backend = engine.place(int(data.counts[0 if sampler.searches_all_rows else 1 :].sum()), data.row_bytes)
    engine.progress("Planning the new rows")
    plan = sampler.plan(replace(prepare(data, sampler.needs, sampler.config, backend), for_training=False))
    return plan, ResampleSummary(
        method=sampler.name,
        label=data.labels.column,
        engine=backend.name,
        before=dict(zip(data.labels.names, data.counts.tolist(), strict=True)),
        after=dict(zip(data.labels.names, plan.counts_after(data.counts).tolist(), strict=True)),
        unlabelled_rows=source.unlabelled,
        synthetic_rows=plan.synthetic_count,
        columns=source.column_facts(plan.clusters.distances.left_out if plan.clusters else {}),
        elbow=plan.clusters.elbow if plan.clusters else None,
        notes=source.notes + plan.notes,
        warnings=source.warnings(),
    )
