"""What the speech detector and the voice model hear: mel bands against the local level.

Windows and bands are fixed in seconds and hertz, so any sample rate gives the same numbers.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, product

FRAME_RATE = 50
BANDS = 80
FRAMES_PER_STEP = 2  # the networks take frames in pairs

_WINDOW_SECONDS = 0.04  # resolves the harmonics of a low voice
_MELS = np.linspace(np.log1p(50 / 700), np.log1p(7000 / 700), BANDS + 2)
_EDGES_HZ = 700 * np.expm1(_MELS)
CENTRES_HZ = _EDGES_HZ[1:-1].astype(np.float32)
_RUMBLE_HZ = 300.0
_LEVEL_WINDOW = np.hanning(77)[1:-1].astype(np.float32)  # 1.5 s
_FLOOR = 1e-4  # of the local level. Below it, a masking hole and a missing band look alike.
_SILENCE = 1e-20
_BLOCK_SAMPLES = 1 << 16  # transformed at once, so that they stay in the cache


def frame_count(samples: int, sample_rate: int) -> int:
    """Frame ``t`` is centred on the time from ``t / FRAME_RATE`` to ``(t + 1) / FRAME_RATE``."""
    return -(-samples * FRAME_RATE // sample_rate)


def thinned(signal: Floats, sample_rate: int) -> tuple[Floats, int]:
    """Bring 88.2 kHz and more down to about 48 kHz, which makes the transforms cheaper.

    Sums of neighbouring samples are filter enough, as they lose 0.3 dB in the highest band.
    """
    factor = sample_rate // 44100
    if factor < 2 or sample_rate % (factor * FRAME_RATE):
        return signal, sample_rate
    sums = signal[::factor].copy()
    for offset in range(1, factor):
        part = signal[offset::factor]
        sums[: len(part)] += part
    return sums, sample_rate // factor


def band_powers(signal: Floats, sample_rate: int) -> Floats:
    """(frame, band) from (sample,)."""
    window, filters = _filter_bank(sample_rate)
    size, frames = len(window), frame_count(len(signal), sample_rate)
    windows = sliding_window_view(np.pad(signal, (size // 2, size)), size)
    centres = (2 * np.arange(frames) + 1) * sample_rate // (2 * FRAME_RATE)
    powers = np.empty((frames, BANDS), np.float32)
    block = max(_BLOCK_SAMPLES // size, 16)
    for start in range(0, frames, block):
        pieces = windows[centres[start : start + block]]
        pieces *= window
        bins = np.fft.rfft(pieces, norm="forward")[:, : len(filters)]
        power = np.asarray(bins.real**2 + bins.imag**2, np.float32)
        powers[start : start + block] = product(power, filters)
    return powers


def network_input(powers: Floats) -> Floats:
    """(..., step, 2 * band) from band powers (..., frame, band), whatever their level."""
    *batch, frames, _ = powers.shape
    level = _smoothed(powers.mean(-1)) / _smoothed(np.ones(frames, np.float32))
    steps = -(-frames // FRAMES_PER_STEP)
    logs = np.zeros((*batch, steps * FRAMES_PER_STEP, BANDS), np.float32)
    np.divide(powers, level[..., None] + _SILENCE, out=logs[..., :frames, :])
    logs += _FLOOR
    np.log(logs, out=logs)
    logs /= 3  # to about unit variance and zero mean
    logs += 1
    return logs.reshape(*batch, steps, FRAMES_PER_STEP * BANDS)


def silent(inputs: Floats) -> NDArray[np.bool]:
    """(step,): where every band of `network_input` (step, 2 * band) is at the floor."""
    result: NDArray[np.bool] = inputs.max(1) < 1 + math.log(1.1 * _FLOOR) / 3
    return result


def _smoothed(values: Floats) -> Floats:
    size = len(_LEVEL_WINDOW)
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(size // 2, size // 2)])
    result: Floats = np.einsum("...k,k->...", sliding_window_view(padded, size, -1), _LEVEL_WINDOW)
    return result


@lru_cache(maxsize=8)
def _filter_bank(sample_rate: int) -> tuple[Floats, Floats]:
    """The window (sample,) and triangular filters (bin, band) up to the last band's edge."""
    size = round(_WINDOW_SECONDS * sample_rate)
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)
    hertz = hertz[hertz < _EDGES_HZ[-1]]
    filters = np.stack([np.interp(hertz, _EDGES_HZ[i : i + 3], [0, 1, 0]) for i in range(BANDS)], 1)
    filters *= (hertz**2 / (hertz**2 + _RUMBLE_HZ**2))[:, None]
    return np.hanning(size + 1)[:-1].astype(np.float32), filters.astype(np.float32)
