"""One channel's gain against another's over time, from their `matching.spectra`."""

import math

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import around, product, runs
from unbabble.conditioning.correlation import unit
from unbabble.conditioning.matching import (
    BAND,
    LOW,
    Curve,
    Matches,
    fine,
    flattened,
    stand_together,
)
from unbabble.conditioning.probe import Spectra

_BINS = slice(12, 396)
_PARTS = 6  # Each frame is matched in each of so many parts of the time.
_AT_ONCE = 64  # Pairs of frames, which then stay in the cache.
_ALIKE = 0.13  # The best of many unrelated frames has a correlation of about 0.1.
_LEAST_DB, _APART_DB = 1.5, 4.5  # A head that turns does less, to close and to distant microphones.
_CLEARLY = 5.5  # The least change, over the scatter of the matches.
_NEAR, _VOUCHED = 32, 1.7  # Frames; and how much of their differences the level must explain.
_RAMP = 6  # Frames to each side of a step.
_GATE_DB = 12
_PRECISION_DB, _STIFFNESS, _COARSE = 0.05, 12, 3


def find_gain(row: Spectra, root: Spectra, *, steps_only: bool) -> tuple[Curve | None, bool]:
    """The row's gain in each frame, in dB or None if steady, and whether it moves all the time."""
    turns = unit(row[:, _BINS] * root[:, _BINS].conj())
    together = stand_together(unit(row[:, : LOW.stop] * root[:, : LOW.stop].conj()))
    levels = _decibels(row[:, _BINS], root[:, _BINS])
    matches, level = _matched_frames(turns, levels), _level(turns, levels)
    if not steps_only and (_is_restless(level, matches) or (together and _is_gated(level, turns))):
        return level, True
    excess, total = (
        np.convolve(np.bincount(matches.first, values, len(row)), np.ones(3))
        for values in (matches.weight * matches.difference, matches.weight)
    )
    if not (np.abs(excess) > _LEAST_DB / 2 * (total + 2)).any():
        return None, False
    least = _LEAST_DB if together else _APART_DB
    # Most blocks end here, where the equations are few enough for BLAS not to start its threads.
    coarse = matches._replace(first=matches.first // _COARSE, second=matches.second // _COARSE)
    if (
        np.ptp(coarse.curve(len(row) // _COARSE + 1, _PRECISION_DB, _STIFFNESS / _COARSE)[0])
        < least / 2
    ):
        return None, False
    curve, scatter = matches.curve(len(row), _PRECISION_DB, _STIFFNESS)
    least = max(least, _CLEARLY * scatter)
    if np.ptp(np.median(around(curve, 2), axis=-1)) < least or not matches.bear_out(curve, least):
        return None, False
    curve = flattened(curve, _LEAST_DB)
    if together and np.std(level - curve) < _LEAST_DB:
        # The level is true enough to show how quickly a knob was turned.
        nearby, level = around(curve, _RAMP), level - np.median(level - curve)
        level = np.median(around(level, 1), axis=1)
        curve = np.clip(level, nearby.min(axis=1), nearby.max(axis=1))
    return curve, False


def _is_restless(level: Curve, matches: Matches) -> bool:
    """Too few frames have a match to trace a gain that never rests, but they can vouch for one."""
    weights = matches.weight * (np.abs(matches.first - matches.second) < _NEAR)
    moved, left = (
        np.abs(values) @ weights / (weights.sum() + 5)
        for values in (matches.difference, matches.errors(level))
    )
    return bool(moved > max(_LEAST_DB / 2, _VOUCHED * left))


def _is_gated(level: Curve, turns: Spectra) -> bool:
    """Whether microphones that stand together hear one sound at very different levels."""
    shared = np.abs(turns[:, : 2 * BAND].mean(axis=1)) > 0.7
    apart = shared & (np.abs(level - np.median(level)) > _GATE_DB)
    return len(runs(apart)) > 2


def _matched_frames(turns: Spectra, levels: NDArray[np.float32]) -> Matches:
    """Each frame with the likest in each part of the time, by unit phases and levels in dB."""
    cues = unit(fine(turns)), np.sign(fine(levels))
    shape, heard = (len(turns), turns.shape[1] // BAND, -1), turns != 0
    patterns = np.dstack([(cue * heard).view(np.float32).reshape(shape) for cue in cues])
    flat, frames = patterns.reshape(len(turns), -1), np.arange(len(turns))
    likeness = product(flat, flat.T) / (2 * turns.shape[1])
    likeness[np.abs(frames[:, None] - frames) < 2] = 0
    parts = np.array_split(frames, _PARTS)
    best = np.column_stack([part[likeness[:, part].argmax(axis=1)] for part in parts])
    weights = np.minimum((np.take_along_axis(likeness, best, 1) - _ALIKE) * 20, 1)
    first, second = np.nonzero(weights > 0)[0], best[weights > 0]
    differences, means = np.zeros(len(first)), levels.reshape(len(levels), -1, BAND).mean(axis=2)
    phases = turns.view(np.float32).reshape(shape)
    for start in range(0, len(first), _AT_ONCE):
        pair = first[start : start + _AT_ONCE], second[start : start + _AT_ONCE]
        # Only the bands in which both hear the same place count, as another may fill the rest.
        alike, agreed = (np.vecdot(v[pair[0]], v[pair[1]]) / BAND for v in (patterns, phases))
        trust = np.maximum(alike, 0) ** 3 / (1.02 - agreed)
        bands = means[pair[0]] - means[pair[1]]
        differences[start : start + _AT_ONCE] = np.vecdot(bands, trust) / trust.sum(axis=1)
    return Matches(first, second, differences, weights[weights > 0])


def _level(turns: Spectra, levels: NDArray[np.float32]) -> Curve:
    """The level in each frame, in the bands whose phases agree best.

    Those are the lowest, at which microphones that stand together hear all places alike.
    """
    bands = turns.reshape(len(turns), -1, BAND)
    trust = 1 / (1.02 - np.abs(bands.mean(axis=2))) ** 2
    trust *= 1 / (1.02 - np.abs(bands.mean(axis=(0, 2)))) ** 2
    return np.asarray(np.average(levels.reshape(bands.shape).mean(axis=2), 1, trust), float)


def _decibels(row: Spectra, root: Spectra) -> NDArray[np.float32]:
    ours, theirs = (np.abs(spectra) + np.float32(1e-20) for spectra in (row, root))
    return np.asarray(np.log(ours / theirs) * (20 / math.log(10)))  # log10 is far slower
