"""Which of a DataFrame's columns are features, and the encoder that each gets."""

from collections.abc import Mapping
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core import limits
from mcbc_spark.core.data import columns
from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.core.data.schema import Roles, Schema
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column, session_zone
from mcbc_spark.spark.reading.slots import as_array, slot_names
from mcbc_spark.spark.reading.values import kind_of

RESAMPLED_MARK = "mcbc_spark_synthetic"
CARRIED_MARK = "mcbc_spark_carried"
"""In a column's metadata: it only travels with its row, as a CSV cell's own text does, and no summary names it."""
_ROLE_PARAMS = ("labelCol", "weightCol", "groupCol", "timeCol", "idCol")


def resolve_columns(frame: DataFrame, settings: Mapping[str, Any]) -> tuple[Schema, Roles, dict[str, str]]:
    """The features, the columns with other roles, and why each remaining column is no feature."""
    visible = [found for found in frame.schema.fields if CARRIED_MARK not in found.metadata]
    known, fields = ColumnNames(found.name for found in visible), {found.name: found for found in visible}
    by_param = {param: known.find(settings[param], param) for param in _ROLE_PARAMS if settings.get(param)}
    inputs, ignored, categorical, texts, scores = (
        list(dict.fromkeys(known.find(name, param) for name in settings.get(param) or ()))
        for param in ("inputCols", "ignoreCols", "categoricalCols", "textCols", "scoreCols")
    )
    if both := set(texts) & set(categorical):
        raise UsageError(f"{min(both)!r} is in both textCols and categoricalCols. Take it out of one.")
    asked = dict.fromkeys(categorical, "category") | dict.fromkeys(texts if learns_encodings(settings) else (), "text")
    for param in ("labelCol", "weightCol"):
        if by_param.get(param) in inputs:
            raise UsageError(f"{by_param[param]!r} is the {param}, so it cannot be a feature. Take it out.")
    dropped = {name: f"the {param[:-3]} column" for param, name in by_param.items() if name not in inputs}
    time, clocks = by_param.get("timeCol"), ("date", "timestamp")
    if time and learns_encodings(settings) and time not in ignored and kind_of(fields[time].dataType) in clocks:
        dropped.pop(time, None)  # Its hour and weekday are features.
    dropped |= {name: "ignored" for name in ignored if name not in dropped}
    dropped |= dict.fromkeys(scores, "a score to compare with")
    assembled = [n for n in fields if n.casefold() == "features" and isinstance(fields[n].dataType, VectorUDT)]
    candidates = inputs or [name for name in assembled if name not in dropped] or list(fields)
    encoders = []
    for name in (known.find(name, "a feature") for name in candidates if name not in dropped):
        if kind_of(fields[name].dataType):
            encoders.append(_encoder(frame, fields[name], asked.get(name), settings))
        elif inputs:
            raise UsageError(f"{name!r} is a {fields[name].dataType.simpleString()}, which cannot be a feature.")
        else:
            dropped[name] = f"of type {fields[name].dataType.typeName()}"
    if settings.get("entityCols") and not encoders:  # History will give the features, but a row needs some values.
        encoders = [columns.UnusedColumn(f"{time}", "double")]
    schema, chosen = Schema(encoders), {encoder.name for encoder in encoders}
    unchosen = "not in inputCols" if inputs else "the vector `features` is used instead"
    dropped |= {name: unchosen for name in fields if name not in chosen and name not in dropped}
    dropped.pop(by_param.get("labelCol", ""), None)
    if schema.width > limits.MAX_FEATURES:
        raise UsageError(
            f"The columns make {schema.width:,} features, past the limit of {limits.MAX_FEATURES:,}. "
            "Choose fewer with inputCols, or shorten the vectors."
        )
    require_features(schema, dropped, settings)
    label, weight, group, time, row_id = map(by_param.get, _ROLE_PARAMS)
    return schema, Roles(label, weight, group, time, row_id, tuple(scores)), dropped


def reads_whole_dates(settings: Mapping[str, Any]) -> bool:
    """Whether the stage adds encodings, which alone may read a date's absolute value."""
    return "textCols" in settings and settings.get("preset") != "paper"


def learns_encodings(settings: Mapping[str, Any]) -> bool:
    return reads_whole_dates(settings) and settings.get("targetEncoding", True)


def require_features(schema: Schema, dropped: Mapping[str, str], settings: Mapping[str, Any]) -> None:
    if not schema.used and not settings.get("entityCols"):
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(dropped.items())[:10])
        raise UsageError(f"No column is left to learn from ({reasons or 'there is none'}). Add features.")


def refuse_resampled(frame: DataFrame, settings: Mapping[str, Any]) -> None:
    claimed = {settings["labelCol"], *(settings.get("inputCols") or ()), *(settings.get("categoricalCols") or ())}
    for found in frame.schema.fields:
        # A CSV file keeps no metadata, so there the name has to tell.
        named = found.name == "synthetic" and isinstance(found.dataType, T.BooleanType | T.StringType)
        if RESAMPLED_MARK in found.metadata or (named and found.name not in claimed):
            raise UsageError(
                f"This table was resampled (it has the column {found.name!r}). Synthetic rows would leak into "
                "validation. Pass the original table, and use ResampledClassifier to resample inside the fit. "
                "If the column is your own, rename it."
            )


def _encoder(
    frame: DataFrame, found: T.StructField, asked: str | None, settings: Mapping[str, Any]
) -> columns.ColumnEncoder:
    name, kind, type_name = found.name, kind_of(found.dataType), found.dataType.simpleString()
    attributes = found.metadata.get("ml_attr", {})
    if asked == "category" and kind not in ("number", "category"):
        raise UsageError(f"{name!r} is a {kind}, which cannot be a category. Take it out of categoricalCols.")
    if asked == "text" and kind != "category":
        raise UsageError(f"{name!r} is a {type_name}, which is no text. Take it out of textCols, or cast it.")
    if asked or kind == "category":
        encoder = columns.TextEncoder if asked == "text" else columns.LevelEncoder
        return encoder(name, type_name, 1, [[0, 1]], case_sensitive=bool(settings.get("caseSensitive")))
    if kind in ("date", "timestamp"):
        zone = session_zone(frame)
        if reads_whole_dates(settings):
            return columns.MomentEncoder(name, type_name, 3, [[0, 3]], zone)
        if kind == "date":
            return columns.DateEncoder(name, type_name, 1, [[0, 1]])
        return columns.TimestampEncoder(name, type_name, 2, [[0, 2]], zone)
    if kind == "number":
        return columns.NumberEncoder(name, type_name, 1, [[0, 1]] if attributes.get("type") == "nominal" else [])
    if (width := attributes.get("num_attrs") or 0) <= 0:
        first = frame.where(column(name).isNotNull()).select(F.size(as_array(frame, name))).first()
        width = max(first[0], 1) if first else 1
    return columns.VectorEncoder(name, type_name, width, _marked_blocks(attributes.get("attrs", {})), slot_names(found))


def _marked_blocks(attributes: dict[str, list[dict[str, Any]]]) -> list[list[int]]:
    """One-hot blocks that adjoin count as one: the metadata doesn't say where one ends."""
    blocks: list[list[int]] = []
    for at in sorted(attribute["idx"] for attribute in attributes.get("binary", ())):
        if blocks and blocks[-1][1] == at:
            blocks[-1][1] += 1
        else:
            blocks.append([at, at + 1])
    return blocks + [[attribute["idx"], attribute["idx"] + 1] for attribute in attributes.get("nominal", ())]
