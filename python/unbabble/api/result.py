"""What `unbabble.separate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unbabble.base.summary import Summary
from unbabble.live.samples import Sample
from unbabble.pipeline.analysis import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summary):
    """The separated tracks, in the order in which their talkers first speak.

    Attributes
    ----------
    n_sources, sample_rate, n_samples, reference_channel : int
    sources : float32 array, (n_sources, n_samples)
        Each talker as heard at their microphone, in the input's scale times their gain.
    microphones : tuple of int
        The channel at which each talker is heard.
    gains : tuple of float
        What each track was multiplied by to reach ``loudness``; 1 without that option.
    residual : float32 array, (n_samples,)
        The reference channel less every talker as that channel hears them: noise, and sounds that
        are not people. It adds up with the sources to the reference channel only if that is
        everyone's microphone and the gains are 1.
    images : float32 array, (n_sources, n_samples, n_channels), or None
        Each talker at every microphone, in the input's scale, if ``images=True``.
    confidence : float
        Estimated probability that the count is right; 1 when it was given.
    segments : tuple of Segment
        Who spoke when, by starting time.
    directions : tuple of float, or None
        Each segment's azimuth in degrees, if ``geometry`` was given.
    names, warnings : tuple of str
    """

    sources: NDArray[np.float32]
    residual: NDArray[np.float32]
    images: NDArray[np.float32] | None
    gains: tuple[float, ...]
    _mixture: NDArray[np.float32] = field(repr=False)
    _analysis: Analysis = field(repr=False)
    _samples: list[Sample] = field(repr=False)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @cached_property
    def masks(self) -> NDArray[np.float32]:
        """(n_sources, bins, frames): each source's share of each point, wherever they are."""
        sources = self.sources / np.array(self.gains, np.float32)[:, None]
        return self._analysis.masks(self.order, sources, self.residual)

    @cached_property
    def rtfs(self) -> NDArray[np.complex64]:
        """(n_sources, bins, n_channels): transfer functions relative to the reference channel.

        Of someone who moves, they are the mean over the window in which they are loudest.
        """
        return self._analysis.rtfs(self.order)

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """The bins of `masks` and `rtfs`, in Hz."""
        stft = self._analysis.stft
        return np.arange(stft.bins, dtype=np.float64) * stft.bin_hz

    @property
    def times(self) -> NDArray[np.float64]:
        """The centres of the frames of `masks`, in seconds."""
        stft = self._analysis.stft
        return np.arange(stft.frames(self.n_samples), dtype=np.float64) * stft.hop_seconds

    def plot(
        self, *, title: str | None = None, figsize: tuple[float, float] | None = None
    ) -> "Figure":
        """Draw who spoke when above a spectrogram coloured by talker. Needs matplotlib.

        The default ``title`` is the count and its confidence. ``figsize`` is in inches.
        """
        from unbabble import report

        return report.plot(self, self._read, title=title, figsize=figsize)

    def _repr_html_(self) -> str:
        from unbabble import report

        return report.notebook_html(self, self._read)

    def _read(self, lane: int, start: int, stop: int) -> NDArray[np.float32]:
        track = (self._mixture, *self.sources, self.residual)[lane]
        return track[start:stop] / np.float32((1, *self.gains, 1)[lane])

    def __repr__(self) -> str:
        return (
            f"Result(n_sources={self.n_sources}, confidence={self.confidence:.2f}, "
            f"seconds={self.n_samples / self.sample_rate:g}, sample_rate={self.sample_rate}, "
            f"microphones={self.microphones})"
        )
