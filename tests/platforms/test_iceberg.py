"""Real Iceberg, with a Hadoop catalog in a folder."""

import pytest
from pyspark.sql import functions as F

from mcbc_spark.cli.files.partitions import PartitionOutput
from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.errors import UsageError
from tests.platforms.launching import driver
from tests.platforms.storage_jars import class_path, needs_spark_3

pytestmark = [pytest.mark.platform, needs_spark_3]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def run(tmp_path_factory, warehouse):
    settings = {
        "spark.master": "local[2]",
        "spark.driver.extraClassPath": class_path("iceberg-spark-runtime-3.5_2.12-*.jar"),
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(warehouse),
    }
    with driver(tmp_path_factory.mktemp("iceberg"), settings) as run:
        yield run


def rows_read_around_an_append(spark, name, source, format):
    spark.range(3).writeTo(name).create()
    with open_table(spark, source, format=format) as table:
        before = table.count()
        spark.range(2).writeTo(name).append()
        spark.catalog.refreshTable(name)
        return before, table.count(), spark.table(name).count()


def test_a_table_is_read_at_one_snapshot(run, warehouse):
    assert run(rows_read_around_an_append, "lake.db.live", "lake.db.live", None) == (3, 3, 5)
    assert run(rows_read_around_an_append, "lake.db.path", f"{warehouse}/db/path", "iceberg") == (3, 3, 5)


def read_as_it_evolves(spark):
    def read():
        with open_table(spark, "lake.db.evolving") as table:
            return [row.asDict() for row in table.collect()]

    spark.sql("CREATE TABLE lake.db.evolving (fee int) USING iceberg")
    empty = read()
    spark.sql("INSERT INTO lake.db.evolving VALUES (1)")
    spark.sql("ALTER TABLE lake.db.evolving RENAME COLUMN fee TO charge")
    return empty, read()


def test_a_table_is_read_with_its_present_columns(run):
    assert run(read_as_it_evolves) == ([], [{"charge": 1}])


def refuse_files(spark, folder):
    spark.range(4).withColumn("day", F.lit(1)).writeTo("lake.db.files").partitionedBy("day").create()
    spark.sql("DELETE FROM lake.db.files WHERE id = 1")
    for path, format in (("", None), ("", "parquet"), ("/data", None), ("/data/day=1/*.parquet", None)):
        with pytest.raises(UsageError, match="belongs to the Iceberg table"):
            open_table(spark, folder + path, format=format).__enter__()
    with pytest.raises(UsageError, match="history would be lost"):
        Output(spark, folder, overwrite=True).check()
    with pytest.raises(UsageError, match="lies inside the input"):
        Output(spark, f"{folder}/data/scores", inputs=["lake.db.files"]).check()


def test_its_files_are_neither_read_nor_replaced(run, warehouse):
    run(refuse_files, f"{warehouse}/db/files")


def overwrite(spark, first_commit):
    name = "lake.db.scores"
    output = Output(spark, name, overwrite=True, format="table")
    output.write_table(spark.range(2))
    assert "mcbc_spark.output" in first_commit.read_text()
    with pytest.raises(Exception, match="broken"):
        output.write_table(spark.range(9).select(F.raise_error("broken").cast("string").alias("id")))
    assert spark.table(name).count() == 2
    output.write_table(spark.range(3).withColumn("score", F.lit(0.5)))
    output.write_table(spark.range(4).withColumn("score", F.lit(0.5)))
    spark.sql(f"CREATE TEMPORARY VIEW recent AS SELECT id FROM {name}")
    with pytest.raises(UsageError, match="is read by the input recent"):
        Output(spark, name, True, ["recent"], "table").check()
    snapshots = spark.table(f"{name}.snapshots").orderBy("committed_at").collect()
    return [spark.sql(f"SELECT * FROM {name} VERSION AS OF {row.snapshot_id}").count() for row in snapshots]


def test_overwriting_is_one_commit_that_keeps_the_history(run, warehouse):
    assert run(overwrite, warehouse / "db/scores/metadata/v1.metadata.json") == [2, 3, 4]


def replace_partitions(spark):
    def write(day, rows):
        PartitionOutput(spark, "lake.db.days", True, (), "table", "day", day).write_table(rows)

    for day, rows in (("2026-03-01", 2), ("2026-03-02", 5), ("2026-03-02", 3), ("2026-03-03", 1), ("2026-03-03", 0)):
        write(day, spark.range(rows))
    with pytest.raises(Exception, match="broken"):
        write("2026-03-01", spark.range(9).select(F.raise_error("broken").cast("long").alias("id")))
    return {str(day): rows for day, rows in spark.table("lake.db.days").groupBy("day").count().collect()}


def test_a_partition_is_replaced_alone_and_whole(run):
    assert run(replace_partitions) == {"2026-03-01": 2, "2026-03-02": 3}
