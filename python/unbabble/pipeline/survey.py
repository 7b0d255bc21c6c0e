"""The first pass over a recording: the places in each block, cut into units."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.base.threads import side_by_side
from unbabble.dsp.tiles import Tiles
from unbabble.extraction.filters import heard_best
from unbabble.methods import Cacgmm, cacgmm
from unbabble.methods.protocol import Task
from unbabble.models.hearing import Hearing
from unbabble.models.mixture import BANDS
from unbabble.people.units import Unit, find_units
from unbabble.pipeline.talk import Talk, among, of_rows
from unbabble.places import Places, excerpts, find_places
from unbabble.places.candidates import onset_spectrogram
from unbabble.places.signatures import Compass

BLOCK_SECONDS = 10.0
_MOST_PLACES = 8
_QUICK = Cacgmm(frame_seconds=0.128)


@dataclass(frozen=True)
class Block:
    start: int
    stop: int
    places: Places
    units: list[Unit]
    tracks: Floats
    """(place, sample): a rough separation."""
    microphones: Indices
    """(place,): where those are heard."""
    hearing: Hearing
    """Of the units, at all the rows."""
    placed: bool = True
    """False if only one row works, so that all sound is one place."""


class Rough(NamedTuple):
    places: Places
    tracks: Floats
    """Of each place, and then the residual."""
    belief: Floats
    """(place,): 1, unless it is a brief one."""
    microphones: Indices
    hearing: Hearing
    """Of the places that are not brief."""
    x: Tiles
    """The audio's `onset_spectrogram`."""


def separate_roughly(audio: Floats, task: Task, *, generous: bool = False, steps: int = 1) -> Rough:
    """More ``steps`` of the full-rank model give cleaner tracks, but no better counts."""
    most, threads = max(_MOST_PLACES, task.max_sources, task.n_sources or 0), task.threads
    onsets = onset_spectrogram(audio, task.sample_rate, threads)
    places = find_places(onsets, None, most, 0, threads, brief=True, generous=generous)
    belief = np.ones(places.count, np.float32)
    if not places.count:
        nobody = Hearing.of_nobody(len(audio))
        return Rough(places, audio[[task.reference]], belief, np.arange(0), nobody, onsets.x)
    estimate = replace(cacgmm.fit_mixture(audio, task, _QUICK, places)[1], refinements=steps)
    hearing = Hearing.of(estimate, places.count, task.reference, threads)
    best = hearing.microphones(task.reference)
    heard = heard_best(estimate, "wiener", best, audio, task.reference, threads)
    if brief := places.brief:
        places, heard = places.with_brief(brief), brief.taken_from(heard, threads)
        belief = np.append(belief, brief.belief)
        best = np.pad(best, (0, len(brief.belief)), constant_values=task.reference)
    return Rough(places, heard, belief, best, hearing, onsets.x)


class FirstPass:
    def __init__(self, talk: Talk, task: Task) -> None:
        self._talk, self._task, self._lasting = talk, task, talk.lasting_rows()
        sample = excerpts.evenly(
            lambda start, stop: of_rows(talk.read(start, stop), self._lasting),
            talk.n_samples,
            task.sample_rate,
            talk.most_seconds,
        )
        self.compass = Compass.of(sample, task.sample_rate, task.threads)
        """On the rows that last, so that places can be compared when others drop out."""

    def run(self, take: Callable[[Block], None]) -> None:
        """Give the blocks to ``take`` in order of time."""
        side_by_side(self._tasks(), take, self._task.threads, self._talk.at_once(BLOCK_SECONDS))

    def _tasks(self) -> Iterator[Callable[[int], Block]]:
        """Each block starts on an onset frame, so that the blocks' frames continue each other."""
        talk, hop, number = self._talk, self.compass.stft.hop, itertools.count()
        length = min(BLOCK_SECONDS, talk.most_seconds) * self._task.sample_rate
        for first, last, rows in talk.stretches:
            count = max(int((last - first) / length + 0.4), 1)
            edges = [-(-(first + (last - first) * i // count) // hop) * hop for i in range(count)]
            describe = self._block if len(rows) > 1 else self._lone_block
            for start, stop in itertools.pairwise([*edges, last]):
                yield partial(describe, next(number), start, talk.read(start, stop), rows)

    def _block(
        self, index: int, start: int, whole: Floats, rows: tuple[int, ...], threads: int
    ) -> Block:
        task = replace(self._task, reference=among(rows, self._task.reference), threads=threads)
        audio, stop = of_rows(whole, rows), start + whole.shape[1]
        only = index == 0 and stop == self._talk.n_samples  # no other block can find a missed place
        places, heard, belief, best, hearing, x = separate_roughly(audio, task, generous=only)
        if rows != self._lasting:
            x = self._of_lasting(whole, threads)
        units = self._units(index, start, x, heard, belief, threads) if places.count else []
        parts = np.zeros((len(units), places.count), np.float32)
        energy = np.vecdot(heard, heard)
        for part, unit in zip(parts, units, strict=True):
            part[unit.place] = unit.energy / (energy[unit.place] + 1e-20)
        hearing = hearing.mixed(parts[:, : len(hearing.own)]).at(rows, len(whole))
        return Block(start, stop, places, units, heard[:-1], best, hearing)

    def _lone_block(
        self, index: int, start: int, whole: Floats, rows: tuple[int, ...], threads: int
    ) -> Block:
        stft, length = self.compass.stft, whole.shape[1]
        heard, x = np.pad(whole[list(rows)], ((0, 1), (0, 0))), self._of_lasting(whole, threads)
        units = self._units(index, start, x, heard, np.ones(1, np.float32), threads)
        places = Places(1, 1.0, stft, np.ones((BANDS, 1, stft.frames(length)), np.float32))
        hearing = Hearing.of_nobody(len(whole)).mixed(np.zeros((len(units), 0), np.float32))
        return Block(
            start, start + length, places, units, heard[:1], np.arange(1), hearing, placed=False
        )

    def _of_lasting(self, whole: Floats, threads: int) -> Tiles:
        return self.compass.spectrogram(of_rows(whole, self._lasting), threads)

    def _units(
        self, index: int, start: int, x: Tiles, tracks: Floats, belief: Floats, threads: int
    ) -> list[Unit]:
        seconds = start / self._task.sample_rate
        return find_units(index, seconds, x, tracks, belief, self.compass, threads)
