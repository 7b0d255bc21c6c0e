"""Between the FFT's layout and the core's tiles, (tile, frame, 2 M, lane)."""

import numpy as np

from reference import Array

TILE = 16


def pack(spectra: Array) -> Array:
    """From (channel, frame, bin)."""
    channels, frames, bins = spectra.shape
    padded = np.pad(spectra, ((0, 0), (0, 0), (0, -bins % TILE)))
    lanes = padded.reshape(channels, frames, -1, TILE).transpose(2, 1, 0, 3)
    tiles = np.empty((len(lanes), frames, 2 * channels, TILE), spectra.real.dtype)
    tiles[:, :, 0::2], tiles[:, :, 1::2] = lanes.real, lanes.imag
    return tiles


def unpack(tiles: Array, channel: int, bins: int) -> Array:
    """One channel, as (frame, bin)."""
    frames = tiles.shape[1]
    spectra = np.empty((frames, len(tiles), TILE), np.result_type(tiles, 1j))
    spectra.real, spectra.imag = tiles[:, :, 2 * channel :][:, :, :2].transpose(2, 1, 0, 3)
    return spectra.reshape(frames, -1)[:, :bins]
