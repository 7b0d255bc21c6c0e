"""The core's array layout, and conversions to and from ordinary arrays.

The core puts frequency bins in the vector lanes, so its arrays have shape
``(tile, row, column, 16)`` with ``bin = 16 * tile + lane``. Rows are frames or classes. Columns are
classes, the real and imaginary part of each channel, or a packed Hermitian matrix.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats

Tiles = NDArray[np.float32]

TILE = _core.TILE


def tile_count(bins: int) -> int:
    return -(-bins // TILE)


def n_frames(tiles: Tiles) -> int:
    return int(tiles.shape[1])


def n_channels(x: Tiles) -> int:
    """Of a spectrogram."""
    return int(x.shape[2]) // 2


def spectrograms(x: Tiles) -> Floats:
    """A view of a spectrogram whose first axis is the channel. Each entry is tiles again."""
    return np.moveaxis(x.reshape(*x.shape[:2], -1, 2, TILE), 2, 0)


def tile_powers(x: Tiles) -> Floats:
    """A spectrogram -> (tile, channel, frame)."""
    bands = x.reshape(*x.shape[:2], n_channels(x), -1)
    return np.asarray(np.vecdot(bands, bands).swapaxes(1, 2))


def blended(frames: int, block: float, compute: Callable[[int, int], Tiles]) -> Tiles:
    """``compute(start, stop)`` on blocks of about this many frames, each fading into the next."""
    edges = np.linspace(0, frames, max(round(2 * frames / block), 2) + 1).astype(int).tolist()
    out = part = compute(0, edges[2])
    if len(edges) > 3:
        out = _core.empty_tiles(len(part), frames, part.shape[2])
        out[:, : edges[2]] = part
    for start, middle, stop in zip(edges[1:], edges[2:], edges[3:], strict=False):
        part, shared = compute(start, stop), middle - start
        falling = np.hanning(2 * shared + 1)[-shared:, None, None].astype(np.float32)
        part[:, :shared] += falling * (out[:, start:middle] - part[:, :shared])
        out[:, start:stop] = part
    return out


def to_tiles(values: NDArray[Any]) -> Tiles:
    """(bin, row, column), real or complex -> tiles. Spare lanes are zero."""
    if np.iscomplexobj(values):
        values = np.ascontiguousarray(values, np.complex64).view(np.float32)
    bins, rows, columns = values.shape
    out = _core.empty_tiles(tile_count(bins), rows, columns)
    lanes = out.transpose(0, 3, 1, 2)
    whole, rest = divmod(bins, TILE)
    lanes[:whole] = values[: whole * TILE].reshape(whole, TILE, rows, columns)
    lanes[whole:, :rest] = values[whole * TILE :]
    lanes[whole:, rest:] = 0
    return out


def from_tiles(tiles: Tiles, bins: int | None = None) -> Floats:
    """Tiles -> real (bin, row, column)."""
    count, rows, columns, _ = tiles.shape
    lanes = np.ascontiguousarray(tiles.transpose(0, 3, 1, 2))
    return lanes.reshape(count * TILE, rows, columns)[:bins]


def complex_from_tiles(tiles: Tiles, bins: int | None = None) -> Complexes:
    """Tiles -> complex (bin, row, column)."""
    return from_tiles(tiles, bins).view(np.complex64)


def hermitian_from_tiles(tiles: Tiles, bins: int | None = None) -> Complexes:
    """Packed Hermitian tiles -> (bin, class, M, M)."""
    size = math.isqrt(tiles.shape[2])
    packed = from_tiles(tiles, bins).reshape(-1, tiles.shape[1], size, size)
    lower = np.tril(packed, -1) + 1j * np.tril(packed.swapaxes(2, 3), -1)
    matrices = lower + lower.conj().swapaxes(2, 3) + packed * np.eye(size, dtype=np.float32)
    return np.asarray(matrices, np.complex64)
