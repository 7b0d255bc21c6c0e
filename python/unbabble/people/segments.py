"""Who spoke when, from the level of each separated track."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.base.arrays import Floats, runs
from unbabble.base.summary import Segment

STEP_SECONDS = 0.025
_BELOW_OWN = 10**-2.0  # speech is within 20 dB of the talker's usual level
_BELOW_OTHERS = 10**-1.5  # and no more than 15 dB below everything else, or it is leakage
_NOISE_SECONDS = 20.0
LONGEST_PAUSE = 0.5
SHORTEST_SPEECH = 0.15
MARGIN = 0.1
_RUMBLE_DEGREE = 7
_ROUNDING = np.float32(1e-5)


def step_samples(sample_rate: int) -> int:
    return round(STEP_SECONDS * sample_rate)


def levels(tracks: Floats, step: int) -> Floats:
    """(track, sample) -> the energy of each step above about 100 Hz. The last may be short.

    Rumble can be far louder than speech, and hides none of it.
    """
    whole = tracks.shape[1] // step
    steps = tracks[:, : whole * step].reshape(len(tracks), whole, step)
    rest = tracks[:, None, whole * step :]
    energies = []
    for part in (steps, rest) if rest.shape[2] else (steps,):
        slow = np.vecdot(part[:, :, None], _slow_shapes(part.shape[2]))
        energy = np.vecdot(part, part)
        energies.append(np.maximum(energy - np.vecdot(slow, slow), _ROUNDING * energy))
    return np.hstack(energies)


@cache
def _slow_shapes(length: int) -> Floats:
    """(shape, sample): orthonormal polynomials."""
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, length), _RUMBLE_DEGREE)
    return np.ascontiguousarray(np.linalg.qr(powers)[0].T, np.float32)


class Levels:
    """The `levels` of tracks that come in parts, which may start within a step."""

    def __init__(self, n_tracks: int, n_samples: int, step: int) -> None:
        self.step, self.energy = step, np.zeros((n_tracks, -(-n_samples // step)), np.float32)

    def add(self, rows: list[int], start: int, tracks: Floats) -> None:
        first, within = divmod(start, self.step)
        part = levels(np.pad(tracks, ((0, 0), (within, 0))), self.step)
        self.energy[rows, first : first + part.shape[1]] += part


def activity(
    energy: Floats, step_seconds: float, below_others: ArrayLike = _BELOW_OTHERS
) -> NDArray[np.bool_]:
    """(track, step): where each track sounds, from the `levels` of the tracks and the residual."""
    tracks, residual = energy[:-1], energy[-1]
    heard = tracks > np.multiply(below_others, energy.sum(0) - tracks)
    heard &= tracks > _noise_floor(energy.sum(0), residual, step_seconds)
    for own, row in zip(tracks, heard, strict=True):
        if row.any():
            # A mean of logarithms weighted by energy ignores both silence and a single bang.
            loud = np.sqrt(own[row].astype(float))
            row &= own > _BELOW_OWN * np.exp(2 * np.average(np.log(loud), weights=loud))
    return np.asarray(heard)


def _noise_floor(total: Floats, residual: Floats, step_seconds: float) -> Floats:
    """(step,): the usual level of the residual nearby, where there is any sound."""
    floor = np.zeros_like(residual)
    pieces = max(round(len(floor) * step_seconds / _NOISE_SECONDS), 1)
    for steps in np.array_split(np.arange(len(floor)), pieces):
        if len(sounding := residual[steps][total[steps] > 0]):
            floor[steps] = np.sort(sounding)[len(sounding) // 4]
    return floor


def bursts(active: NDArray[np.bool_], energy: Floats, step_seconds: float) -> list[tuple[int, int]]:
    """A track's stretches of `activity`, or else its loudest step unless it is all zeros."""
    spans = [
        (start, stop)
        for start, stop in runs(active, LONGEST_PAUSE / step_seconds).tolist()
        if active[start:stop].sum() * step_seconds >= SHORTEST_SPEECH
    ]
    return spans or [(int(energy.argmax()), int(energy.argmax()) + 1)] * bool(energy.any())


def find_speech(energy: Floats, step_seconds: float) -> list[Segment]:
    """Segments from the `levels` of the tracks and then the residual."""
    segments = []
    for track, active in enumerate(activity(energy, step_seconds)):
        for start, stop in bursts(active, energy[track], step_seconds):
            begin = max(start * step_seconds - MARGIN, 0.0)
            segments.append(Segment(track, begin, stop * step_seconds + MARGIN))
    return segments


def by_first_speech(
    segments: list[Segment], n_tracks: int
) -> tuple[tuple[int, ...], tuple[Segment, ...]]:
    """The tracks in the order in which they first speak, and the segments renumbered to match."""
    ordered = sorted(segments, key=lambda segment: (segment.start, segment.end))
    order = tuple(dict.fromkeys([*(segment.source for segment in ordered), *range(n_tracks)]))
    return order, tuple(s._replace(source=order.index(s.source)) for s in ordered)
