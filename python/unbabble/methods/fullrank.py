"""The default method: the angular Gaussian mixture, refined on ever longer frames.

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

TUNE = dict(first=0.128, cit=10, it0=6, stages=[(0.256, 12), (0.384, 12)], block=6, dims=lambda n: max(n + 1, 4))
TRACE = []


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
        model.fit(TUNE["block"], self.seed, threads, allowed=allowed, learn_covariance=False)
        return Explanation(x, model)

    def steering(self) -> Complexes:
        return self.classes.steering()


def fit(
    audio: Floats, task: Task, options: FullRank, talkers: Talkers | None
) -> tuple[FullRankModel, Explanation]:
    threads, seed = task.threads, task.seed
    mixture, found = cacgmm.fit(audio, task, Cacgmm(TUNE["first"], TUNE["cit"]), talkers)
    assert isinstance(found.division, np.ndarray)
    x, sources = found.x, mixture.n_sources
    space = Whitening.fit(x, threads, TUNE.get("dims", most_dimensions)(sources))
    model = Gaussians.start(mixture.stft, space, space.apply(x, threads), found.division, threads)
    model.fit(TUNE["it0"], seed, threads, allowed=_allowed(task.guide, model))

    for seconds, iterations, *ov in TUNE["stages"]:
        tracks = model.stft.inverse(model.wiener(sources + 1, 1, threads), audio.shape[1], threads)
        TRACE.append(tracks[:-1])
        stft = Stft.lasting(seconds, task.sample_rate, *ov)
        masks = _core.power_shares(stft.forward(tracks, threads), threads)
        x = stft.forward(audio, threads)
        space = Whitening.fit(x, threads, TUNE.get("dims2", most_dimensions)(sources))
        model = Gaussians.start(stft, space, space.apply(x, threads), masks, threads)
        model.fit(iterations, seed, threads, allowed=_allowed(task.guide, model))

    classes = cacgmm.Classes(model.stft, space, model.covariance)
    noise = model.power[:, :1, -1:].copy()
    fitted = FullRankModel(model.stft, sources, mixture.confidence, classes, noise, seed)
    return fitted, Explanation(x, model)


def _allowed(guide: Guide | None, model: Gaussians) -> Floats | None:
    return None if guide is None else guide.allowed(model.stft, model.y.shape[1])
