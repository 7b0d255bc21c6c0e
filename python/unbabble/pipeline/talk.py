"""A recording without its pauses, which is what the models see."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.base.arrays import Floats, Read
from unbabble.conditioning import Stretch
from unbabble.dsp.stft import TOP_HZ
from unbabble.places.excerpts import Span

_BUDGET = 100e6  # floats for the audio of one fit and its spectrogram
_ROOM = 2.5  # times the usual length: a part may be longer, and threads do not share freed memory
_MOST_AT_ONCE = 4  # more would wait for Python's lock
_SHORTEST_SECONDS = 0.2  # of a stretch that can be fitted


class Talk:
    """Some spans of a recording, one after the other.

    Attributes
    ----------
    n_samples, n_rows : int
    stretches : list of Stretch
        On this time axis.
    most_seconds : float
        That may be fitted at once, given the channels and the rate.
    """

    def __init__(
        self, read: Read, stretches: Sequence[Stretch], sample_rate: int, spans: Sequence[Span]
    ) -> None:
        self._read, self._spans = read, np.array(spans)
        self._starts = np.r_[0, np.diff(self._spans).cumsum()]
        self.n_samples = int(self._starts[-1])
        self.n_rows = 1 + max(max(stretch.rows, default=0) for stretch in stretches)
        self.stretches = []
        for *edges, rows in stretches:
            start, stop = self.position(edges).astype(int).tolist()
            if rows and stop - start >= _SHORTEST_SECONDS * sample_rate:
                self.stretches.append(Stretch(start, stop, rows))
        cost = self.n_rows * (sample_rate + 12 * min(sample_rate / 2, TOP_HZ))
        self.most_seconds = _BUDGET / cost

    def at_once(self, seconds: float) -> int:
        """How many parts of about this length may be fitted side by side."""
        return min(max(int(self.most_seconds / (_ROOM * seconds)), 1), _MOST_AT_ONCE)

    def position(self, samples: ArrayLike) -> NDArray[np.float64]:
        """Where the recording's samples are in the talk."""
        knots = np.repeat(self._starts, 2)[1:-1]
        return np.asarray(np.interp(np.asarray(samples, float), self._spans.ravel(), knots))

    def origins(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """Where each part of these samples starts in the recording, and which part it is."""
        first = int(np.searchsorted(self._starts, start, "right")) - 1
        inside = self._starts[(self._starts > start) & (self._starts < stop)].tolist()
        for span, (low, high) in enumerate(itertools.pairwise([start, *inside, stop]), first):
            if span < len(self._spans):
                origin = int(self._spans[span, 0] - self._starts[span]) + low
                yield origin, slice(low - start, high - start)

    def read(self, start: int, stop: int) -> Floats:
        """(row, sample), with zeros after the end."""
        parts = list(self.origins(start, stop))
        if len(parts) == 1 and stop <= self.n_samples:
            return self._read(parts[0][0], parts[0][0] + stop - start)
        audio = np.zeros((self.n_rows, stop - start), np.float32)
        for origin, part in parts:
            audio[:, part] = self._read(origin, origin + part.stop - part.start)
        return audio

    def lasting_rows(self) -> tuple[int, ...]:
        """Those that work whenever two do, or all of them if that leaves fewer than two."""
        rows, several = range(self.n_rows), [s.rows for s in self.stretches if len(s.rows) > 1]
        lasting = [row for row in rows if all(row in working for working in several)]
        return tuple(lasting if len(lasting) > 1 else rows)


def of_rows(audio: Floats, rows: Sequence[int]) -> Floats:
    """A lone row comes twice, as the models need two. Only the turns can then part its talkers."""
    return audio if len(rows) == len(audio) else audio[[*rows, *rows][: max(len(rows), 2)]]


def among(rows: Sequence[int], row: int) -> int:
    """Its index. The first stands in for one that is absent."""
    return rows.index(row) if row in rows else 0
