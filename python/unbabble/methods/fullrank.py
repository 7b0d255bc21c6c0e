"""The default method: the angular Gaussian mixture, refined on short and long frames in turn.

Short frames resolve the talkers in time, which makes a start easy to find. Long frames hold more
of the room's response, which makes the spatial model more exact. Each stage starts from the
tracks of the one before.
"""

from dataclasses import dataclass

import numpy as np

from unbabble import _core
from unbabble.counting import Talkers
from unbabble.gaussians import Gaussians, most_dimensions
from unbabble.guide import Guide
from unbabble.methods import Cacgmm, FullRank, cacgmm
from unbabble.model import Explanation, Task
from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles
from unbabble.whitening import Whitening

_MIXTURE = Cacgmm(frame_seconds=0.16, overlap=3, iterations=20)
_BLOCK_ITERATIONS = 6


@dataclass(frozen=True)
class FullRankModel:
    stft: Stft
    n_sources: int
    confidence: float
    classes: cacgmm.Classes
    noise: Tiles
    """(tile, 1, 1): the power of the noise class."""
    seed: int

    def explain(self, audio: Floats, guide: Guide | None, threads: int) -> Explanation:
        """Fit only the sources' powers: a block may hold too little of a talker for the rest."""
        stft, space = self.stft, self.classes.space
        x = stft.forward(audio, threads)
        masks = self.classes.masks(x, guide, threads)
        model = Gaussians.start(stft, space, space.apply(x, threads), masks, threads)
        model.covariance[:] = self.classes.scatter
        model.power[:, :, -1:] = self.noise
        allowed = _allowed(guide, model)
        model.fit(_BLOCK_ITERATIONS, self.seed, threads, allowed=allowed, learn_covariance=False)
        return Explanation(x, model)

    def steering(self) -> Complexes:
        return self.classes.steering()


def fit(
    audio: Floats, task: Task, options: FullRank, talkers: Talkers | None
) -> tuple[FullRankModel, Explanation]:
    threads, rate, length = task.threads, task.sample_rate, audio.shape[1]
    mixture, found = cacgmm.fit(audio, task, _MIXTURE, talkers)
    sources = mixture.n_sources

    def refine(stft: Stft, x: Tiles, masks: Tiles, space: Whitening, iterations: int) -> Gaussians:
        model = Gaussians.start(stft, space, space.apply(x, threads), masks, threads)
        return model.fit(iterations, task.seed, threads, allowed=_allowed(task.guide, model))

    def tracks_of(model: Gaussians) -> Floats:
        return model.stft.inverse(model.wiener(sources + 1, 1, threads), length, threads)

    def restart(tracks: Floats, stft: Stft, iterations: int) -> tuple[Tiles, Gaussians]:
        masks = _core.power_shares(stft.forward(tracks, threads), threads)
        x = stft.forward(audio, threads)
        space = Whitening.fit(x, threads, most_dimensions(sources))
        return x, refine(stft, x, masks, space, iterations)

    assert isinstance(found.division, np.ndarray)
    half = -(-options.iterations // 2)
    tracks = tracks_of(refine(mixture.stft, found.x, found.division, mixture.classes.space, half))
    del found
    dimensions = min(len(audio), most_dimensions(sources))
    last = options.frame_seconds or frame_seconds(tracks[:-1], rate, dimensions, threads)
    middle = (last * _MIXTURE.frame_seconds) ** 0.5
    for seconds, overlap in ((middle, 3), (last, 2), (middle, 3)):
        tracks = tracks_of(restart(tracks, Stft.lasting(seconds, rate, overlap), half)[1])
    overlap = 6 if length < 20 * rate else 4  # a short recording needs all the frames it can give
    x, model = restart(tracks, Stft.lasting(last, rate, overlap), options.iterations)

    classes = cacgmm.Classes(model.stft, model.space, model.covariance)
    noise = model.power[:, :1, -1:].copy()
    fitted = FullRankModel(model.stft, sources, mixture.confidence, classes, noise, task.seed)
    return fitted, Explanation(x, model)


def frame_seconds(tracks: Floats, sample_rate: int, dimensions: int, threads: int) -> float:
    """Longer frames the slower the room's sound dies away, while enough of them remain.

    The decay is the upper quartile of the tracks' fall in level over the 96 ms after loud moments,
    in bands of 500 Hz: about 21 dB at a reverberation time of 0.2 s, and 12 dB at 0.5 s.
    """
    stft = Stft.lasting(0.032, sample_rate, overlap=2)
    bands = stft.forward(tracks[:, : 15 * sample_rate], threads, 3500)[1:]
    bands = bands.reshape(*bands.shape[:2], len(tracks), -1)
    levels = 10 * np.log10(np.vecdot(bands, bands).swapaxes(1, 2) + 1e-12)
    loud = levels[..., :-6] >= _quantile(levels[..., :-6], 0.8)
    falls = (levels[..., :-6] - levels[..., 6:])[loud & (levels[..., :-6] > -100)]
    decay = max(float(_quantile(falls, 0.75)[0]), 1) if len(falls) else 20
    seconds = 0.42 * (16 / decay) ** 1.3 * (3 / dimensions) ** 0.3
    return float(max(min(seconds, 0.64, tracks.shape[1] / sample_rate / 8), _MIXTURE.frame_seconds))


def _quantile(values: Floats, fraction: float) -> Floats:
    rank = int(fraction * values.shape[-1])
    return np.sort(values)[..., rank : rank + 1]


def _allowed(guide: Guide | None, model: Gaussians) -> Floats | None:
    return None if guide is None else guide.allowed(model.stft, model.y.shape[1])
