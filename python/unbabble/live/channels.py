"""Which of a stream's channels work."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats

_DEAD = 1e-3  # a channel's power, against the middle one's
_ALIVE = 1e-2  # the same against the recent talk, since in a pause a dead one's hiss is as loud
_TALK = 0.8  # the quantile of the recent levels that stands for it, and not for a bang
_RISE = 3


def working(power: NDArray[np.float64]) -> tuple[int, ...]:
    """From each channel's power."""
    return tuple(np.flatnonzero(power >= _DEAD * np.sort(power)[len(power) // 2]).tolist())


class Channels:
    """Watches one step after another, and remembers so many."""

    def __init__(self, count: int, steps: int) -> None:
        self.steps_alive = np.zeros(count, int)
        self._alive = np.ones(count, bool)
        self._levels: deque[float] = deque(maxlen=steps)

    def alive(self, steps: int = 0) -> tuple[int, ...]:
        """Those that work, and have done for this many steps."""
        return tuple(np.flatnonzero(self._alive & (self.steps_alive >= steps)).tolist())

    @property
    def sounding(self) -> bool:
        """Whether the latest step rises over the recent noise."""
        return bool(self._levels) and self._levels[-1] > _RISE * min(self._levels)

    def watch(self, audio: Floats) -> None:
        power = audio.var(1, dtype=np.float64)
        self._levels.append(float(power.max()))
        talk = sorted(self._levels)[int(_TALK * len(self._levels))]
        self._alive |= power > _ALIVE * talk
        self._alive &= np.isin(np.arange(len(power)), working(power))
        self.steps_alive = (self.steps_alive + 1) * self._alive
