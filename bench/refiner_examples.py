"""What a refiner is given in simulated scenes, with the truth that it should reach."""

from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from conversations import Library, Scene, render, varied
from scipy.optimize import linear_sum_assignment

import unbabble
from unbabble.base.arrays import Complexes, Floats
from unbabble.models.refiner import DRYING, Refiner

RATE, SECONDS = 16000, 10
FIRST_SEED = 5000


class Example(NamedTuple):
    """Each is (channel, frame, bin)."""

    tracks: Complexes
    mixture: Complexes
    hints: Complexes
    truth: Complexes


def scene_for(refiner: Refiner, number: int) -> Scene:
    """It is played at `RATE` whatever its own, which gives other voices and rooms."""
    rng = np.random.default_rng(number)
    scene = next(varied(FIRST_SEED + number, measured=True))
    rate = int(rng.choice([14000, 16000, 16000, 18000]))
    scene = replace(scene, rate=rate, seconds=SECONDS * RATE / rate, pause_seconds=0.4, lossy=False)
    if refiner == DRYING:
        rt60 = float(np.interp(rng.random(), [0, 0.2, 0.9, 1], [0.15, 0.4, 0.9, 1.4]))
        snr = max(scene.snr, rng.uniform(10, 30))
        people = min(max(scene.people, 1), 3)
        return replace(scene, people=people, listeners=0, rt60=rt60, snr=snr, phone=False)
    if number % 3 == 0:
        return replace(scene, people=max(scene.people, 1), sounds=int(rng.integers(3)))
    most = 4 if scene.rig in ("pair", "xy") else 5
    return replace(
        scene,
        people=min(max(scene.people, 2) + (rng.random() < 0.4), most),
        together=True,
        listeners=0,
        restless=scene.restless * (rng.random() < 0.25),
        walkers=0,
        sounds=0,
        rt60=rng.uniform(0.15, 0.7),
        noise="room",
        snr=rng.uniform(3, 25) if rng.random() < 0.35 else 60.0,
        phone=False,
    )


def example(refiner: Refiner, library: Library, number: int) -> Example | None:
    """None unless the scene is separated in one piece."""
    scene = scene_for(refiner, number)
    heard, seen, corrections = render(scene, library), [], Refiner.corrections
    truth = heard.early if refiner == DRYING else heard.images
    if number % 12 == 0 and refiner != DRYING:  # a given count may take other sounds too
        truth = np.vstack([truth, heard.sounds])

    def record(self: Refiner, *arguments: Floats) -> Floats:
        *signals, rate, threads = arguments
        if self != refiner:
            return corrections(self, *arguments)
        seen.append([self.points(signal, rate, threads) for signal in signals])
        return np.zeros_like(signals[0])

    with patch.object(Refiner, "corrections", record):
        unbabble.separate(
            heard.mixture,
            RATE,
            len(truth),
            reference_channel=0,
            dereverberate=refiner == DRYING,
            threads=1,
        )
    truth, microphone = (refiner.points(a, RATE, 1) for a in (truth, heard.mixture.T[:1]))
    frames = truth.shape[1]
    if not seen or seen[0][0][:, :frames].shape != truth.shape:
        return None
    tracks, mixture, hints = (points[:, :frames] for points in seen[0])
    whole = mixture + hints if refiner == DRYING else mixture
    gain = np.vdot(microphone, whole).real / np.vdot(microphone, microphone).real
    if np.linalg.norm(whole - gain * microphone) > 0.1 * np.linalg.norm(whole):
        return None
    order = linear_sum_assignment(np.einsum("ktf,jtf->kj", tracks, truth.conj()).real, True)[1]
    return Example(tracks, mixture, hints, truth[order] * gain)
