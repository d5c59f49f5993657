"""The interface between `fit` and any learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcbc_spark.core.backend import Backend
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.prepared import Needs, Prepared


@dataclass(frozen=True)
class TrainingSet:
    """What a learner trains on. The rare class is the last."""

    prepared: Prepared
    rows: Rows
    """`key`, `values`, `label` and `weight`, of real and synthetic rows."""
    counts: np.ndarray
    weights: np.ndarray


class Predictor(ABC):
    kind: ClassVar[str]
    """Its name in a saved model."""
    rounds: int | None = None

    @property
    def in_memory(self) -> bool:
        """Whether it can travel to the rows with a task."""
        return True

    @abstractmethod
    def predict(self, rows: Rows) -> Rows:
        """Add `probabilities` to rows with `values`."""

    def keep_cached(self) -> None:  # noqa: B027
        """Keep what this predictor needs of Spark's cache past the end of the fit."""

    @property
    def sources(self) -> list[dict[int, float]]:
        """The features behind each column of its `contributions`, with their shares. Empty where it has none."""
        return []

    def contributions(self, values: np.ndarray) -> np.ndarray:
        """What each of its columns adds to each row's log-odds of the rare class, and last the baseline."""
        raise NotImplementedError


class Learner(ABC):
    name: str
    shares_cores: ClassVar[bool] = False
    """Whether in-process fits gain from running side by side."""
    slow_to_refit: ClassVar[bool] = False
    """Whether a model of nearly all rows is shipped, to spare another fit."""

    @property
    def needs(self) -> Needs:
        return Needs(distances=True)

    @abstractmethod
    def fit(self, training: TrainingSet, early_stopping: Batch | None = None, rounds: int | None = None) -> Predictor:
        """A learner that works in rounds runs `rounds` of them, or as many as help on `early_stopping`."""

    def runs_on(self, backend: Backend) -> bool:
        return True
