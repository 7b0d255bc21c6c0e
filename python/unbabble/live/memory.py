"""The few blocks of sound by which a stream knows its people."""

import itertools
from dataclasses import dataclass

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.people.units import Unit

NOBODY = -1
_PERSON_SECONDS, _PERSON_BLOCKS = 12.0, 4  # that are kept of each person, at most
_RECENT_BLOCKS = 3
_FITTED_SECONDS, _ALL_SECONDS = 6.0, 18.0  # of each person, and of all together


@dataclass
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

    def of_people(self, n_people: int, hop: int) -> Floats:
        """The tracks of the people, of all other sounds, and of the residual."""
        tracks = np.zeros((n_people + 2, self.audio.shape[1]), np.float32)
        tracks[-1] = self.tracks[-1]
        for place, track in enumerate(self.tracks[:-1]):
            own = [i for i, unit in enumerate(self.units) if unit.place == place]
            pairs = itertools.pairwise(self.units[i].frames for i in own)
            edges = [(a.stop + b.start) * hop // 2 for a, b in pairs]
            for i, start, stop in zip(own, [0, *edges], [*edges, None], strict=False):
                tracks[:-1][self.guesses[i], start:stop] += track[start:stop]
        return tracks


def worth_keeping(blocks: list[Block], n_people: int) -> list[Block]:
    """The most recent ones, and for each person late ones in which they say much."""
    kept = set(range(len(blocks))[-_RECENT_BLOCKS:])
    for said in np.array([block.said(n_people) for block in blocks]).T:
        worth = said * np.exp(np.arange(len(blocks)) / len(blocks))
        best = np.argsort(-worth, kind="stable")[: min(_PERSON_BLOCKS, np.count_nonzero(said))]
        kept |= set(best[said[best].cumsum() - said[best] < _PERSON_SECONDS].tolist())
    return [blocks[index] for index in sorted(kept)]


def excerpts(blocks: list[Block], n_people: int, hop: int) -> tuple[Floats, Floats]:
    """The audio and `of_people`, in the last block and each person's latest few seconds."""
    needed, newer = (
        np.full(n_people, min(_FITTED_SECONDS, _ALL_SECONDS / n_people)),
        np.iinfo(np.int64).max // 2,
    )
    audio, tracks = list[Floats](), list[Floats]()
    for block in reversed(blocks):
        wanted = np.full(block.audio.shape[1], not audio)
        fresh = max(newer - block.start, 0)  # blocks may overlap
        for unit, person in reversed([*zip(block.units, block.guesses, strict=True)]):
            start, stop = unit.frames.start * hop, unit.frames.stop * hop
            if person != NOBODY and needed[person] > 0 and start < fresh:
                wanted[start : min(stop, fresh)] = True
                needed[person] -= (
                    unit.seconds * unit.dominance * min((fresh - start) / (stop - start), 1)
                )
        newer = min(newer, block.start)
        if wanted.any():
            audio.append(block.audio[:, wanted])
            tracks.append(block.of_people(n_people, hop)[:, wanted])
    return np.hstack(audio[::-1]), np.hstack(tracks[::-1])
