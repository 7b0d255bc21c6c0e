"""The filters. Each gives every source's spectrogram at that source's own microphones."""

from collections.abc import Callable

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.tiles import (
    Tiles,
    blended,
    complex_from_tiles,
    hermitian_from_tiles,
    n_frames,
    to_tiles,
)
from unbabble.dsp.whitening import Whitening
from unbabble.models.estimate import Estimate

_MVDR_SECONDS = 6.0  # for each filter, so that it follows a talker who moves
_MVDR_USUAL = 0.1  # the weight of the whole window beside those
_MVDR_DIMENSIONS = 8
_MVDR_LOADING = 1e-4
_MVDR_LEAST = np.float32(1e-20)  # weight, as the square of a faint mask is zero in single precision


def extract(
    estimate: Estimate, name: str, microphones: Indices, n_samples: int, threads: int
) -> Floats:
    """(source, image, sample), heard at ``microphones`` (source, image).

    A source's first microphone is the one that its track comes from.
    """
    spectra = _FILTERS[name](estimate, microphones, threads)
    return estimate.stft.inverse(spectra, n_samples, threads).reshape(*microphones.shape, -1)


def heard_best(
    estimate: Estimate, name: str, microphones: Indices, audio: Floats, reference: int, threads: int
) -> Floats:
    """Each source at its microphone, and then what they leave of the reference."""
    rows = np.column_stack([microphones, np.full_like(microphones, reference)])
    if np.all(microphones == reference):
        rows = rows[:, :1]
    tracks = extract(estimate, name, rows, audio.shape[1], threads)
    return np.vstack([tracks[:, 0], audio[reference] - tracks[:, -1].sum(0)])


def _own_masks(estimate: Estimate, microphones: Indices, threads: int) -> Tiles:
    """Each source's share at its first microphone."""
    first, *others = np.unique(microphones[:, 0]).tolist()
    masks = estimate.masks(first, threads)
    for microphone in others if estimate.posteriors is None else ():
        sources = np.flatnonzero(microphones[:, 0] == microphone)
        masks[:, :, sources] = estimate.masks(microphone, threads)[:, :, sources]
    return masks


def _wiener(estimate: Estimate, microphones: Indices, threads: int) -> Tiles:
    return estimate.images(microphones, threads)


def _mask(estimate: Estimate, microphones: Indices, threads: int) -> Tiles:
    masks = _own_masks(estimate, microphones, threads)
    return _core.apply_masks(masks, estimate.x, microphones.astype(np.int32, order="C"), threads)


def _mvdr(estimate: Estimate, microphones: Indices, threads: int) -> Tiles:
    """Souden's form, which needs no steering vector: W = N^-1 S / trace(N^-1 S)."""
    space = Whitening.fit(estimate.x, threads, _MVDR_DIMENSIONS)
    y, mixing = space.apply(estimate.x, threads), complex_from_tiles(space.backward)[:, microphones]
    # Squared masks keep the points that two classes share out of both covariances.
    weights = np.square(_own_masks(estimate, microphones, threads)) + _MVDR_LEAST
    usual = _core.covariances(y, weights, threads) * (_MVDR_USUAL / n_frames(y))
    loading = _MVDR_LOADING * np.eye(space.dimensions, dtype=np.float32)

    def block(start: int, stop: int) -> Tiles:
        here = y[:, start:stop].copy()
        sums = _core.covariances(here, weights[:, start:stop].copy(), threads)
        classes = hermitian_from_tiles(sums / (stop - start) + usual)
        target = classes[:, : len(microphones)]
        ratio = np.linalg.solve(classes.sum(1, keepdims=True) - target + loading, target)
        ratio /= np.trace(ratio, axis1=2, axis2=3).real[..., None, None] + 1e-10
        rows = (mixing @ ratio.conj().swapaxes(2, 3)).reshape(len(mixing), -1, space.dimensions)
        return _core.transform(to_tiles(rows), here, False, threads)

    return blended(n_frames(y), _MVDR_SECONDS / estimate.stft.hop_seconds, block)


_FILTERS: dict[str, Callable[[Estimate, Indices, int], Tiles]] = {
    "wiener": _wiener,
    "mask": _mask,
    "mvdr": _mvdr,
}
