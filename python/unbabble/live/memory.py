"""The few blocks of sound by which a stream knows its people."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.people.units import Unit

NOBODY = -1
_PERSON_SECONDS, _PERSON_BLOCKS = 12.0, 6  # that are kept of each person, at most
_RECENT_BLOCKS = 4
_NEWCOMER_SECONDS, _ENDING_SECONDS = 4.0, 0.2
_SHARED, _SAME_SOUND = 0.1, 0.8  # of a unit's energy in another block, and their correlation


@dataclass(eq=False)
class Block:
    start: int
    audio: Floats
    """(channel, sample), in the input's scale."""
    rows: tuple[int, ...]
    """The channels that worked throughout."""
    tracks: Floats
    """Of each place, and then the residual."""
    units: list[Unit]
    strange: Floats
    """(unit,): how badly the spatial model explained its time."""
    owners: Indices
    """(unit,): the person whose it surely is, or `NOBODY`."""
    guesses: Indices
    """(unit,): the person whose it most likely is, or `NOBODY`."""
    former: NDArray[np.bool_]
    """(unit,): whether that person has moved since."""

    def said(self, n_people: int) -> Floats:
        """(person,): seconds."""
        seconds = [unit.seconds * unit.dominance for unit in self.units]
        return np.bincount(self.owners + 1, seconds, n_people + 1)[1:].astype(np.float32)

    def last_speaker(self) -> int:
        """The guess for the loudest of the units that sound at the end."""
        end = max(unit.end for unit in self.units) - _ENDING_SECONDS
        power = [unit.energy / unit.seconds * (unit.end > end) for unit in self.units]
        return int(self.guesses[np.argmax(power)])


def inherited(block: Block, earlier: list[Block], n_people: int, hop: int) -> Indices:
    """(unit,): the owner, if the unit holds the very sound by which a newcomer is known.

    A syllable says too little of a voice or a place for the linking rules to find the rest.
    """
    owners = np.full(len(block.units), NOBODY)
    said = np.sum([each.said(n_people) for each in earlier], 0)
    for old in earlier:
        for known, person in zip(old.units, old.owners, strict=True):
            if person == NOBODY or said[person] > _NEWCOMER_SECONDS:
                continue
            shift = old.start - block.start
            start, stop = max(known.frames.start * hop, -shift), known.frames.stop * hop
            sound = old.tracks[known.place, start:stop]
            if np.vecdot(sound, sound) < _SHARED * known.energy:
                continue
            span = start + shift + np.arange(len(sound))
            for index, unit in enumerate(block.units):
                inside = (unit.frames.start * hop <= span) & (span < unit.frames.stop * hop)
                again = np.take(block.tracks[unit.place], span, mode="clip") * inside
                sizes = np.linalg.norm(again) * np.linalg.norm(sound)
                if np.vecdot(again, sound) > _SAME_SOUND * sizes:
                    owners[index] = person
    return owners


def worth_keeping(blocks: list[Block], n_people: int) -> list[Block]:
    """The most recent ones, and for each person late ones in which they say much."""
    kept = set(range(len(blocks))[-_RECENT_BLOCKS:])
    for said in np.array([block.said(n_people) for block in blocks]).T:
        worth = said * np.exp(np.arange(len(blocks)) / len(blocks))
        best = np.argsort(-worth, kind="stable")[: min(_PERSON_BLOCKS, np.count_nonzero(said))]
        kept |= set(best[said[best].cumsum() - said[best] < _PERSON_SECONDS].tolist())
    return [blocks[index] for index in sorted(kept)]
