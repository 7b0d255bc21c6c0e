"""Lay the channels on one time axis, and find what comes, goes and changes along it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unbabble.conditioning import matching
from unbabble.conditioning.activity import Activity, Spans, Stretch
from unbabble.conditioning.changes import Follower
from unbabble.conditioning.clock import Clock
from unbabble.conditioning.conditioned import Repairs
from unbabble.conditioning.signals import Clocks, Signals
from unbabble.conditioning.turning import turnings

_WORTH_KEEPING = 0.6  # Seconds of talk that only other recorders heard.


class Timeline:
    """Of rows that are roughly in step, the reference first.

    If there are `lines` among them, which hear different rooms, none is a witness to another.

    Attributes
    ----------
    clocks : dict of Clock
        On the output's axis, and following every jump.
    repairs : Repairs
    """

    def __init__(self, signals: Signals, clocks: Clocks, threads: int, *, lines: bool) -> None:
        self._signals, self._reference = signals, next(iter(clocks))
        self._activity = activity = Activity(signals, clocks)
        extents, start, stop = signals.extents(clocks), 0, signals.length(self._reference)
        if activity.loud_seconds(extents.min(), start) > _WORTH_KEEPING:
            start = int(extents.min())
            clocks = {row: c.seen_from(Clock(lags=(-start,))) for row, c in clocks.items()}
            self._activity = Activity(signals, clocks)
        if lines or activity.loud_seconds(stop, extents.max()) > _WORTH_KEEPING:
            stop = int(extents.max())
        self.clocks = dict(clocks)
        self.repairs = Repairs([Stretch(0, stop - start, tuple(range(len(clocks))))])
        self._lost: dict[int, Spans] = {}
        if not lines:
            self._follow(self._find_absences(stop - start), threads)
            self.repairs.stretches = list(self._cut_at_turnings())

    def unsteady(self) -> int | None:
        """The one row whose gain changes against most of two or more others, if there is one."""
        rows = list(self.repairs.gains)
        if len(rows) > 1:
            return self._reference if 2 * len(rows) >= len(self.clocks) else None
        return rows[0] if rows and len(self.clocks) > 2 else None

    def warnings(self) -> Iterator[str]:
        name, rate = self._signals.name, self._signals.rate
        reference = name(self._reference)
        if lead := -self.clocks[self._reference].lags[0]:
            yield f"the output starts {lead / rate:.3f} s before {reference}, as another did"
        for index, row in enumerate(sorted(self.clocks)):
            if away := [s for s in self.repairs.stretches if index not in s.rows]:
                seconds = sum(s.stop - s.start for s in away) / rate
                yield (
                    f"{name(row)} is missing at times: left out for {seconds:.1f} s, "
                    f"first at {away[0].start / rate:.1f} s"
                )
            elif len(self._lost.get(row, ())):
                yield f"{name(row)} drops out: filled in from the other channels"
        if self.repairs.gains:
            yield f"the gain of {name(*self.repairs.gains)} changed against {reference}: evened"
        for row, clock in self.clocks.items():
            both = self._signals.overlap({r: self.clocks[r] for r in (row, self._reference)})
            first, last = (clock.lag(both) + lead) / rate * 1000
            if clock.drifts:
                yield f"{name(row)} went from {first:+.2f} to {last:+.2f} ms out of step: aligned"
            elif first:
                yield f"{name(row)} was {first:+.1f} ms out of step: aligned"

    def _find_absences(self, length: int) -> dict[int, Spans]:
        self._lost = {row: self._activity.lost(row) for row in sorted(self.clocks)}
        absent = {
            row: np.vstack([self._activity.unrecorded(row, length), spans])
            for row, spans in self._lost.items()
        }
        self.repairs.stretches = self._activity.stretches(absent, length)
        return absent

    def _follow(self, absent: dict[int, Spans], threads: int) -> None:
        personal = self._activity.is_personal()
        follower = Follower(self._signals, self.clocks, absent, personal=personal)
        for stretch in self.repairs.stretches:
            follower.follow(*self._talk(stretch), threads)
        for row, clock in self.clocks.items():
            self.clocks[row] = clock.plus(Clock.through(*follower.delays[row].knots()))
            if len(gaps := np.vstack([absent[row], *follower.gaps[row]])):
                self.repairs.gaps[row] = gaps
            times, decibels = follower.gains[row].knots()
            if np.ptp(decibels):
                usual = np.median(np.interp(self._activity.times, times, decibels))
                self.repairs.gains[row] = np.array([times, decibels - usual])

    def _cut_at_turnings(self) -> Iterator[Stretch]:
        for stretch in self.repairs.stretches:
            rows, frames = self._talk(stretch)
            cuts = turnings(self._signals, {row: self.clocks[row] for row in rows}, frames)
            for start, stop in pairwise([stretch.start, *cuts, stretch.stop]):
                yield Stretch(start, stop, stretch.rows)

    def _talk(self, stretch: Stretch) -> tuple[list[int], NDArray[np.int64]]:
        """Its rows, the reference first, and the middles of its frames of talk if there are two."""
        activity, frame = self._activity, matching.frame_length(self._signals.rate)
        rows = [row for row in self.clocks if sorted(self.clocks).index(row) in stretch.rows]
        times = np.arange(stretch.start + frame // 2, stretch.stop - frame // 2, frame)
        talking = np.interp(times, activity.times, activity.talk.any(axis=0)) > 0.5
        return rows, times[talking & (len(rows) > 1)]
