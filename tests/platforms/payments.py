"""The table and the small settings that the platform tests share."""

import numpy as np

from mcbc_spark.cli.demo_table import ID, LABEL, make_transactions

COLUMNS = {"labelCol": LABEL, "idCol": ID}
QUICK = COLUMNS | {"k": 2, "numFolds": 2, "mix": False, "xgboostParams": {"n_estimators": 20}}
SCHEMA = (
    f"{ID} string, paid_at timestamp, amount double, merchant string, channel string, km_from_home double, "
    f"payments_last_hour long, new_device boolean, account_age_days long, {LABEL} long"
)


def payments(spark, rows=2000, seed=0):
    table = make_transactions(rows, seed).drop(columns=["card", "terminal"])
    table = table.assign(paid_at=table["paid_at"].astype(str)).astype(object).where(table.notna(), None)
    as_text = spark.createDataFrame(table.values.tolist(), SCHEMA.replace("timestamp", "string"))
    return as_text.withColumn("paid_at", as_text["paid_at"].cast("timestamp")).coalesce(2)


def probabilities(model, table):
    return np.array([p for _, p in sorted(model.transform(table).select(ID, "positiveProbability").collect())])


def sorted_rows(table):
    return sorted(map(repr, table.collect()))
