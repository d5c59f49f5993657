"""The real rows that a sampler keeps of a pandas table, with no Spark session."""

import pandas as pd

from mcbc_spark.core.backend import Engine
from mcbc_spark.core.data.batch import concat
from mcbc_spark.core.resample import resample
from tests.in_process import source_of


def kept(sampler, frame):
    """The frame's rows that stay, in the order of `row`, with their new `weight`. The sampler gets its summary."""
    stage = sampler._resolved()
    method = stage._method(stage._config())
    source = source_of(frame, stage._settings() | {"idCol": "row"}, method.many_classes)
    plan, sampler._summary = resample(source, method, Engine())
    before = source.data.rows.collect()
    after = concat(
        batch.only("key").add(weight=batch.columns.get("weight", batch.key * 0 + 1.0))
        for batch in (part.collect() for part in plan.real_rows(source.data.rows))
        if batch
    )
    rows = before.passthrough.field(0).to_numpy()[before.key.searchsorted(after.key)]
    return frame.merge(pd.DataFrame({"row": rows, "weight": after.weight})).sort_values("row", ignore_index=True)
