"""Running the core's mixture EM, whose class weights vary in time and are shared between bins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.tiles import Floats, Tiles


@dataclass(frozen=True)
class Bands:
    """Which bins share their class weights."""

    of_tile: NDArray[np.int32]
    share: Floats
    """(band, band): how much a row's weights draw on a column's posteriors."""

    @classmethod
    def whole(cls, tiles: int) -> Self:
        return cls(np.zeros(tiles, np.int32), np.ones((1, 1), np.float32))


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
        """Classes that start alike in space and differ in when they are active (class, frame)."""
        channels = z.shape[2] // 2
        scatter = _core.empty_tiles(len(z), len(activity), channels**2)
        scatter[:] = np.eye(channels).reshape(-1, 1)
        weights = np.tile(activity.astype(np.float32), (len(bands.share), 1, 1))
        return cls(kernel, scatter, np.ascontiguousarray(weights), bands)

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
