"""The full-rank spatial model of a spectrogram, and its multichannel Wiener filter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbabble import _core
from unbabble.stft import Stft
from unbabble.tiles import TILE, Floats, Tiles
from unbabble.whitening import Whitening

_NOISE_START = 5.0  # times the noise floor: EM lowers the noise more readily than it raises it
_LOUDEST = 1e4  # audio of unit rms has no such spectrogram value
_FOCUS_HZ = 8000  # bins above take a third of the iterations
_EMPHASIS_HZ = 1200  # the power model attends most to the band where speech has its energy


def most_dimensions(sources: int) -> int:
    """More channels are reduced to this many, which a few seconds of speech can still describe."""
    return sources + 2


@dataclass(frozen=True)
class Gaussians:
    """``y ~ N(0, sum of power[k] covariance[k])``, with the sources first and steady noise last."""

    stft: Stft
    space: Whitening
    y: Tiles
    """The whitened spectrogram."""
    power: Tiles
    """(tile, frame, class)"""
    covariance: Tiles
    """(tile, class, M * M)"""

    @classmethod
    def start(cls, stft: Stft, space: Whitening, y: Tiles, masks: Tiles, threads: int) -> Self:
        """From masks for the sources and the noise."""
        return cls(stft, space, y, *_core.start_fullrank(y, masks, _NOISE_START, threads))

    @property
    def n_sources(self) -> int:
        return int(self.power.shape[2]) - 1

    def fit(
        self,
        iterations: int,
        seed: int,
        threads: int,
        *,
        allowed: Floats | None = None,
        learn_covariance: bool = True,
    ) -> Self:
        """Refine the model in place. ``allowed`` (source, frame) multiplies the power."""
        tiles, frames = self.y.shape[:2]
        shape = (self.n_sources, frames, _core.PATTERNS)
        activations = np.random.default_rng(seed).random(shape, np.float32) ** 4 + np.float32(0.02)
        hz = (np.arange(tiles, dtype=np.float32) + 0.5) * TILE * self.stft.bin_hz
        _core.fit_fullrank(
            self.y,
            self.power,
            self.covariance,
            activations,
            1 / (1 + np.square(hz / _EMPHASIS_HZ)),
            allowed=allowed,
            focus=self.stft.tiles_below(_FOCUS_HZ),
            iterations=iterations,
            learn_covariance=learn_covariance,
            threads=threads,
        )
        return self

    def wiener(self, classes: int, channels: int, threads: int) -> Tiles:
        """The first classes at the first channels: (tile, frame, class * channel), complex."""
        rows = np.ascontiguousarray(self.space.backward[:, :channels])
        out = _core.wiener(self.y, self.power, self.covariance, rows, classes, threads)
        if not -_LOUDEST < out.min() <= out.max() < _LOUDEST:
            # A bin whose model has diverged is left to the residual.
            out[:] = np.where((np.abs(out) < _LOUDEST).all((1, 2), keepdims=True), out, 0)
        return out

    def masks(self, threads: int) -> Tiles:
        """(tile, frame, class): shares of the estimated power at the reference channel."""
        return _core.power_shares(self.wiener(self.n_sources + 1, 1, threads), threads)
