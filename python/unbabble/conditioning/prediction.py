"""Predict one channel from others, to fill its gaps or to take their echo out of it."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Complexes, Floats, Read, around
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import complex_from_tiles, to_tiles

_BINS = 128  # Fitted at once.
_TAPS = range(-1, 6)  # Hops by which an echo follows its strongest path.
_FLOORS = (0.1, 0.01, 0.003)  # Of the mean power, under which all points weigh the same.
_SUPPRESSION = 12  # A fifth of a noise's points lie under 1 / 4.5 of its mean power.


def in_tiles(compute: Read, size: int, context: int) -> Read:
    """Reads of one row that agree wherever they are cut, from a computation that needs context."""

    @lru_cache(maxsize=4)
    def tile(index: int) -> Floats:
        return compute(index * size - context, (index + 1) * size + context)[context:-context]

    def read(start: int, stop: int) -> Floats:
        indices = range(start // size, -(-stop // size))
        pieces = [tile(i)[max(start - i * size, 0) : stop - i * size] for i in indices]
        return np.concatenate(pieces or [np.zeros(0, np.float32)])

    return read


def filled(block: Floats, missing: NDArray[np.bool_], rate: int) -> Floats:
    """The first row as the others predict it, going by the samples that are not missing.

    A silent microphone among live ones would look like a new talker.
    """
    stft = Stft.lasting(0.064, rate)
    spoiled = stft.band_powers(missing[None].astype(np.float32), 1, 1)[0, 0] > 0
    # Whoever talks next to a gap most likely talks in it.
    nearness = ~spoiled * (0.01 + around(spoiled, 16).mean(axis=1, dtype=np.float32))

    def predicted(spectra: Complexes) -> Complexes:
        weights = nearness / np.sqrt(_floored(_power(spectra).sum(axis=2)))
        return regressed(spectra[..., 0], spectra[..., 1:], weights)

    return _by_bins(predicted, block, stft)


def without_echo(block: Floats, rate: int) -> Floats:
    """The first row less the echo of the others, which are in step with their echoes."""

    def cancelled(spectra: Complexes) -> Complexes:
        heard = spectra[..., 0]
        sources = np.concatenate([np.roll(spectra[..., 1:], tap, 1) for tap in _TAPS], axis=2)
        rest, usual = heard, _floored(_power(heard)).mean(axis=1, keepdims=True)
        # The weights keep the row's own talker out of the fit, and the floor the faint points,
        # at which a source may be echoing this row.
        for floor in _FLOORS:
            weights = 1 / (_smoothed(_power(rest)) + floor * usual)
            rest = heard - regressed(heard, sources, weights)
        # Codecs and drifting clocks leave some echo that no filter predicts.
        cause, power = _floored(_power(sources).sum(axis=2)), _power(rest)
        loudest = np.argsort(cause, axis=1)[:, -cause.shape[1] // 5 :]
        share = np.quantile(np.take_along_axis(power / cause, loudest, 1), 0.2, axis=1)
        left = _SUPPRESSION * _smoothed(share.astype(np.float32))[:, None] * cause
        return np.asarray(rest * np.maximum(1 - left / (power + np.float32(1e-20)), 0))

    return np.where(block[0] == 0, 0, _by_bins(cancelled, block, Stft.lasting(0.256, rate)))


def _by_bins(function: Callable[[Complexes], Complexes], block: Floats, stft: Stft) -> Floats:
    """The signal whose (bins, frames) this function makes of the (bins, frames, rows)."""
    spectra = complex_from_tiles(stft.forward(block, 1), stft.bins)
    parts = [function(spectra[first : first + _BINS]) for first in range(0, stft.bins, _BINS)]
    return np.asarray(stft.inverse(to_tiles(np.vstack(parts)[..., None]), block.shape[1], 1)[0])


def regressed(target: Complexes, sources: Complexes, weights: Floats) -> Complexes:
    """The weighted least-squares fit of (bins, frames) by (bins, frames, sources)."""
    weighted = (sources.conj() * weights[..., None]).swapaxes(1, 2)
    gram = (weighted @ sources).astype(complex)
    ridge = 1e-5 * np.trace(gram, axis1=1, axis2=2).real / gram.shape[1] + 1e-20
    gram += ridge[:, None, None] * np.eye(gram.shape[1])
    filters = np.linalg.solve(gram, weighted @ target[..., None]).astype(np.complex64)
    return np.asarray((sources @ filters)[..., 0])


def _power(spectra: Complexes) -> Floats:
    return np.asarray(spectra.real**2 + spectra.imag**2)


def _floored(power: Floats) -> Floats:
    """Raised to 50 dB under each bin's mean, so that digital silence has no special weight."""
    return np.asarray(power + 1e-5 * power.mean(axis=1, keepdims=True) + np.float32(1e-12))


def _smoothed(values: Floats) -> Floats:
    """Over five bins."""
    return np.asarray(sum(around(values.T, 2).T[shift] for shift in range(5)) / 5)
