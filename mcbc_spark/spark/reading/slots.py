"""A vector's slots, by the names that `VectorAssembler` leaves in its column's metadata."""

from collections.abc import Sequence

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcbc_spark.core.data.names import ColumnNames, name_key
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.columns import column


def slot_names(field: T.StructField) -> list[str]:
    """Empty unless every slot has a name."""
    attributes = field.metadata.get("ml_attr", {})
    names = {one["idx"]: one.get("name") for kind in attributes.get("attrs", {}).values() for one in kind}
    found = [names.get(at) for at in range(attributes.get("num_attrs", 0))]
    return [name for name in found if name] if all(found) else []


def as_array(frame: DataFrame, name: str, slots: Sequence[str] = ()) -> Column:
    """With its slots in the order of `slots`, where both have names."""
    field = frame.schema[name]
    items = column(name) if isinstance(field.dataType, T.ArrayType) else vector_to_array(column(name))
    if not (order := _order(field, slots)):
        return items
    # Sorting by the new positions converts the vector once. Picking each slot would convert it for each.
    places = F.lit(sorted(range(len(order)), key=order.__getitem__))
    return F.sort_array(F.arrays_zip(places.alias("place"), items.alias("item")))["item"]


def as_vector(frame: DataFrame, name: str, slots: Sequence[str] = ()) -> Column:
    field = frame.schema[name := ColumnNames(frame.columns).find(name, "featuresCol")]
    as_it_is = not isinstance(field.dataType, T.ArrayType) and not _order(field, slots)
    return column(name) if as_it_is else array_to_vector(as_array(frame, name, slots))


def _order(field: T.StructField, slots: Sequence[str]) -> list[int]:
    """Empty where there is nothing to change."""
    given, wanted = ([name_key(name) for name in names] for names in (slot_names(field), slots))
    if not given or not wanted or given == wanted:
        return []
    positions = {name: at for at, name in enumerate(given)}
    if sorted(positions) != sorted(wanted) or len(positions) < len(given):
        odd = sorted(set(given) ^ set(wanted))[:5] or given[:5]
        raise UsageError(
            f"The vector {field.name!r} has other slots than in training, such as {odd}. "
            "Assemble it from the same columns."
        )
    return [positions[name] for name in wanted]
