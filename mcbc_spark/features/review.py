"""What a sample shows of the columns: useless ones, disguised codes, and ones that give the label away."""

import re

import numpy as np

from mcbc_spark.features.schema import Feature, Schema
from mcbc_spark.features.table import Table
from mcbc_spark.kernels.blocks import Block, first_of_each, size
from mcbc_spark.kernels.metrics import rank

_NEARLY_ALL = 0.95
_LEAST_ROWS_TO_JUDGE = 50
_ROWS_TO_JUDGE_BY = 2_000
_GIVEAWAY_AUC = 0.985
_CODE_NAME = re.compile(r"(^|[\W_])(?i:id|code|zip|zipcode|postcode|key|sku|mcc)$|[a-z](Id|ID|Code|Key)$")
_READ_AS = {"number": "number", "date": "weekday", "timestamp": "hour and weekday"}


def id_columns(schema: Schema, sample: Block) -> dict[str, str]:
    """Text columns with another value in nearly every row."""
    texts = [(f, span) for f, span in schema.spans() if f.kind == "category"]
    if not texts:
        return {}
    values = first_of_each(sample, sample["content"])["values"]
    return {
        feature.name: "taken for an id: a different value in nearly every row"
        for feature, span in texts
        if _nearly_all_distinct(values[:, span.start])
    }


def empty_columns(table: Table) -> dict[str, str]:
    missing, constant = np.isnan(table.sample["values"][0]), table.constant_slots()
    return {
        feature.name: "no values" if missing[span].all() else "constant"
        for feature, span in table.schema.spans()
        if feature.kind != "unused" and constant[span].all()
    }


def how_read(schema: Schema, sample: Block) -> dict[str, str]:
    def describe(feature: Feature, slot: int) -> str:
        if feature.kind == "category":
            codes = sample["values"][:, slot]
            return f"category ({len(np.unique(codes[~np.isnan(codes)])):,} levels)"
        return _READ_AS.get(feature.kind, f"{feature.kind} of {feature.width}")

    return {f.name: describe(f, span.start) for f, span in schema.spans() if f.kind != "unused"}


def code_warnings(table: Table) -> list[str]:
    values = table.sample["values"][: 5 * _ROWS_TO_JUDGE_BY]
    return [
        f"{feature.name!r} is read as a number, but looks like a code or an id. "
        "If it is, list it in categoricalCols or ignoreCols."
        for feature, span in table.schema.spans()
        if feature.kind == "number" and _looks_like_code(feature.name, values[:, span.start])
    ]


def giveaway_warnings(table: Table) -> list[str]:
    rows = table.sample_by_class(_ROWS_TO_JUDGE_BY)
    rare = rows["class"] == 1
    if len(table.counts) != 2 or min(rare.sum(), (~rare).sum()) < 10:
        return []
    best: dict[str, float] = {}
    for name, values in zip(table.schema.owners(), rows["values"].T, strict=True):
        best[name] = max(best.get(name, 0.0), _separation(values, rare, np.ones(size(rows))))
    return [
        f"{name!r} alone separates the classes almost perfectly (ROC AUC {auc:.3f}), so it may give the label "
        "away. If it is only known after the outcome, list it in ignoreCols."
        for name, auc in best.items()
        if auc >= _GIVEAWAY_AUC
    ]


def _separation(values: np.ndarray, rare: np.ndarray, weights: np.ndarray) -> float:
    distinct, where, counts = np.unique(np.nan_to_num(values, nan=-1e308), return_inverse=True, return_counts=True)
    # With few distinct values, each is ranked by its share of rare rows; otherwise by its own size.
    scores = (np.bincount(where, rare) / counts)[where] if len(distinct) <= rare.sum() / 5 else where
    auc = rank(scores, rare, weights)["roc_auc"]
    return max(auc, 1 - auc)


def _nearly_all_distinct(values: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    return len(present) >= _LEAST_ROWS_TO_JUDGE and len(np.unique(present)) >= _NEARLY_ALL * len(present)


def _looks_like_code(name: str, values: np.ndarray) -> bool:
    present = values[np.isfinite(values)]
    if len(present) < _LEAST_ROWS_TO_JUDGE or (present != np.rint(present)).any():
        return False
    distinct = np.unique(present)
    if len(distinct) <= 2:
        return False
    few_and_far_apart = (
        len(distinct) <= len(present) / 20 and distinct[0] >= 100 and np.ptp(distinct) > 20 * len(distinct)
    )
    return bool(_CODE_NAME.search(name) or few_and_far_apart or _nearly_all_distinct(present))
