"""A recording as a series of fitted parts, which both ways of separating it produce."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from unbabble.base.arrays import Floats, Indices
from unbabble.conditioning import Stretch
from unbabble.methods.protocol import Model, Task
from unbabble.models.estimate import Estimate
from unbabble.models.wpe import dereverberated

CROSSFADE_SECONDS = 0.25


class Window(NamedTuple):
    """The samples from `first` to `last` are fitted, to give those from `start` to `stop`."""

    first: int
    start: int
    stop: int
    last: int
    rows: tuple[int, ...]


def windows(stretch: Stretch, cuts: Iterable[float], context: int) -> Iterator[Window]:
    """The parts between these samples. The context covers a cross-fade."""
    low, high, rows = stretch
    for start, stop in itertools.pairwise([low, *map(round, cuts), high]):
        yield Window(max(start - context, low), start, stop, min(stop + context, high), rows)


def as_fitted(heard: Floats, task: Task) -> Floats:
    return dereverberated(heard, task.sample_rate, task.threads) if task.dry else heard


@dataclass(frozen=True)
class Voiced:
    """The fit of a window in which someone talks."""

    window: Window
    heard: Floats
    """(the window's row, sample)"""
    audio: Floats
    """The same as it was fitted."""
    model: Model
    estimate: Estimate
    sources: Indices
    """The track of each of the first classes. Other tracks are silent here."""


Part = Callable[[int], Voiced]
"""Fits a window that has been read, on so many threads."""


@dataclass(frozen=True)
class Plan:
    microphones: Indices
    """(source,): the row that hears it best."""
    confidence: float
    parts: Iterable[Part]
    """In order of time."""
    names: tuple[str, ...] = ()
    """Of the first sources."""
    at_once: int = 1
    """How many parts may be fitted side by side."""

    @property
    def n_sources(self) -> int:
        return len(self.microphones)
