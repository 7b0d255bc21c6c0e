"""What a model makes of a block of audio, in the forms that the filters need."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unbabble.base.arrays import Indices
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, n_channels, n_frames, spectrograms, tile_count
from unbabble.dsp.whitening import Whitening
from unbabble.models.local_gaussian import LocalGaussian, most_dimensions
from unbabble.models.refiner import SEPARATING

_REFINED_HZ = 1350  # a little above the refiner's band


class Estimate(Protocol):
    """The sources are the first classes. Any others go to the residual."""

    @property
    def stft(self) -> Stft: ...

    @property
    def x(self) -> Tiles:
        """The block's spectrogram."""

    @property
    def posteriors(self) -> Tiles | None:
        """The masks, if the model gave them itself."""

    def masks(self, microphone: int, threads: int) -> Tiles:
        """Each class's share of each point."""

    def images(self, microphones: Indices, threads: int) -> Tiles:
        """Spectrograms of the first classes, each at its row of ``microphones`` (class, image)."""


@dataclass(frozen=True)
class GaussianEstimate:
    x: Tiles
    model: LocalGaussian
    posteriors: None = None

    @property
    def stft(self) -> Stft:
        return self.model.stft

    def masks(self, microphone: int, threads: int) -> Tiles:
        return self.model.masks(microphone, threads)

    def images(self, microphones: Indices, threads: int) -> Tiles:
        """By the Wiener filter, and then the refiner, which works at a low rate."""
        images = self.model.images(self.x, microphones, threads)
        count, low = len(microphones), self.stft.thinned(_REFINED_HZ)
        lower = self.model.lowest(tiles := tile_count(low.bins))
        length = (n_frames(self.x) - 1) * low.hop
        columns = spectrograms(images[:tiles])
        for microphone in np.unique(microphones).tolist():
            wanted = np.flatnonzero(microphones == microphone)
            sources = wanted // microphones.shape[1]
            everyone = np.full((count, 1), microphone)
            spectra = (
                images[:tiles]
                if np.array_equal(microphones, everyone)
                else lower.images(self.x[:tiles], everyone, threads),
                spectrograms(self.x[:tiles])[microphone].copy(),
                lower.doubts(count, microphone, threads),
            )
            tracks, mixture, doubts = (low.inverse(part, length, threads) for part in spectra)
            more = SEPARATING.corrections(tracks, mixture, doubts, low.sample_rate, threads)
            columns[wanted] += spectrograms(low.forward(more[sources], threads))
        return images


@dataclass(frozen=True)
class MaskEstimate:
    stft: Stft
    x: Tiles
    posteriors: Tiles
    n_sources: int
    space: Whitening | None
    """The model's whitening, if it has one."""
    seed: int
    refinements: int = 6
    """Iterations of the local Gaussian model that turn the masks into covariances."""

    def masks(self, microphone: int, threads: int) -> Tiles:
        return self.posteriors

    def images(self, microphones: Indices, threads: int) -> Tiles:
        """By the Wiener filter of a model in which all the other classes become the noise."""
        masks, sources = self.posteriors, self.n_sources
        if masks.shape[2] != sources + 1:
            rest = masks[:, :, sources:].sum(2, keepdims=True)
            masks = np.concatenate([masks[:, :, :sources], rest], axis=2)
        model = LocalGaussian.start(self.stft, *self._whitened(threads), masks, threads)
        return model.fit(self.refinements, self.seed, threads).images(self.x, microphones, threads)

    def _whitened(self, threads: int) -> tuple[Whitening, Tiles]:
        """The model's own, unless it has too few dimensions, as suits clustering."""
        space, wanted = self.space, min(n_channels(self.x), most_dimensions(self.n_sources))
        if space is None or space.dimensions < wanted:
            space = Whitening.fit(self.x, threads, wanted)
        return space, space.apply(self.x, threads)
