"""The contract between a method and the pipeline.

A method fits a model to audio. The model then takes any block of the same recording.
"""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.stft import Stft
from unbabble.models.estimate import Estimate
from unbabble.people.turns import Turns

_Options = TypeVar("_Options", contravariant=True)


@dataclass(frozen=True)
class Task:
    """What a method is asked to do."""

    sample_rate: int
    n_sources: int | None
    max_sources: int
    seed: int
    threads: int
    turns: Turns | None = None
    """Of every source in the audio that comes with the task. Without them a method searches."""
    reference: int = 0
    """The row of that audio at which a method listens to a track, unless another is far better."""
    dry: bool = False
    """Whether late reverberation is taken from the audio before a method gets it."""


class Model(Protocol):
    """What is known of the sources, in an order that holds for all audio. It never changes."""

    @property
    def stft(self) -> Stft: ...

    @property
    def n_sources(self) -> int: ...

    def predict(self, block: Floats, task: Task) -> Estimate:
        """Masks or covariances for a block (channel, sample)."""

    def steering(self) -> Complexes:
        """(bin, source, channel): each source's transfer function, at any scale."""


@dataclass(frozen=True)
class Fitted:
    model: Model | None
    """None if no one talks."""
    confidence: float
    """Estimated probability that the count is right; 1 when it was given."""
    estimate: Estimate | None = None
    """Of the audio that was fitted, if fitting has worked it out."""

    @property
    def n_sources(self) -> int:
        return self.model.n_sources if self.model else 0


class Method(Protocol[_Options]):
    """A module of this package. The task asks for at least one source, or for a count."""

    FOLLOWS_TURNS: bool

    def fit(self, audio: Floats, task: Task, options: _Options) -> Fitted: ...

    def count(self, audio: Floats, task: Task, options: _Options) -> tuple[int, float]:
        """The number of sources that `fit` finds, and its confidence."""
