"""The contract between a method and the rest: fit a spatial model, then explain any audio."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from unbabble.gaussians import Gaussians
from unbabble.guide import Guide
from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles


@dataclass(frozen=True)
class Task:
    """What a method is asked to do. Its audio is (channel, sample), reference channel first."""

    sample_rate: int
    n_sources: int | None
    max_sources: int
    seed: int
    threads: int
    guide: Guide | None = None


@dataclass(frozen=True)
class Explanation:
    """How a model divides a piece of audio: by masks, or by a Gaussian for each class.

    Classes after the sources go to the residual.
    """

    x: Tiles
    """The spectrogram."""
    division: Tiles | Gaussians
    refinements: int = 8
    """Iterations of the full-rank model that turn these masks into a Wiener filter."""


class Model(Protocol):
    """The talkers' spatial signatures, in an order that holds for all audio."""

    @property
    def stft(self) -> Stft: ...

    @property
    def n_sources(self) -> int: ...

    @property
    def confidence(self) -> float:
        """Estimated probability that the count is right; 1 when it was given."""

    def explain(self, audio: Floats, guide: Guide | None, threads: int) -> Explanation: ...

    def steering(self) -> Complexes:
        """(bin, source, channel): each source's transfer function, at any scale."""


class MaskModel(Protocol):
    """A model that needs nothing but a spectrogram to find masks."""

    @property
    def stft(self) -> Stft: ...

    @property
    def n_sources(self) -> int: ...

    @property
    def confidence(self) -> float: ...

    def masks(self, x: Tiles, threads: int) -> Tiles:
        """(tile, frame, class)"""

    def steering(self) -> Complexes: ...


class Masking:
    """Makes a `Model` of a `MaskModel`."""

    def __init__(self, model: MaskModel) -> None:
        self._model = model
        self.stft, self.n_sources, self.confidence = model.stft, model.n_sources, model.confidence

    def explain(self, audio: Floats, guide: Guide | None, threads: int) -> Explanation:
        x = self.stft.forward(audio, threads)
        return Explanation(x, self._model.masks(x, threads))

    def steering(self) -> Complexes:
        return self._model.steering()


@dataclass(frozen=True)
class Nobody:
    """The `Model` of a recording in which no one talks."""

    stft: Stft
    channels: int
    confidence: float
    n_sources: int = 0

    @classmethod
    def at(cls, sample_rate: int, channels: int, confidence: float) -> Self:
        return cls(Stft.lasting(0.128, sample_rate), channels, confidence)

    def explain(self, audio: Floats, guide: Guide | None, threads: int) -> Explanation:
        x = self.stft.forward(audio, threads)
        return Explanation(x, np.ones_like(x[:, :, :1]))

    def steering(self) -> Complexes:
        return np.zeros((self.stft.bins, 0, self.channels), np.complex64)
