"""The local Gaussian model of a spectrogram with full-rank covariances, and its Wiener filter."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, Tiles, n_channels, n_frames, spectrograms
from unbabble.dsp.whitening import Whitening

_LOG = logging.getLogger(__name__)

_NOISE_START = 5.0  # times the noise floor: EM lowers the noise more readily than it raises it
_LEAST_SHARE = 1e-3
_FOCUS_HZ = 8000  # bins above take a third of the iterations
_WARM_UP, _WARM_UP_RESUMED = 10, 2  # steps of the power model: from chance, and from an earlier fit
_CHANCE = 0.2  # the weight of random activations beside earlier ones, so that none is stuck at zero
_SALIENT_HZ = 1200  # the power model attends most to the band where speech has its energy


def most_dimensions(sources: int) -> int:
    """More channels are reduced to this many, which a few seconds of speech can still describe."""
    return sources + 2


@dataclass(frozen=True)
class LocalGaussian:
    """``y ~ N(0, sum of power[k] covariance[k])``, with the sources first and steady noise last."""

    stft: Stft
    space: Whitening
    y: Tiles
    """The whitened spectrogram."""
    power: Tiles
    """(tile, frame, class)"""
    covariance: Tiles
    """(tile, class, M * M)"""
    activations: Floats | None = None
    """(source, frame, basis): the power model's, from any fit of these sources to this audio."""

    @classmethod
    def start(cls, stft: Stft, space: Whitening, y: Tiles, masks: Tiles, threads: int) -> Self:
        """From masks for the sources and then the noise."""
        return cls(stft, space, y, *_core.start_fullrank(y, masks, _NOISE_START, threads))

    @classmethod
    def resume(
        cls, stft: Stft, space: Whitening, y: Tiles, masks: Tiles, covariance: Tiles, noise: Tiles
    ) -> Self:
        """With the covariances and the `noise_power` of other audio. The masks become the power."""
        energy = np.einsum("btil,btil->btl", y, y) / space.dimensions
        masks += np.float32(_LEAST_SHARE)
        energy /= np.einsum("btil->btl", masks)
        masks *= energy[:, :, None]
        masks[:, :, -1:] = noise
        return cls(stft, space, y, masks, covariance)

    @property
    def n_sources(self) -> int:
        return int(self.power.shape[2]) - 1

    def fit(
        self,
        iterations: int,
        seed: int,
        threads: int,
        *,
        activity_mask: Floats | None = None,
        learn_covariance: bool = True,
        focus_hz: float = _FOCUS_HZ,
        warm_up: int = _WARM_UP,
    ) -> Self:
        """Refine the arrays in place. ``activity_mask`` (source, frame) multiplies the power."""
        tiles, frames = self.y.shape[:2]
        shape = (self.n_sources, frames, _core.NMF_BASES)
        activations = np.random.default_rng(seed).random(shape, np.float32) ** 4 + np.float32(0.02)
        if (earlier := self.activations) is not None:
            earlier = earlier[:, np.rint(np.linspace(0, earlier.shape[1] - 1, frames)).astype(int)]
            activations *= _CHANCE
            activations += earlier / earlier.mean(1, keepdims=True)
        hz = (np.arange(tiles, dtype=np.float32) + 0.5) * TILE * self.stft.bin_hz
        dropped = _core.fit_fullrank(
            self.y,
            self.power,
            self.covariance,
            activations,
            1 / (1 + np.square(hz / _SALIENT_HZ)),
            activity_mask=activity_mask,
            focus=self.stft.tiles_below(focus_hz),
            warm_up=warm_up if earlier is None else _WARM_UP_RESUMED,
            iterations=iterations,
            learn_covariance=learn_covariance,
            threads=threads,
        )
        if any(dropped):
            _LOG.info("Rounding spoilt %d power and %d covariance updates; dropped", *dropped)
        return replace(self, activations=activations)

    def wiener(self, microphones: Indices, threads: int) -> Tiles:
        """Spectrograms of the first classes, each at its row of ``microphones`` (class, image)."""
        rows = self.space.rows_at(microphones)[: len(self.y)]
        return _core.wiener(self.y, self.power, self.covariance, rows, len(microphones), threads)

    def images(self, x: Tiles, microphones: Indices, threads: int) -> Tiles:
        """As `wiener`, with what `space` leaves out of the spectrogram ``x`` shared by power.

        That is mostly late reverberation, which belongs to the talkers as much as the rest does.
        """
        if self.space.dimensions == n_channels(x):
            return self.wiener(microphones, threads)
        out = _core.empty_tiles(len(x), n_frames(x), 2 * microphones.size)
        columns = spectrograms(out)
        for microphone in np.unique(microphones).tolist():
            spectra = self.spectra(microphone, threads)
            _core.share_rest(x, microphone, spectra, threads)
            for column in np.flatnonzero(microphones == microphone):
                columns[column] = spectrograms(spectra)[column // microphones.shape[1]]
        return out

    def lowest(self, tiles: int) -> Self:
        """Of the first tiles alone."""
        y, power, covariance = (part[:tiles] for part in (self.y, self.power, self.covariance))
        return replace(self, y=y, power=power, covariance=covariance)

    def doubts(self, sources: int, microphone: int, threads: int) -> Tiles:
        """What each of the first sources' spectrograms would lose with half its power."""
        low = replace(self, power=self.power.copy())
        microphones = np.full((sources, 1), microphone)
        lost = low.wiener(microphones, threads)
        for source in range(sources):
            low.power[:, :, source] /= 2
            spectrograms(lost)[source] -= spectrograms(
                low.wiener(microphones[: source + 1], threads)
            )[-1]
            low.power[:, :, source] *= 2
        return lost

    def spectra(self, microphone: int, threads: int) -> Tiles:
        """Every class, the noise too, as one microphone hears it."""
        return self.wiener(np.full((self.n_sources + 1, 1), microphone), threads)

    def masks(self, microphone: int, threads: int) -> Tiles:
        """(tile, frame, class): shares of the estimated power at a microphone."""
        return _core.power_shares(self.spectra(microphone, threads), threads)

    def noise_power(self) -> Tiles:
        """(tile, 1, 1)"""
        return self.power[:, :1, -1:].copy()
