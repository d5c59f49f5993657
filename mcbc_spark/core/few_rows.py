"""Walking the trees in NumPy, for serving a few rows.

A call to XGBoost has a fixed cost that is several times this, and on a busy machine it waits milliseconds for its
second thread. The arithmetic is XGBoost's, in its order and its 32 bits.
"""

import json
from dataclasses import replace

import numpy as np

from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.ensemble import Ensemble
from mcbc_spark.core.learners.base import Predictor
from mcbc_spark.core.learners.boosting import Trees

FEW_ROWS = 8
_EXTREMES, _LARGEST_POWER = np.array([np.inf, -np.inf], np.float32), np.float32(88.7)
_BASE_SCORE = np.float32(0.5)
"""Every booster is trained with it. For a binary one it is a probability, and so a margin of 0."""


class WalkedTrees(Predictor):
    def __init__(self, trees: Trees) -> None:
        self._features, forest = trees.features, json.loads(trees.model)["learner"]["gradient_booster"]["model"]
        sizes = [len(tree["left_children"]) for tree in forest["trees"]]
        starts = np.cumsum([0, *sizes[:-1]])
        left, right, column, cut, missing_left = (
            np.concatenate([tree[name] for tree in forest["trees"]])
            for name in ("left_children", "right_children", "split_indices", "split_conditions", "default_left")
        )
        children = np.where(left < 0, np.arange(len(left)), np.array([left, right]) + np.repeat(starts, sizes))
        # A node has two places, so that its number plus a comparison finds the child. A leaf is its own child.
        self._child, self._cut = 2 * children.T.ravel(), cut.astype(np.float32).repeat(2)
        # Each column comes twice: with a missing value as the highest, and as the lowest.
        self._place = np.where(left < 0, 0, 2 * column + missing_left).repeat(2)
        classes = max(forest["tree_info"]) + 1
        self._roots = 2 * starts[np.argsort(forest["tree_info"], kind="stable")].reshape(classes, -1)
        self._depth, level = 0, starts
        while len(level := children[:, level[left[level] >= 0]].ravel()):
            self._depth += 1

    def predict(self, rows: Rows) -> Rows:
        return rows.add("probabilities", lambda batch: np.array([*map(self._of_row, self._features(batch.values))]))

    def _of_row(self, columns: np.ndarray) -> np.ndarray:
        both, node = np.where(np.isnan(columns)[:, None], _EXTREMES, columns[:, None]).ravel(), self._roots
        for _ in range(self._depth):
            node = self._child[node + (both[self._place[node]] >= self._cut[node])]
        leaves = self._cut[node]
        if len(leaves) == 1:
            rare = 1 / (1 + _exp(np.minimum(-leaves.cumsum()[-1:], _LARGEST_POWER)))
            return np.concatenate([1 - rare, rare])
        leaves[:, 0] += _BASE_SCORE
        margins = leaves.cumsum(axis=1)[:, -1]
        powers = _exp(margins - margins.max())
        return powers / np.float32(powers.sum(dtype=np.float64))


def _exp(powers: np.ndarray) -> np.ndarray:
    """Rounded as C's is, which NumPy's 32-bit one is not."""
    return np.exp(powers, dtype=np.float64).astype(np.float32)


def for_few_rows(ensemble: Ensemble) -> Ensemble:
    members = [
        replace(member, predictor=WalkedTrees(member.predictor)) if isinstance(member.predictor, Trees) else member
        for member in ensemble.members
    ]
    return replace(ensemble, members=members)
