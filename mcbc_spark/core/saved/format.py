"""Format 2, field by field. Adding, dropping or renaming a field here changes the format: see docs/format.md."""

from typing import Any

import numpy as np

from mcbc_spark.core import profile
from mcbc_spark.core.clustering import Clusters
from mcbc_spark.core.data import columns
from mcbc_spark.core.data.hashing import hash_rows, rehash
from mcbc_spark.core.data.labels import Labels
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.encoding import label_free
from mcbc_spark.core.encoding.distances import DistanceTransform
from mcbc_spark.core.encoding.encodings import Encodings, Rescaling
from mcbc_spark.core.encoding.parts import GroupParts, Periods
from mcbc_spark.core.encoding.standardizer import Levels, Standardizer
from mcbc_spark.core.encoding.target import TargetEncoding
from mcbc_spark.core.encoding.text import TextScore
from mcbc_spark.core.encoding.tree_features import DerivedFeatures, TreeFeatures
from mcbc_spark.core.ensemble import AmountCosts, Ensemble, Member
from mcbc_spark.core.history.definition import History, HistoryFeature
from mcbc_spark.core.learners.boosting import Trees
from mcbc_spark.core.learners.knn import CARRIED, KNNModel
from mcbc_spark.core.model import Model
from mcbc_spark.core.neighbors.search import Index
from mcbc_spark.core.saved.fields import (
    ANY_JSON,
    FLAG,
    LABEL_VALUE,
    NUMBER,
    TEXT,
    WHOLE,
    Field,
    array,
    by_kind,
    by_name,
    in_folder,
    list_of,
    optional,
    packed,
    record,
)  # fmt: skip
from mcbc_spark.core.saved.folder import Folder, checksum
from mcbc_spark.core.selection.calibration import PlattScaling
from mcbc_spark.core.selection.thresholds import OperatingPoints, ScoreCounts
from mcbc_spark.report.facts import ColumnFacts, Curves, Elbow, Period
from mcbc_spark.report.summaries import ModelSummary

_DOUBLES, _INDICES, _NUMBERS, _TEXTS = array(np.float64), array(np.int64), list_of(NUMBER), list_of(TEXT)


def _write_booster(model: bytes, folder: Folder) -> str:
    folder.write_line(model.decode())
    return checksum(model.decode())


def _read_booster(saved: str, folder: Folder) -> bytes:
    if checksum(line := folder.read_line()) != saved:
        raise ValueError(f"{folder.path} does not match its checksum")
    return line.encode()


def _references_checksum(rows: Rows) -> str:
    total = rows.total(lambda b: int(rehash(b.key ^ hash_rows(np.c_[b.point, b.label, b.weight]), "saved").sum()))
    return f"{total % 2**64:x}"


_INDEX_FIELDS = record(
    dict, k=WHOLE, probes=WHOLE, centres=optional(array(np.float32)), rows=WHOLE, checksum=optional(TEXT)
)


def _write_index(index: Index, folder: Folder) -> Any:
    folder.write_references(index.references)
    contents = {"rows": index.references.extent()[0], "checksum": _references_checksum(index.references)}
    return _INDEX_FIELDS.write({"k": index.k, "probes": index.probes, "centres": index.centres} | contents, folder)


def _read_index(saved: Any, folder: Folder) -> Index:
    fields, references = _INDEX_FIELDS.read(saved, folder), folder.read_references()
    count, byte_count = references.extent()
    references = references.local_if_small(byte_count)
    if count != fields["rows"] or fields["checksum"] not in (None, _references_checksum(references)):
        raise ValueError(f"{folder.path} does not hold the {fields['rows']:,} rows that were saved")
    index = Index.of(references, fields["centres"], byte_count / count, fields["probes"], fields["k"], CARRIED)
    index.references.keep_cached()
    return index


