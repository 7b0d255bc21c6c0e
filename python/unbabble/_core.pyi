"""The C++ core. Arrays are C-contiguous; `unbabble.dsp.tiles` describes the tiled layout."""

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

TILE: int
MAX_CLASSES: int
NMF_BASES: int
MOST_PREDICTORS: int

def supported_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...

# Tiling and per-bin algebra: cpp/dsp/tiling.h and spatial.h

def empty_tiles(count: int, rows: int, columns: int, /) -> _Floats: ...
def pack(spectra: NDArray[np.complex64], out: _Floats, first: int, /) -> None: ...
def unpack(x: _Floats, channel: int, first: int, out: NDArray[np.complex64], /) -> None: ...
def covariances(x: _Floats, weights: _Floats | None, threads: int, /) -> _Floats: ...
def whitening(
    covariance: _Floats, rows: int, loading: float, threads: int, /
) -> tuple[_Floats, _Floats]: ...
def transform(matrix: _Floats, x: _Floats, unit: bool, threads: int, /) -> _Floats: ...
def power_shares(x: _Floats, threads: int, /) -> _Floats: ...
def share_rest(x: _Floats, channel: int, parts: _Floats, threads: int, /) -> None: ...
def apply_masks(
    masks: _Floats, x: _Floats, channels: NDArray[np.int32], threads: int, /
) -> _Floats: ...

# The full-rank model: cpp/local_gaussian/local_gaussian.h

def start_fullrank(
    x: _Floats, masks: _Floats, noise_level: float, threads: int, /
) -> tuple[_Floats, _Floats]: ...
def fit_fullrank(
    x: _Floats,
    power: _Floats,
    covariance: _Floats,
    activations: _Floats,
    saliency: _Floats,
    *,
    activity_mask: _Floats | None = None,
    focus: int | None = None,
    warm_up: int,
    iterations: int,
    learn_covariance: bool = True,
    threads: int = 1,
) -> tuple[int, int]: ...  # how many updates of a power, and of a covariance, were dropped
def wiener(
    x: _Floats, power: _Floats, covariance: _Floats, mixing: _Floats, sources: int, threads: int, /
) -> _Floats: ...

# Onsets: cpp/onsets/onsets.h

def find_onsets(x: _Floats, z: _Floats, threads: int, /) -> tuple[_Floats, _Floats]: ...
def frame_similarity(z: _Floats, weights: _Floats, threads: int, /) -> _Floats: ...
def class_evidence(
    x: _Floats, strength: _Floats, loudness: _Floats, posteriors: _Floats, threads: int, /
) -> _Floats: ...

# Mixtures: cpp/mixture/mixture.h

def fit_angular_gaussian(
    z: _Floats,
    scatter: _Floats,
    weights: _Floats,
    band: NDArray[np.int32],
    share: _Floats,
    *,
    saliency: _Floats | None = None,
    activity_mask: _Floats | None = None,
    pseudo_count: float = 0.0,
    iterations: int,
    align_every: int = 0,  # only fit_watson and fit_binwise_watson take another value
    learn_shapes: bool = True,
    posteriors: bool = True,
    threads: int = 1,
) -> _Floats | None: ...

# The Watson mixture: cpp/mixture/watson.h

fit_watson = fit_angular_gaussian
fit_binwise_watson = fit_angular_gaussian
fit_orientations = fit_angular_gaussian

def watson_parameters(scatter: _Floats, threads: int, /) -> tuple[_Floats, _Floats]: ...

# Hermitian angles and their clustering: cpp/angles/angles.h

def hermitian_angles(x: _Floats, references: _Floats, threads: int, /) -> _Floats: ...
def histogram_start(
    values: _Floats, weights: _Floats | None, classes: int, threads: int, /
) -> _Floats: ...
def kmeans(
    values: _Floats, weights: _Floats | None, centroids: _Floats, iterations: int, threads: int, /
) -> None: ...
def fuzzy_cmeans(
    values: _Floats,
    weights: _Floats | None,
    centroids: _Floats,
    fuzziness: float,
    iterations: int,
    tolerance: float,
    threads: int,
    /,
) -> None: ...
def cosine_masks(values: _Floats, centroids: _Floats, threads: int, /) -> _Floats: ...
def fuzzy_masks(
    values: _Floats, centroids: _Floats, fuzziness: float, threads: int, /
) -> _Floats: ...
def validity_terms(
    values: _Floats, weights: _Floats | None, masks: _Floats, centroids: _Floats, threads: int, /
) -> _Floats: ...

# Permutation alignment: cpp/permutation/permutation.h

def sweep_orders(
    masks: _Floats, bins: int, first: int, stop: int, group: int, step: int, threads: int, /
) -> NDArray[np.int32]: ...
def refine_orders(
    masks: _Floats, order: NDArray[np.int32], radii: list[int], threads: int, /
) -> None: ...
def match_orders(
    masks: _Floats, targets: _Floats, bins: int, threads: int, /
) -> NDArray[np.int32]: ...

# The speech detector and the voice model: cpp/network/convolve.h

def convolve(
    x: _Floats,
    weights: _Floats,
    bias: _Floats,
    dilation: int,
    rectify: bool,
    residual: bool,
    threads: int,
    /,
) -> _Floats: ...

# Dereverberation: cpp/wpe/wpe.h

def wpe(
    x: _Floats,
    y: _Floats,
    taps: int,
    delay: int,
    iterations: int,
    floor: float,
    loading: float,
    threads: int,
    /,
) -> _Floats: ...
