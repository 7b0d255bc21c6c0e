"""The multichannel Wiener filter of the full-rank model."""

import numpy as np

from reference import Array
from reference.fullrank import mixture_covariance


def wiener(x: Array, power: Array, covariance: Array, mixing: Array, sources: int) -> Array:
    """(bin, frame, source * image), for mixing (bin, image, M)."""
    y = np.linalg.solve(mixture_covariance(power, covariance), x[..., None])[..., 0]
    rows = (mixing[:, None] @ covariance[:, :sources]).reshape(len(x), -1, x.shape[2])
    return y @ rows.mT * power[..., :sources].repeat(mixing.shape[1], axis=2)
