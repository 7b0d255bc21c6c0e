"""What the channels' loudness over time tells: who has a talker of their own, who is absent."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import around, runs
from unbabble.conditioning import probe
from unbabble.conditioning.correlation import link, phases
from unbabble.conditioning.signals import Clocks, Signals

Spans = NDArray[np.int64]
"""(spans, 2): starts and stops, in samples."""

_SHORTEST, _SHORTEST_AT_AN_END = 2, 0.8  # Seconds that are worth a stretch of their own.
_AMPLE = 10  # Seconds to which a model is fitted well.
_LEAD = 2.5  # Over every other row's envelope.
_OWN = 0.25  # The share of a row's loudest sound that it leads, if it has a talker of its own.
_LOUD = 0.1  # Of a row's peak.
_SYLLABLE_DB, _DEAF_DB = 1.5, 40  # A change between cells that counts, and their sum if missed.


class Stretch(NamedTuple):
    """Samples throughout which the same channels work, and nothing about them changes."""

    start: int
    stop: int
    rows: tuple[int, ...]
    """Indices in `Conditioned.channels`. The other rows are zero here."""


class Activity:
    """The envelopes of some rows on their common time axis, each scaled to its peaks."""

    def __init__(self, signals: Signals, clocks: Clocks) -> None:
        self._signals, self._clocks, survey = signals, dict(clocks), signals.survey
        self.rows, self._extents = list(clocks), signals.extents(clocks)
        first, last = self._extents.min(), self._extents.max()
        self.times = np.arange(first + survey.cell // 2, last, survey.cell)
        """The middle of each cell."""
        self.talk = np.zeros((len(clocks), len(self.times)), bool)
        self._envelopes = np.zeros(self.talk.shape, np.float32)
        for index, (row, clock) in enumerate(clocks.items()):
            own = self.times + clock.lag(self.times).astype(int)
            inside = (own >= 0) & (own < signals.length(row))
            self.talk[index, inside] = survey.talk[row, own[inside] // survey.cell]
            self._envelopes[index, inside] = survey.envelope[row, own[inside] // survey.cell]
            if len(heard := self._envelopes[index, self.talk[index]]):
                self._envelopes[index] /= np.quantile(heard, 0.98) + 1e-20

    def leads(self, row: int, count: int, share: float) -> NDArray[np.int64]:
        """Up to `count` moments at which all rows record, and this one alone is loud.

        There are none unless such moments hold this share of its loudest sound.
        """
        start, stop = self._signals.overlap(self._clocks)
        margin = self._ahead(row, (self.times > start) & (self.times < stop), share)
        cells = np.flatnonzero(margin)
        parts = np.array_split(cells, min(count, len(cells) // 3 + 1))
        return self.times[[part[margin[part].argmax()] for part in parts if len(part)]]

    def has_talker(self, row: int) -> bool:
        """Whether the row is often loud while all the others are quiet."""
        return bool(self._ahead(row).any())

    def is_personal(self) -> bool:
        """Whether someone has a microphone of their own, so that levels swing with the turns."""
        return any(self.has_talker(row) for row in self.rows)

    def loud_seconds(self, start: int, stop: int) -> float:
        cells = slice(*np.searchsorted(self.times, (start, stop)))
        loud = (self._envelopes[:, cells] > _LOUD) & self.talk[:, cells]
        return float(loud.any(axis=0).sum() * self._signals.survey.cell / self._signals.rate)

    def unrecorded(self, row: int, length: int) -> Spans:
        start, stop = self._extents[self.rows.index(row)]
        spans = np.array([[0, start], [stop, length]])
        return spans[spans[:, 0] < spans[:, 1]]

    def lost(self, row: int) -> Spans:
        """Where the row is digitally silent, or gives mere noise, while the others hear sound."""
        index, cell = self.rows.index(row), self._signals.survey.cell
        own, others = self._envelopes[index], np.delete(self._envelopes, index, 0)
        start, stop = self._extents[index]
        telling = others.any(axis=0) & (self.times > start + cell) & (self.times < stop - cell)
        times = self.times[telling]
        silent = times[runs(own[telling] == 0) - (0, 1)]
        deaf = [span for span in self._flat(own, others) if self._is_deaf(row, *span)]
        # Cells are not in step between rows, and the one at each end may be partly sound.
        spans: Spans = np.vstack([silent, *deaf]) + (-2 * cell, 2 * cell)
        if len(spans) and self._ahead(row, ~covered(spans, self.times)).any():
            # A personal microphone that is gated, or never hears the others, has lost nothing.
            theirs = self.times[others.max(axis=0) > 3 * _LOUD]
            if len(spans) > 2 or covered(spans, theirs).sum() > 0.7 * len(theirs):
                return spans[:0]
        return spans

    def _ahead(
        self, row: int, among: NDArray[np.bool_] | bool = True, share: float = _OWN
    ) -> NDArray[np.float32]:
        """The row's margin over the others where it leads them, if it leads often enough."""
        index = self.rows.index(row)
        own = self._envelopes[index] * (self.talk[index] & among)
        others = np.delete(self._envelopes, index, 0).max(axis=0)
        weights, ahead = np.minimum(own, 1) ** 4, own > _LEAD * around(others, 1).max(axis=1)
        ahead &= (own > 3 * _LOUD) & (weights[ahead].sum() > share * weights.sum())
        return np.asarray(ahead * own / (around(others, 3).max(axis=1) + _LOUD / 10))

    def _flat(self, own: NDArray[np.float32], others: NDArray[np.float32]) -> Spans:
        """Where the row's loudness does not follow the others', by a path through two states."""
        ours, theirs = (np.diff(20 * np.log10(e + 1e-4), prepend=0) for e in (own, others))
        theirs = np.clip(theirs, -10, 10).mean(axis=0)
        cells = np.flatnonzero((np.abs(theirs) > _SYLLABLE_DB) & self.talk.any(axis=0) & (own > 0))
        evidence = (np.abs(ours - theirs) - np.abs(ours))[cells]
        total = np.cumsum(np.r_[0, evidence])
        if (total - np.minimum.accumulate(total)).max() < _DEAF_DB:
            return np.zeros((0, 2), np.int64)
        limit, state = _DEAF_DB / 2, False
        odds = list(accumulate(evidence.tolist(), lambda a, b: min(max(a, -limit), limit) + b))
        deaf = np.zeros(len(odds), bool)
        for cell in reversed(range(len(odds))):
            if abs(odds[cell]) > limit or cell == len(odds) - 1:
                state = odds[cell] > 0
            deaf[cell] = state
        # A pause at either end may be part of it.
        return np.asarray(
            np.r_[self.times[0], self.times[cells], self.times[-1]][runs(deaf) + (0, 1)]
        )

    def _is_deaf(self, row: int, start: int, stop: int) -> bool:
        # On a personal microphone, another's soft sentence can be under the noise.
        shortest = _AMPLE / 2 if self.has_talker(row) else _SHORTEST
        if stop - start < shortest * self._signals.rate:
            return False
        times = probe.loud_times(self._signals, self.rows, 2 * probe.QUICK, start, stop)
        heard = probe.spectra(self._signals, self._clocks, times)
        own, rate = heard[self.rows.index(row)], self._signals.rate
        lively = [other for other in heard if probe.is_lively(other, rate)]
        if not lively or probe.is_lively(own, rate):
            return False
        return not any(link(phases(own, other, rate), rate) for other in lively)

    def stretches(self, absent: dict[int, Spans], length: int) -> list[Stretch]:
        """Cut where one of these rows comes or goes, unless it misses little."""
        rate = self._signals.rate

        def stands_alone(start: int, stop: int) -> bool:
            least = _SHORTEST if start > 0 and stop < length else _SHORTEST_AT_AN_END
            return stop - start > least * rate and self.loud_seconds(start, stop) > least / 2

        long = [
            [span for span in spans.tolist() if stands_alone(*span)] for spans in absent.values()
        ]
        if sum(not spans for spans in long) > 2:  # Rows can be spared, to avoid short stretches.
            long = [
                spans if row == self.rows[0] else _widened(spans, _AMPLE * rate, length)
                for row, spans in zip(absent, long, strict=True)
            ]
        edges = {min(max(edge, 0), length) for spans in long for span in spans for edge in span}
        found = [Stretch(0, 0, tuple(range(len(long))))]
        for start, stop in pairwise(sorted({0, length, *edges})):
            rows = tuple(i for i, s in enumerate(long) if not any(a <= start < b for a, b in s))
            if rows in ((), found[-1].rows) or not stands_alone(start, stop):
                found[-1] = found[-1]._replace(stop=stop)
            elif len(found) == 1 and not stands_alone(0, start):
                found = [Stretch(0, stop, rows)]
            else:
                found.append(Stretch(start, stop, rows))
        return found


def _widened(spans: list[list[int]], ample: int, length: int) -> list[list[int]]:
    """So that neither they nor what they leave is shorter than this."""
    wide: list[list[int]] = []
    for first, last in sorted(spans):
        start = min(first, length - ample)
        stop = max(last, start + ample, ample)
        if start - (wide[-1][1] if wide else 0) < ample:
            start = wide.pop()[0] if wide else 0
        wide.append([start, stop if length - stop >= ample else length])
    return wide


def covered(spans: Spans, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which of the times lie in a span."""
    begun, ended = (np.searchsorted(np.sort(edges), times, "right") for edges in spans.T)
    return np.asarray(begun > ended)
