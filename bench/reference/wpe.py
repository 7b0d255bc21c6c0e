"""Weighted prediction error."""

import numpy as np

from reference import Array


def wpe(
    x: Array, y: Array, taps: int, delay: int, iterations: int, floor: float, loading: float
) -> Array:
    """x (bin, frame, N) less what the earlier frames of y (bin, frame, M) predict."""
    frames = x.shape[1]
    padded = np.pad(y, ((0, 0), (delay + taps - 1, 0), (0, 0)))
    past = np.concatenate([padded[:, tap : tap + frames] for tap in range(taps)], axis=2)
    sounding = x.any(2, keepdims=True)
    for _ in range(iterations):
        power = np.square(np.abs(x)).sum(2, keepdims=True) * sounding
        mean = power.mean(1, keepdims=True) / sounding.mean(1, power.dtype, keepdims=True)
        weighted = (past.conj() * (sounding / (power / mean + floor))).mT
        covariance = weighted @ past
        diagonal = np.einsum("fii->fi", covariance)
        diagonal += (diagonal + diagonal.mean(1, keepdims=True)) * (loading / 2)
        x = x - past @ np.linalg.solve(covariance, weighted @ x)
    return x * sounding
