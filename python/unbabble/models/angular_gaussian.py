"""The complex angular central Gaussian mixture, whose last class is noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, complex_from_tiles, hermitian_from_tiles, n_frames
from unbabble.dsp.whitening import Whitening
from unbabble.models.mixture import Bands, Mixture

_BAND_WIDTH = 0.15
_PSEUDO_COUNT = 0.005
_NOISE_WEIGHT = 0.15  # at the start
_WEIGHT_ITERATIONS = 5  # when the classes are known


@dataclass(frozen=True)
class AngularGaussians:
    """Each class's spatial covariance, in a whitened space.

    An ``activity_mask`` (source, frame) multiplies the sources' weights.
    """

    stft: Stft
    space: Whitening
    scatter: Tiles

    @property
    def n_sources(self) -> int:
        return int(self.scatter.shape[1]) - 1

    @classmethod
    def fit(
        cls,
        stft: Stft,
        x: Tiles,
        weights: Floats,
        activity_mask: Floats | None,
        iterations: int,
        threads: int,
    ) -> tuple[Self, Tiles]:
        """The classes and their posteriors, from the sources' weights ([band,] source, frame)."""
        # In more dimensions, classes come to describe how a sound rings and not who made it.
        space = Whitening.fit(x, threads, max(weights.shape[-2] + 1, 3))
        z = space.apply(x, threads, unit=True)
        bands = Bands.spreading(stft, len(x), _BAND_WIDTH)
        start = _with_noise(weights, _NOISE_WEIGHT)
        mixture = Mixture.from_activity(_core.fit_angular_gaussian, z, start, bands)
        mask = None if activity_mask is None else _with_noise(activity_mask, 1)
        posteriors = mixture.posteriors(
            z, iterations, threads, pseudo_count=_PSEUDO_COUNT, activity_mask=mask
        )
        return cls(stft, space, mixture.scatter), posteriors

    def posteriors(self, y: Tiles, threads: int) -> Tiles:
        """In any spectrogram that `space` has whitened. Its points may have any length."""
        bands = Bands.spreading(self.stft, len(y), _BAND_WIDTH)
        weights = np.ones((len(bands.share), self.n_sources + 1, n_frames(y)), np.float32)
        return Mixture(_core.fit_angular_gaussian, self.scatter, weights, bands).posteriors(
            y, _WEIGHT_ITERATIONS, threads, learn_shapes=False, pseudo_count=_PSEUDO_COUNT
        )

    def steering(self) -> Complexes:
        """(bin, source, channel): the principal direction of each source."""
        scatter = hermitian_from_tiles(self.scatter, self.stft.bins)[:, :-1]
        backward = complex_from_tiles(self.space.backward, self.stft.bins)
        return np.asarray(np.linalg.eigh(scatter)[1][..., -1] @ backward.swapaxes(1, 2))


def _with_noise(rows: Floats, value: float) -> Floats:
    return np.concatenate([rows, np.full_like(rows[..., :1, :], value)], axis=-2)
