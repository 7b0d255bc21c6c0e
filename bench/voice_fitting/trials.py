"""Pairs of stretches of speech from one simulated recording, to calibrate and score voices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, signal, special

from unbabble.models.network import Network
from unbabble.people import features, spectrum, voices
from unbabble.people.voices import Calibration
from voice_fitting import sounds
from voice_fitting.corpus import RATE, Floats, Speaker
from voice_fitting.rooms import Room

Rng = np.random.Generator
SECONDS = (0.3, 0.5, 1, 2, 4, 8, 16, 40)
_UNITS = 3  # of each duration, from each place
_PEOPLE = 12


@dataclass(frozen=True)
class Units:
    statistics: Floats  # (unit, D)
    person: NDArray[np.int64]
    seconds: NDArray[np.float64]  # as asked for; the longest may be cut short


Recording = tuple[Units, Units]  # everyone at a first place, and at a second with other words


def placed(samples: Floats, room: Room, rng: Rng) -> Floats:
    wet = signal.oaconvolve(samples, room.response(rng))[: len(samples)]
    return wet / wet.std()


def record(model: Network, speakers: list[Speaker], rounds: int, rng: Rng) -> list[Recording]:
    """In each round everyone is in one recording, with others of their own corpus."""
    recordings = []
    for corpus in sorted({speaker.corpus for speaker in speakers}) * rounds:
        members = [speaker for speaker in speakers if speaker.corpus == corpus]
        for group in np.array_split(rng.permutation(len(members)), -(-len(members) // _PEOPLE)):
            recordings.append(_recording(model, [members[index] for index in group], rng))
    return recordings


def _recording(model: Network, people: list[Speaker], rng: Rng) -> Recording:
    room, longest = Room.draw(rng), int(SECONDS[-1] * RATE)
    noise = sounds.steady(longest, rng)
    noise *= 10 ** (-rng.uniform(10, 35) / 20) / noise.std()
    decimation = 2 if rng.random() < 0.15 else 1

    def side(half: int) -> Units:
        speech = [np.array_split(person.speech, 2)[half][:longest] for person in people]
        images = [placed(samples, room, rng) for samples in speech]
        rows = []
        for index, image in enumerate(images):
            leak = np.resize(images[index - 1], len(image)) * 10 ** (-rng.uniform(8, 25) / 20)
            track = signal.resample_poly(image + leak + noise[: len(image)], 1, decimation)
            evidence = features.voice_evidence(model, features.heard(track, RATE // decimation))
            rows += [(_stretch(evidence, x, rng), index, x) for x in SECONDS * _UNITS]
        return Units(*map(np.array, zip(*rows, strict=True)))

    return side(0), side(1)


def _stretch(evidence: Floats, seconds: float, rng: Rng) -> Floats:
    step = spectrum.FRAMES_PER_STEP * features.HOP_SECONDS
    steps = min(round(seconds / step), len(evidence))
    return evidence[rng.integers(len(evidence) - steps + 1) :][:steps].sum(0) * step


def pairs(
    recordings: list[Recording], seconds: tuple[float, float] | None = None
) -> tuple[Floats, Floats]:
    """The arguments of `Calibration.log_ratio` (3, pair) for one person, and for two."""
    same, different = [], []
    for a, b in recordings:
        cosine = voices.cosines(a.statistics, b.statistics)
        rows = np.stack(np.broadcast_arrays(cosine, a.statistics[:, -1:], b.statistics[:, -1]))
        match = a.person[:, None] == b.person
        wanted = seconds is None or np.outer(a.seconds == seconds[0], b.seconds == seconds[1])
        same.append(rows[:, match & wanted])
        different.append(rows[:, ~match & wanted])
    return np.hstack(same), np.hstack(different)


def cost(same: np.ndarray, different: np.ndarray) -> float:
    """Cllr, in bits: 0 for sure and right answers, and 1 for answering 0 to everything."""
    nats = special.log_expit(same).mean() + special.log_expit(-different).mean()
    return float(-nats / np.log(4))


def equal_error_rate(same: Floats, different: Floats) -> float:
    missed = (np.arange(len(same)) + 0.5) / len(same)
    false = 1 - np.searchsorted(np.sort(different), np.sort(same)) / len(different)
    return float(np.maximum(missed, false).min())


def calibrate(same: Floats, different: Floats) -> Calibration:
    """The calibration of least cost for these `pairs`."""

    def cost_of(values: NDArray[np.float64]) -> float:
        ratio = Calibration(*values.tolist()).log_ratio
        return cost(ratio(*same).astype(float), ratio(*different).astype(float))

    bounds = [(1, 100), (0.3, 3), (-1, 1), (-1, 1), (0.05, 20)]
    start = [20, 1, 0.1, 0.3, 1]
    best = optimize.minimize(cost_of, start, bounds=bounds, options={"eps": 1e-4, "ftol": 1e-7})
    return Calibration(*best.x.round(4).tolist())
