"""More classes than there are talkers, fitted to the points where sounds begin."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.mixture import Bands, Mixture
from unbabble.stft import Stft
from unbabble.tiles import Complexes, Floats, Tiles, complex_from_tiles, from_tiles, to_tiles
from unbabble.whitening import Whitening

_FRAME_SECONDS = 0.048
_TOP_HZ = 5000
DIMENSIONS = 4  # more cost time and count no better
_BAND_WIDTH = 0.5
_PSEUDO_COUNT = 0.002
_SEED_FRAMES = 192
_OVERSAMPLING = 4  # of the cross-correlations
_DIFFUSE = 0.3  # the part of a steered class that is not its direct path


def onset_spectrogram(audio: Floats, sample_rate: int, threads: int) -> tuple[Stft, Tiles]:
    """Frames short enough to catch a sound before its echoes, in the band where speech is."""
    stft = Stft.lasting(_FRAME_SECONDS, sample_rate, overlap=2)
    return stft, stft.forward(audio, threads, min(_TOP_HZ, 0.49 * sample_rate))


@dataclass(frozen=True)
class Evidence:
    """Each class's onsets, summed over frames. All arrays start with (bin, class)."""

    mass: Floats
    phases: Complexes
    """(bin, class, channel): phases relative to channel 0, as unit vectors."""
    extras: Floats
    """(bin, class, 4): strength, loudness, posterior, and the likelihood lost without the class."""
    direct: Complexes
    """(bin, class, channel): the pure delays that fit `phases` best."""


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
    def propose(cls, audio: Floats, sample_rate: int, classes: int, threads: int) -> Self:
        """Cluster frames by direction, then restart each class from its direct path.

        A cluster of frames tends to hold one talker's vowels and another's sibilants. A pure delay
        ties the bands of one talker together.
        """
        stft, x = onset_spectrogram(audio, sample_rate, threads)
        space = Whitening.fit(x, threads, DIMENSIONS)
        z = space.apply(x, threads, unit=True)
        strength, loudness = _core.find_onsets(x, z, threads)

        richest = np.argsort(-np.einsum("btil->t", strength), kind="stable")
        frames = np.sort(richest[: max(_SEED_FRAMES, len(richest) // 5)])
        seeds = np.take(z, frames, axis=1)
        similarity = _core.frame_similarity(seeds, np.take(strength, frames, axis=1), threads)
        activity = _cluster(similarity, frames, classes) + np.float32(0.02)
        bands = Bands.spreading(stft, len(z), _BAND_WIDTH)
        mixture = Mixture.from_activity(_core.fit_angular_gaussian, seeds, activity, bands)
        mixture.fit(seeds, 2, threads, pseudo_count=_PSEUDO_COUNT)
        mixture.weights = np.ones((len(bands.share), classes, z.shape[1]), np.float32)

        self = cls(stft, space, x, z, strength, loudness, mixture, threads)
        self.steer(self.evidence(self.refit(3)).direct)
        return self

    def __len__(self) -> int:
        return self.mixture.scatter.shape[1]

    def refit(self, iterations: int) -> Tiles:
        """Run EM and return the posteriors."""
        return self.mixture.posteriors(
            self.z, iterations, self.threads, pseudo_count=_PSEUDO_COUNT, emphasis=self.strength
        )

    def steer(self, direct: Complexes) -> None:
        """Pull each class towards these transfer functions, and refit its activity."""
        mixture = self.mixture
        paths = self.space.apply(to_tiles(direct), self.threads, unit=True)
        tiles, classes, parts, _ = paths.shape
        one_each = np.broadcast_to(np.eye(classes)[..., None], (tiles, classes, classes, 16))
        outer = _core.covariances(paths, one_each.astype(np.float32, order="C"), self.threads)
        mixture.scatter *= _DIFFUSE / (parts // 2)
        mixture.scatter += outer
        mixture.scatter[:, :, :: parts // 2 + 1] += 0.1 / (parts // 2)
        mixture.weights[:] = 1
        mixture.fit(
            self.z,
            3,
            self.threads,
            pseudo_count=_PSEUDO_COUNT,
            emphasis=self.strength,
            learn_shapes=False,
        )

    def keep(self, classes: NDArray[np.intp]) -> None:
        self.mixture.scatter = np.take(self.mixture.scatter, classes, axis=1)
        self.mixture.weights = np.take(self.mixture.weights, classes, axis=1) + np.float32(0.01)

    def evidence(self, posteriors: Tiles) -> Evidence:
        sums = _core.class_evidence(self.x, self.strength, self.loudness, posteriors, self.threads)
        phases = complex_from_tiles(sums[:, :, :-4])
        mass = phases[:, :, 0].real + np.float32(1e-3)
        size = 1 << (2 * _OVERSAMPLING * len(mass) - 1).bit_length()
        weighted = (phases[:, :, 1:] / np.sqrt(mass)[:, :, None]).transpose(1, 2, 0)
        delays = np.fft.irfft(weighted, size, norm="ortho").argmax(2)
        roots = np.exp(np.arange(size, dtype=np.float32) * np.complex64(-2j * np.pi / size))
        direct = np.ones_like(phases)
        direct[:, :, 1:] = roots[np.arange(len(mass))[:, None, None] * delays & (size - 1)]
        return Evidence(mass, phases, from_tiles(sums[:, :, -4:]), direct)


def _cluster(similarity: Floats, frames: NDArray[np.intp], classes: int) -> NDArray[np.bool_]:
    """(class, frame): kernel k-means, from seeds that are typical and unlike each other."""
    scale = 1 / np.sqrt(np.abs(np.diag(similarity)) + 1e-9)
    links = similarity * scale * scale[:, None]
    links[np.abs(frames[:, None] - frames) < 2] = 0  # these share samples, whoever speaks
    # Frames of one talker are like the same other frames, even if they share no bins themselves.
    alike = links @ links
    support = np.sqrt(np.diag(alike)) + 1e-6
    alike /= support * support[:, None]

    seeds, novelty = [], np.ones(len(frames), np.float32)
    for _ in range(classes):
        seeds.append(np.argmax(support * novelty))
        novelty = np.minimum(novelty, 1 - np.maximum(alike[seeds[-1]], 0))
    closeness = alike[seeds]
    for _ in range(5):
        members = (closeness.argmax(0) == np.arange(classes)[:, None]) * support
        closeness = members @ alike
        closeness /= np.sqrt(np.abs((closeness * members).sum(1, keepdims=True)) + 1e-9)
    return np.asarray(closeness.argmax(0) == np.arange(classes)[:, None])
