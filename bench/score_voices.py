"""Score the speech detector and the voice model on data that they were not fitted on.

    python bench/score_voices.py --speech FOLDER... [--sounds FOLDER...] [--vocal FOLDER...]

Files are named as for fit_voices.py. Every sound is played in a simulated room.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal
from voice_fitting import corpus, sounds, trials
from voice_fitting.corpus import RATE, Floats, Speaker
from voice_fitting.rooms import Room

from unbabble.models.network import shipped
from unbabble.people import features, speech
from unbabble.people.voices import Calibration

Rng = np.random.Generator
UNIT_SECONDS = (0.3, 1, 3)
LENGTH = 3 * RATE
TRACKS = 240  # for each condition


def kept(source: Callable[[], Floats]) -> str:
    """Table cells: how often the energy-weighted log odds about the loudest moment are positive."""
    tracks = np.stack([source() for _ in range(TRACKS)]).astype(np.float32)
    odds = speech.log_odds(features.analyse(tracks, RATE))
    energy = tracks.reshape(*odds.shape, -1).var(2)
    frames, cells = np.arange(odds.shape[1]), []
    for seconds in UNIT_SECONDS:
        size = round(seconds / features.HOP_SECONDS)
        first = np.clip(energy.argmax(1, keepdims=True) - size // 2, 0, len(frames) - size)
        inside = (frames >= first) & (frames < first + size)
        cells.append(f"{np.mean((odds * energy * inside).sum(1) > 0):.1%}")
    return " | ".join(cells)


def score_detector(speakers: list[Speaker], options: argparse.Namespace, rng: Rng) -> None:
    def in_room(dry: Floats) -> Floats:
        return trials.placed(dry, Room.draw(rng), rng)

    def talk() -> Floats:
        return sounds.excerpt(speakers[rng.integers(len(speakers))].speech, LENGTH, rng)

    def over(noise: Callable[[], Floats], decibels: float = 0) -> Floats:
        return in_room(talk()) + in_room(noise()) * 10 ** (decibels / 20)

    def alone(source: Callable[[], Floats]) -> Floats:
        return in_room(source()) + 0.02 * in_room(steady())

    steady = partial(sounds.steady, LENGTH, rng)
    babble = partial(sounds.babble, speakers, LENGTH, rng)
    telephone = signal.butter(8, (300, 3400), "bandpass", fs=RATE, output="sos")
    conditions = {
        "speech": partial(alone, talk),
        "speech, RT60 1.5 s": lambda: trials.placed(talk(), Room(1.5, -6), rng),
        "speech, telephone band": lambda: signal.sosfilt(telephone, over(steady, -15)),
        "speech, made a whisper": lambda: alone(lambda: sounds.whispered(talk(), rng)),
        "speech in steady noise, 0 dB": partial(over, steady),
        "speech in babble, 0 dB": partial(over, babble),
        "steady noise": partial(alone, steady),
        "babble": partial(alone, babble),
    }
    for folder in options.vocal + options.sounds:
        draw = partial(sounds.Library([folder]).draw, LENGTH, rng)
        conditions[folder.name] = partial(alone, draw)
        if folder in options.sounds:
            conditions[f"speech in {folder.name}, 0 dB"] = partial(over, draw)
    print("| Taken for a voice |", " | ".join(f"{x} s" for x in UNIT_SECONDS), "|")
    for name, source in conditions.items():
        print(f"| {name} | {kept(source)} |")


def score_voices(speakers: list[Speaker], rng: Rng) -> None:
    recordings = trials.record(shipped(features.VOICES), speakers, 6, rng)
    ratio = Calibration.shipped().log_ratio
    print("| Durations | Equal error rate | Cllr | Two people above 3 | One person below -3 |")
    for pair in [(x, x) for x in trials.SECONDS] + [(0.3, 16), (1, 16), (4, 16)]:
        same, different = (ratio(*side) for side in trials.pairs(recordings, pair))
        print(
            f"| {pair[0]} and {pair[1]} s | {trials.equal_error_rate(same, different):.1%} "
            f"| {trials.cost(same, different):.2f} | {np.mean(different > 3):.1%} "
            f"| {np.mean(same < -3):.1%} |"
        )


def score_speed(rng: Rng) -> None:
    for rate in (8000, 16000, 44100, 48000, 192000):
        track, times = rng.standard_normal((1, 60 * rate), np.float32), []
        for _ in range(10):
            began = time.process_time()
            features.analyse(track, rate)
            times.append(time.process_time() - began)
        print(f"{rate} Hz: {60 / min(times):.0f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--speech", type=Path, nargs="+", required=True)
    parser.add_argument("--sounds", type=Path, nargs="+", default=[])
    parser.add_argument("--vocal", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    speakers = corpus.speakers(options.speech)
    print(len(speakers), "speakers")
    score_detector(speakers, options, np.random.default_rng(1))
    score_voices(speakers, np.random.default_rng(2))
    score_speed(np.random.default_rng(3))


if __name__ == "__main__":
    main()
