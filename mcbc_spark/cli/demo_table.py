"""A generated log of card payments, a few of them fraudulent."""

import numpy as np
import pandas as pd

LABEL, ID = "fraud", "transaction_id"
LOG_PARAMS = {"timeCol": "paid_at", "entityCols": ["card", "terminal"], "labelDelay": 2}

_MERCHANTS = ["grocery", "fuel", "restaurant", "clothing", "travel", "electronics", "gift cards"]
_CHANNELS = ["chip", "contactless", "online"]
# Ordinary payments come in three kinds, which the clustering can find; fraud comes in two.
_KINDS = pd.DataFrame(
    [
        ("errands", 0.55, 25, 3, 14, 1.0, [9, 4, 4, 1, 0.1, 0.3, 0.2], [4, 6, 0.3]),
        ("web shopping", 0.3, 70, 40, 19, 1.5, [1, 0.1, 1, 5, 1, 3, 0.8], [0.2, 0.2, 9]),
        ("trips", 0.13, 160, 900, 13, 2.0, [1, 2, 4, 1, 5, 0.5, 0.1], [5, 3, 2]),
        ("card testing", 0.009, 4, 500, 3, 6.0, [0.3, 1, 0.3, 1, 0.3, 2, 5], [0.2, 0.5, 9]),
        ("stolen card", 0.011, 520, 120, 23, 4.5, [0.3, 0.5, 0.2, 2, 1, 6, 3], [2, 3, 4]),
    ],
    columns=["kind", "share", "amount", "distance", "hour", "bursts", "merchants", "channels"],
)
_FRAUDS = ["card testing", "stolen card"]


def make_transactions(rows: int = 10_000, seed: int = 0) -> pd.DataFrame:
    """Numbers, categories, a boolean, a time, entities and some nulls. About 2% of the rows have `fraud` = 1."""
    random = np.random.default_rng(seed)
    kinds = _KINDS.iloc[random.choice(len(_KINDS), rows, p=_KINDS["share"])].reset_index(drop=True)
    fraud = kinds["kind"].isin(_FRAUDS).to_numpy()

    def pick(levels: list[str], odds: pd.Series) -> np.ndarray:
        bounds = np.cumsum(odds.tolist(), axis=1)
        return np.array(levels)[(random.random((rows, 1)) * bounds[:, -1:] > bounds).sum(axis=1)]

    seconds = random.integers(0, 90, rows) * 86_400 + (random.normal(kinds["hour"], 3.5) % 24 * 3600).round()
    table = pd.DataFrame(
        {
            ID: [f"{number:08d}" for number in range(1, rows + 1)],
            "paid_at": pd.Timestamp("2026-01-01") + pd.to_timedelta(seconds, unit="s"),
            "amount": (kinds["amount"] * random.lognormal(0, 0.7, rows)).round(2),
            "merchant": pick(_MERCHANTS, kinds["merchants"]),
            "channel": pick(_CHANNELS, kinds["channels"]),
            "km_from_home": (kinds["distance"] * random.lognormal(0, 1.0, rows)).round(1),
            "payments_last_hour": random.poisson(kinds["bursts"]),
            "new_device": random.random(rows) < np.where(fraud, 0.6, 0.08),
            "account_age_days": random.integers(10, 4000, rows),
            LABEL: fraud.astype(int),
        }
    )
    for column, share in (("km_from_home", 0.06), ("merchant", 0.02)):
        table[column] = table[column].mask(random.random(rows) < share)
    return table.assign(**_entities(random, fraud, seconds / 86_400))


def _entities(random: np.random.Generator, fraud: np.ndarray, day: np.ndarray) -> dict[str, pd.Series]:
    """Most frauds pass through a terminal that is compromised for some weeks, and many use a card again and again."""
    rows = len(fraud)
    cards, terminals = max(rows // 25, 100), max(rows // 40, 100)
    abused = random.permutation(cards)[(day // 4).astype(int)]
    compromised = random.permutation(terminals)[(day // 23).astype(int)]
    card = np.where(fraud & (random.random(rows) < 0.6), abused, random.integers(cards, size=rows))
    terminal = np.where(fraud & (random.random(rows) < 0.7), compromised, random.integers(terminals, size=rows))
    return {"card": pd.Series(card).map("C{:04d}".format), "terminal": pd.Series(terminal).map("T{:03d}".format)}
