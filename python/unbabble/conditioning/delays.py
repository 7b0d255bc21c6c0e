"""One channel's delay behind another over time, from their `matching.spectra`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import around, product, runs, zero_padded
from unbabble.conditioning.clock import phasors
from unbabble.conditioning.correlation import unit
from unbabble.conditioning.matching import (
    FRAME_SECONDS,
    LOW,
    N_BINS,
    Curve,
    Matches,
    flattened,
    stand_together,
)
from unbabble.conditioning.probe import Spectra

_BURST = 8  # Frames that are summed to find a delay.
_LAGS, _NEAR = 1024, 80
_AT_ONCE = 96  # Pairs of bursts, which then stay in the cache.
_MATCHED = 5.06  # Over the median of a correlation near its peak. Chance gives up to about 3.6.
_LEAST_DELAY, _APART_DELAY = 40e-6, 140e-6  # A head that turns does less, near and far.
_CLEARLY = 11  # The least change, over the scatter of the matches.
_LEAP = 1.5e-3  # Seconds, which no change of talker explains between close microphones.
_HERTZ = np.arange(N_BINS) / FRAME_SECONDS


def find_delay(row: Spectra, root: Spectra, seconds: Curve) -> Curve | None:
    """The row's delay in each frame, in seconds like the frames' times. None if it is steady."""
    cross = unit(row * root.conj())
    starts = np.arange(0, len(row) - _BURST // 2, _BURST)
    times = np.add.reduceat(seconds, starts) / np.diff(starts, append=len(row))
    matches = _matched_bursts(np.add.reduceat(cross, starts))
    if np.count_nonzero(np.abs(matches.difference) > _LEAST_DELAY) < 3:
        return None
    if drift := _drift(matches, times):  # It smears each burst, so match them again without it.
        cross = _advanced(cross, drift * seconds)
        matches = _matched_bursts(np.add.reduceat(cross, starts))
        spans = times[matches.first] - times[matches.second]
        close = spans * (np.abs(matches.difference) < _LEAST_DELAY)
        extra = float(close @ matches.difference / (close @ close + 1))
        drift += extra
        matches = matches._replace(difference=matches.difference - extra * spans)
    jumps = matches.difference
    confirmed = (np.abs(jumps[:, None] - jumps) < _LEAST_DELAY).sum(axis=1) > 3
    if not confirmed.any():
        return None
    matches = Matches(*(values[confirmed] for values in matches))
    curve, scatter = matches.curve(len(starts), 1e-6, 0.01)
    curve = flattened(np.median(around(curve, 1), axis=-1), _LEAST_DELAY)
    least = _LEAST_DELAY if stand_together(cross) else _APART_DELAY
    if np.ptp(curve + drift * times) < max(least, _CLEARLY * scatter):
        return None
    # Lost samples do not come back, so a small step there and back is the talkers' doing.
    steps = np.abs(np.diff(curve))
    returns = _LEAST_DELAY < steps.max() < _APART_DELAY and abs(curve[-1] - curve[0]) < _LEAST_DELAY
    if not drift and (returns or not matches.bear_out(curve, least)):
        return None
    delays = np.interp(seconds, times, curve)
    # The bursts around a jump may have no match, so that the curve has it early, late or in parts.
    doubtful = around(steps > _LEAST_DELAY, 1).any(axis=1)
    doubtful |= around(steps > _LEAP / 3, 4).any(axis=1)
    for first, last in runs(np.asarray(doubtful)).tolist():
        moves = np.diff(curve)[first:last]
        if abs(moves.sum()) > 0.9 * np.abs(moves).sum():
            _place_jump(cross, delays, first * _BURST, (last + 1) * _BURST)
    return delays + drift * seconds


def in_step(row: Spectra, root: Spectra, delays: Curve) -> Spectra:
    """The row without these delays, nor the constant one that they leave open."""
    row = _advanced(row, delays)
    correlation = np.fft.ifft(unit(row * root.conj()).sum(axis=0), _LAGS)
    return _advanced(row, _seconds(np.abs(correlation[None]).argmax(axis=1)))


def _advanced(spectra: Spectra, delays: Curve) -> Spectra:
    """With a delay in seconds taken out of each frame."""
    return spectra * phasors(2 * np.pi * np.outer(delays, _HERTZ))


def _matched_bursts(cross: Spectra) -> Matches:
    """Compare the reflections alone: to the direct path, a new talker is just a new delay."""
    curves = np.fft.ifft(zero_padded(cross * np.hanning(N_BINS).astype(np.float32) ** 0.5, _LAGS))
    sizes = np.abs(curves)
    strong = np.tile(sizes > 0.5 * sizes.max(axis=1, keepdims=True), 3)
    curves[around(strong, 8)[:, _LAGS:-_LAGS].any(axis=2)] = 0
    # Limited, so that many paths must agree and not two by chance.
    curves /= np.maximum(sizes, np.quantile(sizes, 0.95, axis=1, keepdims=True)) + 1e-30
    patterns = np.fft.fft(curves, norm="ortho")[:, :N_BINS]
    found = list(_leaps(cross, sizes.argmax(axis=1)))
    pairs = np.array(np.tril_indices(len(cross), -1))
    for first, second in np.array_split(pairs, pairs.shape[1] // _AT_ONCE + 1, axis=1):
        products = patterns[first] * patterns[second].conj()
        sizes = np.abs(np.fft.ifft(zero_padded(products, _LAGS)))
        peaks = sizes.argmax(axis=1)
        near = np.take_along_axis(sizes, (peaks[:, None] + np.arange(-_NEAR, _NEAR + 1)) % _LAGS, 1)
        matched = (_MATCHED * near < near[:, [_NEAR]]).sum(axis=1) > _NEAR
        lags = _seconds(peaks[matched])
        # The phase at the peak gives the fraction of a sample.
        turned = _advanced(products[matched], lags)
        centroids = np.vecdot(np.abs(turned), _HERTZ) / np.abs(turned).sum(axis=1)
        lags -= np.angle(turned.sum(axis=1)) / (2 * np.pi * centroids)
        found.append(Matches(first[matched], second[matched], lags, np.ones(len(lags))))
    return Matches(*map(np.concatenate, zip(*found, strict=True)))


def _leaps(cross: Spectra, peaks: NDArray[np.intp]) -> Iterator[Matches]:
    """Rough matches, where the direct path moves further than close microphones allow."""
    low = _advanced(cross, _seconds(peaks))[:, LOW].mean(axis=1) / _BURST
    close = np.flatnonzero(np.abs(low) > 0.5)
    lags = _seconds(peaks[close]) - np.angle(low[close]) / (2 * np.pi * _HERTZ[LOW].mean())
    for index in np.flatnonzero(np.abs(np.diff(lags)) > _LEAP).tolist():
        before, after = slice(max(index - 3, 0), index + 1), slice(index + 1, index + 5)
        first, second = np.reshape(np.meshgrid(close[after], close[before]), (2, -1))
        if len(first) > 8 and max(np.ptp(lags[before]), np.ptp(lags[after])) < _LEAP / 2:
            leap = np.full(len(first), np.median(lags[after]) - np.median(lags[before]))
            yield Matches(first, second, leap, np.full(len(first), 0.05))


def _seconds(peaks: NDArray[np.intp]) -> Curve:
    return np.asarray(((peaks + _LAGS // 2) % _LAGS - _LAGS // 2) * FRAME_SECONDS / _LAGS)


def _drift(matches: Matches, times: Curve) -> float:
    """The steady rate that explains most of the differences, or zero."""
    first, second, differences, _ = (values[matches.weight == 1] for values in matches)
    if len(spans := times[first] - times[second]) < 4:
        return 0
    # Matches close in time seldom have a jump between them.
    drift = float(np.median((differences / spans)[spans <= np.quantile(spans, 0.3)]))
    errors = np.abs(differences - drift * spans)
    return drift * bool(np.median(errors) < np.median(np.abs(differences)) / 2)


def _place_jump(cross: Spectra, delays: Curve, start: int, stop: int) -> None:
    """Make `delays` step between these frames, where that leaves them most like the others."""
    start, stop = max(start, 0), min(stop, len(cross))
    others = np.delete(_advanced(cross, delays), slice(start, stop), axis=0).view(np.float32)
    before, after = delays[start], delays[stop - 1]
    fits = []
    for value in (before, after):
        doubtful = _advanced(cross[start:stop], np.array([value])).view(np.float32)
        fits.append(np.sort(product(doubtful, others.T))[:, -4:].sum(axis=1))
    jump = start + 1 + int(np.cumsum(fits[0] - fits[1]).argmax())
    delays[start:jump], delays[jump:stop] = before, after
