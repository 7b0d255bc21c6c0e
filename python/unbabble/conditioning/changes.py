"""Follow every channel's gain and delay through a recording, a block of talk at a time."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from unbabble.base.threads import for_each
from unbabble.conditioning import matching
from unbabble.conditioning.activity import Spans, covered
from unbabble.conditioning.clock import Clock
from unbabble.conditioning.delays import find_delay, in_step
from unbabble.conditioning.gains import find_gain
from unbabble.conditioning.probe import Spectra
from unbabble.conditioning.signals import Clocks, Signals

_BLOCK, _OVERLAP, _FEWEST = 240, 80, 48  # Frames. In fewer, chance can look like a change.
_READS = 4  # Of a block, each for some rows. One would hold them all, and each decodes them all.
_STEP_DB, _STEP_SECONDS = 2.2, 100e-6  # Between frames, which cannot tell just when it happened.
_SUDDEN_DB = 6  # The same for a gain that never rests: a gate.


class Course:
    """A quantity over time, pieced together from blocks that overlap."""

    def __init__(self) -> None:
        self._done: list[NDArray[np.float64]] = []
        self._times, self._values = np.zeros(0), np.zeros(0)

    @property
    def last(self) -> float:
        return float(self._values[-1]) if len(self._values) else 0.0

    def extend(self, times: NDArray[np.int64], values: NDArray[np.float64] | None) -> None:
        """Go on with values that are right but for a constant, or with none for no change."""
        values = np.zeros(len(times)) if values is None else values
        _, ours, theirs = np.intersect1d(self._times, times, return_indices=True)
        offset, seam = self.last - values[0], times[0]
        if len(ours):
            offset = np.median(self._values[ours] - values[theirs])
            seam = times[theirs[len(theirs) // 2]]
        self._done.append(_bends(self._times, self._values, self._times < seam))
        self._times, self._values = times[times >= seam], values[times >= seam] + offset

    def knots(self) -> NDArray[np.float64]:
        """(2, knots): times and values."""
        knots = np.hstack([*self._done, _bends(self._times, self._values, slice(None))])
        return _bends(knots[0], knots[1], slice(None)) if knots.size else np.zeros((2, 1))


class Follower:
    """Each row's changes against the first row that works. All are zero if there are none.

    Attributes
    ----------
    gains, delays : dict of Course
        In decibels and in samples.
    gaps : dict of list
        Spans in which something changes too quickly to be undone.
    """

    def __init__(
        self, signals: Signals, clocks: Clocks, absent: dict[int, Spans], *, personal: bool
    ) -> None:
        self._signals, self._clocks, self._absent = signals, dict(clocks), absent
        self._personal, self._frame = personal, matching.frame_length(signals.rate)
        self.gains = {row: Course() for row in clocks}
        self.delays = {row: Course() for row in clocks}
        self.gaps: dict[int, list[Spans]] = {row: [] for row in clocks}

    def follow(self, rows: list[int], frames: NDArray[np.int64], threads: int) -> None:
        """Go on through a stretch with these rows, given the middles of its frames of talk."""
        count = -(-max(len(frames) - _OVERLAP, 1) // (_BLOCK - _OVERLAP))
        for first in np.linspace(0, max(len(frames) - _BLOCK, 0), count).astype(int).tolist():
            times = frames[first : first + _BLOCK]
            if len(times := self._whole(rows[0], times)) >= _FEWEST:
                compare = partial(self._compare, times, self._heard(rows[:1], times)[0])
                groups = np.array_split(rows[1:], min(_READS, len(rows) - 1))
                for_each(compare, [group.tolist() for group in groups], threads)

    def _whole(self, row: int, times: NDArray[np.int64]) -> NDArray[np.int64]:
        half = self._frame // 2
        return times[~covered(self._absent[row] + (-half, half), times)]

    def _heard(self, rows: list[int], times: NDArray[np.int64]) -> Spectra:
        clocks = {row: self._clocks[row].plus(Clock(lags=(self.delays[row].last,))) for row in rows}
        return matching.spectra(self._signals, clocks, times)

    def _compare(self, times: NDArray[np.int64], root: Spectra, rows: list[int]) -> None:
        for row, own in zip(rows, self._heard(rows, times), strict=True):
            self._extend(row, times, own, root)

    def _extend(self, row: int, times: NDArray[np.int64], own: Spectra, root: Spectra) -> None:
        if len(whole := np.searchsorted(times, self._whole(row, times))) < _FEWEST:
            return
        if len(whole) < len(times):
            times, own, root = times[whole], own[whole], root[whole]
        second = self._frame / matching.FRAME_SECONDS
        if (delay := find_delay(own, root, times / second)) is not None:
            own, delay = in_step(own, root, delay), delay * second
        gain, restless = find_gain(own, root, steps_only=self._personal)
        self.delays[row].extend(times, delay)
        self.gains[row].extend(times, gain)
        sudden = _steps(gain, _SUDDEN_DB if restless else _STEP_DB)
        for step in np.flatnonzero(sudden | _steps(delay, _STEP_SECONDS * second)).tolist():
            self.gaps[row].append(
                times[None, step : step + 2] + np.array([-1, 1]) * self._frame // 4
            )


def _steps(curve: NDArray[np.float64] | None, least: float) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.diff([0, 0] if curve is None else curve)) > least)


def _bends(
    times: NDArray[np.float64], values: NDArray[np.float64], kept: NDArray[np.bool_] | slice
) -> NDArray[np.float64]:
    """(2, knots): of the kept points, those that a straight line would miss."""
    times, values = times[kept], values[kept]
    bends = np.ones(len(times), bool)
    bends[1:-1] = np.abs(np.diff(np.diff(values) / np.diff(times))) > 1e-10
    return np.array([times[bends], values[bends]])
