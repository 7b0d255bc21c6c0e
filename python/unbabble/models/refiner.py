"""Small networks that correct separated tracks by what speech is like.

Each sees a track, the rest of its microphone's sound and a hint of what is doubtful in it. At every
point it weighs four terms that are added to the track. They vanish where the track is silent, and
where it is all that there is.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unbabble.base.arrays import Complexes, Floats, around
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import TILE, complex_from_tiles, tile_count, to_tiles
from unbabble.models.network import shipped

FEATURES, TERMS = 16, 4
_FAINT = 1e-3  # of a track's mean power. Frames with less are left as they are.
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Refiner:
    name: str
    """Of its file, which ``bench/fit_refiners.py`` writes."""
    frame_seconds: float
    overlap: int
    bins: int
    """The lowest ones, which are all that it corrects."""
    conserves: bool
    """Whether what one track loses goes to the others, unless there is noise to take it."""

    def stft(self, sample_rate: float) -> Stft:
        return Stft.lasting(self.frame_seconds, sample_rate, self.overlap)

    def points(self, audio: Floats, sample_rate: float, threads: int) -> Complexes:
        """(channel, sample) -> (channel, frame, bin)"""
        stft = self.stft(sample_rate)
        x = complex_from_tiles(stft.forward(audio, threads, self.bins * stft.bin_hz))
        out = np.zeros((len(audio), x.shape[1], self.bins), np.complex64)
        out[..., : len(x)] = x.T
        return out

    def corrections(
        self, tracks: Floats, mixture: Floats, hints: Floats, sample_rate: float, threads: int
    ) -> Floats:
        """What to add to the tracks (source, sample) of a mixture (1, sample).

        There is a hint for each, or one for all.
        """
        network, stft = (
            shipped(Path(__file__).with_name(f"{self.name}.npz")),
            self.stft(sample_rate),
        )
        view = self.view(*(self.points(a, sample_rate, threads) for a in (tracks, mixture, hints)))
        found = np.zeros_like(view.tracks)
        for source, power in enumerate(view.powers.mean(2)):
            frames = np.flatnonzero(around(power > _FAINT * power.mean(), 2).any(1))
            if len(frames):
                features, terms = view.of(source, frames)
                weights = network(features.reshape(-1, FEATURES), threads)
                found[source, frames] = weighed(terms, weights.reshape(terms.shape))
        found -= view.returns() * found.sum(0)
        tiles = np.zeros((tile_count(stft.bins), found.shape[1], 2 * len(found), TILE), np.float32)
        tiles[: self.bins // TILE] = to_tiles(found.T)[: len(tiles)]
        return stft.inverse(tiles, tracks.shape[1], threads)

    def view(self, tracks: Complexes, mixture: Complexes, hints: Complexes) -> "View":
        return View(self, tracks, mixture[0], np.broadcast_to(hints, tracks.shape))


SEPARATING = Refiner("separating", 0.096, 3, 112, conserves=True)
"""Nine tenths of the spatial model's error lie in this band, where an array resolves least."""
DRYING = Refiner("drying", 0.032, 2, 256, conserves=False)


class View:
    """What a refiner sees. Arrays are ([source,] frame, bin)."""

    def __init__(
        self, refiner: Refiner, tracks: Complexes, mixture: Complexes, hints: Complexes
    ) -> None:
        self._refiner, self.tracks, self._mixture, self._hints = refiner, tracks, mixture, hints
        self.powers, self._noise = _power(tracks), _power(mixture - tracks.sum(0))
        self._total = self.powers.sum(0)
        self._levels = self.powers.mean((1, 2)) + self._total.mean() / 100

    def of(self, source: int, frames: Any) -> tuple[Floats, Complexes]:
        """The features (frame, bin, `FEATURES`) and the terms (frame, bin, `TERMS`)."""
        own, hint, level = (
            self.tracks[source, frames],
            self._hints[source, frames],
            self._levels[source],
        )
        rest, power = self._mixture[frames] - own, self.powers[source, frames]
        against, doubt = _power(rest), _power(hint)
        size, bins = np.sqrt(power), np.arange(own.shape[1], dtype=np.float32)
        phase = own * (1 / size)
        back = phase.conj()
        turn = np.exp(bins * np.complex64(-2j * np.pi / self._refiner.overlap))
        # New arrays come first. NumPy would swap them there to reuse them, unless a profiler holds
        # on to them, and a complex product's rounding depends on the order.
        pairs = (
            rest * back * (1 / np.sqrt(against)),
            hint * back * (1 / np.sqrt(doubt)),
            np.roll(back, 1, 0) * phase * turn,  # the frequency within the bin
            np.roll(back, 1, 1) * phase,  # the time within the frame
        )
        others = np.abs(self._total[frames] - power)
        features = [
            *(np.log(p / level + 1e-5) / 4 + 0.7 for p in (power, others, self._noise[frames])),
            _log_ratio(power, against),
            _log_ratio(power, doubt),
            _log_ratio(against, doubt),
            _log_ratio(power.mean(0), against.mean(0)),
            2 * np.sqrt(bins / len(bins)) - 1,
            *(part for pair in pairs for part in (pair.real, pair.imag)),
        ]
        unsure = own * np.sqrt((against + doubt) / (power + against + doubt))
        terms = (
            unsure,
            unsure * 1j,
            rest * (size / np.sqrt(power + against)),
            hint * (size / np.sqrt(power + doubt)),
        )
        return np.stack(np.broadcast_arrays(*features), -1, dtype=np.float32), np.stack(terms, -1)

    def returns(self) -> Floats:
        """The share of the sum of the corrections that each track gives back."""
        if not self._refiner.conserves:
            return np.zeros((len(self.tracks), 1, 1), np.float32)
        doubt = _power(self._hints)
        return np.asarray(doubt / (doubt.sum(0) + self._noise))


def weighed(terms: Any, weights: Any) -> Any:
    """Of arrays, or of tensors while a network is fitted."""
    return sum(terms[..., term] * weights[..., term] for term in range(TERMS))


def _power(values: Complexes) -> Floats:
    return np.asarray(np.square(values.real) + np.square(values.imag) + _TINY)


def _log_ratio(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.log((a + 1e-4 * b) / (b + 1e-4 * a)) / 4)
