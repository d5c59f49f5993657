"""The core on a pandas table, with no Spark session. The public classes only supply their Params."""

import numpy as np
import pandas as pd
import pyarrow as pa

from mcbc_spark import LocalModel
from mcbc_spark.core.backend import Engine
from mcbc_spark.core.comparison.fold_results import Checkpoint
from mcbc_spark.core.comparison.report import assemble
from mcbc_spark.core.comparison.run import SplitRunner, recipes_for
from mcbc_spark.core.comparison.splits import fold_splits
from mcbc_spark.core.data.batch import concat, with_texts
from mcbc_spark.core.data.columns import LevelEncoder, MomentEncoder, NumberEncoder, TextEncoder, VectorEncoder
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.data.hashing import level_keys, position, rehash
from mcbc_spark.core.data.labels import assign_classes
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.core.learners.catalog import LEARNERS
from mcbc_spark.core.resample import resample
from mcbc_spark.core.review import review_columns, with_review
from mcbc_spark.core.source import Source, empty_columns
from mcbc_spark.spark.comparison.compare import ComparisonSettings
from mcbc_spark.spark.reading.resolve import learns_encodings


def _encoder(name, values, settings):
    if isinstance(first := values.iloc[0], np.ndarray):
        return VectorEncoder(name, "array<double>", len(first))
    if values.dtype.kind == "M":
        return MomentEncoder(name, "timestamp_ntz", 3, [[0, 3]])
    if name in (settings.get("textCols") or ()):
        return TextEncoder(name, "string", 1, [[0, 1]])
    if values.dtype == object or name in (settings["categoricalCols"] or ()):
        kind = "string" if values.dtype == object else "bigint"
        return LevelEncoder(name, kind, 1, [[0, 1]], case_sensitive=settings["caseSensitive"])
    return NumberEncoder(name, "double")


def source_of(frame, settings, many_classes=False):
    """Rows with equal features count as copies, but in a table of one category."""
    roles = Roles("label", *(settings[f"{role}Col"] for role in ("weight", "group", "time", "id")))
    unlabelled, frame = int(frame.label.isna().sum()), frame[frame.label.notna()]
    others = [name for name in vars(roles).values() if name != roles.time or not name or frame[name].dtype.kind != "M"]
    names = [name for name in frame if name not in (*others, *(settings["ignoreCols"] or ()))]
    schema, dropped = Schema([_encoder(name, frame[name], settings) for name in names]).sorted(), {}
    named = [*(settings["categoricalCols"] or ()), *(settings.get("textCols") or ())]
    how = {"learns": learns_encodings(settings), "finds_serials": settings.get("preset") != "paper"}
    while (
        review := review_columns(data := _dataset(frame, schema, roles, settings, many_classes), named, **how)
    ).changes_values:
        schema, dropped = review.schema, dropped | review.ids
    data = with_review(data, review)
    return Source(data, roles, list(frame), dropped | empty_columns(data), unlabelled, review.notes, named)


def _days(times):
    return (
        (times - pd.Timestamp(0)).dt.total_seconds().to_numpy() / 86_400
        if times.dtype.kind == "M"
        else times.to_numpy(float)
    )


def _dataset(frame, schema, roles, settings, many_classes):
    given = {c.name: pa.array(frame[c.name], from_pandas=True) for c in schema.used}
    values = np.hstack([c(given.get(c.name, pa.nulls(len(frame)))) for c in schema.columns])
    texts = {span.start: given[c.name] for c, span in schema.spans() if c.type == "string" and c.name in given}
    found = frame.label.value_counts().to_dict()
    labels, class_of = assign_classes("label", found, settings["positiveLabel"], is_cut=False, many=many_classes)
    features = rehash(level_keys(values, range(schema.width)), f"seed {settings['seed']}")
    keys = rehash(features + pd.Series(features).groupby(features).cumcount().to_numpy(), "key")
    rows = (
        with_texts(values, texts)
        .add(
            label=frame.label.map(class_of).to_numpy(np.int32),
            weight=frame[roles.weight].to_numpy(float) if roles.weight else np.ones(len(frame)),
            key=keys,
            feature_hash=features,
            fold_group=rehash(frame[roles.group].to_numpy(), "group")
            if roles.group
            else keys
            if [column.kind for column in schema.used] == ["level"]
            else features,
            **({"time": _days(frame[roles.time])} if roles.time else {}),
            **({"passthrough": pa.StructArray.from_arrays([pa.array(frame[roles.id])], ["id"])} if roles.id else {}),
        )
        .in_key_order()
    )
    counts, weights = rows.class_totals(len(labels.names))
    rates = np.minimum(1, settings["sampleRows"] / counts)
    sample, row_bytes = rows.take(position(rows.key) < rates[rows.label]), 8 * schema.width + 48
    return Dataset(
        schema,
        labels,
        LocalRows(rows),
        counts.astype(int),
        weights,
        sample,
        rates,
        row_bytes,
        bool(roles.weight),
        None,
        roles.time,
    )


def fit(classifier, frame):
    return classifier._trainer(None, Engine())(source_of(frame, classifier._settings()))


def scores(model, frame):
    return LocalModel(model).predict_proba(frame)[:, 1]


def scored(model, frame):
    return frame[["label"]].assign(
        positiveProbability=scores(model, frame), prediction=LocalModel(model).predict(frame)
    )


def resampled(sampler, frame):
    """The new rows' numbers, labels and parents (by `row`), and the plan. The sampler gets its summary."""
    method = sampler._method(sampler._config())
    source = source_of(frame, sampler._settings() | {"idCol": "row"}, method.many_classes)
    plan, sampler._summary = resample(source, method, Engine())
    if not (made := concat(synthetic.rows().collect() for synthetic in plan.synthetic)):
        return pd.DataFrame(), plan
    parents = {f"parent_{side}": made[f"{side}_passthrough"].field(0).to_numpy() for side in "ab"}
    label = np.array(source.data.labels.predictions)[made.label]
    return pd.DataFrame(made.values, columns=source.data.schema.source_columns()).assign(label=label, **parents), plan


def compare(frame, checkpointDir=None, **params):
    chosen = ComparisonSettings(**params)
    settings, config = chosen._settings(), chosen._config()
    source = source_of(frame, settings)
    splits = fold_splits(source, settings["folds"], settings["repeats"], config.time_gap)
    recipes = recipes_for(
        settings["methods"],
        [LEARNERS[name](config) for name in settings["classifiers"]],
        config,
        chosen._sampler_configs(),
    )
    results = SplitRunner(splits, recipes, [], config, Engine()).results(Checkpoint(checkpointDir, settings))
    return assemble(source, splits, list(results), settings)
