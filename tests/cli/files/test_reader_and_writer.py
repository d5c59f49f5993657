import os
from datetime import datetime

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.errors import UsageError


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out [1]"])
def test_written_table_reads_back_the_same(spark, read, tmp_path, name):
    rows = [
        ("00123", 2**53 + 1, 1e-7, 'say "a,b"\n\\ c', datetime(2026, 1, 2, 3, 4, 5, 678901)),
        ("12345678901234567890", None, 2.5, None, None),
    ]
    table = spark.createDataFrame(rows, "id string, `a.b` long, `x``y` double, `c, d` string, at timestamp")
    Output(spark, str(tmp_path / name)).write_table(table)
    assert os.listdir(tmp_path) == [name]
    types, found = read(tmp_path / name)
    assert types == dict(table.dtypes)
    assert sorted(found) == rows


def test_csv_holds_nested_values_as_text(spark, tmp_path):
    table = spark.createDataFrame([(Vectors.dense([1, 2]), [3, 4])], ["vector", "array"])
    Output(spark, str(tmp_path / "out.csv")).write_table(table)
    assert (tmp_path / "out.csv").read_text() == 'vector,array\n"[1.0,2.0]","[3,4]"\n'


def test_failed_job_leaves_the_old_csv(spark, tmp_path):
    output = Output(spark, str(tmp_path / "out.csv"), overwrite=True)
    output.write_table(spark.range(2))
    with pytest.raises(Exception, match="broken"):
        output.write_table(spark.range(9).select(F.raise_error("broken").cast("string")))
    assert (tmp_path / "out.csv").read_text() == "id\n0\n1\n"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_other_formats_and_where(spark, read, tmp_path):
    Output(spark, str(tmp_path / "rows"), format="orc").write_table(spark.range(5))
    assert sorted(read(tmp_path / "rows", where="id > 2")[1]) == [(3,), (4,)]
    with pytest.raises(UsageError, match=r"--where.*`idd`"):
        read(tmp_path / "rows", where="idd > 2")


def test_catalog_table(spark):
    def rows():
        with open_table(spark, "default.cli_scores") as table:
            return table.count()

    try:
        Output(spark, "cli_scores", format="table").write_table(spark.range(2))
        with pytest.raises(UsageError, match="--overwrite"):
            Output(spark, "cli_scores", format="table").check()
        with pytest.raises(UsageError, match="is the input"):
            Output(spark, "cli_scores", True, ["default.CLI_scores"], "table").check()
        replacing = Output(spark, "cli_scores", overwrite=True, format="table")
        with pytest.raises(Exception, match="broken"):
            replacing.write_table(spark.range(9).select(F.raise_error("broken").cast("string").alias("id")))
        assert rows() == 2
        replacing.write_table(spark.range(3))
        assert rows() == 3
        spark.sql("ALTER TABLE cli_scores UNSET TBLPROPERTIES ('mcbc_spark.output')")
        with pytest.raises(UsageError, match="did not write it"):
            replacing.check()
    finally:
        spark.sql("DROP TABLE IF EXISTS cli_scores")


def test_delta_folder_is_never_read_as_parquet(spark, read, tmp_path):
    spark.range(2).withColumn("day", F.lit(1)).write.partitionBy("day").parquet(str(tmp_path / "delta"))
    (tmp_path / "delta/_delta_log").mkdir()
    with pytest.raises(UsageError, match="no Delta Lake"):
        read(tmp_path / "delta")
    for path, format in (("delta", "parquet"), ("delta/day=1", None), ("delta/day=1/*.parquet", None)):
        with pytest.raises(UsageError, match="belongs to the Delta table"):
            read(tmp_path / path, format=format)


def test_input_that_cannot_be_read(read, tmp_path):
    (tmp_path / "payments.xlsx").write_bytes(b"PK")
    with pytest.raises(UsageError, match="Save it as CSV"):
        read(tmp_path / "payments.xlsx")
    with pytest.raises(UsageError, match=r"no file, folder or table.*'payments\.xlsx'"):
        read(tmp_path / "paymnts.xlsx")
    with pytest.raises(UsageError, match="empty"):
        read("")
