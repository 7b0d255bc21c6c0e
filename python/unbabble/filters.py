"""From an explanation of a spectrogram to each source's spectrogram."""

import numpy as np

from unbabble import _core
from unbabble.gaussians import Gaussians, most_dimensions
from unbabble.model import Explanation, Model
from unbabble.tiles import Tiles, complex_from_tiles, hermitian_from_tiles, to_tiles
from unbabble.whitening import Whitening

_MVDR_LOADING = 1e-4


def extract(found: Explanation, model: Model, name: str, channels: int, threads: int) -> Tiles:
    """Each source at the first ``channels``: (tile, frame, source * channel), complex."""
    x, division, sources = found.x, found.division, model.n_sources
    if name == "wiener":
        if not isinstance(division, Gaussians):
            division = _gaussians(x, division, model, threads).fit(found.refinements, 0, threads)
        return division.wiener(sources, channels, threads)
    masks = division.masks(threads) if isinstance(division, Gaussians) else division
    if name == "mvdr":
        return _mvdr(x, masks, sources, channels, threads)
    return _core.apply_masks(masks, np.ascontiguousarray(x[:, :, : 2 * channels]), sources, threads)


def _gaussians(x: Tiles, masks: Tiles, model: Model, threads: int) -> Gaussians:
    sources = model.n_sources
    if masks.shape[2] != sources + 1:
        rest = masks[:, :, sources:].sum(2, keepdims=True)
        masks = np.concatenate([masks[:, :, :sources], rest], axis=2)
    space = Whitening.fit(x, threads, most_dimensions(sources))
    return Gaussians.start(model.stft, space, space.apply(x, threads), masks, threads)


def _mvdr(x: Tiles, masks: Tiles, sources: int, channels: int, threads: int) -> Tiles:
    """Souden's form, which needs no steering vector: W = N^-1 S / trace(N^-1 S)."""
    space = Whitening.fit(x, threads, most_dimensions(sources))
    y = space.apply(x, threads)
    # Squared masks keep the points that two classes share out of both covariances.
    classes = hermitian_from_tiles(_core.covariances(y, np.square(masks), threads)) / x.shape[1]
    target = classes[:, :sources]
    loading = _MVDR_LOADING * np.eye(target.shape[2], dtype=np.float32)
    ratio = np.linalg.solve(classes.sum(1, keepdims=True) - target + loading, target)
    ratio /= np.trace(ratio, axis1=2, axis2=3).real[..., None, None] + 1e-10
    rows = complex_from_tiles(space.backward)[:, None, :channels] @ ratio.conj().swapaxes(2, 3)
    return _core.transform(to_tiles(rows.reshape(len(rows), -1, rows.shape[3])), y, False, threads)
