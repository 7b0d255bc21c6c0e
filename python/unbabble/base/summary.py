"""What the pipeline hands to its callers: pieces of audio, then a summary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Progress = Callable[[float], None]
"""Called with the finished fraction of the work, rising from 0 to 1."""


class Segment(NamedTuple):
    """A stretch in which ``sources[source]`` talks, in seconds."""

    source: int
    start: float
    end: float


@dataclass(frozen=True)
class Piece:
    """Separated audio. Pieces arrive in order, without gaps, with the same number of tracks.

    Who speaks first is known only at the end, so tracks come in the model's order and
    `Summary.order` sorts them.
    """

    start: int
    sources: NDArray[np.float32]
    """(n_sources, n_samples)"""
    residual: NDArray[np.float32]
    """(n_samples,)"""
    images: NDArray[np.float32] | None
    """(n_sources, n_samples, n_channels), on request."""


@dataclass(frozen=True)
class Summary:
    """Everything about a separation except its audio."""

    sample_rate: int
    n_samples: int
    reference_channel: int
    """The channel at which the residual is heard: that channel less every source as it hears it."""
    microphones: tuple[int, ...]
    """The channel at which each source is heard."""
    order: tuple[int, ...]
    """Source ``i`` is track ``order[i]`` of every piece."""
    names: tuple[str, ...]
    """``source_1`` and so on, or the guide's speaker names, unescaped."""
    confidence: float
    """Estimated probability that the count is right; 1 when it was given."""
    segments: tuple[Segment, ...]
    warnings: tuple[str, ...]
    lead: int = field(default=0, kw_only=True)
    """Samples before the reference channel's first, if other recorders heard talk earlier."""
    directions: tuple[float, ...] | None = field(default=None, kw_only=True)
    """Each segment's azimuth in degrees, anticlockwise from +x, if the geometry was given."""
    geometry: tuple[tuple[float, ...], ...] | None = field(default=None, kw_only=True)
    """Each channel's x, y and z in metres, if given. They are NaN for a channel not in use."""

    @property
    def n_sources(self) -> int:
        return len(self.order)

    @property
    def speaking_time(self) -> tuple[float, ...]:
        """Seconds of speech of each source."""
        seconds = [0.0] * self.n_sources
        for source, start, end in self.segments:
            seconds[source] += end - start
        return tuple(seconds)
