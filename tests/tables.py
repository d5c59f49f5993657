"""Seeded tables that several test modules use."""

import numpy as np
import pandas as pd
from pyspark.ml.feature import VectorAssembler


def gaussian(rows=2000, rare_share=0.05, columns=4, shift=1.5, seed=0):
    """Rare rows lie `shift` away along the first two columns."""
    random = np.random.default_rng(seed)
    label = (np.arange(rows) < round(rows * rare_share)).astype(int)
    values = random.normal(size=(rows, columns))
    values[:, :2] += shift * label[:, None]
    return pd.DataFrame(values).add_prefix("x").assign(label=label).sample(frac=1, random_state=seed)


def blobs(count=5, rows_each=300, rare_rows=40, seed=0):
    """Tight, far-apart majority blobs, with rare rows loosely around them, a little to one side."""
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * np.arange(count) / count
    centres = 20 * np.column_stack([np.cos(angles), np.sin(angles)])
    common = np.repeat(centres, rows_each, axis=0) + random.normal(0, 0.5, (count * rows_each, 2))
    rare = centres[np.arange(rare_rows) % count] + random.normal(3, 1, (rare_rows, 2))
    label = np.r_[np.zeros(len(common), int), np.ones(rare_rows, int)]
    return pd.DataFrame(np.vstack([common, rare]), columns=["x0", "x1"]).assign(label=label)


def feature_names(frame):
    return [name for name in frame.columns if name.startswith("x")]


def assembled(spark, frame):
    return VectorAssembler(inputCols=feature_names(frame), outputCol="features").transform(spark.createDataFrame(frame))


def sorted_rows(table):
    return sorted(map(repr, table.collect()))


def scores(model, table, by="row"):
    return (
        model.transform(table)
        .select(by, "positiveProbability")
        .toPandas()
        .sort_values(by)
        .positiveProbability.to_numpy()
    )


def numbered(frame):
    return frame.assign(row=np.arange(len(frame)))


def shop(rows, seed):
    frame = numbered(gaussian(rows, 0.03, shift=2, seed=seed))
    random = np.random.default_rng(seed)
    risky = random.random(rows) < np.where(frame.label, 0.6, 0.1)
    frame["[K] <5"] = np.where(risky, "web", random.choice(["shop", "phone"], rows))
    frame.loc[random.random(rows) < 0.1, "x1"] = np.nan
    return frame.rename(columns={"x0": "a.b", "x2": "x`y", "x3": "features"}).assign(constant=1)


def gaps(made, frame):
    """Each row's w in each column."""
    names = feature_names(frame)
    a, b = (frame.set_index("row").loc[made[parent], names].to_numpy() for parent in ("parent_a", "parent_b"))
    return (made[names].to_numpy() - a) / (b - a)


def planted(rows, seed=0):
    """Each rare row has one `cause`: a large amount, one shop, or many tries."""
    random = np.random.default_rng(seed)
    cause = random.choice(["", "amount", "shop", "tries"], rows, p=[0.94, 0.02, 0.02, 0.02])
    frame = pd.DataFrame(random.normal(size=(rows, 3))).add_prefix("noise")
    return frame.assign(
        amount=(random.lognormal(3, 0.6, rows) * np.where(cause == "amount", 30, 1)).round(2),
        shop=np.char.add("Shop ", np.where(cause == "shop", 7, random.integers(0, 7, rows)).astype(str)).astype(object),
        tries=random.poisson(np.where(cause == "tries", 12, 1)),
        cause=cause.astype(object),
        label=((cause != "") & (random.random(rows) < 0.9)).astype(int),
    )
