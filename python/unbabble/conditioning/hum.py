"""Find mains hum, and model it as steady harmonics so that it can be subtracted.

A fit over a few seconds takes almost nothing from the speech. Notch filters wide enough for the
mains' wander would take much more, and ring at the ends.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import product
from unbabble.conditioning.clock import phasors

_MAINS = (50, 60)
_TOLERANCE = 0.6  # Hz by which the mains may be off.
_HARMONICS = 40
_SEGMENT_SECONDS = 4
_PROMINENCE = 6  # A harmonic's power over its surroundings'.
_FAINTEST = 0.006  # The share of the talk's power below which hum is just noise.
_LOWEST, _COMB = 3, 8  # Hum has one of the lowest harmonics, or is a buzz of so many.
_OFF, _WANDER = 0.25, 0.1  # Hz by which its usual frequency is off, and by which that varies.
_LEAKAGE = 1e-5  # From the loudest harmonic into the rest, as a period is not whole samples.
_ZOOM = 1024  # Points on the spectrum around each harmonic.

_Orders = NDArray[np.int64]
_Real = NDArray[np.float64]
_Complex = NDArray[np.complex64]


def suspected_mains(spectra: _Complex, bin_hz: float) -> tuple[int, int] | None:
    """50 or 60, and the row that hums most, if a probe seems to hum enough to matter."""
    if spectra.shape[1] < 8:  # In so few frames a held vowel looks the same.
        return None
    evidence = {}
    for mains in _MAINS:
        bins = np.round(np.arange(mains, 1000, mains) / bin_hz).astype(int)
        around = np.abs(spectra[:, :, bins[:, None] + (0, -4, -3, 3, 4)]) ** 2
        steady = np.log(around + 1e-20).mean(axis=1)  # Speech is too fitful to raise this much.
        excess = steady[..., 0] - steady[..., 1:].mean(-1) - np.log(2 * _PROMINENCE)
        loudest = np.exp(steady[..., 0], where=excess > 0, out=np.zeros_like(excess)).sum(1)
        if loudest.max() > _FAINTEST:
            evidence[mains, int(loudest.argmax())] = excess[excess > 0].sum()
    return max(evidence, key=evidence.__getitem__, default=None)


class Hum:
    """The hum in one channel, fitted on demand in half-overlapping segments."""

    def __init__(
        self, source: Callable[[int, int], NDArray[np.float32]], length: int, rate: int, mains: int
    ) -> None:
        self._source, self._length, self._rate, self._mains = source, length, rate, mains
        self._size = min(_SEGMENT_SECONDS * rate, length)
        self._hop = _SEGMENT_SECONDS * rate // 2
        self._period = round(rate / mains)
        self._fit = lru_cache(maxsize=2048)(self._fit_segment)

    def is_loud(self, times: list[int], speech: float) -> bool:
        """Whether the same hum, strong beside this power, lasts around most of these times.

        A note does not last, and its partials are a few of the mains' higher harmonics at most.
        """
        found = []
        for time in times:
            orders, phase, amplitudes = self._fit(
                min(max(time - self._hop, 0), self._length - self._size)
            )
            powers = np.abs(amplitudes) ** 2 / 2
            comb = np.count_nonzero(powers > 0.01 * powers.max(initial=0)) >= _COMB
            if powers[comb | (orders <= _LOWEST)].sum() > _FAINTEST * speech:
                found.append(phase[1] / (2 * np.pi))
        usual = np.clip(np.median(found or 0), self._mains - _OFF, self._mains + _OFF)
        return bool(2 * np.count_nonzero(np.abs(np.array(found) - usual) < _WANDER) > len(times))

    def subtract(self, samples: NDArray[np.float32], start: int) -> None:
        """Take the hum out of `samples`, which begin at `start`."""
        low, high = max(start, 0), min(start + len(samples), self._length)
        for index in range(low // self._hop, (high - 1) // self._hop + 2):
            centre = index * self._hop
            first, last = max(centre - self._hop, low), min(centre + self._hop, high)
            if first >= last:
                continue
            origin = min(max(centre - self._hop, 0), self._length - self._size)
            orders, phase, amplitudes = self._fit(origin)
            skip = (first - origin) % self._period
            slow, fast = self._phasors(orders, phase, first - origin - skip, last - first + skip)
            periods = product((slow * amplitudes).conj().view(np.float32), fast.view(np.float32).T)
            wave = periods.ravel()[skip : skip + last - first]
            fade = 1 - np.abs(np.arange(first - centre, last - centre, dtype="f4")) / self._hop
            samples[first - start : last - start] -= fade * wave

    def _fit_segment(self, origin: int) -> tuple[_Orders, _Real, _Complex]:
        """The harmonics that stand out, the mains' phase over time, and their amplitudes."""
        n_periods = self._size // self._period
        samples = self._source(origin, origin + n_periods * self._period).reshape(n_periods, -1)
        taper = (np.hanning(n_periods + 2)[1:-1] ** 0.5 * samples.any(axis=1))[:, None]

        def demodulated(orders: _Orders, phase: _Real) -> _Complex:
            """(periods, orders): the amplitudes that each period alone suggests."""
            slow, fast = self._phasors(orders, phase, 0, samples.size)
            within = product(samples, fast.view(np.float32)).view(np.complex64)
            return (slow * within).conj() * np.float32(2 / self._period)

        orders, phase = np.arange(1, _HARMONICS + 1), np.array([0, 2 * np.pi * self._mains, 0])
        parts = demodulated(orders, phase)
        weights = taper * _precision(parts)
        weighted = (parts * weights / (weights.sum(axis=0) + 1e-20)).astype(np.complex64)
        power = np.abs(np.fft.fft(weighted.T, _ZOOM)) ** 2
        noise = np.median(power[:, np.arange(-_ZOOM // 8, _ZOOM // 8, 2)], axis=1)
        noise += _LEAKAGE * power.max() + 1e-20
        errors = np.arange(-_TOLERANCE, _TOLERANCE, 0.004)
        bins = np.rint(np.outer(orders, errors) * _ZOOM * self._period / self._rate).astype(int)
        prominence = power[orders[:, None] - 1, bins] / noise[:, None]
        best = np.sqrt(np.maximum(prominence, _PROMINENCE)).sum(axis=0).argmax()
        orders = orders[prominence[:, best] > _PROMINENCE]
        phase[1] += 2 * np.pi * errors[best]
        if not len(orders):
            return orders, phase, np.zeros(0, np.complex64)

        # Gauss-Newton steps on the frequency and its slope, which all the harmonics share.
        powers = np.vander((np.arange(n_periods) + 0.5) * self._period / self._rate, 3, True)
        parts = demodulated(orders, phase)
        amplitudes = np.sum(parts * taper, axis=0) / taper.sum()
        for _ in range(3):
            weights = taper * _precision(parts - amplitudes)
            pull = amplitudes.conj() * orders
            slope, curvature = (parts * pull).imag * weights, np.abs(pull) ** 2 * weights
            normal = powers.T * curvature.sum(axis=1) @ powers
            step = np.linalg.lstsq(normal, slope.sum(axis=1) @ powers)[0]
            phase += step
            parts *= phasors(np.outer(-powers @ step, orders))
            amplitudes = np.sum(parts * weights, axis=0) / weights.sum(axis=0)
        return orders, phase, amplitudes.astype(np.complex64)

    def _phasors(
        self, orders: _Orders, phase: _Real, start: int, count: int
    ) -> tuple[_Complex, _Complex]:
        """exp(j order phase(t)) in two small factors: by mains period, and within a period."""
        within = (np.arange(self._period) - (self._period - 1) / 2) / self._rate
        centres = np.arange(start, start + count, self._period) / self._rate - within[0]
        speed = phase[1] + phase[2] * self._size / self._rate
        slow = phasors(np.outer(phase[0] + (phase[1] + phase[2] * centres) * centres, orders))
        return slow, phasors(np.outer(speed * within, orders))


def _precision(parts: NDArray[np.complexfloating]) -> _Real:
    """One over the local power along axis 0, so that a fit relies on the pauses in the speech."""
    power = np.pad(np.abs(parts).astype(float) ** 2, ((2, 2), (0, 0)), "edge")
    local = sum(power[shift : shift + len(parts)] for shift in range(5)) / 5
    return np.asarray(1 / (local + 0.01 * power.mean(axis=0) + 1e-12))
