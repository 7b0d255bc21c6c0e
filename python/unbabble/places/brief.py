"""Places that are heard for a moment only, such as a listener who says one word over a talker.

Clustering does not find them, and a class that is free to fit so few frames takes the talker too.
So each is sought where the other places explain the onsets worst, and is held to a direct path.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbabble.base.arrays import Floats, around, runs
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles
from unbabble.models.classifier import Classifier
from unbabble.models.mixture import BANDS, Bands, Mixture
from unbabble.places.candidates import Candidates
from unbabble.places.features import describe

_TRIES = 2
_WORD_FRAMES = 17
_SPARE = 0.985  # one word is weak evidence, but the linking sees whether others agree with it


@dataclass(frozen=True)
class Brief:
    stft: Stft
    masks: Tiles
    """(tile, frame, place): 0 outside its moment."""
    belief: Floats
    """(place,): the probability that it is no spare one."""

    @classmethod
    def beside(cls, found: Candidates, rule: Classifier) -> Self | None:
        old, z = found.mixture, found.z
        rare = np.full((1, z.shape[1]), 0.1, np.float32)
        anywhere = Mixture.from_activity(old.kernel, z, rare, old.bands)

        def joined(weights: Floats, scatter: Tiles) -> Candidates:
            new = Mixture.from_activity(old.kernel, z, weights, old.bands)
            return replace(found, mixture=old.beside(replace(new, scatter=scatter)))

        posteriors = replace(found, mixture=old.beside(anywhere)).refit(2, learn_shapes=False)
        strange = np.square(posteriors[:, :, -1:])
        moments = _peaks(np.einsum("btil,btil->t", strange, found.strength))
        scatter = found.direct_paths(np.ascontiguousarray(strange**3 * moments.T[..., None]))
        both = joined(0.5 * moments, scatter)
        both.refit(2, learn_shapes=False)
        spare = rule(describe(both, both.evidence(both.refit(2)))[0])[-_TRIES:]
        if not len(kept := np.flatnonzero(spare < _SPARE)):
            return None
        # The class with no direction takes the talker's reverberation, which would go to these.
        both = joined(0.2 * moments[kept], np.take(scatter, kept, axis=1))
        both.mixture = both.mixture.beside(anywhere)
        masks = np.square(both.of_all_points()[1][:, :, len(found) : -1])
        return cls(found.stft, masks * moments[kept].T[..., None], 1 - spare[kept])

    def taken_from(self, tracks: Floats, threads: int) -> Floats:
        """The tracks without these places, which get new ones before the last, the residual."""
        stft, count = self.stft, len(self.belief)
        out = np.insert(tracks, [-1] * count, 0, axis=0)
        heard = around(self.masks.sum((0, 2, 3)), stft.overlap).any(1)
        for first, last in runs(np.asarray(heard)).tolist():
            span = slice(first * stft.hop, (last - 1) * stft.hop)
            x = stft.forward(tracks[:, span], threads)
            masks = self.masks[np.minimum(np.arange(len(x)), len(self.masks) - 1), first:last]
            points = x.reshape(*x.shape[:2], len(tracks), 2, -1)
            taken = points.sum(2, keepdims=True) * masks[:, :, :, None]
            points *= -masks.sum(2)[:, :, None, None]
            points = np.concatenate([points[:, :, :-1], taken, points[:, :, -1:]], axis=2)
            spectra = points.reshape(*x.shape[:2], -1, x.shape[3])
            out[:, span] += stft.inverse(spectra, out[:, span].shape[1], threads)
        return out

    def weights(self) -> Floats:
        """(band, place, frame). A band without bins follows the nearest."""
        away = abs(Bands.spreading(self.stft, len(self.masks), 1).of_tile - np.c_[:BANDS])
        own = away == away.min(1, keepdims=True)
        shares = (own / own.sum(1, keepdims=True)).astype(np.float32)
        return np.asarray(np.einsum("bi,itk->bkt", shares, np.sqrt(self.masks).mean(3)))


def _peaks(novelty: Floats) -> Floats:
    """(moment, frame): 1 for the length of a word about the greatest values."""
    frames = np.arange(len(novelty))
    smooth = np.convolve(novelty, np.hanning(_WORD_FRAMES))[_WORD_FRAMES // 2 :][frames]
    moments = np.zeros((_TRIES, len(frames)), np.float32)
    for moment in moments:
        away = np.abs(frames - smooth.argmax())
        moment[:] = away <= _WORD_FRAMES * 2 // 3
        smooth *= away > _WORD_FRAMES
    return moments
