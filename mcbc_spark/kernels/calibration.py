"""Step 8: the rising sigmoid that turns a learner's score into a probability."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

_LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Sigmoid:
    slope: float = 1.0
    intercept: float = 0.0
    cushion: float = 1e-12
    """Keeps scores of exactly 0 or 1, as forests and KNN give, a sensible distance from the rest."""

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(np.float64)
        return self.slope * np.log((scores + self.cushion) / (1 - scores + self.cushion)) + self.intercept

    def then(self, other: "Sigmoid") -> "Sigmoid":
        return Sigmoid(other.slope * self.slope, other.slope * self.intercept + other.intercept, self.cushion)


def row_log_loss(log_odds: np.ndarray, rare: np.ndarray) -> np.ndarray:
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds))) - rare * log_odds


def fit_sigmoid(scores: np.ndarray, rare: np.ndarray, weights: np.ndarray) -> Sigmoid:
    """Platt's scaling on the scores' log-odds, with his softened targets so that the fit stays finite."""
    from scipy.optimize import minimize

    positive = scores[scores > 0]
    cushion = 1e-12 if len(positive) in (0, len(scores)) else max(float(np.quantile(positive, 0.05)) / 2, 1e-12)
    shares = weights / weights.sum()
    raw = Sigmoid(cushion=cushion).log_odds(scores)
    centre = shares @ raw
    raw = raw - centre
    rate = shares @ rare
    # One row's worth of weight moves each way, so the mean probability stays the true rate.
    softening = rate / (rare.sum() + 2)
    targets = np.where(rare, 1 - softening / rate, softening / (1 - rate))

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = line[0] * raw + line[1]
        residuals = shares * (expit(log_odds) - targets) / rate
        return shares @ row_log_loss(log_odds, targets) / rate, np.array([residuals @ raw, residuals.sum()])

    start, bounds = [1.0, np.log(rate / (1 - rate))], [(_LEAST_SLOPE, None), (None, None)]
    slope, level = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return Sigmoid(float(slope), float(level - slope * centre), cushion)
