"""The quick half of a stream: a spatial model of its people, which filters each moment."""

from dataclasses import dataclass

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, Tiles
from unbabble.dsp.whitening import Whitening
from unbabble.live.excerpts import Excerpt
from unbabble.methods.protocol import Task
from unbabble.models.angular_gaussian import AngularGaussians
from unbabble.models.local_gaussian import LocalGaussian, most_dimensions
from unbabble.pipeline.talk import among

_FRAME_SECONDS = 0.256
_FIT_ITERATIONS, _ITERATIONS, _WARM_UP = 2, 2, 3
_FOCUS_HZ = 2000
_MOST_DIMENSIONS = 6
_TOP_HZ = 4000  # of the evidence of who sounds
# In a frame, a source with less than this part of the leader's share is faded out.
_CONTENDING = 0.55
_FADED = 0.1  # one that stays under this factor is left out
_LOUD, _RISE = 30, 2  # an onset's power, over the noise and over half a frame earlier
_FEW_ONSETS = 100  # say little, however strange they are


def fitted_frames(sample_rate: int) -> Stft:
    """As long as those that are filtered, and half as many."""
    return Stft(sample_rate, Stft.lasting(_FRAME_SECONDS, sample_rate).size // 2, 2)


@dataclass(frozen=True)
class Room:
    rows: tuple[int, ...]
    """The channels in use."""
    gains: Floats
    """(channel, 1): to the model's scale."""
    classes: AngularGaussians
    """The people, the other sounds if there are any, and the noise."""
    noise_power: Tiles
    people: Indices
    """Those of the first classes. Someone whose seat was taken has none."""
    n_people: int

    @classmethod
    def fit(
        cls, excerpt: Excerpt, n_people: int, rows: tuple[int, ...], gains: Floats, task: Task
    ) -> "Room":
        (sparse, x, masks, people), threads = excerpt, task.threads
        space = Whitening.fit(x, threads, min(most_dimensions(n_people), _MOST_DIMENSIONS))
        model = LocalGaussian.start(sparse, space, space.apply(x, threads), masks, threads)
        model.fit(_FIT_ITERATIONS, task.seed, threads, focus_hz=_FOCUS_HZ, warm_up=_WARM_UP)
        stft = Stft.lasting(_FRAME_SECONDS, task.sample_rate)
        classes = AngularGaussians(stft, space, model.covariance)
        return cls(rows, gains, classes, model.noise_power(), people, n_people)

    def filter(self, audio: Floats, task: Task) -> tuple[Floats, Floats]:
        """The people's tracks, and the share of each frame's onsets that no source explains."""
        stft, space, threads = self.classes.stft, self.classes.space, task.threads
        reference, tiles = among(self.rows, task.reference), stft.tiles_below(_TOP_HZ)
        x = stft.forward((audio * self.gains)[list(self.rows)], threads)
        y = space.apply(x, threads)
        masks = self.classes.posteriors(y, threads)

        power = np.einsum("btil,btil->btl", y[:tiles], y[:tiles]) / space.dimensions
        onsets = power > _LOUD * self.noise_power[:tiles, 0]
        onsets[:, 2:] &= power[:, 2:] > _RISE * power[:, :-2]
        strange = (masks[:tiles, :, -1] * onsets).sum(0).sum(1) / (
            onsets.sum(0).sum(1) + _FEW_ONSETS
        )

        shares = masks[:tiles].mean(0).mean(2).T[:-1] + np.float32(1e-9)
        gate = np.square(np.minimum(shares / shares.max(0) / _CONTENDING, 1)) + np.float32(1e-6)
        heard = np.flatnonzero(gate.max(1) > _FADED)
        people, classes = self.people[heard[heard < len(self.people)]], np.append(heard, -1)
        tracks = np.zeros((self.n_people, audio.shape[1]), np.float32)
        if len(people):
            masks = np.take(masks, classes, axis=2)
            masks[:, :, :-1] *= gate[heard].T[:, :, None].repeat(TILE, 2)
            scatter = np.take(self.classes.scatter, classes, axis=1)
            model = LocalGaussian.resume(stft, space, y, masks, scatter, self.noise_power)
            each = np.ascontiguousarray(gate[heard] ** (1 / _ITERATIONS))
            model.fit(
                _ITERATIONS,
                task.seed,
                threads,
                activity_mask=each,
                learn_covariance=False,
                focus_hz=_FOCUS_HZ,
                warm_up=_WARM_UP,
            )
            spectra = model.images(x, np.full((len(people), 1), reference), threads)
            tracks[people] = stft.inverse(spectra, audio.shape[1], threads)
        return tracks / self.gains[self.rows[reference]], strange
