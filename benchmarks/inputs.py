"""The files that benchmarks read. Each is built once in the work folder, and reused."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.shapes import FEWEST_RARE_ROWS, LABEL, Shape, generate
from benchmarks.tables import load_table

CREDIT, CREDIT_10X, CREDIT_100X = "creditcard", "10x credit", "100x credit"
MANY_RARE = "200,000 rare among 2 million"

_COPIES = {CREDIT: 1, CREDIT_10X: 10, CREDIT_100X: 100}
_NOISE = 0.1

Writer = Callable[[pd.DataFrame, Path], object]


def write_parquet(part: pd.DataFrame, stem: Path) -> None:
    # Spark splits a file only between row groups.
    part.to_parquet(stem.with_suffix(".parquet"), index=False, row_group_size=50_000)


def built(folder: Path, parts: Callable[[], Iterable[pd.DataFrame]], write: Writer = write_parquet) -> Path:
    """The folder, with a file for each part. An interrupted build is never taken for a whole one."""
    if not folder.exists():
        print(f"Building {folder}", flush=True)
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        for number, part in enumerate(parts()):
            write(part, unfinished / f"part-{number:05}")
        unfinished.rename(folder)
    return folder


def split(table: pd.DataFrame, parts: int) -> Iterator[pd.DataFrame]:
    bounds = np.linspace(0, len(table), parts + 1).astype(int)
    return (table.iloc[bounds[part] : bounds[part + 1]] for part in range(parts))


@dataclass(frozen=True)
class Inputs:
    data: Path
    work: Path
    scale: float

    @property
    def output(self) -> Path:
        """Where each run writes. It is emptied before the run."""
        return self.work / "output"

    def parquet(self, table: str) -> Path:
        return built(self._folder(table), lambda: self._parts(table))

    def standardised_split(self, table: str) -> tuple[Path, Path]:
        """Four fifths as reference rows and one fifth as queries, so that every KNN sees the same space."""

        def parts(queries: bool) -> Iterator[pd.DataFrame]:
            rows = pd.read_parquet(self.parquet(table))
            features = rows.drop(columns=LABEL)
            rows[features.columns] = (features - features.mean()) / features.std()
            in_fifth = np.random.default_rng(0).permutation(len(rows)) % 5 == 0
            return split(rows[in_fifth == queries], 2 * _COPIES[table])

        return (
            built(self._folder(f"{table} reference"), lambda: parts(queries=False)),
            built(self._folder(f"{table} queries"), lambda: parts(queries=True)),
        )

    def _folder(self, table: str) -> Path:
        return self.work / table.replace(",", "").replace(" ", "-")

    def _parts(self, table: str) -> Iterable[pd.DataFrame]:
        if table == MANY_RARE:
            return split(generate(Shape(2_000_000, rare_share=0.1, numbers=30), self.scale), 8)
        if table == CREDIT:
            return [self._scaled_credit()]
        if table in _COPIES:
            return self._noisy_copies(_COPIES[table])
        return [load_table(self.data, table).frame]

    def _scaled_credit(self) -> pd.DataFrame:
        classes = [rows for _, rows in load_table(self.data, CREDIT).frame.groupby(LABEL)]
        sizes = [max(FEWEST_RARE_ROWS, round(len(rows) * self.scale)) for rows in classes]
        samples = [rows.sample(size, random_state=0) for rows, size in zip(classes, sizes, strict=True)]
        return pd.concat(samples).sort_index()

    def _noisy_copies(self, copies: int) -> Iterator[pd.DataFrame]:
        credit = pd.read_parquet(self.parquet(CREDIT))
        features = credit.drop(columns=LABEL)
        generator = np.random.default_rng(0)
        for _ in range(copies):
            noise = generator.normal(scale=_NOISE * features.std(), size=features.shape)
            yield (features + noise).assign(**{LABEL: credit[LABEL]})
