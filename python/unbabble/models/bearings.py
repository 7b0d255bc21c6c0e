"""Where each source is over time, from the points at which its sounds begin.

Time is cut into cells. In each, the phases of the microphones are summed with a weight for each
source, which is high where its track has the power and the echoes have not yet arrived. Only the
steered response of that sum is kept, in a byte for each azimuth.
"""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, Tiles
from unbabble.models.steering import AZIMUTHS, Points, Steering

_FRAME_SECONDS = 0.032
_TOP_HZ = 7500
_CELL = 24  # frames
_BATCH = 4  # cells
_PAST = 6  # frames over which a sound must rise
_RISE, _DECAY = 2, 0.8  # by how much in power, and what is left of that for each frame further back
_FAINT = 1e-3  # the mean weight of a cell that is not worth keeping
_NEAR = 16  # cells on each side that have a say in a stretch
_SAY = 0.01  # their weight at most


class Bearings:
    """The azimuths of sources, from audio that arrives in order, in pieces of any length.

    ``positions`` is (row, 3) in metres. Rows whose position is NaN are not listened to.
    """

    def __init__(self, positions: Points, sample_rate: int) -> None:
        self._positions = np.asarray(positions, np.float64)
        self._placed = np.isfinite(self._positions.sum(1))
        self._stft = Stft.lasting(_FRAME_SECONDS, sample_rate)
        self._hz = self._stft.hz()[: self._stft.tiles_below(_TOP_HZ)]
        self._cell = _CELL * self._stft.hop
        self._lead = _PAST + self._stft.overlap // 2  # frames before a cell that it needs
        self._rows = np.flatnonzero(self._placed).tolist()
        self._steering = Steering(self._positions, self._rows, self._hz)
        self._trails: defaultdict[int, _Trail] = defaultdict(_Trail)
        self._held: dict[tuple[str, int], Floats] = {}  # from the lead of the unfinished cell
        self._next = self._end = 0  # that cell, and the sample that is due

    def add(
        self,
        sources: Sequence[int],
        start: int,
        audio: Floats,
        tracks: Floats,
        rows: Sequence[int],
        threads: int,
    ) -> None:
        """Hear these ``rows`` from sample ``start``, with the sources' tracks and the residual.

        The last 0.2 s or less count only once the samples after them are added.
        """
        placed = self._placed[list(rows)]
        rows = [row for row in rows if self._placed[row]]
        if len(rows) < 2:
            return
        if rows != self._rows:
            self._rows, self._steering = rows, Steering(self._positions, rows, self._hz)
        if start != self._end:
            self._held, self._next, self._end = {}, start // self._cell, start
        keys = [*(("row", row) for row in rows), *(("track", k) for k in (*sources, -1))]
        hop, step = self._stft.hop, _BATCH * self._cell
        for first in range(0, audio.shape[1], step):
            new = np.vstack([audio[placed, first : first + step], tracks[:, first : first + step]])
            blank = np.zeros(self._end - self._next * self._cell + self._lead * hop, np.float32)
            held = np.array([self._held.get(key, blank) for key in keys])
            signals = np.hstack([held, new], dtype=np.float32)
            self._end += new.shape[1]
            cells = max((self._end - hop) // self._cell - self._next, 0)
            if cells and len(sources):
                length = cells * self._cell + (self._lead + 1) * hop
                self._listen(sources, signals[:, :length], cells, threads)
            self._next += cells
            self._held = dict(zip(keys, signals[:, cells * self._cell :].copy(), strict=True))

    def of(self, source: int, start: int, stop: int) -> float:
        """Degrees anticlockwise from +x, from 0 to 360. NaN if the source has never been heard.

        If it was not heard between these samples, the nearest times at which it was decide.
        """
        if source not in self._trails:
            return math.nan
        profile = self._trails[source].profile(start // self._cell, -(-stop // self._cell))
        peak = int(profile.argmax())
        before, top, after = profile.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
        shift = (after - before) / (2 * (2 * top - before - after) or 1)  # a parabola's top
        return float((peak + shift + AZIMUTHS) * 360 / AZIMUTHS % 360)

    def forget(self, before: int) -> None:
        """Drop what was heard before this sample, but for each source's last few seconds."""
        for trail in self._trails.values():
            trail.forget(before // self._cell)

    def _listen(self, sources: Sequence[int], signals: Floats, cells: int, threads: int) -> None:
        count, frames = len(self._rows), slice(self._lead, self._lead + cells * _CELL)
        with np.errstate(all="ignore"):  # A bad block only makes cells that are left out.
            x = self._stft.forward(signals, threads, _TOP_HZ)
            parts = x.reshape(*x.shape[:2], -1, 2, TILE)
            powers = np.square(parts[:, :, :, 0]) + np.square(parts[:, :, :, 1]) + 1e-30
            phases = parts[:, frames, :count] / np.sqrt(powers[:, frames, :count, None])
            shares = powers[:, frames, count:-1] / powers[:, frames, count:].sum(2, keepdims=True)
            onsets = _onsets(powers[:, :, :count].sum(2, keepdims=True), frames)
            weights = np.square(onsets * np.square(shares))
        phases = phases.reshape(*phases.shape[:2], -1, TILE)
        for cell in range(cells):
            z, w = (a[:, cell * _CELL : (cell + 1) * _CELL].copy() for a in (phases, weights))
            covariances = _core.covariances(z, w, 1)
            for k, (source, weight) in enumerate(zip(sources, w.mean((0, 1, 3)), strict=True)):
                trail = self._trails.get(source)
                if weight > (min(trail.heaviest, _FAINT) if trail else 0):
                    profile = self._steering.profile(covariances[:, k])
                    if profile.max() > 0:
                        self._trails[source].append(self._next + cell, float(weight), profile)


def _onsets(power: Tiles, frames: slice) -> Tiles:
    """The part of the power in these frames that is new.

    `_core.find_onsets` would need seconds of audio for its noise floor. Here the residual's share
    deals with noise.
    """
    earlier = np.zeros_like(power[:, frames])
    for back in range(_PAST, 1, -1):  # The frame before is mostly the same samples.
        then = power[:, frames.start - back : frames.stop - back]
        np.maximum(_DECAY * earlier, then, out=earlier)
    return np.asarray(np.maximum(1 - _RISE * earlier / power[:, frames], 0))


class _Trail:
    """One source's profiles, in order of time."""

    def __init__(self) -> None:
        self.heaviest = 0.0
        self._cells, self._heights, self._profiles = array("q"), array("f"), bytearray()

    def append(self, cell: int, weight: float, profile: Floats) -> None:
        self.heaviest = max(self.heaviest, weight)
        self._cells.append(cell)
        self._heights.append(profile.max())
        self._profiles += np.rint(profile / profile.max() * 255).astype(np.uint8).tobytes()

    def profile(self, start: int, stop: int) -> Points:
        """The sum over these cells, and a little of those about them."""
        first = max(bisect_left(self._cells, start) - _NEAR, 0)
        last = bisect_left(self._cells, max(start, stop)) + _NEAR
        cells = np.array(self._cells[first:last])
        away = np.maximum(start - cells, cells - stop + 1)
        further = (away - max(away.min(), 0)) / _NEAR
        weights = np.where(away > 0, _SAY / (1 + further**2), 1) * self._heights[first:last]
        profiles = np.frombuffer(self._profiles[first * AZIMUTHS : last * AZIMUTHS], np.uint8)
        return np.asarray(np.einsum("c,ca->a", weights, profiles.reshape(-1, AZIMUTHS)))

    def forget(self, before: int) -> None:
        count = max(bisect_left(self._cells, before) - _NEAR, 0)
        del self._cells[:count], self._heights[:count], self._profiles[: count * AZIMUTHS]
