"""Values that a double cannot hold."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

from mcbc_spark import SMOTE, RandomOverSampler
from mcbc_spark.spark.ml.samplers import SAMPLER_STAGES
from tests.tables import gaussian


def test_a_copy_is_exact_in_every_column_but_the_id(spark):
    columns = {
        "x": "if(id % 4 = 0, double('NaN'), if(id % 3 = 0, NULL, sin(id)))",
        "wait": "make_dt_interval(0, 0, 0, id)",
        "term": "make_ym_interval(0, int(id))",
        "big": "array(9007199254740993 + id, NULL)",
        "tags": "map('a', id)",
        "note": "concat('n', id)",
        "w": "1 + id / 7",
    }
    table = spark.range(200).selectExpr("id", "int(id % 10 = 0) label", *(f"{sql} {n}" for n, sql in columns.items()))
    result = RandomOverSampler(idCol="id", ignoreCols=["note"], weightCol="w").fitResample(table)
    as_text = f"string(struct({', '.join(columns)})) text"
    original = dict(table.selectExpr("id", as_text).collect())
    copies = result.where("synthetic").selectExpr("id", "parent_a", "parent_b", as_text).collect()
    assert Counter(row.parent_a for row in copies) == dict.fromkeys(range(0, 200, 10), 8)
    assert all(row == (None, row.parent_a, row.parent_a, original[row.parent_a]) for row in copies)


def test_exact_types_lie_between_their_parents(spark):
    columns = {
        "fine": "cast(1000 + 100 * sin(id) AS decimal(38, 18))",
        "huge": "cast(9.99e19 * cos(id) AS decimal(38, 18))",
        "wide": "9223372036854775807 - id * id * 1000003",
        "near": "array(4611686018427387905 + 3 * id, id * 1000)[0]",
        "listed": "array(4611686018427387905 + 3 * id, id * 1000)",
    }
    table = spark.range(300).selectExpr("id", "int(id % 10 = 0) label", *(f"{sql} {n}" for n, sql in columns.items()))
    result = SMOTE(idCol="id").fitResample(table)
    assert result.dtypes[:7] == table.dtypes
    original, made = {row.id: row for row in table.collect()}, result.where("synthetic").collect()
    for read, resolved in [
        *((lambda row, name=name: row[name], name != "near") for name in ("fine", "huge", "wide", "near")),
        (lambda row: row.listed[0], False),
        (lambda row: row.listed[1], True),
    ]:
        values = [(read(row), *sorted(read(original[at]) for at in (row.parent_a, row.parent_b))) for row in made]
        assert all(low <= value <= high for value, low, high in values)
        assert not resolved or np.mean([low < value < high for value, low, high in values]) > 0.95
    assert isinstance(made[0].fine, Decimal)


# The others make their tables as one of these does.
METHODS = ["mcbc", "smote", "borderline", "adasyn", "oversample", "undersample", "near-miss", "negative", "smote-enn"]


@pytest.mark.parametrize(("seed", "method"), list(enumerate(METHODS)))
def test_any_table_comes_back_with_the_counts_of_the_summary(spark, seed, method):
    random = np.random.default_rng(seed)
    frame = gaussian(int(random.integers(150, 500)), random.uniform(0.05, 0.3), seed=seed).round(random.integers(3))
    frame = frame.sample(frac=random.uniform(1, 4), replace=True, random_state=seed)
    frame["label"] = np.where(random.random(len(frame)) < 0.05, "NA", np.where(frame.label, "yes", "no"))
    sampler = SAMPLER_STAGES[method](**({} if method == "mcbc" else {"ratio": random.uniform(0.5, 1)}))
    found = sampler.fitResample(spark.createDataFrame(frame)).groupBy("label", "synthetic").count().toPandas()
    assert found.groupby("label")["count"].sum().to_dict() == sampler.summary.after | {
        "NA": (frame.label == "NA").sum()
    }
    assert found["count"][found.synthetic].sum() == sampler.summary.synthetic_rows
