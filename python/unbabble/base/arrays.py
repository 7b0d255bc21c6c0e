"""Types of ordinary arrays, and small helpers. Audio is (channel, sample) inside the package."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble import _core

Floats = NDArray[np.float32]
Complexes = NDArray[np.complex64]
Indices = NDArray[np.intp]
Read = Callable[[int, int], Floats]
"""The samples from a start to a stop."""


def around(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """A view with one more axis: the values up to `reach` to each side along the last."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "edge")
    return sliding_window_view(padded, 2 * reach + 1, axis=-1)


def zero_padded(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Along the last axis. NumPy's FFT takes several rows at once only if it need not pad them."""
    out = np.zeros((*values.shape[:-1], size), values.dtype)
    out[..., : values.shape[-1]] = values
    return out


def runs(active: NDArray[np.bool_], longest_gap: float = 0) -> Indices:
    """(run, start and stop) of the true stretches, with short gaps between them closed."""
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False))
    keep = np.ones(len(edges), bool)
    keep[1:-1] = np.repeat(edges[2::2] - edges[1:-1:2] > longest_gap, 2)
    return edges[keep].reshape(-1, 2)


def fade_from(tail: Floats, audio: Floats) -> None:
    """Cross-fade, in place, from the ``tail`` of what came before into the start of the audio."""
    start = audio[: len(tail), ..., : tail.shape[-1]]
    start += np.linspace(1, 0, tail.shape[-1], dtype=np.float32) * (tail - start)


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right`` without BLAS, whose threads would spin beside ours."""
    if not (left.size and right.size):
        return np.zeros((len(left), right.shape[1]), np.float32)
    left, weights = (np.ascontiguousarray(a, np.float32) for a in (left, right[None]))
    return _core.convolve(left, weights, np.zeros(right.shape[1], np.float32), 1, False, False, 1)
