"""Step 1 as a stage for a user's own Pipeline."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.ml.feature import OneHotEncoder, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mcbc_spark.core.backend import Engine, log
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.hashing import level_keys
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.encoding.label_free import label_free_encodings
from mcbc_spark.core.encoding.learned import learn_encodings
from mcbc_spark.core.encoding.parts import Periods
from mcbc_spark.core.encoding.standardizer import Standardizer, fit_standardizer
from mcbc_spark.core.saved.format import TABLE_ENCODER
from mcbc_spark.core.selection.folds import FoldPlan
from mcbc_spark.params.stages import TableEncoderParams
from mcbc_spark.spark.columns import column, private_name
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.ml.base import BaseEstimator, BaseModel
from mcbc_spark.spark.ml.scoring import output_name, with_computed
from mcbc_spark.spark.reading.scan import required, seeded_hash, time_column
from mcbc_spark.spark.reading.source import read_table
from mcbc_spark.spark.reading.values import values_of

_SPARSE_FROM_INDICATORS = 200


class TableEncoderModel(BaseModel[dict[str, Any]], TableEncoderParams):
    """Adds the vector that a `TableEncoder` learned to make.

    Example:
        >>> TableEncoder(labelCol="fraud", idCol="transaction_id").fit(table).droppedCols["transaction_id"]
        'the id column'
    """

    _saved_form, _scoring_params = TABLE_ENCODER, ("outputCol",)

    @property
    def droppedCols(self) -> dict[str, str]:
        """Why each column that is no feature was left out."""
        return self._learned["dropped"]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name, points = output_name(self, dataset), private_name(dataset, "points")
        schema, encodings, standardizer = (self._learned[part] for part in ("schema", "encodings", "standardizer"))
        indicators = len(standardizer.centre) - len(standardizer.numbers)
        sparse = indicators >= _SPARSE_FROM_INDICATORS and standardizer.components is None

        def encode(batch: Batch) -> np.ndarray:
            values = encodings(_with_fold_group(schema, batch) if encodings.parts else batch).values
            if not sparse:
                return standardizer(values, np.float64)
            numbers = standardizer.of_numbers(standardizer.numbers)(values, np.float64)
            return np.column_stack([numbers, *(category.index(values) for category in standardizer.levels)])

        encoded = with_computed(dataset, points, values_of(dataset, schema, **self._parts_by(dataset)), encode, True)
        encoded, vector = (
            _one_hot(encoded, points, standardizer) if sparse else (encoded, array_to_vector(F.col(points)))
        )
        added = encoded.columns[len(dataset.columns) :]
        return encoded.select("*", vector.alias(name, metadata={"ml_attr": self._attributes()})).drop(*added)

    def _parts_by(self, dataset: DataFrame) -> dict[str, Column]:
        """The time or the group, which tells the labels that a row may be encoded from."""
        if not (name := self._learned["parts_by"]):
            return {}
        name = ColumnNames(dataset.columns).find(name, "the time or group of the target encodings")
        if isinstance(self._learned["encodings"].parts, Periods):
            return {"time": required(time_column(dataset, name), name, "time")}
        return {
            "group_hash": F.when(column(name).isNull(), 0).otherwise(seeded_hash(self._value("seed"), column(name)))
        }

    def _attributes(self) -> dict[str, Any]:
        """Marks the one-hot blocks, so that a sampler keeps them whole."""
        standardizer, schema = self._learned["standardizer"], self._learned["schema"]
        if standardizer.components is not None:
            return {"num_attrs": standardizer.components.shape[1]}
        sources, named = self._learned["encodings"].schema_after(schema).source_columns(), list[dict[str, Any]]()
        names = [sources[feature] for feature in standardizer.features]
        for at, name in enumerate(names):
            named.append({"idx": at, "name": name if names.count(name) == 1 else f"{name}[{names[:at].count(name)}]"})
        by_kind = {"numeric": named[: len(standardizer.numbers)], "binary": named[len(standardizer.numbers) :]}
        return {"num_attrs": len(named), "attrs": {kind: found for kind, found in by_kind.items() if found}}


class TableEncoder(BaseEstimator[TableEncoderModel], TableEncoderParams):
    """Turns a raw table's columns into one standardised vector, with no missing values.

    With `targetEncoding`, every row is encoded from other rows' labels, so the rows that it was fitted on are safe
    to train on.

    Example:
        >>> TableEncoder(labelCol="fraud", idCol="transaction_id").fit(table).transform(table).columns[-1]
        'features'
    """

    _model_class = TableEncoderModel

    def _learn(self, dataset: DataFrame, context: ExecutionContext, engine: Engine) -> dict[str, Any]:
        output_name(self, dataset)
        settings, config = self._settings(), self._config()
        if not settings["targetEncoding"]:  # The label then only has to stay out of the features.
            ignored = [*(settings["ignoreCols"] or ()), *filter(None, [self._label_if_any(dataset)])]
            settings |= {"labelCol": None, "ignoreCols": ignored}
        source = read_table(context, dataset, settings, keep_order=True)
        for warning in source.idle:
            log.warning(warning)
        data, encodings = source.data, label_free_encodings(source.data, None)
        if settings["targetEncoding"]:
            data = data.map(partial(_with_fold_group, source.schema))
            learned = learn_encodings(data, FoldPlan(), config)
            # The commonest levels stay one-hot too: in a table of one category, a row has no other way to its level.
            encodings = replace(learned.cross_fitted(), hidden=learned.label_free.hidden)
        return {
            "schema": source.schema,
            "encodings": encodings,
            "parts_by": (source.roles.time or source.roles.group) if encodings.parts else None,
            "standardizer": fit_standardizer(encodings.applied_to(data), config),
            "dropped": source.dropped,
        }


def _with_fold_group(schema: Schema, batch: Batch) -> Batch:
    """By what `transform` can see of a row: its group, or else its features."""
    used = [at for one, span in schema.spans() if one.kind != "unused" for at in range(span.start, span.stop)]
    group = batch.columns.get("group_hash", 0)
    return batch.add(fold_group=np.where(group != 0, group, level_keys(batch.values, used)))


def _one_hot(frame: DataFrame, points: str, standardizer: Standardizer) -> tuple[DataFrame, Column]:
    """A sparse vector, from an array of the numbers and then each category's level."""
    count, numbers, whole = len(standardizer.numbers), f"{points}_numbers", f"{points}_vector"
    levels, hot = ([f"{points}_{part}{at}" for at in range(len(standardizer.levels))] for part in ("level", "hot"))
    # With the sizes in the metadata, neither stage reads a row. The pool is the last level, which gets no slot.
    frame = frame.select(
        "*",
        array_to_vector(F.slice(points, 1, count)).alias(numbers, metadata={"ml_attr": {"num_attrs": count}}),
        *(
            F.col(points)[count + at].alias(
                name, metadata={"ml_attr": {"type": "nominal", "num_vals": len(one.codes) + 1}}
            )
            for at, (name, one) in enumerate(zip(levels, standardizer.levels, strict=True))
        ),
    )
    frame = OneHotEncoder(inputCols=levels, outputCols=hot).fit(frame).transform(frame)
    return VectorAssembler(inputCols=[numbers] * bool(count) + hot, outputCol=whole).transform(frame), F.col(whole)