_COLUMN = {"name": TEXT, "type": TEXT, "width": WHOLE, "blocks": list_of(list_of(WHOLE))}
_SPELLING = dict.fromkeys(("case_sensitive", "exact_digits", "takes_numbers"), FLAG)
COLUMN = by_kind(
    number=record(columns.NumberEncoder, **_COLUMN),
    vector=record(columns.VectorEncoder, **_COLUMN, slots=_TEXTS),
    level=record(columns.LevelEncoder, **_COLUMN, **_SPELLING),
    text=record(columns.TextEncoder, **_COLUMN, **_SPELLING),
    moment=record(columns.MomentEncoder, **_COLUMN, time_zone=TEXT),
    category=record(columns.CategoryEncoder, **_COLUMN, plain_decimals=FLAG),
    date=record(columns.DateEncoder, **_COLUMN),
    timestamp=record(columns.TimestampEncoder, **_COLUMN, time_zone=TEXT),
    history=record(columns.HistoryEncoder, **_COLUMN, phrase=TEXT),
    unused=record(columns.UnusedColumn, **_COLUMN),
)
SCHEMA = record(Schema, columns=list_of(COLUMN))
LABELS = record(Labels, column=TEXT, names=_TEXTS, predictions=list_of(LABEL_VALUE))

_FEATURES = list_of(WHOLE)
_ENCODING = by_kind(
    time_between=record(label_free.TimeBetween, features=_FEATURES),
    age=record(label_free.Age, features=_FEATURES),
    level_number=record(label_free.LevelNumber, features=_FEATURES),
    target=record(TargetEncoding, features=_FEATURES, levels=packed("<i8"), table=packed("<f2")),
    text=record(
        TextScore,
        features=_FEATURES,
        by_characters=FLAG,
        tokens=packed("<u4"),
        idf=packed("<f4"),
        weights=packed("<f4"),
        models=_INDICES,
    ),
)
_ENCODINGS = record(
    Encodings,
    added=list_of(_ENCODING),
    hidden=_FEATURES,
    rescaling=record(Rescaling, features=_FEATURES, offsets=_NUMBERS, scales=_NUMBERS),
    parts=optional(by_kind(groups=record(GroupParts), periods=record(Periods, cuts=_DOUBLES))),
)

_LEVELS = list_of(record(Levels, feature=WHOLE, codes=_DOUBLES))
_STANDARDIZER = record(
    Standardizer,
    numbers=_INDICES,
    levels=_LEVELS,
    centre=_DOUBLES,
    scale=_DOUBLES,
    clip=NUMBER,
    components=optional(_DOUBLES),
)
_DISTANCES = record(DistanceTransform, standardizer=_STANDARDIZER, selected=optional(_INDICES))
_DERIVED = record(
    DerivedFeatures, pairs=array(np.int64, 2), factors=_DOUBLES, standardizer=_STANDARDIZER, axes=_DOUBLES
)
_TREE_FEATURES = record(
    TreeFeatures, numbers=_INDICES, levels=_LEVELS, ranks=list_of(_INDICES), derived=optional(_DERIVED)
)

_KNN = record(KNNModel, distances=_DISTANCES, index=Field(_write_index, _read_index), classes=WHOLE, weighting=TEXT)
PREDICTOR = by_kind(
    xgboost=record(
        Trees,
        features=by_kind(trees=_TREE_FEATURES, distances=_DISTANCES),
        checksum=("model", Field(_write_booster, _read_booster)),
    ),
    knn=_KNN,
    spark_ml=Field(
        lambda predictor, folder: {"class": folder.write_spark_model(predictor)},
        lambda saved, folder: folder.read_spark_model(saved["class"]),
    ),
)
_CALIBRATION = record(PlattScaling, slope=NUMBER, intercept=NUMBER, epsilon=NUMBER)
_MEMBERS = list_of(
    record(Member, method=TEXT, weight=NUMBER, calibration=_CALIBRATION, predictor=PREDICTOR), numbered_folders=True
)

