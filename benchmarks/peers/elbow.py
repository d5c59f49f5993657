"""The peers' elbow rule. It is their own, so that tuning the library cannot change their work."""

import numpy as np


def elbow_of(sse_by_k: dict[int, float]) -> int:
    """The k whose log SSE lies farthest below the chord."""
    log_sse = np.log(list(sse_by_k.values()))
    chord = np.linspace(log_sse[0], log_sse[-1], len(log_sse))
    return list(sse_by_k)[np.argmax(chord - log_sse)]
