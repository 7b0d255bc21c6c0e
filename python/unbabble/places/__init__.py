"""Finding the places that make sound: start with too many classes, and remove the spare ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles
from unbabble.models.classifier import Classifier
from unbabble.places.brief import Brief
from unbabble.places.candidates import Candidates, Spectrogram, onset_spectrogram
from unbabble.places.features import Named, describe

RULE = Path(__file__).with_name("rule.json")  # from bench/fit_counting.py
FIRST_CLASSES = 12
_SPARE = 0.5  # a class goes above this probability; the fit weighs what a lost source costs
_CROWD, _SPARE_IN_A_CROWD = 4, 0.58  # among this many, each is half hidden and seems more spare
_SURE = 0.85  # classes that are spare with this probability may go together
_OLD_SHARE = 0.3

Judge = Callable[[Named, Tiles], Floats]
"""From features and posteriors to the probability that each class is spare."""


@dataclass(frozen=True)
class Places:
    count: int
    confidence: float
    stft: Stft
    weights: Floats
    """(band, place, frame): each place's share of the bands of `Bands.spreading`."""
    brief: Brief | None = None
    """Further places that are heard for a moment only, if any were sought and found."""

    def with_brief(self, brief: Brief) -> "Places":
        """With those counted, and weighted after the others."""
        new = brief.weights()
        weights = np.hstack([self.weights * (1 - new.sum(1, keepdims=True)), new])
        return Places(weights.shape[1], self.confidence, self.stft, weights)

    def weights_at(self, stft: Stft, frames: int) -> Floats:
        """`weights` in the frames of a transform with longer ones."""
        centres = np.arange(frames) * stft.hop / self.stft.hop
        near = np.rint(centres + np.arange(-1, 2)[:, None]).astype(np.intp)
        return np.asarray(np.take(self.weights, near, axis=2, mode="clip").mean(2))


def find_places(
    heard: Spectrogram,
    wanted: int | None,
    most: int,
    surplus: int,
    threads: int,
    *,
    brief: bool = False,
    generous: bool = False,
) -> Places:
    """Count the places in an `onset_spectrogram`, unless a number is ``wanted``, and time them.

    A place is a source of sound, speech or not. Someone who walks may have several. The search
    for a given number starts with ``surplus`` more classes. A ``generous`` one keeps the doubtful
    places of a crowd. ``brief`` places are sought on request.
    """
    rule = Classifier.read(RULE)
    least, most = (0, most) if wanted is None else (wanted, wanted)
    classes = max(FIRST_CLASSES, most + 4) if wanted is None else wanted + surplus
    candidates = Candidates.propose(heard, classes, threads)
    thresholds = _SPARE, _SPARE_IN_A_CROWD if generous else _SPARE
    confidence = prune(candidates, lambda features, _: rule(features), least, most, thresholds)
    weights, moments = candidates.mixture.weights, None
    if len(candidates):
        candidates.refit(2)
        weights = candidates.of_all_points()[0].weights
        moments = Brief.beside(candidates, rule) if brief else None
    sure = confidence if wanted is None else 1.0
    return Places(len(candidates), sure, candidates.stft, weights, moments)


def retraced(places: Places, audio: Floats, tracks: Floats, threads: int) -> Places:
    """With weights from the direct paths of these rough tracks, the last of which is the residual.

    Whole bands of two places are often swapped, which costs the mixture no likelihood. One pure
    delay for each ties its bands together. Some of the old weights stay, as it can mislead too.
    """
    rate = places.stft.sample_rate
    found = Candidates.alike(onset_spectrogram(audio, rate, threads), places.count, threads)
    shares = _core.power_shares(onset_spectrogram(tracks, rate, threads).x, threads)[:, :, :-1]
    found.mixture.scatter = found.direct_paths(np.square(shares))
    found.mixture.weights[:] = shares.mean((0, 3)).T + 0.1
    found.refit(2, learn_shapes=False)
    weights = found.of_all_points()[0].weights
    return replace(places, weights=weights + _OLD_SHARE * (places.weights - weights))


def prune(
    candidates: Candidates, judge: Judge, least: int, most: int, thresholds: tuple[float, float]
) -> float:
    """Remove spare classes, leaving ``least`` to ``most``. The second threshold is for a crowd.

    Returns the probability that the last removal and the decision to stop were both right.
    """
    confidence, iterations = 1.0, 3
    while len(candidates) > least:
        posteriors = candidates.refit(iterations)
        features, nearest = describe(candidates, candidates.evidence(posteriors))
        spare = judge(features, posteriors)
        likeliest = float(spare.max())
        if likeliest < thresholds[len(candidates) >= _CROWD] and len(candidates) <= most:
            return confidence * (1 - likeliest)
        confidence, iterations = likeliest, 2
        going = _removable(spare, nearest)[: len(candidates) - least]
        candidates.keep(np.delete(np.arange(len(candidates)), going))
    return confidence


def _removable(spare: Floats, nearest: NDArray[np.intp]) -> list[int]:
    """The likeliest spare class, and up to half of all if they are not each other's stand-ins."""
    first, *others = np.argsort(-spare, kind="stable")[: max(len(spare) // 2, 1)].tolist()
    going = [first]
    for k in others:
        if spare[k] > _SURE and nearest[k] not in going and k not in nearest[going]:
            going.append(k)
    return going
