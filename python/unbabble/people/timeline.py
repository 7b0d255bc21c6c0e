"""When each unit of a recording sounds, kept small, and the turns that this gives any window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.stft import Stft
from unbabble.models.mixture import BANDS
from unbabble.people.guide import Guide
from unbabble.people.linking import Cast
from unbabble.people.turns import Turns
from unbabble.people.units import Unit
from unbabble.places import Places

_MOST_SOUNDS = 3  # classes in a window for sounds that are not people
_SCRAP_SECONDS = 3.0
_RARE = 0.15  # of the speech of the person who says most
_LEAST_WEIGHT = 0.003
_GUIDED_WEIGHT = 0.5


@dataclass(frozen=True)
class _Stretch:
    """In the recording's onset frames, those of one place that are nearest to one unit."""

    start: int
    weights: NDArray[np.float16]
    """(band, frame)"""
    active: slice

    @property
    def stop(self) -> int:
        return self.start + int(self.weights.shape[1])


class UnitTimes:
    """Holds the units in the order in which they are added."""

    def __init__(self, stft: Stft) -> None:
        self._stft = stft
        self._stretches: list[_Stretch] = []
        self._seconds: list[float] = []
        self._speech: list[float] = []

    def add(self, start: int, places: Places, units: Sequence[Unit]) -> None:
        """A block that begins at this sample, with its units by place and then by time."""
        offset, low = start // self._stft.hop, 0
        for unit, after in zip(units, [*units[1:], None], strict=False):
            high = None
            if after and after.place == unit.place:
                high = (unit.frames.stop + after.frames.start) // 2
            weights = places.weights[:, unit.place, low:high].astype(np.float16)
            active = slice(offset + unit.frames.start, offset + unit.frames.stop)
            self._stretches.append(_Stretch(offset + low, weights, active))
            self._seconds.append(unit.seconds)
            self._speech.append(unit.seconds * unit.speech)
            low = high or 0

    def turns(
        self, cast: Cast, first: int, last: int, guide: Guide | None
    ) -> tuple[Indices, Turns] | None:
        """The people who talk between two samples, and turns for them and then the other sounds.

        The guide holds the turns of people who have no units.
        """
        offset, frames = first // self._stft.hop, self._stft.frames(last - first)
        weights: dict[int, Floats] = {}
        active: dict[int, NDArray[np.bool_]] = {}
        seconds, speech = (
            np.bincount(cast.labels, values, cast.n_people)
            for values in (self._seconds, self._speech)
        )
        for source, stretch in zip(cast.labels.tolist(), self._stretches, strict=True):
            low, high = max(stretch.start, offset), min(stretch.stop, offset + frames)
            if low >= high:
                continue
            own = weights.setdefault(source, np.zeros((len(stretch.weights), frames), np.float32))
            part = stretch.weights[:, low - stretch.start : high - stretch.start]
            own[:, low - offset : high - offset] += part
            turn = slice(
                max(stretch.active.start - offset, 0), max(stretch.active.stop - offset, 0)
            )
            active.setdefault(source, np.zeros(frames, bool))[turn] = True

        heard = [source for source in sorted(active) if active[source].any()]
        people = [source for source in heard if source < cast.n_people]
        # A scrap of voice that is nobody's would, as a class, take speech from the people.
        scrap = (seconds < _SCRAP_SECONDS) & (speech > 0)
        sounds = [source for source in heard[len(people) :] if not scrap[source]]
        sounds.sort(key=lambda source: -active[source].sum())
        for source in sounds[_MOST_SOUNDS:]:
            weights[sounds[_MOST_SOUNDS - 1]] += weights[source]
            active[sounds[_MOST_SOUNDS - 1]] |= active[source]
        rows = [(weights[source], active[source]) for source in people + sounds[:_MOST_SOUNDS]]
        if guide:
            marked = guide.active(first / self._stft.sample_rate, self._stft.hop_seconds, frames)
            lacking = np.flatnonzero(marked.any(1)).tolist()
            start = np.full((BANDS, 1), _GUIDED_WEIGHT, np.float32)
            rows = [(start * marked[person], marked[person]) for person in lacking] + rows
            people = lacking + people
        if not people:
            return None
        weight, when = (np.stack(column, -2) for column in zip(*rows, strict=True))
        places = Places(len(rows), 1.0, self._stft, weight + np.float32(_LEAST_WEIGHT))
        rare, said = np.zeros(len(rows), bool), seconds[people]
        rare[: len(people)] = (said > 0) & (said < _RARE * said.max())
        return np.array(people), Turns(places, when, len(people), rare)
