"""Units: a few seconds of sound from one place, with what is known about who made it."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, around
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, tile_powers
from unbabble.people import features, segments, speech, voices
from unbabble.places.signatures import Compass, Signature

_LONGEST_SECONDS = 4.0
_BELOW_OTHERS = 0.3  # the tracks are rough, and what is fainter is mostly the others' leakage
_BRIEFLY_BELOW = 0.005  # the track of a brief place holds only what is surely its own
_ENVELOPE_HZ = 4000
_SYLLABLE_FRAMES = 11


@dataclass(frozen=True)
class Unit:
    block: int
    place: int
    """Among those of its block."""
    frames: slice
    """In the onset frames of its block."""
    start: float
    end: float
    """In seconds of the recording."""
    active: NDArray[np.bool_]
    """(frame,): where within `frames` it sounds."""
    seconds: float
    """For how long it sounds."""
    energy: float
    dominance: float
    """Its mean share of all sound while it sounds."""
    belief: float
    """In its place."""
    speech: float
    """The mean log odds of a voice."""
    voice: Floats
    signature: Signature
    envelope: Floats
    """(band, frame): its rise and fall at the rate of syllables."""
    named: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    """(name,): its seconds in the turns of each of a guide's talkers."""


def find_units(
    block: int,
    start: float,
    x: Tiles,
    tracks: Floats,
    belief: Floats,
    compass: Compass,
    threads: int,
) -> list[Unit]:
    """Cut a block's tracks, one for each place and then the residual, into units.

    ``x`` is its audio's `Compass.spectrogram`. The ``belief`` in each place is 1, unless it is
    a brief one.
    """
    stft = compass.stft
    energy = segments.levels(np.pad(tracks, ((0, 0), (stft.hop // 2, 0))), stft.hop)
    below = np.where(belief < 1, _BRIEFLY_BELOW, _BELOW_OTHERS)[:, None]
    active = segments.activity(energy, stft.hop_seconds, below)
    stretches = [
        (place, frames)
        for place, row in enumerate(active)
        for run in segments.bursts(row, energy[place], stft.hop_seconds)
        for frames in _cut(*run, stft.hop_seconds)
        if energy[place, frames].any()
    ]
    if not stretches:
        return []
    spectra = compass.spectrogram(tracks, threads)
    signatures = compass.signatures(x, spectra, stretches, threads)
    swings = envelopes(stft, spectra)
    heard = features.analyse(tracks[:-1], round(stft.sample_rate), threads)
    odds = speech.log_odds(heard)
    steps = (np.arange(heard.frames) + 0.5) * features.HOP_SECONDS / stft.hop_seconds
    steps = np.minimum(np.rint(steps).astype(np.intp), energy.shape[1] - 1)
    shares = energy / (energy.sum(0) + 1e-20)

    units = []
    for (place, frames), signature in zip(stretches, signatures, strict=True):
        own = np.zeros(energy.shape[1], bool)
        own[frames] = active[place, frames]
        own[frames.start + energy[place, frames].argmax()] = True
        loudness = (own * np.sqrt(energy[place]))[steps]
        units.append(
            Unit(
                block,
                place,
                frames,
                start + frames.start * stft.hop_seconds,
                start + frames.stop * stft.hop_seconds,
                own[frames],
                float(own.sum()) * stft.hop_seconds,
                float(energy[place, frames].sum()),
                float(shares[place, own].mean()),
                float(belief[place]),
                float(np.vecdot(odds[place], loudness) / (loudness.sum() + 1e-20)),
                voices.statistics(heard, place, (own * shares[place])[None, steps])[0],
                signature,
                swings[:, place, frames].copy(),
            )
        )
    return units


def envelopes(stft: Stft, tracks: Tiles) -> Floats:
    """(band, track, frame): the rise and fall of their spectrogram at the rate of syllables."""
    levels = tile_powers(tracks[: stft.tiles_below(_ENVELOPE_HZ)]) ** np.float32(0.25)
    return np.asarray(levels - around(levels, _SYLLABLE_FRAMES // 2).mean(3))


def _cut(start: int, stop: int, hop_seconds: float) -> list[slice]:
    pieces = int((stop - start) * hop_seconds / _LONGEST_SECONDS) + 1
    edges = np.linspace(start, stop, pieces + 1).astype(int).tolist()
    return [slice(*pair) for pair in itertools.pairwise(edges)]
