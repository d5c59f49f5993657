"""The interface between the fitting procedure and any learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mcbc_spark.kernels.blocks import Block
from mcbc_spark.runtime.persistence import Folder
from mcbc_spark.runtime.rows import Rows
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.population import Population


@dataclass(frozen=True)
class Lesson:
    """What a learner trains on. The rare class is the last."""

    population: Population
    rows: Rows
    """`key`, `values`, `class` and `weight`, of real and synthetic rows."""
    counts: np.ndarray
    mass: np.ndarray


class Predictor(ABC):
    kind: ClassVar[str]
    """Its name in a saved model."""
    rounds: int | None = None

    @property
    def in_memory(self) -> bool:
        """Whether it can travel to the rows, and score them by `probabilities`."""
        return True

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, rows: Rows) -> Rows:
        """Add `probabilities`: a column for each class."""
        return rows.add("probabilities", lambda block: self.probabilities(block["values"]))

    def keep_cached(self) -> None:  # noqa: B027
        """Keep what this predictor needs of Spark's cache past the end of the fit."""

    def gain_by_slot(self) -> dict[int, float]:
        return {}

    @abstractmethod
    def save(self, folder: Folder) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def load(cls, state: dict[str, Any], folder: Folder) -> "Predictor": ...


class Learner(ABC):
    name: str
    shares_cores: ClassVar[bool] = False
    """Whether in-process fits gain from running side by side."""
    slow_to_refit: ClassVar[bool] = False
    """Whether a model of nearly all rows is shipped, to spare another fit."""

    @abstractmethod
    def fit(self, lesson: Lesson, stopping: Block | None = None, rounds: int | None = None) -> Predictor:
        """A learner that works in rounds runs `rounds` of them, or as many as help on the rows in `stopping`."""

    def works_in_spark(self, work: Workspace) -> bool:
        return True
