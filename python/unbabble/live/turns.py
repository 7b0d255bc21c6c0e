"""Who speaks now, from tracks that arrive a little at a time."""

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.summary import Segment
from unbabble.people import segments

_MEMORY_STEPS = 800  # from which the usual levels come


class OpenTurns:
    """The rules of `segments.find_speech`, applied to what has been heard so far."""

    def __init__(self, sample_rate: int) -> None:
        self._step = segments.step_samples(sample_rate)
        self._seconds, self._count = self._step / sample_rate, 0
        self._energy = self._held = np.zeros((1, 0), np.float32)
        self._rate, self._heard = sample_rate, 0
        self._bursts: dict[int, list[int]] = {}
        """Of each source: its first step, the one after its last, and how many were active."""

    @property
    def speaking(self) -> list[Segment]:
        """The turns that have not ended, as far as they have got."""
        least = segments.SHORTEST_SPEECH / self._seconds
        return [
            self._segment(source) for source, burst in self._bursts.items() if burst[2] >= least
        ]

    @property
    def earliest(self) -> int:
        """The sample before which no turn that has not ended can begin."""
        return min((burst[0] for burst in self._bursts.values()), default=self._count) * self._step

    def add(self, tracks: Floats) -> list[Segment]:
        """Take more of the tracks and then the residual. Returns the turns that ended."""
        held = np.insert(self._held, [-1] * (len(tracks) - len(self._held)), 0, axis=0)
        tracks, self._heard = np.hstack([held, tracks]), self._heard + tracks.shape[1]
        tracks, self._held = np.hsplit(tracks, [tracks.shape[1] // self._step * self._step])
        if not tracks.size:
            return []
        new = segments.levels(tracks, self._step)
        old = np.insert(self._energy, [-1] * (len(new) - len(self._energy)), 0, axis=0)
        self._energy = np.hstack([old[:, -_MEMORY_STEPS:], new])
        active = segments.activity(self._energy, self._seconds)[:, -new.shape[1] :]
        for source, step in np.argwhere(active).tolist():
            burst = self._bursts.setdefault(source, [self._count + step, 0, 0])
            burst[1:] = self._count + step + 1, burst[2] + 1
        self._count += new.shape[1]
        return self.close(self._count - segments.LONGEST_PAUSE / self._seconds)

    def close(self, before: float = np.inf) -> list[Segment]:
        """End the turns whose last sound is before this step."""
        ended = [turn for turn in self.speaking if self._bursts[turn.source][1] < before]
        self._bursts = {k: burst for k, burst in self._bursts.items() if burst[1] >= before}
        return ended

    def _segment(self, source: int) -> Segment:
        first, last, _ = self._bursts[source]
        start = max(first * self._seconds - segments.MARGIN, 0.0)
        end = round(last * self._seconds + segments.MARGIN, 3)
        return Segment(source, round(start, 3), min(end, self._heard / self._rate))
