"""The contract between a method and the rest: fit a spatial model, then explain any audio."""

from dataclasses import dataclass
from typing import Protocol

from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles


@dataclass(frozen=True)
class Task:
    """What a method is asked to do."""

    sample_rate: int
    n_sources: int | None
    max_sources: int
    seed: int
    threads: int


class Model(Protocol):
    """The talkers' spatial signatures, in an order that holds for all audio."""

    @property
    def stft(self) -> Stft: ...

    @property
    def n_sources(self) -> int: ...

    @property
    def confidence(self) -> float:
        """Estimated probability that the count is right; 1 when it was given."""

    def masks(self, x: Tiles, threads: int) -> Tiles:
        """(tile, frame, class) for a spectrogram. Classes after the sources go to the residual."""

    def steering(self) -> Complexes:
        """(bin, source, channel): each source's transfer function, at any scale."""


class Method(Protocol):
    """A method's module. ``options`` is its dataclass; ``audio`` is (channel, sample)."""

    def fit(self, audio: Floats, task: Task, options: object) -> Model: ...
