"""Where a stretch of sound comes from, in a form that can be compared across a whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, n_channels
from unbabble.dsp.whitening import Whitening
from unbabble.places.candidates import DIMENSIONS, onset_spectrogram

_EDGES_HZ = (700, 1700)  # a turn of the head changes the high bands most
BANDS = len(_EDGES_HZ) + 1


@dataclass(frozen=True)
class Signature:
    """How far the directions of some onsets are from uniform. Each tuple has a row for a band."""

    scatter: tuple[Floats, ...]
    mass: tuple[Floats, ...]
    chance: Floats
    """(band,): the part of the scatter's squared length that each point makes with itself."""


@dataclass(frozen=True)
class Compass:
    """One whitening for all the signatures of a recording."""

    stft: Stft
    space: Whitening

    @classmethod
    def of(cls, audio: Floats, sample_rate: int, threads: int) -> Self:
        stft, x = onset_spectrogram(audio, sample_rate, threads)
        return cls(stft, Whitening.fit(x, threads, DIMENSIONS))

    def spectrogram(self, audio: Floats, threads: int) -> Tiles:
        return onset_spectrogram(audio, self.stft.sample_rate, threads).x

    def signatures(
        self, x: Tiles, tracks: Tiles, stretches: Sequence[tuple[int, slice]], threads: int
    ) -> list[Signature]:
        """Of each track in some onset frames, from the points that it owns.

        The audio ``x`` and the ``tracks`` are each a `spectrogram`.
        """
        stft, z = self.stft, self.space.apply(x, threads, unit=True)
        weights = np.square(_core.power_shares(tracks, threads))
        weights *= _core.find_onsets(x, z, threads)[0]
        edges, size = [stft.tiles_below(hz) for hz in _EDGES_HZ], n_channels(z)
        found = []
        for track, frames in stretches:
            own = np.ascontiguousarray(weights[:, frames, track : track + 1])
            scatter = _core.covariances(np.ascontiguousarray(z[:, frames]), own, 1)[:, 0]
            mass = own.sum(1) + np.float32(1e-6)
            scatter *= 2**0.5  # each entry off the diagonal stands for two
            scatter[:, :: size + 1] = scatter[:, :: size + 1] / 2**0.5 - mass / size
            scale = 1 / np.sqrt(mass + 1)
            chance = np.square(own).sum(1) * np.square(scale) * (1 - 1 / size)
            found.append(
                Signature(
                    tuple(part.ravel() for part in np.split(scatter * scale, edges)),
                    tuple(part.ravel() for part in np.split(mass * scale, edges)),
                    np.array([part.sum() for part in np.split(chance, edges)]),
                )
            )
        return found


def agreement(signatures: Sequence[Signature]) -> tuple[Floats, Floats]:
    """Two sums (signature, signature, band) over pairs of points in the same bin.

    Their ratio is the mean of ``|z_a^H z_b|^2 - 1 / M``, and both add when signatures are pooled.
    """

    def products(rows: list[tuple[Floats, ...]]) -> Floats:
        bands = [np.array(band) for band in zip(*rows, strict=True)]
        return np.stack([np.vecdot(band[:, None], band) for band in bands], axis=2)

    sums = products([signature.scatter for signature in signatures])
    each = np.arange(len(signatures))
    sums[each, each] -= np.array([signature.chance for signature in signatures])
    return sums, products([signature.mass for signature in signatures])


def cosines(sums: Floats, pairs: Floats) -> Floats:
    """The `agreement` of each two, relative to that of each with itself."""
    means = sums / (pairs + 1)
    own = np.sqrt(np.maximum(np.diag(means), 0) + 0.01)
    return np.asarray(np.clip(means / np.outer(own, own), -1.5, 1.5))
