"""The steered response at each azimuth, of microphones whose positions are known."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, product

Points = NDArray[np.float64]

AZIMUTHS = 120
"""Steps in a profile, anticlockwise from +x."""

_SPEED = 343.0
_STRAIGHT = 0.03  # the most that a line's breadth is of its length
_USUAL_DISTANCE, _USUAL_ELEVATION = 1.4, math.radians(12)
_DISTANCES = 1 / np.linspace(1 / 4, 1 / 0.6, 15)
_ELEVATIONS = np.radians(np.arange(-52, 61, 8))
_SAME_METRES = 0.004  # of path, within which one circle stands for another
_MOST_CIRCLES, _MOST_PAIRS = 24, 48
_LAGS = 256
_BLUR = 0.025  # the error of a path between the points of the grid, over the pair's spacing


def front(positions: Points) -> Points | None:
    """The side on which people are taken to be, if the microphones are a line seen from above.

    It is the unit vector (x, y) to the left of the way from the first microphone to the last.
    """
    plan = positions[np.isfinite(positions).all(1), :2]
    _, (length, breadth), ((x, y), _) = np.linalg.svd(plan - plan.mean(0), full_matrices=False)
    if breadth > _STRAIGHT * length:
        return None
    return np.array([-y, x] if np.vecdot(plan[-1] - plan[0], [x, y]) > 0 else [y, -x])


class Steering:
    """Listens with some rows for a mouth on level circles round the middle of all the positions.

    A small array needs only a circle for each elevation. A wide one also needs distances.
    """

    def __init__(self, positions: Points, rows: Sequence[int], hz: Floats) -> None:
        offsets, count = (positions - np.nanmean(positions, 0))[list(rows)], len(rows)
        pairs = np.column_stack(np.tril_indices(count, -1))
        first, second = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS].T
        self._parts = np.column_stack([first * count + second, second * count + first])

        angles = np.linspace(0, 2 * np.pi, AZIMUTHS, endpoint=False)
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        if (side := front(positions)) is None:
            side = front(offsets)
        self._behind = np.zeros(AZIMUTHS, bool) if side is None else np.vecdot(ways, side) < -1e-6
        # To a line, a higher mouth sounds like one that is nearer the front.
        elevations = _ELEVATIONS if side is None else [_USUAL_ELEVATION]
        circles = [(_USUAL_DISTANCE, _USUAL_ELEVATION)]
        circles += [(distance, up) for distance in _DISTANCES for up in elevations]
        taken = _unlike(_ranges(np.array(circles), ways[::10], offsets))
        ranges = _ranges(np.array(circles)[taken], ways, offsets)

        spacings = np.linalg.norm(offsets[first] - offsets[second], axis=1)
        reach = spacings.max() + 1e-6
        lags = np.rint(((ranges[first] - ranges[second]) / reach + 1) * (_LAGS - 1) / 2)
        self._lookup = lags.astype(np.intp) + _LAGS * np.arange(len(first))[:, None, None]
        wavenumbers = 2 * np.pi / _SPEED * hz.ravel()
        phases = np.outer(wavenumbers, np.linspace(-reach, reach, _LAGS, dtype=np.float32))
        self._waves = np.vstack([np.cos(phases), -np.sin(phases)], dtype=np.float32)
        blur = _BLUR * spacings[:, None, None] * wavenumbers
        self._gains = np.exp(-0.5 * np.minimum(blur, 6) ** 2).astype(np.float32)

    def profile(self, covariance: Floats) -> Floats:
        """(tile, M · M, lane), a packed covariance of the rows -> (azimuth), from 0 up."""
        pairs = len(self._parts)
        cross = covariance[:, self._parts].transpose(1, 2, 0, 3).reshape(pairs, 2, -1)
        cross = np.multiply(cross, self._gains, order="C").reshape(pairs, -1)
        response: Floats = product(cross, self._waves).take(self._lookup).sum(0).max(0)
        response -= response.min()
        response[self._behind] = 0
        return response


def _ranges(circles: Points, ways: Points, offsets: Points) -> Points:
    """(microphone, circle, way): metres to points on circles of a distance and an elevation."""
    distances, elevations = circles.T[..., None]
    x, y, z = offsets.T[..., None, None]
    level = np.hypot(distances * ways[:, 0] - x, distances * ways[:, 1] - y)
    return np.asarray(np.hypot(level, distances * np.tan(elevations) - z))


def _unlike(ranges: Points) -> list[int]:
    """The first circle, and then always the one that sounds least like those taken."""
    taken, gaps = [0], np.full(ranges.shape[1], np.inf)
    while len(taken) < _MOST_CIRCLES:
        gaps = np.minimum(gaps, np.ptp(ranges - ranges[:, taken[-1:]], axis=0).max(1))
        if gaps.max() < _SAME_METRES:
            break
        taken.append(int(gaps.argmax()))
    return taken
