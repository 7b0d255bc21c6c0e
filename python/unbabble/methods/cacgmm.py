"""The complex angular central Gaussian mixture, with a class for noise."""

from dataclasses import dataclass

import numpy as np

from unbabble import _core
from unbabble.counting import Talkers
from unbabble.guide import Guide
from unbabble.methods import Cacgmm
from unbabble.mixture import Bands, Mixture
from unbabble.model import Explanation, Task
from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles, complex_from_tiles, hermitian_from_tiles
from unbabble.whitening import Whitening

_BAND_WIDTH = 0.15
_PSEUDO_COUNT = 0.005
_NOISE_WEIGHT = 0.15  # at the start
_REFINEMENTS = 4
_WEIGHT_ITERATIONS = 5  # when the classes are known


@dataclass(frozen=True)
class Classes:
    """Each class's spatial covariance, in a whitened space. The last class is noise."""

    stft: Stft
    space: Whitening
    scatter: Tiles

    def masks(self, x: Tiles, guide: Guide | None, threads: int) -> Tiles:
        """The posteriors in any spectrogram."""
        z = self.space.apply(x, threads, unit=True)
        bands = Bands.spreading(self.stft, len(z), _BAND_WIDTH)
        weights = np.ones((len(bands.share), self.scatter.shape[1], z.shape[1]), np.float32)
        return Mixture(_core.fit_angular_gaussian, self.scatter, weights, bands).posteriors(
            z,
            _WEIGHT_ITERATIONS,
            threads,
            learn_shapes=False,
            pseudo_count=_PSEUDO_COUNT,
            allowed=_allowed(guide, self.stft, z.shape[1]),
        )

    def steering(self) -> Complexes:
        """(bin, source, channel): the principal direction of each source."""
        scatter = hermitian_from_tiles(self.scatter, self.stft.bins)[:, :-1]
        backward = complex_from_tiles(self.space.backward, self.stft.bins)
        return np.asarray(np.linalg.eigh(scatter)[1][..., -1] @ backward.swapaxes(1, 2))


@dataclass(frozen=True)
class CacgmmModel:
    stft: Stft
    n_sources: int
    confidence: float
    classes: Classes

    def explain(self, audio: Floats, guide: Guide | None, threads: int) -> Explanation:
        x = self.stft.forward(audio, threads)
        return Explanation(x, self.classes.masks(x, guide, threads), _REFINEMENTS)

    def steering(self) -> Complexes:
        return self.classes.steering()


def fit(
    audio: Floats, task: Task, options: Cacgmm, talkers: Talkers | None
) -> tuple[CacgmmModel, Explanation]:
    """Fit the mixture from the talkers' activities, or from the task's guide if there are none."""
    threads = task.threads
    stft = Stft.lasting(options.frame_seconds, task.sample_rate, options.overlap)
    x = stft.forward(audio, threads)
    allowed = _allowed(task.guide, stft, x.shape[1])
    bands = Bands.spreading(stft, len(x), _BAND_WIDTH)
    if talkers is not None:
        weights = _with_row(talkers.weights_at(stft, x.shape[1]), _NOISE_WEIGHT)
    else:
        assert allowed is not None
        weights = np.tile(allowed, (len(bands.share), 1, 1))
        weights[:, -1] = _NOISE_WEIGHT
    sources = weights.shape[1] - 1
    # In more dimensions, classes come to describe how a sound rings and not who made it.
    space = Whitening.fit(x, threads, max(sources + 1, 3))
    z = space.apply(x, threads, unit=True)
    mixture = Mixture.from_activity(_core.fit_angular_gaussian, z, weights, bands)
    masks = mixture.posteriors(
        z, options.iterations, threads, pseudo_count=_PSEUDO_COUNT, allowed=allowed
    )
    confidence = 1.0 if talkers is None else talkers.confidence
    model = CacgmmModel(stft, sources, confidence, Classes(stft, space, mixture.scatter))
    return model, Explanation(x, masks, _REFINEMENTS)


def _with_row(rows: Floats, value: float) -> Floats:
    return np.concatenate([rows, np.full_like(rows[..., :1, :], value)], axis=-2)


def _allowed(guide: Guide | None, stft: Stft, frames: int) -> Floats | None:
    return None if guide is None else _with_row(guide.allowed(stft, frames), 1)
