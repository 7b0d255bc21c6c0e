"""Restore clipped peaks, from the sparsity of speech's spectrum."""

import numpy as np
from numpy.typing import NDArray

_ITERATIONS = 20
_DEPTH = 1e-3  # The last threshold on power, relative to the first.
_HOPELESS = 0.5  # The share of clipped samples from which a frame is left alone.


def frame_length(rate: int) -> int:
    """About 96 ms. `declip` needs this margin around the samples that it is to repair."""
    return 96 * round(rate / 1000)


def has_flat_top(samples: NDArray[np.float32], limit: float) -> bool:
    at = samples == limit
    return bool((at[:-2] & at[1:-1] & at[2:]).any())


def declip(
    samples: NDArray[np.float32], start: int, limits: NDArray[np.float32], rate: int
) -> None:
    """Repair in place the samples, counted from `start`, that sit at the (low, high) limits.

    Each frame alternates between shrinking its spectrum, by less each time, and putting back
    what is known: the unclipped samples, and that the others lie beyond their limit. The middle
    halves of the frames fade into each other.
    """
    size = frame_length(rate)
    quarter = size // 4
    clipped = np.flatnonzero((samples == limits[0]) | (samples == limits[1]))
    cells = (clipped + start) // quarter
    firsts = np.unique([cells - 2, cells - 1]) * quarter - start
    firsts = firsts[(firsts >= 0) & (firsts + size <= len(samples))]
    window = np.sqrt(np.hanning(size + 2)[1:-1], dtype=np.float32)
    known, blend = samples.copy(), np.hanning(2 * quarter + 1)[:-1].astype(np.float32)
    for batch in range(0, len(firsts), 64):
        places = firsts[batch : batch + 64, None] + np.arange(size)
        frames = known[places]
        low, high = frames == limits[0], frames == limits[1]
        hopeful = (low | high).mean(axis=1, keepdims=True) < _HOPELESS
        centre = frames.mean(axis=1, keepdims=True, dtype=float).astype(np.float32)
        scale = np.ptp(frames, axis=1, keepdims=True) + np.float32(1e-30)
        estimate = (frames - centre) / scale * window
        floor, ceiling = estimate - (low & hopeful) * window, estimate + (high & hopeful) * window
        repair = (_sparsest(estimate, floor, ceiling) - estimate) * scale / window
        np.add.at(samples, places[:, quarter:-quarter], repair[:, quarter:-quarter] * blend)


def _sparsest(
    frames: NDArray[np.float32], floor: NDArray[np.float32], ceiling: NDArray[np.float32]
) -> NDArray[np.float32]:
    first = 0.01 * (np.abs(np.fft.rfft(frames)) ** 2).max(axis=1, keepdims=True)
    previous = frames
    for factor in np.geomspace(1, _DEPTH, _ITERATIONS, dtype=np.float32):
        spectra = np.fft.rfft(frames + np.float32(0.9) * (frames - previous))
        power = spectra.real**2 + spectra.imag**2
        spectra *= power / (power + first * factor + np.float32(1e-30))
        previous, frames = frames, np.clip(np.fft.irfft(spectra), floor, ceiling)
    return frames
