"""The C++ core. Arrays are C-contiguous; `unbabble.tiles` describes the tiled layout."""

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

TILE: int
MAX_CLASSES: int

def supported_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...

# Tiling and per-bin algebra: cpp/kernels/tiling.h and spatial.h

def empty_tiles(count: int, rows: int, columns: int, /) -> _Floats: ...
def pack(spectra: NDArray[np.complex64], out: _Floats, first: int, /) -> None: ...
def unpack(x: _Floats, channel: int, first: int, out: NDArray[np.complex64], /) -> None: ...
def covariances(x: _Floats, weights: _Floats | None, threads: int, /) -> _Floats: ...
def whitening(
    covariance: _Floats, rows: int, loading: float, threads: int, /
) -> tuple[_Floats, _Floats]: ...
def transform(matrix: _Floats, x: _Floats, unit: bool, threads: int, /) -> _Floats: ...
def apply_masks(masks: _Floats, x: _Floats, classes: int, threads: int, /) -> _Floats: ...

# Mixtures: cpp/kernels/mixture.h

def fit_angular_gaussian(
    z: _Floats,
    scatter: _Floats,
    weights: _Floats,
    band: NDArray[np.int32],
    share: _Floats,
    *,
    emphasis: _Floats | None = None,
    allowed: _Floats | None = None,
    pseudo_count: float = 0.0,
    iterations: int,
    align_every: int = 0,
    learn_shapes: bool = True,
    posteriors: bool = True,
    threads: int = 1,
) -> _Floats | None: ...
