"""The slow half of a stream: it learns who talks, and how each sounds at the microphones."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.dsp.tiles import Tiles
from unbabble.live.excerpts import Excerpts
from unbabble.live.memory import NOBODY, Block, inherited, worth_keeping
from unbabble.live.room import Room, fitted_frames
from unbabble.live.roster import Array, Roster
from unbabble.methods.protocol import Task
from unbabble.people.segments import step_samples
from unbabble.people.units import find_units
from unbabble.pipeline.survey import separate_roughly
from unbabble.pipeline.talk import among
from unbabble.places.signatures import Compass

_YOUNG_BLOCKS = 12  # until then, places are measured anew as more of the room becomes known
_SAMPLE_BLOCKS = 5
_ROUGH_STEPS = 4  # as the room is fitted to these tracks
_ENOUGH_SECONDS = 1.0
_BURST_STEPS = 16
_BURST = 6  # times the usual peak
_FIRST_BURST = 300  # before anyone is known, the usual peak may be the noise's
_CREST = 5  # a usual peak of speech, over its rms


class Listener:
    def __init__(self, task: Task, roster: Roster) -> None:
        self._task, self._roster, self._numbers = task, roster, itertools.count()
        self._blocks: list[Block] = []
        self._glance: list[Block] = []
        """The latest block, if it is not among those."""
        self._kept = self._reviewed = 0
        self._rows: tuple[int, ...] = ()
        self._gains: Floats
        self._compass: Compass
        self._excerpts: Excerpts
        self._coherence = 0.0
        self.speaker = NOBODY
        """Who was heard last."""

    def usable(self, rows: Sequence[int]) -> tuple[int, ...]:
        """Those of these channels that also worked in all that is remembered."""
        return tuple(row for row in rows if all(row in block.rows for block in self._blocks))

    def learn(self, samples: Sequence[tuple[Floats, Floats]], rows: tuple[int, ...]) -> None:
        """Begin with known people, from audio with their tracks and the residual."""
        self._roster.n_people = len(samples[0][1]) - 1
        samples = [(audio, tracks) for audio, tracks in samples if audio.std(1).any()]
        if samples:
            self._measure([audio for audio, _ in samples], rows)
        start = -sum(audio.shape[1] for audio, _ in samples)
        for audio, tracks in samples:
            tracks = tracks * self._gains[rows[among(rows, self._task.reference)]]
            belief, strange = np.ones(len(tracks) - 1, np.float32), np.zeros(1, np.float32)
            x = self._compass.spectrogram(self._scaled(audio), self._task.threads)
            block = self._block(start, audio, x, rows, tracks, belief, strange)
            block.owners = block.guesses = np.array([unit.place for unit in block.units], np.intp)
            self._blocks.append(block)
            start += audio.shape[1]

    def hear(
        self, start: int, audio: Floats, rows: tuple[int, ...], strange: Floats, *, keep: bool
    ) -> None:
        """Find the people in a block. It is remembered on request, or if it holds someone new.

        ``strange`` is how badly the spatial model explained each of some even parts of it.
        """
        if not audio.any():
            self._roster.suspects = False
            return
        audio, before = self._without_bursts(audio), self._roster.n_people
        if not self._blocks:
            self._measure([audio], rows)
        task = replace(self._task, reference=among(self._rows, self._task.reference))
        rough = separate_roughly(self._scaled(audio), task, steps=_ROUGH_STEPS)
        block = self._block(start, audio, rough.x, rows, rough.tracks, rough.belief, strange)
        if not block.units:
            self._roster.suspects = False
            return
        block.owners = inherited(block, self._blocks, before, self._compass.stft.hop)
        blocks = [*self._blocks, block]
        found = self._roster.link(
            [unit for each in blocks for unit in each.units],
            np.concatenate([each.owners for each in blocks]),
            np.concatenate([each.strange for each in blocks]),
            Array(self._compass.space.dimensions, self._coherence),
        )
        edges = np.cumsum([len(each.units) for each in blocks])[:-1]
        for each, *parts in zip(blocks, *(np.split(part, edges) for part in found), strict=True):
            each.owners, each.guesses, each.former = parts
        self._glance, self.speaker = [block] * bool(before), block.last_speaker()
        if self._roster.n_people > before or (keep and before):
            self._blocks, self._glance = worth_keeping(blocks, self._roster.n_people), []
            self._kept += 1

    def review(self, alive: Sequence[int]) -> None:
        """Measure the places anew if the channels have changed, or the stream is young.

        A channel that has returned is used again once everyone has been heard with it.
        """
        whole = [block for block in self._blocks if set(alive) <= set(block.rows)]
        said = np.sum([block.said(self._roster.n_people) for block in whole], 0)
        if whole and said.min() > _ENOUGH_SECONDS:
            self._blocks = whole
        if len(rows := self.usable(alive)) < 2:
            return
        due = 1.5 * self._reviewed <= self._kept and self._reviewed < _YOUNG_BLOCKS
        if self._blocks and (due or rows != self._rows):
            self._measure([block.audio for block in self._blocks], rows)
            self._reviewed, self._glance = self._kept, []
            compass, threads = self._compass, self._task.threads
            for block in self._blocks:
                stretches = [(unit.place, unit.frames) for unit in block.units]
                x = compass.spectrogram(self._scaled(block.audio), threads)
                tracks = compass.spectrogram(block.tracks, threads)
                found = compass.signatures(x, tracks, stretches, threads)
                pairs = zip(block.units, found, strict=True)
                block.units = [replace(unit, signature=signature) for unit, signature in pairs]

    def room(self, seconds: float) -> Room | None:
        """Fitted to the latest block, and to so many seconds of the people before it."""
        if not self._blocks:
            return None
        count, hop = self._roster.n_people, self._compass.stft.hop
        excerpt = self._excerpts.latest(self._blocks + self._glance, count, hop, seconds)
        return excerpt and Room.fit(excerpt, count, self._rows, self._gains, self._task)

    def _measure(self, audio: Sequence[Floats], rows: tuple[int, ...]) -> None:
        share = min(_SAMPLE_BLOCKS / len(audio), 1)
        sample = np.hstack([part[:, -round(share * part.shape[1]) :] for part in audio])
        deviations = sample.std(1, keepdims=True, dtype=np.float64)
        self._rows, self._gains = rows, (1 / (deviations + 1e-20)).astype(np.float32)
        scaled = self._scaled(sample)
        self._compass = Compass.of(scaled, self._task.sample_rate, self._task.threads)
        stft = fitted_frames(self._task.sample_rate)
        self._excerpts = Excerpts(stft, self._scaled, self._task.threads)
        self._coherence = float(np.abs(np.vecdot(scaled[1:], scaled[:-1])).mean()) / scaled.shape[1]

    def _without_bursts(self, audio: Floats) -> Floats:
        """Without DC, and silent where a bang or a corrupt block would outweigh all else."""
        step, length = step_samples(self._task.sample_rate), audio.shape[1]
        audio = audio - np.median(audio[:, ::7], 1, keepdims=True) * audio.any(0)
        peaks = np.maximum.reduceat(np.abs(audio).max(0), np.arange(0, length, step))
        usual = np.sort(peaks)[-min(_BURST_STEPS, len(peaks))]
        most = _FIRST_BURST * usual
        if self._blocks:
            most = _BURST * max(usual, _CREST / self._gains.min())
        return np.asarray(audio * (peaks <= (most or np.inf)).repeat(step)[:length])

    def _scaled(self, audio: Floats) -> Floats:
        rows = list(self._rows)
        return audio[rows] * self._gains[rows]

    def _block(
        self,
        start: int,
        audio: Floats,
        x: Tiles,
        rows: tuple[int, ...],
        tracks: Floats,
        belief: Floats,
        strange: Floats,
    ) -> Block:
        seconds, number, task = start / self._task.sample_rate, next(self._numbers), self._task
        units = find_units(number, seconds, x, tracks, belief, self._compass, task.threads)
        frames = self._compass.stft.frames(audio.shape[1]) + 1
        by_frame = strange[np.arange(frames) * len(strange) // frames]
        own = np.array([by_frame[unit.frames].mean() for unit in units], np.float32)
        nobody = np.full(len(units), NOBODY)
        return Block(
            start, audio, rows, tracks, units, own, nobody, nobody, np.zeros(len(units), bool)
        )
