import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from mcbc_spark import MCBCClassifier, UsageError
from mcbc_spark.core import limits
from mcbc_spark.core.config import DEFAULT
from mcbc_spark.core.selection.folds import make_folds
from mcbc_spark.core.training_rows import negative_sample
from mcbc_spark.spark.context import ExecutionContext
from mcbc_spark.spark.reading.source import read_table
from tests.tables import gaussian


def read(table, **params):
    with ExecutionContext(table.sparkSession) as context:
        return read_table(context, table, MCBCClassifier(**params)._settings())


@pytest.mark.parametrize(
    ("values", "kind", "positive", "names", "predictions"),
    [
        ([1, 1, 0], "int", None, ["1", "0"], [1.0, 0.0]),
        (["ok", " OK", "Fraud ", "ok", "", None], "string", "fraud", ["ok", "Fraud"], ["ok", "Fraud "]),
        ([False, False, True], "boolean", "1", ["false", "true"], [False, True]),
        ([0.0, 0.0, 1.0, float("nan")], "double", "1", ["0", "1"], [0.0, 1.0]),
        (["No", "NA", "No", "Yes", "NA", "null", "NA", "None"], "string", None, ["No", "Yes"], ["No", "Yes"]),
        (["No", "NA", "No", "Yes"], "string", "yes", ["No", "Yes"], ["No", "Yes"]),
        (["None", "None", "Heat"], "string", None, ["None", "Heat"], ["None", "Heat"]),
        (["EU", "AS", "NA"], "string", "NA", ["other", "NA"], [0.0, 1.0]),
        (["0", "0.0", "false", "1"], "string", None, ["0", "1"], ["0", "1"]),
        ([0.3, 0.2, 0.1], "float", "<=0.1", ["not <=0.1", "<=0.1"], [0.0, 1.0]),
        ([0.5, 0.5, 0.7], "float", ">=0.7", ["not >=0.7", ">=0.7"], [0.0, 1.0]),
        ([3, 4, 5], "int", 5, ["other", "5"], [0.0, 1.0]),
        ([0.3, 0.1, -0.5], "double", "<= -0.5", ["not <=-0.5", "<=-0.5"], [0.0, 1.0]),
        (["<=50K", "<=50K", ">50K"], "string", ">50K", ["<=50K", ">50K"], ["<=50K", ">50K"]),
    ],
)
def test_the_rare_class_is_found_by_count_or_by_name(spark, values, kind, positive, names, predictions):
    table = spark.createDataFrame(list(enumerate(values)), f"x int, label {kind}")
    data = read(table, positiveLabel=positive).data
    assert (data.labels.names, data.labels.predictions, data.counts[1]) == (names, predictions, 1)


@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        ([], {}, "has no rows"),
        ([1, 1], {}, "'1' in 2 rows"),
        ([1, 2, 2, 3], {}, "'2' in 2 rows, '1' in 1 rows, '3' in 1 rows. Set positiveLabel"),
        ([None, None], {}, "no value in 2 rows"),
        ([0, 1], {"positiveLabel": 7}, "None is 7"),
        ([0, 1], {"labelCol": "lable"}, "nearest name is 'label'"),
        ([0, 1], {"ignoreCols": ["x"]}, "No column is left"),
        ([0, 1], {"inputCols": ["x", "label"]}, "cannot be a feature"),
    ],
)
def test_a_table_that_cannot_be_learned_from_says_why(spark, labels, params, message):
    with pytest.raises(UsageError, match=message):
        read(spark.createDataFrame(list(enumerate(labels)), "x int, label int"), **params)


@pytest.mark.parametrize(
    ("value", "kind", "role", "message"),
    [
        ("if(x = 1, -1, 1)", "w", "weightCol", "negative"),
        ("if(x = 1, NULL, 1)", "w", "weightCol", "missing"),
        ("if(x = 1, NULL, 1)", "w", "timeCol", "missing"),
        ("sequence(0, x)", "w", None, "differ in length"),
    ],
)
def test_a_bad_row_is_refused_in_plain_words(spark, value, kind, role, message):
    table = spark.range(6).selectExpr("int(id) x", "id % 2 label").withColumn(kind, F.expr(value))
    with pytest.raises(UsageError, match=f"'w'.*{message}"):
        read(table, **({role: kind} if role else {}))


