"""The tables in a data folder's `raw/`, as businesses keep them, and the options that each is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class RawTable:
    name: str
    label: str
    rare: int
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def params(self) -> dict[str, Any]:
        return {"labelCol": self.label, "positiveLabel": self.rare} | self.options

    def read(self, data: Path) -> pd.DataFrame:
        return pd.read_parquet(data / "raw" / f"{self.name}.parquet")


WITHOUT_HISTORY = {
    table.name: table
    for table in (
        RawTable("ecommerce", "class", 1, {"idCol": "user_id"}),
        RawTable("amazon_access", "ACTION", 0),
        RawTable("kick", "IsBadBuy", 1, {"idCol": "RefId", "categoricalCols": ["BYRNO", "VNZIP1"]}),
        RawTable("clothing_reviews", "recommended_ind", 0),
    )
}
HANDBOOK = RawTable(
    "handbook",
    "TX_FRAUD",
    1,
    {
        "idCol": "TRANSACTION_ID",
        "timeCol": "TX_DATETIME",
        "entityCols": ["CUSTOMER_ID", "TERMINAL_ID"],
        "labelDelay": 7,
    },
)
FLIGHTS = RawTable(
    "flights",
    "disrupted",
    1,
    {"timeCol": "sched_dep", "entityCols": ["tailnum", "origin", "dest", "carrier"], "labelDelay": 2 / 24},
)
