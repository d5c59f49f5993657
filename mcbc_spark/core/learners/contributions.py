"""From XGBoost's contributions to each class's margin, to contributions to the rare class's log-odds."""

import numpy as np
from scipy.special import exprel, log_softmax, logsumexp


def to_log_odds(by_class: np.ndarray) -> np.ndarray:
    """From (rows, classes, columns + 1) to (rows, columns + 1). The baseline is last in both.

    The log-odds are the rare margin less the log-sum-exp of the others. That term's change from the baseline is exactly
    a weighted mean of their changes, if each class weighs the logarithmic mean of its softmax before and after.
    """
    by_class = by_class.astype(np.float64)
    rare, common = by_class[:, -1], by_class[:, :-1]
    if not common.shape[1]:  # A binary booster's one margin is the log-odds.
        return rare
    before, after = log_softmax(common[:, :, -1], axis=1), log_softmax(common.sum(axis=2), axis=1)
    weights = np.exp(np.maximum(before, after)) * exprel(-np.abs(after - before))
    others = np.einsum("rk,rkc->rc", weights / weights.sum(axis=1, keepdims=True), common)
    others[:, -1] = logsumexp(common[:, :, -1], axis=1)
    return rare - others
