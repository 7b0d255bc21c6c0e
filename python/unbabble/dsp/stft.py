"""The short-time Fourier transform, to and from the core's tiles."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.base.threads import for_each
from unbabble.dsp.tiles import TILE, Tiles, tile_count, tile_powers

TOP_HZ = 24000  # nothing above is speech, and it would take most of the memory at high rates
_BATCH_SAMPLES = 1 << 18  # transformed at once, so that they stay in the cache


@dataclass(frozen=True)
class Stft:
    """Hann frames of ``hop * overlap`` samples. Frame ``t`` is centred on sample ``t * hop``."""

    sample_rate: float
    hop: int
    overlap: int = 4

    @classmethod
    def lasting(cls, seconds: float, sample_rate: float, overlap: int = 4) -> Self:
        """The transform nearest to this frame length among those with a quick FFT."""
        hops = [odd << shift for odd in (1, 3, 5, 9, 15) for shift in range(1, 20)]
        ideal = seconds * sample_rate / overlap
        return cls(sample_rate, min(hops, key=lambda hop: abs(math.log(hop / ideal))), overlap)

    def thinned(self, top_hz: float) -> "Stft":
        """The same frames and first bins, at a lower rate that still reaches ``top_hz``."""
        if self.hop % 2 or self.sample_rate < 4 * top_hz:
            return self
        return Stft(self.sample_rate / 2, self.hop // 2, self.overlap).thinned(top_hz)

    @property
    def size(self) -> int:
        return self.hop * self.overlap

    @property
    def bins(self) -> int:
        return round(min(self.size // 2, TOP_HZ / self.bin_hz)) + 1

    @property
    def bin_hz(self) -> float:
        return self.sample_rate / self.size

    @property
    def hop_seconds(self) -> float:
        return self.hop / self.sample_rate

    def hz(self) -> Tiles:
        """(tile, 1, 1): each bin's frequency."""
        bins = np.arange(tile_count(self.bins) * TILE, dtype=np.float32)
        return bins.reshape(-1, 1, 1, TILE) * self.bin_hz

    def frames(self, n_samples: int) -> int:
        return -(-n_samples // self.hop) + 1

    def tiles_below(self, hz: float) -> int:
        """The number of tiles that covers the band up to about this frequency."""
        return max(round(min(hz / self.bin_hz / TILE, tile_count(self.bins))), 1)

    @cached_property
    def window(self) -> Floats:
        return np.hanning(self.size + 1)[:-1].astype(np.float32)

    def forward(self, audio: Floats, threads: int, top_hz: float = math.inf) -> Tiles:
        """(channel, sample) -> spectrogram tiles, up to ``top_hz``."""
        channels, n_samples = audio.shape
        frames = self.frames(n_samples)
        out = _core.empty_tiles(self.tiles_below(top_hz), frames, 2 * channels)
        batch = max(_BATCH_SAMPLES // (self.size * channels), 4)

        def transform(first: int) -> None:
            start = first * self.hop - self.size // 2
            stop = start + (min(batch, frames - first) - 1) * self.hop + self.size
            piece = audio[:, max(start, 0) : stop]
            if start < 0 or stop > n_samples:
                inside, piece = piece, np.zeros((channels, stop - start), np.float32)
                piece[:, max(-start, 0) :][:, : inside.shape[1]] = inside
            windows = sliding_window_view(piece, self.size, axis=1)[:, :: self.hop]
            windowed = np.multiply(windows, self.window, order="C")
            # NumPy stays in single precision only when it also scales.
            spectra = np.fft.rfft(windowed, norm="ortho").astype(np.complex64, copy=False)
            _core.pack(np.ascontiguousarray(spectra[..., : self.bins]), out, first)

        for_each(transform, range(0, frames, batch), threads)
        return out

    def band_powers(self, audio: Floats, threads: int, top_hz: float = math.inf) -> Floats:
        """(channel, sample) -> (band, channel, frame), in bands of `TILE` bins."""
        return tile_powers(self.forward(audio, threads, top_hz))

    def shares(self, tracks: Floats, threads: int) -> Tiles:
        """(track, sample) -> masks: each track's share of the power at each point."""
        return _core.power_shares(self.forward(tracks, threads), threads)

    def inverse(self, tiles: Tiles, n_samples: int, threads: int) -> Floats:
        """Spectrogram tiles -> (channel, sample), by least-squares overlap-add."""
        frames, channels = tiles.shape[1], tiles.shape[2] // 2
        hop, overlap = self.hop, self.overlap
        window = self.window.reshape(overlap, hop)
        rows = frames + overlap - 1
        out = np.empty((channels, rows, hop), np.float32)
        # Each row of hop samples is divided by the energy of the windows that reach it.
        energy = np.square(window)
        synthesis = window / energy.sum(0)
        batch = max(2 * _BATCH_SAMPLES // self.size, 8 * overlap)

        def add_frames(place: tuple[int, int]) -> None:
            channel, first = place
            target = out[channel, first : first + batch]
            earliest = first - overlap + 1
            start, stop = max(earliest, 0), min(first + batch, frames)
            spectra = np.empty((stop - start, self.bins), np.complex64)
            _core.unpack(tiles, channel, start, spectra)
            pieces = np.empty((len(target) + overlap - 1, self.size), np.float32)
            pieces[: start - earliest] = pieces[stop - earliest :] = 0
            inside: Any = pieces[start - earliest : stop - earliest]  # NumPy's stubs want float64
            np.fft.irfft(spectra, self.size, norm="ortho", out=inside)
            # Row r is the sum over p of part p of frame r - p.
            steps = 4 * self.size, 4 * (hop - self.size), 4
            parts = as_strided(pieces[overlap - 1 :], (len(target), overlap, hop), steps)
            np.einsum("rph,ph->rh", parts, synthesis, out=target)

        for_each(add_frames, list(product(range(channels), range(0, rows, batch))), threads)
        for row in {*range(overlap - 1), *range(frames, rows)}:
            reaching = energy[max(row - frames + 1, 0) : row + 1].sum(0)
            out[:, row] *= energy.sum(0) / np.maximum(reaching, 1e-6)
        return out.reshape(channels, rows * hop)[:, self.size // 2 :][:, :n_samples]
