"""More classes than there are talkers, fitted to the points where sounds begin."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Complexes, Floats
from unbabble.dsp.delays import peak_delays, steered_scatter, transfer_functions
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, complex_from_tiles, from_tiles
from unbabble.dsp.whitening import Whitening
from unbabble.models.mixture import Bands, Mixture

_FRAME_SECONDS = 0.048
_TOP_HZ = 5000
DIMENSIONS = 4  # more cost time and count no better
_BAND_WIDTH = 0.5
_PSEUDO_COUNT = 0.0005
_SEED_FRAMES = 192
_DIFFUSE = 0.4  # added to the diagonal of a direct path's scatter
_RESTARTS = 2
_FORGETTING = 0.1


class Spectrogram(NamedTuple):
    stft: Stft
    x: Tiles


def onset_spectrogram(audio: Floats, sample_rate: float, threads: int) -> Spectrogram:
    """Frames short enough to catch a sound before its echoes, in the band where speech is."""
    stft = Stft.lasting(_FRAME_SECONDS, sample_rate, overlap=2)
    return Spectrogram(stft, stft.forward(audio, threads, min(_TOP_HZ, 0.49 * sample_rate)))


@dataclass(frozen=True)
class Evidence:
    """Each class's onsets, summed over frames."""

    mass: Floats
    """(bin, class)"""
    phases: Complexes
    """(bin, class, channel): phases relative to channel 0, as unit vectors."""
    extras: Floats
    """(bin, class, 4): strength, loudness, posterior, and the likelihood lost without the class."""
    delays: Floats
    """(class, channel): the pure delays that fit `phases` best, in seconds."""
    direct: Complexes
    """(bin, class, channel): their transfer functions."""


@dataclass
class Candidates:
    stft: Stft
    space: Whitening
    x: Tiles
    z: Tiles
    """Whitened unit vectors at onsets, and zeros elsewhere."""
    strength: Tiles
    loudness: Tiles
    mixture: Mixture
    threads: int

    @classmethod
    def alike(cls, heard: Spectrogram, classes: int, threads: int) -> Self:
        """The onsets, with classes that do not differ yet."""
        stft, x = heard
        space = Whitening.fit(x, threads, DIMENSIONS)
        z = space.apply(x, threads, unit=True)
        strength, loudness = _core.find_onsets(x, z, threads)
        bands = Bands.spreading(stft, len(z), _BAND_WIDTH)
        even = np.ones((classes, z.shape[1]), np.float32)
        mixture = Mixture.from_activity(_core.fit_angular_gaussian, z, even, bands)
        return cls(stft, space, x, z, strength, loudness, mixture, threads)

    @classmethod
    def propose(cls, heard: Spectrogram, classes: int, threads: int) -> Self:
        """Cluster frames by direction, then restart each class from its direct path.

        A cluster of frames tends to hold one talker's vowels and another's sibilants. A pure delay
        ties the bands of one talker together. Each class keeps its activity through the restart,
        which lets talkers in the same direction part again.
        """
        self = cls.alike(heard, classes, threads)
        z, strength, mixture = self.z, self.strength, self.mixture
        richest = np.argsort(-np.einsum("btil->t", strength), kind="stable")
        frames = np.sort(richest[: max(_SEED_FRAMES, len(richest) // 5)])
        seeds, saliency = np.take(z, frames, axis=1), np.take(strength, frames, axis=1)
        members = _cluster(_core.frame_similarity(seeds, saliency, threads), frames, classes)
        shares = np.ascontiguousarray(
            saliency * (members.T[..., None] + np.float32(0.01)), np.float32
        )
        mixture.scatter = _core.covariances(seeds, shares, threads)

        posteriors = self.refit(3)
        for _ in range(_RESTARTS):
            mixture.scatter = self.direct_paths(posteriors)
            mixture.weights += _FORGETTING
            posteriors = self.refit(2, learn_shapes=False)
        return self

    def __len__(self) -> int:
        return int(self.mixture.scatter.shape[1])

    def refit(self, iterations: int, *, learn_shapes: bool = True) -> Tiles:
        """Run EM and return the posteriors."""
        return self.mixture.posteriors(
            self.z,
            iterations,
            self.threads,
            pseudo_count=_PSEUDO_COUNT,
            saliency=self.strength,
            learn_shapes=learn_shapes,
        )

    def direct_paths(self, posteriors: Tiles) -> Tiles:
        """For each of these classes, the scatter of a pure delay in a diffuse field."""
        return steered_scatter(self.evidence(posteriors).direct, self.space, _DIFFUSE, self.threads)

    def of_all_points(self) -> tuple[Mixture, Tiles]:
        """The mixture's weights refitted to every point and not just onsets, and its posteriors."""
        old, z = self.mixture, self.space.apply(self.x, self.threads, unit=True)
        bands = Bands.spreading(self.stft, len(z), 0.2)
        mixture = Mixture(old.kernel, old.scatter, old.weights + np.float32(0.1), bands)
        return mixture, mixture.posteriors(
            z, 4, self.threads, pseudo_count=0.01, learn_shapes=False
        )

    def keep(self, classes: NDArray[np.intp]) -> None:
        self.mixture.scatter = np.take(self.mixture.scatter, classes, axis=1)
        self.mixture.weights = np.take(self.mixture.weights, classes, axis=1) + np.float32(0.01)

    def evidence(self, posteriors: Tiles) -> Evidence:
        sums = _core.class_evidence(self.x, self.strength, self.loudness, posteriors, self.threads)
        phases = complex_from_tiles(sums[:, :, :-4])
        mass = phases[:, :, 0].real + np.float32(1e-3)
        delays = peak_delays(phases / np.sqrt(mass)[:, :, None], self.stft)
        direct = transfer_functions(delays, self.stft, len(mass))
        return Evidence(mass, phases, from_tiles(sums[:, :, -4:]), delays, direct)


def _cluster(similarity: Floats, frames: NDArray[np.intp], classes: int) -> NDArray[np.bool_]:
    """(class, frame): kernel k-means, from seeds that are typical and unlike each other."""
    scale = 1 / np.sqrt(np.abs(np.diag(similarity)) + 1e-9)
    links = similarity * scale * scale[:, None]
    links[np.abs(frames[:, None] - frames) < 2] = 0  # these share samples, whoever speaks
    # Frames of one talker are like the same other frames, even if they share no bins themselves.
    alike = np.vecdot(links[:, None], links)  # not BLAS, whose idle threads would spin on our cores
    support = np.sqrt(np.diag(alike)) + 1e-6
    alike /= support * support[:, None]

    seeds, novelty = [], np.ones(len(frames), np.float32)
    for _ in range(classes):
        seeds.append(np.argmax(support * novelty))
        novelty = np.minimum(novelty, 1 - np.maximum(alike[seeds[-1]], 0))
    closeness = alike[seeds]
    for _ in range(5):
        members = (closeness.argmax(0) == np.arange(classes)[:, None]) * support
        closeness = np.vecdot(members[:, None], alike)
        closeness /= np.sqrt(np.abs((closeness * members).sum(1, keepdims=True)) + 1e-9)
    return np.asarray(closeness.argmax(0) == np.arange(classes)[:, None])
