import pytest

from mcbc_spark.cli.files.options import CsvOptions
from mcbc_spark.cli.files.reader import open_table


@pytest.fixture
def read(spark, tmp_path):
    """Reads a path, or a CSV file with the given content, as (types by name, rows)."""

    def read(content, hints=None, where=None, format=None, **csv):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(spark, str(path), csv=CsvOptions(**csv), hints=hints, where=where, format=format) as table:
            return dict(table.dtypes), [tuple(row) for row in table.collect()]

    return read


@pytest.fixture
def small_splits(spark):
    spark.conf.set("spark.sql.files.maxPartitionBytes", "8000")
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")