def test_every_spelling_of_the_rare_label_is_rare(spark):
    table = spark.createDataFrame(list(enumerate(["0"] * 9 + ["1", "1", "1.0", " 1", "TRUE"])), "x int, label string")
    assert read(table, positiveLabel=1).data.counts.tolist() == [9, 5]


def test_an_unlabelled_row_needs_no_weight_or_time(spark, monkeypatch):
    monkeypatch.setattr(limits, "COLLECTED_BYTES", 10_000)
    known = "if(id < 10, NULL, {}) {}".format
    table = spark.range(1000).selectExpr("sin(id) x", known("id % 2", "label"), known(2, "w"), known("id", "t"))
    source = read(table, weightCol="w", timeCol="t")
    assert (source.unlabelled, source.data.weights.tolist()) == (10, [990, 990])


def test_too_many_features_are_refused_before_any_pass(spark):
    with pytest.raises(UsageError, match="10,001 features"):
        read(spark.range(4).selectExpr("sequence(0, 10000) v", "id % 2 label"))


def test_leaks_and_missing_labels_are_pointed_at_and_a_serial_is_left_out(spark):
    frame = gaussian(1000, 0.1)
    frame = frame.assign(customer=np.arange(1000), zip=np.resize([10115, 20095, 80331], 1000), refund=frame.label * 9.0)
    table = spark.createDataFrame(frame).withColumn("label", F.expr("if(customer < 200, NULL, label)"))
    source = read(table)
    assert [warning.split()[0] for warning in source.warnings()] == ["'refund'", "20%"]
    assert source.dropped == {"customer": "taken for an id: a serial number"}


def test_copies_share_a_fold_even_when_a_text_id_tells_them_apart(spark):
    frame = pd.concat([gaussian(300)] * 2).assign(ticket=[f"t{i}" for i in range(600)])
    table = read(spark.createDataFrame(frame)).data
    for fold in make_folds(table.sample, 3, 0, "test"):
        first_column = table.sample["values"][:, 0]
        assert not set(first_column[fold.trains(table.sample)]) & set(first_column[fold.validates(table.sample)])


def test_folds_and_samples_do_not_depend_on_order_or_partitions(spark):
    table = spark.createDataFrame(gaussian(3000))
    first, second = (read(one, sampleRows=500).data for one in (table.coalesce(1), table.repartition(37)))
    assert first.sample["values"].tolist() == second.sample["values"].tolist()
    assert first.counts[1] + 450 < len(first.sample["key"]) < first.counts[1] + 550
    one, other = (
        make_folds(found.sample, 3, 0, "test")[0].validates(found.rows.collect()) for found in (first, second)
    )
    assert one.tolist() == other.tolist()


def test_samples_negative_sampling_and_folds_keep_the_proportions_of_a_table_of_duplicates(spark):
    table = spark.range(200_000).selectExpr("double(id % 50) x", "int(id % 50 = 0 AND id % 200 = 0) label")
    settings = MCBCClassifier()._settings()
    with ExecutionContext(spark) as context:
        source = read_table(context, table, settings)
        sampled = source.data.with_rows(negative_sample(source.data, 20_000, DEFAULT).cached())

    def by_value(batch):
        return np.bincount(batch["values"][:, 0].astype(int), batch["weight"], 50)[1:]

    assert by_value(source.data.sample) / source.data.sample_rates[0] == pytest.approx(np.full(49, 4000), rel=0.15)
    rows = sampled.rows.collect()
    assert sampled.counts[0] < 25_000
    assert by_value(rows) == pytest.approx(np.full(49, 4000), rel=0.25)
    fold = make_folds(sampled.sample, 2, 0, "test")[0]
    assert by_value(rows.add(weight=rows.weight * fold.validates(rows))) == pytest.approx(np.full(49, 2000), rel=0.35)


@pytest.mark.parametrize(("distinct", "alike_in_fractions"), [(4000, False), (4000, True), (100, True)])
def test_duplicates_are_counted_by_all_columns_whatever_the_first_few_say(spark, distinct, alike_in_fractions):
    row = f"(id % {distinct})"
    fractions = [f"double({'0' if alike_in_fractions else row} + {at}) f{at}" for at in range(12)]
    table = spark.range(4000).selectExpr(*fractions, f"{row} whole", f"int({row} % 10 = 0) label")
    assert read(table).scan.count().duplication == pytest.approx(4000 / distinct, rel=0.15)
