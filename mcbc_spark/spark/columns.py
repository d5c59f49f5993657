"""Naming columns safely, and small expressions that several steps need."""

from collections.abc import Callable, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import FractionalType

from mcbc_spark.errors import UsageError

_ROWS_A_TASK = 100_000


def quoted(name: str) -> str:
    if "${" in name:
        raise UsageError(f"Spark SQL would expand the variable in the column name {name!r}. Rename the column.")
    return "`" + name.replace("`", "``") + "`"


def column(name: str) -> Column:
    return F.col(quoted(name))


def require_free_names(frame: DataFrame, outputs: Mapping[str, str]) -> None:
    """`outputs` holds the name that each of our Params gives to a new column."""
    taken = {name.casefold() for name in frame.columns}
    for param, name in outputs.items():
        if name.casefold() in taken:
            raise UsageError(f"The table already has a column {name!r}. Set {param} to another name for ours.")
        taken.add(name.casefold())


def private_name(frame: DataFrame, purpose: str) -> str:
    name = f"_mcbc_{purpose}"
    while name in frame.columns:
        name += "_"
    return name


def as_text(frame: DataFrame, name: str) -> Column:
    """The same for a number, whichever type another table has it in."""
    text, data_type = column(name).cast("string"), frame.schema[name].dataType
    if not isinstance(data_type, FractionalType):
        return text
    exact, double = F.expr(f"try_cast({quoted(name)} AS decimal(38, 0))"), text.cast("double")
    return F.when(exact.cast("double") == double, exact.cast("string")).otherwise(double.cast("string"))


def session_zone(frame: DataFrame) -> str:
    return frame.sparkSession.sql("SELECT current_timezone()").collect()[0][0]


def repeated_rows(
    rows: DataFrame, times: str, number: str, key: str, slots: int, keep: Callable[[DataFrame], DataFrame] | None = None
) -> DataFrame:
    """Each row as often as its column `times` says, counted from 0 in the new column `number`.

    The work is spread by `key` and in stretches, so that a billion repeats of one row are not one task's.
    `keep` can cache the stretches.
    """
    start = private_name(rows, "start")
    starts = F.expr(f"explode(CASE WHEN {times} > 0 THEN sequence(0L, {times} - 1, {_ROWS_A_TASK}L) END)")
    stretches = rows.withColumn(start, starts).repartition(2 * slots, key, start)
    numbers = F.expr(f"explode(sequence({start}, least({start} + {_ROWS_A_TASK}, {times}) - 1))")
    return (keep(stretches) if keep else stretches).withColumn(number, numbers).drop(start)
