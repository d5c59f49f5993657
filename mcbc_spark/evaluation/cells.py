"""One cell of a comparison (a method and a learner on one fold), and keeping finished ones on disk."""

import json
import os
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from mcbc_spark.evaluation.measuring import Measures


@dataclass
class Cell:
    row: dict[str, Any]
    """Its row of `folds.csv`."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Its curves and, for a single split, the scores that the bootstrap draws from."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Notes, and for one cell the picture and the elbow."""

    @classmethod
    def measured(cls, row: dict[str, Any], measures: Measures) -> "Cell":
        arrays = {"precision": measures.precision_by_recall, "calibration": measures.calibration_sums}
        return cls(row | measures.values | {"error": ""}, arrays)


class Checkpoint:
    """Cells are filed under a fingerprint of the rows and settings, so another run's are never mistaken for ours."""

    def __init__(self, folder: str | os.PathLike[str] | None, fingerprint: Any) -> None:
        self._folder = Path(folder) if folder else None
        self._fingerprint = json.dumps(fingerprint, sort_keys=True, default=str)

    def load(self, place: dict[str, Any]) -> Cell | None:
        if self._folder is None or not (path := self._path(self._folder, place)).exists():
            return None
        with np.load(path) as saved:
            arrays = dict(saved)
        return Cell(**json.loads(arrays.pop("json").item()), arrays=arrays)

    def save(self, place: dict[str, Any], cell: Cell) -> None:
        if self._folder is None or cell.row["error"]:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._path(self._folder, place)
        contents: dict[str, Any] = cell.arrays | {
            "json": np.array(json.dumps({"row": cell.row, "extras": cell.extras}))
        }
        with open(partial := path.with_suffix(".partial"), "wb") as file:
            np.savez(file, **contents)
        partial.replace(path)

    def _path(self, folder: Path, place: dict[str, Any]) -> Path:
        return folder / f"{sha256((self._fingerprint + json.dumps(place)).encode()).hexdigest()[:32]}.npz"
