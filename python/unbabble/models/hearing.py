"""How well each microphone hears each source, and which one to take it from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.delays import peak_delays
from unbabble.dsp.tiles import hermitian_from_tiles
from unbabble.models.estimate import Estimate

_BAND_HZ = (150, 4000)
_AHEAD_SECONDS = 1e-3  # 34 cm, which is more than across a compact array or a head
_NEARLY_AHEAD = 0.25  # what a lead just short of that counts for, as between neighbours at a desk
_BETTER_DB = (25, 6)  # needed at a microphone that is no nearer, and at one that is mostly ahead
_FULL_SHARE = 0.9  # masks cannot tell more than this


@dataclass(frozen=True)
class Hearing:
    """Energies, which add over time."""

    own: Floats
    """(source, microphone): what is coherent with the microphone that is nearest to the source."""
    ahead: Floats
    """The same, as far as the sound arrives before it does at the reference."""
    total: Floats
    """(microphone,): of all sound."""

    @classmethod
    def of(cls, estimate: Estimate, n_sources: int, reference: int, threads: int) -> Self:
        stft, each = estimate.stft, np.arange(n_sources)
        tiles = stft.tiles_below(_BAND_HZ[1])
        masks = estimate.masks(reference, threads)[:tiles]
        classes = hermitian_from_tiles(_core.covariances(estimate.x[:tiles], masks, threads))
        classes[: round(_BAND_HZ[0] / stft.bin_hz)] = 0
        powers = np.einsum("fkmm->fkm", classes).real
        levels = powers.sum(0)[:n_sources]
        cross = classes[:, each, :, levels.argmax(1)].swapaxes(0, 1)
        delays = peak_delays(cross / (np.abs(cross) + np.float32(1e-20)), stft)
        nearest = np.where(4 * levels >= levels.max(1, keepdims=True), delays, np.inf).argmin(1)
        scale = np.sqrt(powers[:, each, nearest].T[..., None]) + np.float32(1e-20)
        own = np.square(np.abs(classes[:, each, :, nearest]) / scale).sum(1)
        lead = np.maximum(delays[:, [reference]] - delays, 0) / _AHEAD_SECONDS
        ahead = np.where(lead > 1, 1, _NEARLY_AHEAD * lead).astype(np.float32)
        return cls(own, own * ahead, powers.sum((0, 1)))

    @classmethod
    def of_nobody(cls, microphones: int) -> Self:
        nothing = np.zeros((0, microphones), np.float32)
        return cls(nothing, nothing, nothing.sum(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the sources of these, which follow each other in time."""
        own, ahead, total = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(np.vstack(own), np.vstack(ahead), np.sum(total, 0))

    def mixed(self, shares: Floats) -> "Hearing":
        """Of new sources, which have these shares (new, old) of the present ones."""
        return Hearing(shares @ self.own, shares @ self.ahead, self.total)

    def at(self, rows: Sequence[int], count: int) -> "Hearing":
        """With the microphones at these rows among a greater count."""
        spread = np.eye(count, dtype=np.float32)[list(rows)]
        return Hearing(*(values[..., : len(rows)] @ spread for values in vars(self).values()))

    def microphones(self, reference: int) -> Indices:
        """(source,): the reference, unless another hears the source clearly better.

        Better is a higher ratio to all other sound, so a microphone's gain does not matter.
        """
        share = np.minimum(self.own / (self.total + 1e-20), _FULL_SHARE)
        ratio = share / (1 - share)
        decibels = np.interp(self.ahead / (self.own + 1e-20), (0, 0.5), _BETTER_DB)
        better = ratio > 10 ** (decibels / 10) * ratio[:, [reference]]
        return np.where(better.any(1), (ratio * better).argmax(1), reference)
