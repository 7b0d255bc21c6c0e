"""Counting for the published methods, by telling when two classes belong to one talker.

A surplus class takes part of a talker, or their reverberation. Either way its level follows that of
the talker's other class, whereas different talkers rise and fall independently.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unbabble.tiles import Floats, Tiles

FRAME_SECONDS = 0.128
TOP_HZ = 4000

# Chosen on simulated rooms, for frames of the length above.
_SPEECH_MODULATION = 0.3  # steady noise has about 0.17
_NOISE_SHARE = 0.55  # of the greatest modulation: a class with less is noise
_SAME_TALKER = 0.32  # correlation among three classes; it falls with the root of their number


class Count(NamedTuple):
    talkers: int
    classes: int
    """To fit: the talkers, and one more if there is steady noise."""
    confidence: float


def count(x: Tiles, masks_for: Callable[[int], Tiles], most: int) -> Count:
    """Add classes until two must be merged, then count those that are not steady.

    ``masks_for(classes)`` separates the spectrogram ``x``, which ends at `TOP_HZ`.
    """
    amplitude = _amplitude(x)
    kept = amplitude.sum(axis=3)
    if np.quantile(_modulation(kept), 0.75) < _SPEECH_MODULATION:
        return Count(0, 1, 0.97)
    margin = np.inf
    for classes in range(2, most + 2):
        envelopes = (amplitude * masks_for(classes)).sum(axis=3)
        excess = _greatest_correlation(envelopes) * (classes / 3) ** 0.5 - _SAME_TALKER
        if excess > 0:
            margin = min(margin, excess)
            break
        kept, margin = envelopes, -excess
    modulation = _modulation(kept).mean(axis=0)
    talkers = min(int(np.sum(modulation > _NOISE_SHARE * modulation.max())), most)
    return Count(talkers, min(len(modulation), talkers + 1), min(0.65 + 1.7 * margin, 0.97))


def talkers_first(x: Tiles, masks: Tiles) -> list[int]:
    """The classes from the most modulated to the steadiest."""
    modulation = _modulation((_amplitude(x) * masks).sum(axis=3)).mean(axis=0)
    return [int(index) for index in np.argsort(-modulation)]


def _amplitude(x: Tiles) -> Tiles:
    return np.asarray(np.sqrt(np.einsum("btcl,btcl->btl", x, x))[:, :, None])


def _modulation(envelopes: Floats) -> Floats:
    """(tile, frame, class) -> (tile, class): the deviation over time, relative to the mean."""
    return np.asarray(envelopes.std(axis=1) / (envelopes.mean(axis=1) + 1e-20))


def _greatest_correlation(envelopes: Floats) -> float:
    """Between one class and another a frame later, in the mean over tiles."""
    centred = envelopes - envelopes.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-20
    correlation = (centred[:, 1:].mT @ centred[:, :-1]).mean(axis=0)
    np.fill_diagonal(correlation, -1)
    return float(correlation.max())
