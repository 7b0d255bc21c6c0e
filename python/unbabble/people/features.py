"""Run the speech detector and the voice model over separated tracks, once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.threads import for_each
from unbabble.models.network import Network, shipped
from unbabble.people import spectrum

SPEECH, VOICES = (Path(__file__).with_name(f"{name}.npz") for name in ("speech", "voices"))
HOP_SECONDS = 1 / spectrum.FRAME_RATE


@dataclass(frozen=True)
class Features:
    """Frame ``t`` is the time from ``t`` to ``t + 1`` hops, and a step is two frames.

    Each value depends on the sound within 1.5 s of it, and not on the level of the track.
    """

    frames: int
    speech: Floats  # (track, step): the detector's output
    voice: Floats  # (track, step, D): each step's part in `voices.statistics`


def analyse(tracks: Floats, sample_rate: int, threads: int = 1) -> Features:
    """The features of mono tracks (track, sample). Each thread takes whole tracks."""
    detector, model = shipped(SPEECH), shipped(VOICES)
    frames = spectrum.frame_count(tracks.shape[1], sample_rate)
    steps = -(-frames // spectrum.FRAMES_PER_STEP)
    speech = np.empty((len(tracks), steps), np.float32)
    voice = np.empty((len(tracks), steps, len(model.layers[-1].bias)), np.float32)

    def fill(track: int) -> None:
        inputs = heard(tracks[track], sample_rate)
        speech[track] = np.where(spectrum.silent(inputs), -np.inf, detector(inputs)[:, 0])
        voice[track] = voice_evidence(model, inputs)

    if frames:
        for_each(fill, range(len(tracks)), threads)
    return Features(frames, speech, voice)


def heard(signal: Floats, sample_rate: int) -> Floats:
    """The input of both networks (step, input) for one track (sample,)."""
    signal, sample_rate = spectrum.thinned(signal, sample_rate)
    peak = max(signal.max(), -signal.min()) or 1  # Powers must stay in the range of float32.
    scaled = (signal / peak).astype(np.float32, copy=False)
    return spectrum.network_input(spectrum.band_powers(scaled, sample_rate))


def voice_evidence(model: Network, inputs: Floats) -> Floats:
    """(step, D): an embedding and a 1, both times how much the step tells about the voice."""
    outputs = model(inputs)
    worth = 0.5 + 0.5 * np.tanh(outputs[:, -1:] / 2)
    outputs[:, -1] = 1
    worth[spectrum.silent(inputs)] = 0
    outputs *= worth
    return outputs
