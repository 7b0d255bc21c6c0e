"""A talker's direct path: a pure delay at each microphone, which holds across all bands."""

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats, zero_padded
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, Tiles, to_tiles
from unbabble.dsp.whitening import Whitening


def peak_delays(cross_spectra: Complexes, stft: Stft) -> Floats:
    """(bin, class, channel) -> (class, channel): where each cross-correlation peaks, in seconds."""
    size = 1 << (4 * len(cross_spectra) - 1).bit_length()
    spectra = zero_padded(cross_spectra.transpose(1, 2, 0), size // 2 + 1)
    correlations = np.fft.irfft(spectra, norm="ortho")
    peak = correlations.argmax(2)
    around = np.take_along_axis(correlations, (peak[..., None] + np.arange(-1, 2)) % size, 2)
    before, top, after = around.transpose(2, 0, 1)
    lag = peak + (after - before) / (2 * (2 * top - before - after) + 1e-20)  # a parabola's top
    return np.asarray(((lag / size + 0.5) % 1 - 0.5) / stft.bin_hz, np.float32)


def transfer_functions(delays: Floats, stft: Stft, bins: int) -> Complexes:
    """(class, channel) -> (bin, class, channel)."""
    angles = np.arange(bins, dtype=np.float32)[:, None, None] * (-2 * np.pi * stft.bin_hz * delays)
    functions = np.empty(angles.shape, np.complex64)
    functions.real, functions.imag = np.cos(angles), np.sin(angles)
    return functions


def steered_scatter(functions: Complexes, space: Whitening, diffuse: float, threads: int) -> Tiles:
    """Whitened scatter matrices, of trace about M, that point along these transfer functions."""
    paths = space.apply(to_tiles(functions), threads, unit=True)
    tiles, classes, parts, _ = paths.shape
    own = np.empty((tiles, classes, classes, TILE), np.float32)
    own[:] = np.eye(classes)[..., None] * (parts // 2)
    scatter = _core.covariances(paths, own, threads)
    scatter[:, :, :: parts // 2 + 1] += diffuse
    return scatter
