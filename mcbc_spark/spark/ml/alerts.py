"""An alert budget: the rows that rank highest in a table, or in each of its periods or segments."""

from dataclasses import dataclass
from numbers import Integral

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core.data.names import ColumnNames
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column
from mcbc_spark.spark.reading.values import kind_of

PERIODS = ("hour", "day", "week", "month", "quarter", "year")
RANK, EXPECTED_LOSS = "alertRank", "expectedLoss"


def time_in(frame: DataFrame, asked: str | None, trained: str | None) -> str | None:
    """The column that periods are taken from: the one asked for, the model's own, or else the table's only date."""
    known = ColumnNames(frame.columns)
    dates = [field.name for field in frame.schema if kind_of(field.dataType) in ("date", "timestamp")]
    if asked:
        if (name := known.find(asked, "timeCol")) not in dates:
            raise UsageError(
                f"{name!r} is a {frame.schema[name].dataType.simpleString()}. Cast it to a date or timestamp."
            )
        return name
    if trained and trained in known and (name := known.find(trained, "timeCol")) in dates:
        return name
    return dates[0] if len(dates) == 1 and not trained else None


@dataclass(frozen=True)
class Segment:
    name: str
    value: Column
    is_period: bool

    @classmethod
    def of(cls, frame: DataFrame, name: str, time: str | None) -> "Segment":
        """A period of the time column, in the session's time zone, or the values of a column."""
        known, period = ColumnNames(frame.columns), str(name).lower()
        if period in PERIODS and time:
            # A value without a zone is cut as it is written: 02:30 need not exist in the session's zone.
            day = column(time).cast("date")
            hour = F.concat(F.substring(column(time).cast("string"), 1, len("yyyy-MM-dd HH")), F.lit(":00"))
            if period == "hour" and isinstance(frame.schema[time].dataType, T.DateType):
                raise UsageError(f"{time!r} is a date, which has no hours. Take a longer period, or another timeCol.")
            return cls(period, {"hour": hour, "day": day}.get(period, F.trunc(day, period)), is_period=True)
        if period in PERIODS and name not in known:
            raise UsageError(f"To go by {period}, name a date or timestamp column in timeCol.")
        found = known.find(name, f"a segment; the periods are {', '.join(PERIODS)}")
        if not isinstance(data_type := frame.schema[found].dataType, T.AtomicType):
            raise UsageError(f"{found!r} is a {data_type.simpleString()}. Segments need a column of single values.")
        return cls(found, column(found), is_period=False)


def amount_in(frame: DataFrame, name: str) -> Column:
    found = ColumnNames(frame.columns).find(name, "amountCol")
    if not isinstance(data_type := frame.schema[found].dataType, T.NumericType):
        raise UsageError(f"The amount {found!r} is a {data_type.simpleString()}. Cast it to a number.")
    return F.nanvl(column(found).cast("double"), F.lit(None))


def row_hash(frame: DataFrame) -> Column:
    """Of the columns with single values, by name, so that their order does not matter."""
    names = sorted(field.name for field in frame.schema if isinstance(field.dataType, T.AtomicType))
    # Spark's hash skips nulls, which would make some different rows equal.
    return F.xxhash64(F.lit(0), *(one for name in names for one in (column(name), column(name).isNull())))


@dataclass(frozen=True)
class Budget:
    top: int
    per: Segment | None
    amount: Column | None

    def __post_init__(self) -> None:
        if isinstance(self.top, bool) or not isinstance(self.top, Integral) or not 0 < self.top < 2**31:
            raise UsageError(f"top is {self.top!r}. Give a whole number of alerts, from 1 up.")

    def __str__(self) -> str:
        ranking = "probability" if self.amount is None else "expected loss"
        return f"the top {self.top:,} {f'per {self.per.name}' if self.per else 'of all rows'}, by {ranking}"

    def ranked(self, frame: DataFrame, probability: Column, tie: Column, name: str) -> DataFrame:
        """The rows within the budget, with their rank from 1. Rows with no amount come last."""
        order = [probability.desc(), tie]
        if self.amount is not None:
            order.insert(0, (probability * self.amount).desc_nulls_last())
        # Spark cuts each task's rows to the budget before the shuffle: for a limit, and for a window of up to 1,000.
        rows = frame if self.per else frame.orderBy(*order).limit(int(self.top))
        window = Window.partitionBy(self.per.value if self.per else F.lit(0)).orderBy(*order)
        return rows.select("*", F.row_number().over(window).alias(name)).where(F.col(name) <= int(self.top))
