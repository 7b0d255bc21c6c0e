"""The full-rank model x ~ N(0, S), S = sum of v[k] R[k], whose last class is steady noise.

The power v is (bin, frame, class), and R is (bin, class, M, M).
"""

import numpy as np

from reference import Array
from reference.noise_floor import noise_floor
from reference.spatial import covariances, normalised
from unbabble.dsp.tiles import TILE


def start_fullrank(x: Array, masks: Array, noise_level: float) -> tuple[Array, Array]:
    channels, energy = x.shape[2], np.vecdot(x, x).real
    shares = masks + 1e-3
    power = shares * (energy / channels)[..., None]
    power[..., -1] = noise_floor(energy, 1e-7) * noise_level / channels
    sums = covariances(x, shares * shares * shares / (energy + 1e-7)[..., None])
    return power, normalised(normalised(sums, 1e-3))


def total_covariance(power: Array, covariance: Array) -> Array:
    """S: (bin, frame, M, M)."""
    bins, classes, channels, _ = covariance.shape
    total = power @ covariance.reshape(bins, classes, -1)
    total[..., :: channels + 1] += 1e-8
    return total.reshape(bins, -1, channels, channels)


def _iterate(x: Array, power: Array, covariance: Array, learn: bool) -> tuple[Array, Array]:
    """The new power and R. The core also keeps an R whose update is out of range."""
    bins, frames, channels = x.shape
    inverse = np.linalg.inv(total_covariance(power, covariance))
    y = inverse @ x[..., None]
    gradient = (y * y.conj().mT - inverse).reshape(bins, frames, -1)
    forms = covariance.reshape(bins, -1, channels**2).conj().mT
    expected = np.maximum((inverse.reshape(gradient.shape) @ forms).real, 1e-12)
    ratio = np.clip(1 + (gradient @ forms).real / expected, 1e-3, 8)
    updated = np.minimum(power * ratio**2, 1e8)
    updated[..., -1] = power[..., -1]
    if not learn:
        return updated, covariance

    weights = power * expected * (x[..., :1] != 0)
    mean = (power * weights / (weights.sum(1, keepdims=True) + 1e-30)).mT @ gradient
    step = covariance @ mean.reshape(covariance.shape)
    growth = np.maximum(np.linalg.trace(step).real, 0)[..., None, None]
    step = 0.9 * step / np.sqrt(1 + growth / 2) + np.eye(channels, dtype=power.dtype)
    covariance = step @ covariance @ step.conj().mT
    level = np.linalg.trace(covariance).real * (1 + 1e-4) / channels
    updated[..., -1] = np.maximum(power[..., -1] * level[:, -1:], 1e-12)
    return updated, normalised(normalised(covariance, 1e-4))


class PowerModel:
    """v = a (W H), for the smoothed amplitude a (source, bin, frame)."""

    def __init__(self, activations: Array, saliency: Array, smoothing: tuple[float, ...]) -> None:
        self.activations, self.saliency, self.smoothing = activations, saliency, smoothing
        sources, _, bases = activations.shape
        self.bases = np.ones((sources, len(saliency), bases), activations.dtype)

    def smooth(self, a: Array) -> Array:
        sides, earlier, later = self.smoothing
        a = np.pad(a, ((0, 0), (1, 1), (1, 1)), "edge")
        a = sides * (a[:, :-2] + a[:, 2:]) + (1 - 2 * sides) * a[:, 1:-1]
        return earlier * a[..., :-2] + later * a[..., 2:] + (1 - earlier - later) * a[..., 1:-1]

    def step(self, a: Array) -> Array:
        """Update W and then H from the lowest bins. Returns their power between the updates."""
        bins = a.shape[1]
        w, h = self.bases[:, :bins], self.activations
        w = np.maximum(w * (a / (w @ h.mT + 1e-12) @ h) / h.sum(1, keepdims=True), 1e-8)
        model, heard = w @ h.mT + 1e-12, w * self.saliency[:bins, None]
        h = np.maximum(h * ((a / model).mT @ heard) / heard.sum(1, keepdims=True), 1e-6)
        self.bases[:, :bins], self.activations = w, h
        return a * model + 1e-12


def fit_fullrank(
    x: Array,
    power: Array,
    covariance: Array,
    prior: PowerModel,
    *,
    warm_up: int,
    iterations: int,
    focus: int | None = None,
    activity_mask: Array | None = None,
    learn_covariance: bool = True,
) -> tuple[Array, Array]:
    def amplitude() -> Array:
        return prior.smooth(np.sqrt(power[..., :-1].transpose(2, 0, 1), order="C"))

    def with_sources(sources: Array) -> Array:
        if activity_mask is not None:
            sources = sources * activity_mask[:, None]
        return np.dstack([sources.transpose(1, 2, 0), power[: sources.shape[1], :, -1]])

    def bins_in(step: int) -> slice:
        return slice(focus * TILE if focus and step % 3 else None)

    power, covariance, a = power.copy(), covariance.copy(), amplitude()
    for step in range(warm_up):
        prior.step(a[:, bins_in(step)])
    for low in map(bins_in, range(iterations)):
        modelled = with_sources(prior.step(a[:, low]))
        power[low], covariance[low] = _iterate(x[low], modelled, covariance[low], learn_covariance)
        a = amplitude()
    return with_sources(prior.step(a)), covariance
