"""The frames of the remembered blocks that a stream's spatial model is fitted to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles
from unbabble.live.memory import NOBODY, Block

_PERSON_SECONDS = 6.0
_FORMER_SECONDS = 1.2  # once someone has said as much in a new place, the old one is left out
_LEAST_SOUND = 0.1  # seconds. A fainter unit that is nobody's is mostly someone's reverberation.
_NO_UNIT = -2


class Excerpt(NamedTuple):
    stft: Stft
    x: Tiles
    masks: Tiles
    """Of the people who are heard, of all other sounds if there are any, and of the residual."""
    people: Indices
    """Those of the first masks."""


class Excerpts:
    """Transforms each block once for as long as it is wanted, since most serve many fits."""

    def __init__(self, stft: Stft, scaled: Callable[[Floats], Floats], threads: int) -> None:
        self._stft, self._scaled, self._threads = stft, scaled, threads
        self._known: dict[Block, tuple[Tiles, Tiles]] = {}

    def latest(
        self, blocks: Sequence[Block], n_people: int, hop: int, seconds: float
    ) -> Excerpt | None:
        """The last block and each person's latest few seconds, if any unit is in them.

        ``hop`` is that of the units' frames, and the people have ``seconds`` between them.
        """
        chosen = _wanted(blocks, min(_PERSON_SECONDS, seconds / n_people), hop, self._stft)
        self._known = {each: self._known.get(each) or self._transformed(each) for each in chosen}
        owners = [_owners(block, hop, frames * self._stft.hop) for block, frames in chosen.items()]
        heard = np.unique(np.concatenate([part.ravel() for part in owners]))
        people = heard[heard >= 0]
        classes = [*people.tolist(), *[NOBODY] * (NOBODY in heard)]
        if not classes:
            return None
        count, first = sum(map(len, chosen.values())), self._known[blocks[-1]][0]
        x = _core.empty_tiles(len(first), count, first.shape[2])
        masks = _core.empty_tiles(len(first), count, len(classes) + 1)
        masks[:], at = 0, 0
        for (block, frames), whose in zip(chosen.items(), owners, strict=True):
            whole, shares = self._known[block]
            for start, stop in _runs(frames, whose):
                source = slice(frames[start], frames[stop - 1] + 1)
                target = slice(at + start, at + stop)
                x[:, target], masks[:, target, -1] = whole[:, source], shares[:, source, -1]
                for place, owner in enumerate(whose[:, start].tolist()):
                    if owner != _NO_UNIT:
                        masks[:, target, classes.index(owner)] += shares[:, source, place]
            at += len(frames)
        return Excerpt(self._stft, x, masks, people)

    def _transformed(self, block: Block) -> tuple[Tiles, Tiles]:
        x = self._stft.forward(self._scaled(block.audio), self._threads)
        return x, self._stft.shares(block.tracks, self._threads)


def _wanted(blocks: Sequence[Block], seconds: float, hop: int, stft: Stft) -> dict[Block, Indices]:
    """Frames of `stft`, in order of time, that hold so many ``seconds`` of each person."""
    found = defaultdict[int, float](float)
    newer, chosen = np.iinfo(np.int64).max // 2, dict[Block, Indices]()
    for block in reversed(blocks):
        centres = np.arange(stft.frames(block.audio.shape[1])) * stft.hop
        wanted = np.full(len(centres), not chosen)
        fresh = max(newer - block.start, 0)  # blocks may overlap
        units = zip(block.units, block.guesses, block.former, strict=True)
        for unit, person, former in reversed([*units]):
            first, last = unit.frames.start * hop, unit.frames.stop * hop
            needed = min(seconds, _FORMER_SECONDS if former else np.inf) - found[person]
            if person != NOBODY and needed > 0 and first < fresh:
                rate = max(unit.seconds * unit.dominance, 1e-3) / (last - first)
                stop = min(last, fresh)
                start = max(first, stop - int(needed / rate))
                wanted |= abs(centres - centres.clip(start, stop)) <= stft.hop // 2
                found[person] += rate * (stop - start + 1)
        newer = min(newer, block.start)
        if wanted.any():
            chosen[block] = np.flatnonzero(wanted)
    return dict(reversed(chosen.items()))


def _owners(block: Block, hop: int, samples: Indices) -> Indices:
    """(place, sample): the guess for the place's nearest unit."""
    owners = np.full((len(block.tracks) - 1, len(samples)), _NO_UNIT)
    nearest = np.full(owners.shape, np.inf)
    for unit, person in zip(block.units, block.guesses, strict=True):
        if person == NOBODY and unit.seconds * unit.dominance < _LEAST_SOUND:
            continue
        away = abs(samples - samples.clip(unit.frames.start * hop, unit.frames.stop * hop))
        owners[unit.place, away < nearest[unit.place]] = person
        nearest[unit.place] = np.minimum(nearest[unit.place], away)
    return owners


def _runs(frames: Indices, owners: Indices) -> list[tuple[int, int]]:
    """Spans of these frames that follow each other, and in which no place changes its owner."""
    edges = (np.flatnonzero((np.diff(frames) > 1) | np.diff(owners).any(0)) + 1).tolist()
    return list(zip([0, *edges], [*edges, len(frames)], strict=True))
