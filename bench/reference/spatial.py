"""Per-bin linear algebra. A spectrogram is (bin, frame, M), and masks are (bin, frame, class)."""

import numpy as np

from reference import Array


def normalised(matrices: Array, loading: float = 0.0) -> Array:
    """At trace M, plus this much of the identity."""
    channels, trace = matrices.shape[-1], np.linalg.trace(matrices).real
    identity = np.eye(channels, dtype=trace.dtype)
    return matrices * (channels / (trace + 1e-30))[..., None, None] + loading * identity


def covariances(x: Array, weights: Array) -> Array:
    """(bin, class, M, M)"""
    weighted = np.ascontiguousarray(x.mT)[:, None] * np.ascontiguousarray(weights.mT)[:, :, None]
    return weighted @ x.conj()[:, None]


def whitening(covariance: Array, rows: int, loading: float) -> tuple[Array, Array]:
    """forward (bin, rows, M) and backward (bin, M, rows), by subspace iteration if rows < M."""
    channels = covariance.shape[-1]
    level = np.sqrt(np.linalg.trace(covariance).real / channels)[:, None, None]
    covariance = normalised(covariance, loading)
    backward = np.eye(channels, dtype=covariance.dtype)[:, np.arange(rows) * channels // rows]
    for _ in range(5 if rows < channels else 1):
        factor = np.linalg.cholesky(backward.conj().mT @ covariance @ backward)
        forward = np.linalg.solve(factor, backward.conj().mT)
        backward = covariance @ forward.conj().mT
    return forward / level, backward * level


def transform(matrix: Array, x: Array, unit: bool) -> Array:
    y = x @ matrix.mT
    return y * (1 / np.sqrt(np.vecdot(y, y).real + 1e-30))[..., None] if unit else y


def power_shares(x: Array) -> Array:
    power = np.square(np.abs(x))
    return power / (np.einsum("ftm->ft", power)[..., None] + 1e-30)


def share_rest(x: Array, parts: Array) -> Array:
    """For x (bin, frame)."""
    return parts + power_shares(parts) * (x - np.einsum("ftk->ft", parts))[..., None]


def apply_masks(masks: Array, x: Array, channels: Array) -> Array:
    """(bin, frame, class * image), for channels (class, image)."""
    return (masks[..., : len(channels), None] * x[:, :, channels]).reshape(*x.shape[:2], -1)
