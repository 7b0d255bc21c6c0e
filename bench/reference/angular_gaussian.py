"""The complex angular central Gaussian, p(z) proportional to (z^H B^-1 z)^-M / det B."""

import numpy as np

from reference import Array
from reference.mixture import Density
from reference.spatial import normalised


def _likelihoods(z: Array, scatter: Array) -> tuple[Array, Array]:
    channels = z.shape[2]
    shape = normalised(scatter, 1e-4)
    root = np.exp(np.linalg.slogdet(shape).logabsdet / channels)
    inverse = np.linalg.inv(shape) * root[..., None, None]
    q = np.maximum(np.vecdot(z[:, None], z[:, None] @ inverse.mT).real, 1e-25)
    return (q.min(1, keepdims=True) / q) ** channels, 1 / q


ANGULAR_GAUSSIAN = Density(_likelihoods, finish=normalised)
