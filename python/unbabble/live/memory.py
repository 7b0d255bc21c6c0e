"""The few blocks of sound by which a stream knows its people."""

from dataclasses import dataclass

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.people.units import Unit

NOBODY = -1
_PERSON_SECONDS, _PERSON_BLOCKS = 12.0, 6  # that are kept of each person, at most
_RECENT_BLOCKS = 4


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

    def said(self, n_people: int) -> Floats:
        """(person,): seconds."""
        seconds = [unit.seconds * unit.dominance for unit in self.units]
        return np.bincount(self.owners + 1, seconds, n_people + 1)[1:].astype(np.float32)


def worth_keeping(blocks: list[Block], n_people: int) -> list[Block]:
    """The most recent ones, and for each person late ones in which they say much."""
    kept = set(range(len(blocks))[-_RECENT_BLOCKS:])
    for said in np.array([block.said(n_people) for block in blocks]).T:
        worth = said * np.exp(np.arange(len(blocks)) / len(blocks))
        best = np.argsort(-worth, kind="stable")[: min(_PERSON_BLOCKS, np.count_nonzero(said))]
        kept |= set(best[said[best].cumsum() - said[best] < _PERSON_SECONDS].tolist())
    return [blocks[index] for index in sorted(kept)]
