"""Read a channel on another channel's time axis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

_TAPS, _PHASES = 48, 512
_RUN = 32  # Samples that share a fractional delay; at 1000 ppm it is off by 0.016 at most.


@dataclass(frozen=True)
class Clock:
    """What happens at sample ``t`` of the reference is at ``t + lag(t)`` in this channel.

    The lag, in samples, is linear between the knots and constant beyond them.
    """

    times: tuple[float, ...] = (0.0,)
    lags: tuple[float, ...] = (0.0,)

    @classmethod
    def through(cls, times: ArrayLike, lags: ArrayLike) -> Self:
        """The clock with these knots. A constant lag is rounded, to spare the resampling."""
        times, lags = np.asarray(times, float), np.asarray(lags, float)
        if np.ptp(lags) < 1e-3:
            return cls(lags=(float(round(lags[0])),))
        return cls(tuple(times.tolist()), tuple(lags.tolist()))

    @property
    def drifts(self) -> bool:
        return len(self.times) > 1

    def lag(self, times: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.interp(np.asarray(times, float), self.times, self.lags))

    def plus(self, other: "Clock") -> "Clock":
        times = np.union1d(self.times, other.times)
        return Clock.through(times, self.lag(times) + other.lag(times))

    def seen_from(self, other: "Clock") -> "Clock":
        """This clock, with `other` as the reference."""
        times = np.union1d(self.times, other.times)
        return Clock.through(times + other.lag(times), self.lag(times) - other.lag(times))

    def extent(self, length: int) -> tuple[int, int]:
        """Where a channel of this length starts and ends, on the reference's axis."""
        start, stop = Clock().seen_from(self).lag([0, length]) + (0, length)
        return round(start), round(stop)

    def read(
        self, source: Callable[[int, int], NDArray[np.float32]], start: int, stop: int
    ) -> NDArray[np.float32]:
        """Resample ``source(start, stop) -> (rows, n)``. Blocks agree wherever they are cut."""
        if not self.drifts or stop == start:
            shift = round(self.lags[0])
            return source(start + shift, stop + shift)
        runs = np.arange(start // _RUN, -(-stop // _RUN)) * _RUN
        steps = np.round(self.lag(runs + _RUN / 2) * _PHASES).astype(np.int64)
        firsts = runs + steps // _PHASES - (_TAPS // 2 - 1)
        width = _RUN + _TAPS - 1
        block = source(int(firsts.min()), int(firsts.max()) + width)
        pieces = sliding_window_view(block, width, axis=1)[:, firsts - firsts.min()]
        windows = sliding_window_view(pieces, _TAPS, axis=2)
        out: NDArray[np.float32] = np.einsum("rbnk,bk->rbn", windows, _sincs()[steps % _PHASES])
        return out.reshape(len(block), -1)[:, start - runs[0] : stop - runs[0]]


def phasors(angles: NDArray[np.float64]) -> NDArray[np.complex64]:
    """exp(j angles), several times faster than np.exp and as exact for large angles."""
    small = (angles - 2 * np.pi * np.rint(angles / (2 * np.pi))).astype(np.float32)
    return np.asarray(np.cos(small) + 1j * np.sin(small), np.complex64)


@cache
def _sincs() -> NDArray[np.float32]:
    """(phases, taps) Kaiser-windowed fractional delays."""
    x = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    window = np.i0(6 * np.sqrt(1 - (2 * x / _TAPS) ** 2)) / np.i0(6)
    return np.asarray(np.sinc(x) * window, np.float32)
