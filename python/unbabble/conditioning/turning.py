"""Find when the microphones were moved: from then on, no place sounds as any did before."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import product
from unbabble.conditioning import matching, probe
from unbabble.conditioning.correlation import unit
from unbabble.conditioning.signals import Clocks, Signals

_ROWS = 4
_BURST = 8  # Frames, which make about a second.
_FEWEST, _SIDE = 6, 20  # Bursts compared on each side.
_SAME, _OTHER = 0.27, 0.145  # Correlations between the patterns of two bursts.


def turnings(signals: Signals, clocks: Clocks, frames: NDArray[np.int64]) -> Iterator[int]:
    """The times of such moves, given the middles of the frames of talk.

    People who move lose their patterns too, so this can tell only among people who sit still.
    """
    clocks = dict(list(clocks.items())[:: -(-len(clocks) // _ROWS)])

    def turns(first: int, count: int) -> probe.Spectra:
        times = frames[first * _BURST : (first + count) * _BURST]
        heard = matching.spectra(signals, clocks, times)
        return np.hstack(list(unit(heard[1:] * heard[0].conj())))

    def patterns(cross: probe.Spectra) -> NDArray[np.float32]:
        return np.asarray(unit(matching.fine(cross)).view(np.float32) / cross.shape[1] ** 0.5)

    count, first, known = len(frames) // _BURST, 0, np.zeros((0, 0), np.float32)
    while count - first >= 2 * _FEWEST:
        fresh = range(first + len(known), min(first + 3 * _SIDE, count))
        known = np.array([*known, *(patterns(turns(b, 1).sum(axis=0)[None])[0] for b in fresh)])
        likeness, last = product(known, known.T), first + len(known) == count
        # Burst `split` is the one that may hold the move.
        splits = range(_FEWEST, len(known) - _FEWEST) if last else range(_FEWEST, 2 * _SIDE)
        found = [split for split in splits if _parts(likeness, split)]
        step = _SIDE
        if found:
            split = min(found, key=lambda s: likeness[:s, s + 1 :][-_FEWEST:, :_FEWEST].mean())
            fits = product(patterns(turns(first + split - 2, 5)), known.T)
            gains = fits[:, : split - 2].max(axis=1) - fits[:, split + 3 :].max(axis=1)
            yield int(frames[(first + split - 2) * _BURST + np.cumsum(gains).argmax() :][:2].mean())
            step = split + 2
        elif last:
            return
        first, known = first + step, known[step:]


def _parts(likeness: NDArray[np.float32], split: int) -> bool:
    """Whether the bursts before and after have nothing in common, as those on each side do."""
    if np.sort(likeness[:split, split + 1 :], axis=None)[-3:].mean() > _OTHER:
        return False
    for side in (slice(max(split - _SIDE, 0), split), slice(split + 1, split + 1 + _SIDE)):
        own = likeness[side, side]
        lasting = (np.triu(own, 3) + np.tril(own, -3)).max(axis=1) > _SAME
        steady = (np.triu(own, 1) + np.tril(own, -1)).max(axis=1) > _SAME
        # With one place on a side, it may be just the next speaker.
        if lasting.mean() < 0.3 or own[np.ix_(steady, steady)].min() > _OTHER:
            return False
    return True