_HISTORY = record(
    History,
    **dict.fromkeys(("time", "time_zone"), TEXT),
    **dict.fromkeys(("entities", "values", "classes"), _TEXTS),
    **dict.fromkeys(("label", "cut", "row_id"), optional(TEXT)),
    types=by_name(TEXT),
    delay=optional(NUMBER),
    features=list_of(
        record(HistoryFeature, statistic=TEXT, entity=TEXT, window=NUMBER, value=optional(TEXT), other=optional(TEXT))
    ),
    start=NUMBER,
    longest_gap=NUMBER,
)

_ELBOW = record(Elbow, ks=list_of(WHOLE), sse=_NUMBERS, k=WHOLE, clear=FLAG, engine=TEXT)
_SUMMARY = record(
    ModelSummary,
    **dict.fromkeys(("label", "positive", "engine", "learner", "aim", "model_id"), TEXT),
    **dict.fromkeys(("rows", "rare_rows", "unlabelled_rows", "kept_rows", "synthetic_rows"), WHOLE),
    **dict.fromkeys(("mix", "metrics", "importances"), by_name(NUMBER)),
    columns=record(ColumnFacts, used=by_name(TEXT), dropped=by_name(TEXT), left_out_of_distances=by_name(TEXT)),
    elbow=optional(_ELBOW),
    threshold=optional(NUMBER),
    curves=optional(
        record(Curves, recall=_NUMBERS, precision=_NUMBERS, predicted_rate=_NUMBERS, observed_rate=_NUMBERS)
    ),
    notes=_TEXTS,
    warnings=_TEXTS,
    cautions=_TEXTS,
    periods=list_of(
        record(
            Period,
            **dict.fromkeys(("trained_from", "trained_until", "validated_from", "validated_until"), TEXT),
            rare_rate=NUMBER,
            average_precision=NUMBER,
        )
    ),
    settings=by_name(ANY_JSON),
    versions=by_name(TEXT),
    seconds=NUMBER,
)

_PROFILED = {"feature": WHOLE, "shares": _DOUBLES}
_FEATURE_PROFILE = by_kind(
    presence=record(profile.FeatureProfile, **_PROFILED),
    number=record(profile.NumberProfile, **_PROFILED, edges=_DOUBLES, size=NUMBER),
    levels=record(profile.LevelProfile, **_PROFILED, commonest=_DOUBLES, others=packed("<f8")),
)

# The `state` of each class.
NOTHING = record(dict)
MODEL = record(
    Model,
    schema=SCHEMA,
    labels=LABELS,
    ensemble=record(
        Ensemble,
        members=in_folder("learners", _MEMBERS),
        threshold=optional(NUMBER),
        encodings=_ENCODINGS,
        costs=optional(record(AmountCosts, false_alarm=NUMBER, feature=WHOLE)),
    ),
    operating_points=("points", optional(record(OperatingPoints, thresholds=_DOUBLES, tp=_DOUBLES, fp=_DOUBLES))),
    score_counts=("counts", optional(record(ScoreCounts, scores=_DOUBLES, positives=_DOUBLES, negatives=_DOUBLES))),
    summary=_SUMMARY,
    history=optional(_HISTORY),
    profile=optional(record(profile.Profile, rows=WHOLE, features=list_of(_FEATURE_PROFILE))),
)
TABLE_ENCODER = record(
    dict,
    schema=SCHEMA,
    encodings=_ENCODINGS,
    parts_by=optional(TEXT),
    standardizer=_STANDARDIZER,
    dropped=by_name(TEXT),
)
CORRELATION_PRUNER = record(dict, selected=list_of(WHOLE), slots=_TEXTS)
P_VALUE_SELECTOR = record(dict, selected=list_of(WHOLE), slots=_TEXTS, p_values=_NUMBERS)
MAJORITY_CLUSTERER = record(
    dict,
    schema=SCHEMA,
    clusters=record(Clusters, distances=_DISTANCES, centres=_DOUBLES, elbow=_ELBOW),
    rare_values=list_of(LABEL_VALUE),
)
KNN_CLASSIFIER = record(dict, schema=SCHEMA, predictor=in_folder("data", _KNN))
