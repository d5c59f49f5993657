"""Event logs, and history features computed one row at a time."""

import numpy as np
import pandas as pd

from mcbc_spark.core.history.definition import OF_LABELS, OF_VALUES, STATISTICS, History, HistoryFeature


def random_log(seed, rows=250):
    """With ties in time, nulls everywhere, a busy card, and amounts of very different sizes."""
    random = np.random.default_rng(seed)

    def with_nulls(values):
        return pd.Series(values).mask(random.random(rows) < 0.1)

    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": pd.Timestamp("2026-03-01") + pd.to_timedelta(6 * random.integers(120, size=rows), "h"),
            "card": with_nulls(np.where(random.random(rows) < 0.5, "busy", random.choice(list("aAbcd"), rows))),
            "shop": with_nulls(random.integers(4, size=rows)),
            "amount": with_nulls(
                random.lognormal(size=rows) * random.choice([1e-3, 1, -1, 1e15], rows, p=[0.1, 0.8, 0.08, 0.02])
            ),
            "label": with_nulls((random.random(rows) < 0.2).astype(int)),
        }
    )


def every_feature(delay):
    features = [
        HistoryFeature(
            name, entity, window, "amount" if name in OF_VALUES else None, other if name == "distinct" else None
        )
        for entity, other in (("card", "shop"), ("shop", "card"))
        for name in STATISTICS
        for window in (0.25, 3, 20)
    ]
    features += [HistoryFeature(name, "card", 3, other="shop") for name in ("count", "since_last", "rare_rate")]
    types = {"at": "timestamp_ntz", "card": "string", "shop": "double", "amount": "double"}
    return History("at", ["card", "shop"], ["amount"], types, "UTC", "label", ["0", "1"], None, delay, "id", features)


def plain_features(history, rows, log):
    """Each of the rows against the whole log."""
    found, labels = {}, log[history.label or "label"].to_numpy(float)
    ages = (rows[history.time].to_numpy()[:, None] - log[history.time].to_numpy()) / np.timedelta64(1, "D")
    for one in history.features:
        delay = history.delay if one.statistic in OF_LABELS else 0
        inside = (ages > 0) & (ages >= delay) & (ages <= delay + one.window)
        for name in one.key:
            inside &= rows[name].to_numpy()[:, None] == log[name].to_numpy()
        own = rows[one.value].to_numpy(float) if one.value else np.zeros(len(rows))
        columns = {name: log[name].to_numpy() for name in (one.value, one.other) if name}
        values = [_statistic(one, at, ages[row], labels, columns, own[row]) for row, at in enumerate(inside)]
        found[history.name_of(one)] = np.where(rows[list(one.key)].notna().all(axis=1), values, np.nan)
    return pd.DataFrame(found)


def _statistic(one, inside, ages, labels, columns, own):
    def mean(values):
        return np.mean(present) if len(present := values[~np.isnan(values)]) else np.nan

    def least(values):
        return values.min() if len(values) else np.nan

    labels, ages, values = labels[inside], ages[inside], columns[one.value][inside] if one.value else None
    return {
        "count": lambda: inside.sum(),
        "sum": lambda: np.nansum(values),
        "mean": lambda: mean(values),
        "ratio": lambda: own / mean(values),
        "difference": lambda: own - mean(values),
        "distinct": lambda: len({value for value in columns[one.other][inside] if not pd.isna(value)}),
        "rare_count": lambda: (labels == 1).sum(),
        "rare_rate": lambda: mean(labels),
        "since_last": lambda: least(ages),
        "since_rare": lambda: least(ages[labels == 1]),
        "since_common": lambda: least(ages[labels == 0]),
    }[one.statistic]()


def payments(rows=6000, seed=0, signal=True):
    """Sixty days, in which some terminals are compromised for twelve. No column of a row alone says anything."""
    random = np.random.default_rng(seed)
    day, terminal = np.sort(random.uniform(0, 60, rows)), random.integers(80, size=rows)
    begins = np.where(random.random(80) < 0.4, random.uniform(0, 55, 80), np.inf)[terminal]
    chance = np.where((day > begins) & (day < begins + 12), 0.8, 0.005) if signal else np.full(rows, 0.08)
    return pd.DataFrame(
        {
            "row": np.arange(rows),
            "at": pd.Timestamp("2026-01-01") + pd.to_timedelta((day * 86_400).round(), "s"),
            "card": [f"c{number}" for number in random.integers(300, size=rows)],
            "terminal": terminal,
            "amount": random.lognormal(3, 1, rows).round(2),
            "label": (random.random(rows) < chance).astype(int),
        }
    )
