"""Masks and transfer functions, worked out only when a result is asked for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.model import Model
from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles, from_tiles


@dataclass(frozen=True)
class Analysis:
    model: Model
    own_masks: Tiles | None
    """The masks that a mask method found, if it saw the recording in one piece."""
    to_channels: Floats
    """(model's channel, recording's channel)"""
    gain: float

    @property
    def stft(self) -> Stft:
        return self.model.stft

    def masks(self, order: Sequence[int], sources: Floats, residual: Floats) -> Floats:
        if self.own_masks is not None:
            masks = from_tiles(self.own_masks, self.stft.bins).transpose(2, 0, 1)
            return masks[list(order)]
        power = np.empty((len(order) + 1, self.stft.bins, self.stft.frames(len(residual))), "f")
        for row, track in zip(power, [*sources, residual], strict=True):
            spectrum = self.stft.forward(track[None] / self.gain, 1)
            row[:] = np.square(from_tiles(spectrum, self.stft.bins)).sum(2)
        power /= power.sum(0) + 1e-30
        return power[:-1]

    def rtfs(self, order: Sequence[int]) -> Complexes:
        steering = self.model.steering().transpose(1, 0, 2)[list(order)].astype(complex)
        reference = steering[:, :, :1] * self.gain
        relative = steering @ self.to_channels / np.where(reference == 0, np.inf, reference)
        return np.asarray(relative, np.complex64)
