"""Running the core's mixture EM, whose class weights vary in time and are shared between bins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, Tiles

BANDS = 11
_BAND_STEP = 0.22  # the last band starts at 8 kHz
_FAR_SHARE = 0.01


@dataclass(frozen=True)
class Bands:
    """Which bins share their class weights."""

    of_tile: NDArray[np.int32]
    share: Floats
    """(band, band): how much a row's weights draw on a column's posteriors."""

    @classmethod
    @lru_cache(maxsize=32)
    def spreading(cls, stft: Stft, tiles: int, width: float) -> Self:
        """The same bands for every transform, evenly spaced in log(1 + f / 1 kHz).

        A band's say in another's weights falls by 1 / e over ``width`` on that scale, and sums to
        1 over all bins. Bins above the top of speech follow the last band and have no say.
        """
        hz = (np.arange(tiles) + 0.5) * TILE * stft.bin_hz
        of_tile = np.minimum(np.log1p(hz / 1000) // _BAND_STEP, BANDS - 1).astype(np.int32)
        bins = TILE * np.bincount(of_tile, minlength=BANDS)
        places = np.arange(BANDS) * _BAND_STEP
        near = np.exp(-np.abs(places[:, None] - places) / width) + _FAR_SHARE
        near[:, -1] = 0
        return cls(of_tile, (near / (near @ bins)[:, None]).astype(np.float32))


@dataclass
class Mixture:
    """A mixture's parameters. Fitting changes them in place."""

    kernel: Callable[..., Tiles | None]
    scatter: Tiles
    """(tile, class, M * M)"""
    weights: Floats
    """(band, class, frame)"""
    bands: Bands

    @classmethod
    def from_activity(
        cls, kernel: Callable[..., Tiles | None], z: Tiles, activity: Floats, bands: Bands
    ) -> Self:
        """Classes that start alike in space and differ in when they are active.

        ``activity`` is (class, frame), or (band, class, frame).
        """
        channels = z.shape[2] // 2
        scatter = _core.empty_tiles(len(z), activity.shape[-2], channels**2)
        scatter[:] = np.eye(channels).reshape(-1, 1)
        weights = np.broadcast_to(activity, (len(bands.share), *activity.shape[-2:]))
        return cls(kernel, scatter, weights.astype(np.float32, order="C"), bands)

    def beside(self, other: "Mixture") -> "Mixture":
        """A copy with the classes of both."""
        scatter = np.concatenate([self.scatter, other.scatter], axis=1)
        weights = np.concatenate([self.weights, other.weights], axis=1)
        return Mixture(self.kernel, scatter, weights, self.bands)

    def fit(self, z: Tiles, iterations: int, threads: int, **options: object) -> None:
        """Run EM on unit vectors ``z``. See ``_core.fit_angular_gaussian`` for the options."""
        self._run(z, iterations=iterations, threads=threads, posteriors=False, **options)

    def posteriors(self, z: Tiles, iterations: int, threads: int, **options: object) -> Tiles:
        """As `fit`, then return the posteriors (tile, frame, class)."""
        result = self._run(z, iterations=iterations, threads=threads, **options)
        assert result is not None
        return result

    def _run(self, z: Tiles, **options: object) -> Tiles | None:
        bands = self.bands
        return self.kernel(z, self.scatter, self.weights, bands.of_tile, bands.share, **options)
