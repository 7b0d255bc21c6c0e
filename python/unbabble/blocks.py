"""The building blocks of the published methods, on ordinary arrays.

A spectrogram is complex, with shape ``(bin, frame, channel)``. Masks are ``(bin, frame, class)``.
Work and results are in single precision. ``threads`` defaults to every core that the process may
use, and never changes a result. Bad arguments raise `unbabble.InputError`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats
from unbabble.base.checks import describe, whole_number
from unbabble.base.errors import InputError
from unbabble.base.threads import available_threads
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, complex_from_tiles, from_tiles, n_frames, to_tiles
from unbabble.dsp.whitening import Whitening
from unbabble.methods.paper_options import Hermitian, Watson
from unbabble.models import angle_clusters, directions, permutation, watson

__all__ = [
    "Clustering",
    "WatsonMixture",
    "align_permutations",
    "fuzzy_cmeans",
    "hermitian_angles",
    "istft",
    "kmeans",
    "match_permutations",
    "permute",
    "stft",
    "validity_index",
    "watson_em",
    "whiten",
    "wpe",
]

_MAX_CHANNELS = 32
_LARGEST = 1e30  # leaves room for sums in single precision
_WPE_FLOOR, _WPE_LOADING = 1e-6, 2e-5  # as little as single precision allows


class Clustering(NamedTuple):
    """The clusters of each bin, in ascending order of their centroids."""

    centroids: Floats
    """(bin, class)"""
    masks: Floats
    """(bin, frame, class)"""


class WatsonMixture(NamedTuple):
    """A fitted Watson mixture.

    The shared weights draw the classes of all bins into one order, but EM can stop with whole bands
    in another. `align_permutations` on the posteriors mends that.
    """

    posteriors: Floats
    """(bin, frame, class); zero where the spectrogram is."""
    weights: Floats
    """(frame, class): alpha."""
    orientations: Complexes
    """(bin, class, channel): unit vectors a."""
    concentrations: Floats
    """(bin, class): kappa."""


def stft(
    audio: ArrayLike, frame_length: int = 2048, *, overlap: int = 4, threads: int | None = None
) -> Complexes:
    """The short-time Fourier transform, with a Hann window and an orthonormal FFT.

    Parameters
    ----------
    audio
        (sample, channel), or (sample,) for one channel.
    frame_length
        In samples: even, and a multiple of `overlap`.
    overlap
        Frames start ``frame_length // overlap`` samples apart. The first is centred on sample 0.

    Returns
    -------
    (frame_length // 2 + 1, frame, channel)
    """
    transform = _transform(frame_length, overlap)
    samples = _array("audio", audio, None, np.float32)
    samples = _array("audio", samples[:, None] if samples.ndim == 1 else samples, "sample, channel")
    whole_number("the number of channels in audio (sample, channel)", samples.shape[1], 1, 2048)
    tiles = transform.forward(np.ascontiguousarray(samples.T), _threads(threads))
    return complex_from_tiles(tiles, transform.bins)


def istft(
    spectrogram: ArrayLike, n_samples: int, *, overlap: int = 4, threads: int | None = None
) -> Floats:
    """The inverse of `stft`, by least-squares overlap-add: (n_samples, channel).

    The last axis may as well hold sources, as in ``istft(masks * spectrogram[..., :1], n)``.
    """
    x = _array("spectrogram", spectrogram, "bin, frame, channel", np.complex64)
    whole_number("the number of bins", len(x), 2)
    whole_number("the number of channels", x.shape[2], 1, 2048)
    transform = _transform(2 * (len(x) - 1), overlap)
    length = whole_number("n_samples", n_samples, 1, (x.shape[1] - 1) * transform.hop + 1)
    return transform.inverse(to_tiles(x), length, _threads(threads)).T


def whiten(
    spectrogram: ArrayLike, dimensions: int | None = None, *, threads: int | None = None
) -> Complexes:
    """Give each bin the identity as its covariance: (bin, frame, dimensions).

    With fewer `dimensions` than channels, the strongest are kept. A dimension about 50 dB or more
    under the mean of the channels is not raised in full.
    """
    x, peaks = _spectrogram(spectrogram)
    channels, count = x.shape[2] // 2, _threads(threads)
    kept = channels if dimensions is None else whole_number("dimensions", dimensions, 1, channels)
    return complex_from_tiles(Whitening.fit(x, count, kept).apply(x, count), len(peaks))


def wpe(
    spectrogram: ArrayLike,
    *,
    taps: int = 10,
    delay: int = 3,
    iterations: int = 3,
    threads: int | None = None,
) -> Complexes:
    """Remove late reverberation by weighted prediction error: (bin, frame, channel).

    Each frame loses what ``taps`` frames predict, the last of which is ``delay`` frames earlier.
    Digital silence is left out of the fit, and stays silent. If the channels' taps number over 640,
    or over a third of the frames, only the strongest dimensions predict: more would fit the speech.
    """
    taps = whole_number("taps", taps, 1, _core.MOST_PREDICTORS)
    delay = whole_number("delay", delay, 1, _core.MOST_PREDICTORS)
    iterations, count = whole_number("iterations", iterations, 1, 10_000), _threads(threads)
    x, peaks = _spectrogram(spectrogram)
    predictors = min(n_frames(x) // 3, _core.MOST_PREDICTORS)
    y = Whitening.fit(x, count, max(predictors // taps, 1)).apply(x, count)
    dry = _core.wpe(x, y, taps, delay, iterations, _WPE_FLOOR, _WPE_LOADING, count)
    return complex_from_tiles(np.multiply(dry, to_tiles(peaks), out=dry), len(peaks))


def hermitian_angles(
    spectrogram: ArrayLike, reference: ArrayLike | None = None, *, threads: int | None = None
) -> Floats:
    """Reju's (11, 12): each point's angle to a reference, from 0 to pi / 2: (bin, frame).

    `reference` is (channel,) or (bin, channel), and 1 + j in every element by default. A point that
    is zero has angle 0.
    """
    x, peaks = _spectrogram(spectrogram)
    bins = len(peaks)
    channels = x.shape[2] // 2
    given = np.full(channels, 1 + 1j) if reference is None else reference
    vectors = _array("reference", given, None, np.complex64)
    if vectors.shape not in ((channels,), (bins, channels)):
        raise InputError(
            f"reference must have shape ({channels},) or ({bins}, {channels}), not {vectors.shape}"
        )
    if not vectors.any(axis=-1).all():
        raise InputError("reference must not be a zero vector")
    vectors = _levelled(np.broadcast_to(vectors, (bins, channels))[:, None])
    return from_tiles(_core.hermitian_angles(x, to_tiles(vectors), _threads(threads)), bins)[..., 0]


def kmeans(
    angles: ArrayLike,
    n_clusters: int,
    *,
    weights: ArrayLike | None = None,
    threads: int | None = None,
) -> Clustering:
    """One-dimensional k-means in every bin, started from a histogram's fullest cells.

    Parameters
    ----------
    angles
        (bin, frame), in radians. Other values get their centroids too.
    weights
        (bin, frame): each point's say in the centroids.

    Returns
    -------
    Clustering
        A point's mask is the cosine of its distance from the nearest centroid (0 past pi / 2), and
        0 for the others.
    """
    points, count = _Points(angles, weights), _threads(threads)
    found = angle_clusters.kmeans(points.scaled, points.weights, _classes(n_clusters), count)
    centroids = points.unscaled(found)
    return points.clustering(centroids, _core.cosine_masks(points.values, centroids, count))


def fuzzy_cmeans(
    angles: ArrayLike,
    n_clusters: int,
    *,
    fuzziness: float = 2.0,
    weights: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Clustering:
    """One-dimensional fuzzy c-means in every bin, started from frames taken at random.

    `angles` and `weights` are as in `kmeans`, and `fuzziness` is the memberships' exponent. The
    masks are the memberships, which sum to 1.
    """
    points, count = _Points(angles, weights), _threads(threads)
    exponent = Hermitian(fuzziness=fuzziness).fuzziness
    found = angle_clusters.fuzzy_cmeans(
        points.scaled, points.weights, _classes(n_clusters), exponent, _rng(seed), count
    )
    found.sort(axis=1)
    masks = _core.fuzzy_masks(points.scaled, found, exponent, count)
    return points.clustering(points.unscaled(found), masks)


def validity_index(
    angles: ArrayLike,
    max_clusters: int,
    *,
    fuzziness: float = 2.0,
    weights: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Floats:
    """Reju's (14) for `fuzzy_cmeans` with 2 to `max_clusters` clusters: (bin, max_clusters - 1).

    The best number of clusters is ``index.argmin(axis=1) + 2``.
    """
    points, count = _Points(angles, weights), _threads(threads)
    most = whole_number("max_clusters", max_clusters, 2, _core.MAX_CLASSES)
    exponent = Hermitian(fuzziness=fuzziness).fuzziness
    return angle_clusters.validity(
        points.scaled, points.weights, points.bins, most, exponent, _rng(seed), count
    )


def watson_em(
    spectrogram: ArrayLike,
    n_classes: int,
    *,
    iterations: int = 100,
    prior: float = 600.0,
    start: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> WatsonMixture:
    """Ito's permutation-free clustering of the normalised observation vectors.

    Parameters
    ----------
    spectrogram
        With 2 to 32 channels. Passing it through `whiten` first separates much better.
    prior
        The Dirichlet prior's phi for 513 bins; ``phi - 1`` is scaled with their number.
    start
        Posteriors (bin, frame, class) to start from. By default they are random in time and the
        same in every bin.
    """
    x, peaks = _spectrogram(spectrogram, fewest_channels=2)
    bins = len(peaks)
    options, count = Watson(iterations=iterations, prior=prior), _threads(threads)
    classes = whole_number("n_classes", n_classes, 1, _core.MAX_CLASSES)
    z = directions.basis(x, classes, count, whiten=False).apply(x, count, unit=True)
    if start is None:
        first = watson.random_posteriors(z, classes, _rng(seed))
    else:
        first = to_tiles(_weights("start", start, (bins, x.shape[1], classes)))
    sharing = watson.Sharing.whole(z, bins, options.prior)
    mixture = watson.fit_jointly(z, first, sharing, options.iterations, count)
    orientations, concentrations = _core.watson_parameters(mixture.scatter, count)
    return WatsonMixture(
        from_tiles(mixture.posteriors(z, 0, count), bins),
        mixture.weights[0].T,
        complex_from_tiles(orientations, bins),
        from_tiles(concentrations, bins)[..., 0],
    )


def align_permutations(
    masks: ArrayLike,
    sample_rate: int,
    options: Hermitian | None = None,
    *,
    threads: int | None = None,
) -> NDArray[np.int32]:
    """The order (bin, class) that `permute` needs to align the bins.

    By default this is Reju's sweep (26, 27) followed by our realignment, which matches each bin
    with the sum of those around it. ``Hermitian(realign=False)`` gives the paper's sweep alone.

    The bins span 0 Hz to half of `sample_rate`. Of `options`, ``start_hz``, ``group_bins``,
    ``group_overlap`` and ``realign`` apply.
    """
    values = _masks("masks", masks)
    if not isinstance(options, Hermitian | None):
        raise InputError(f"options must be an unbabble.Hermitian, not {describe(options)}")
    bin_hz = whole_number("sample_rate", sample_rate, 1) / 2 / max(len(values) - 1, 1)
    return permutation.align(
        to_tiles(values), len(values), bin_hz, options or Hermitian(), _threads(threads)
    )


def match_permutations(
    masks: ArrayLike, targets: ArrayLike, *, threads: int | None = None
) -> NDArray[np.int32]:
    """The order (bin, class) in which masks correlate best with `targets`.

    Given the power ratios of the separated and of the true sources, this is Reju's oracle (32).
    """
    values, wanted = _masks("masks", masks), _masks("targets", targets)
    if wanted.shape != values.shape:
        raise InputError(f"targets must have shape {values.shape}, not {wanted.shape}")
    return _core.match_orders(to_tiles(values), to_tiles(wanted), len(values), _threads(threads))


def permute(masks: ArrayLike, order: ArrayLike) -> Floats:
    """The masks with ``result[f, :, j] = masks[f, :, order[f, j]]``."""
    values = _array("masks", masks, "bin, frame, class")
    slots = _array("order", order, "bin, class")
    bins, _, classes = values.shape
    if slots.shape != (bins, classes) or (np.sort(slots) != np.arange(classes)).any():
        raise InputError(f"order must hold a permutation of {classes} classes for {bins} bins")
    return np.take_along_axis(values, slots.astype(np.intp)[:, None], axis=2)


class _Points:
    """Values to cluster, scaled to run from 0 to 1 in each bin so that tolerances suit any unit."""

    def __init__(self, angles: ArrayLike, weights: ArrayLike | None) -> None:
        values = _array("angles", angles, "bin, frame")
        self.bins, self.values = len(values), to_tiles(values[..., None])
        self.low = self.values.min(axis=1, keepdims=True)
        self.span = np.maximum(self.values.max(axis=1, keepdims=True) - self.low, 1 / _LARGEST)
        self.scaled = (self.values - self.low) / self.span
        self.weights = None
        if weights is not None:
            self.weights = to_tiles(_weights("weights", weights, values.shape)[..., None])

    def unscaled(self, centroids: Tiles) -> Tiles:
        return np.asarray(self.low + self.span * centroids)

    def clustering(self, centroids: Tiles, masks: Tiles) -> Clustering:
        return Clustering(from_tiles(centroids, self.bins)[..., 0], from_tiles(masks, self.bins))


def _array(name: str, value: ArrayLike, axes: str | None, dtype: type = np.float32) -> NDArray[Any]:
    """A finite array of this type that is not empty, with these axes if they are given."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} must be an array, not {describe(value)}") from None
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        kind = "real" if dtype is np.float32 else "complex"
        raise InputError(f"{name} must hold {kind} numbers, not {array.dtype}")
    if not array.size or (axes and array.ndim != len(axes.split(","))):
        raise InputError(f"{name} must be a non-empty array ({axes or '...'}), not {array.shape}")
    if not float(np.abs(array).max()) <= _LARGEST:
        raise InputError(f"{name} holds NaN, infinity or a magnitude over {_LARGEST:g}")
    return array.astype(dtype, copy=False)


def _levelled(values: NDArray[Any]) -> NDArray[Any]:
    """Each bin with 1 as its largest magnitude, so that squares stay within single precision."""
    return np.asarray(values * (1 / _peaks(values)))


def _peaks(values: NDArray[Any]) -> NDArray[Any]:
    peak = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return np.asarray(np.maximum(peak, 1 / _LARGEST))


def _spectrogram(value: ArrayLike, fewest_channels: int = 1) -> tuple[Tiles, Floats]:
    """With a peak of 1 in each bin, and those peaks (bin, 1, 1)."""
    x = _array("spectrogram", value, "bin, frame, channel", np.complex64)
    name = "the number of channels in spectrogram (bin, frame, channel)"
    whole_number(name, x.shape[2], fewest_channels, _MAX_CHANNELS)
    tiles, peaks = to_tiles(x), _peaks(x)
    return np.multiply(tiles, to_tiles(1 / peaks), out=tiles), peaks


def _masks(name: str, value: ArrayLike) -> Floats:
    masks = _array(name, value, "bin, frame, class")
    axis = f"the number of classes in {name} (bin, frame, class)"
    whole_number(axis, masks.shape[2], 1, _core.MAX_CLASSES)
    return _levelled(masks)


def _weights(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    weights = _array(name, value, None)
    if weights.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {weights.shape}")
    if weights.min() < 0:
        raise InputError(f"{name} must not be negative, but holds {weights.min():g}")
    return _levelled(weights)


def _transform(frame_length: int, overlap: int) -> Stft:
    length, parts = (
        whole_number("frame_length", frame_length, 2, 1 << 22),
        whole_number("overlap", overlap, 2),
    )
    if length % 2 or length % parts:
        raise InputError(
            f"the frame length must be even and a multiple of overlap ({parts}), not {length}"
        )
    return Stft(1, length // parts, parts)


def _classes(value: int) -> int:
    return whole_number("n_clusters", value, 1, _core.MAX_CLASSES)


def _rng(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))


def _threads(value: int | None) -> int:
    return available_threads() if value is None else whole_number("threads", value, 1, 1024)
