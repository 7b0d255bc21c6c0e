"""Separation and counting by each of our methods, in simulated rooms. Prints Markdown.

Every method runs on one thread and, unless marked blind, is told the number of talkers. A talker
who gets no track is scored on the mixture.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import itertools
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import metrics
import numpy as np
import simulation
from paper_rooms import Speakers, table
from simulation import Scene

import unbabble
from unbabble.base.threads import available_threads
from unbabble.methods import NAMES

BLIND = "fullrank, blind"
BRACKETS = (0.0, 0.6, 0.8, 0.9, 0.97, 1.0)
SCENES_PER_ROOM = 10


class Score(NamedTuple):
    sdr: float
    si_sdr: float
    seconds: float


class Count(NamedTuple):
    true: int
    found: int
    confidence: float


def score_scene(speakers: Speakers, methods: Sequence[str], scene: Scene) -> list[Score]:
    mixture, references = simulation.render(scene, speakers)

    def score(name: str) -> Score:
        options = {} if name == BLIND else {"n_sources": scene.talkers, "method": name}
        start = time.perf_counter()
        found = unbabble.separate(
            mixture, scene.room.rate, reference_channel=0, threads=1, **options
        )
        seconds = time.perf_counter() - start
        figures = metrics.scores(references, found.sources, mixture[:, 0])
        return Score(figures["sdr"], figures["si_sdr"], seconds)

    return [score(name) for name in methods]


def print_suite(name: str, methods: Sequence[str], scenes: Sequence[list[Score]]) -> None:
    table(
        f"`{name}`: means over {len(scenes)} scenes, in dB",
        ["method", "SDR", "SI-SDR", "worst scene's SDR", "seconds"],
        (
            [method, sdr.mean(), si_sdr.mean(), sdr.min(), f"{seconds.mean():.2f}"]
            for method, (sdr, si_sdr, seconds) in zip(
                methods, np.moveaxis(scenes, 0, 2), strict=True
            )
        ),
    )


def count_scene(speakers: Speakers, scene: Scene) -> Count:
    """`cacgmm` counts exactly as the default does, and finishes sooner."""
    mixture, _ = simulation.render(scene, speakers)
    try:
        result = unbabble.separate(mixture, scene.room.rate, method="cacgmm", threads=1)
    except unbabble.InputError:  # lossy coding can leave two close microphones as one signal
        return Count(scene.talkers, 0, 0.0)
    return Count(scene.talkers, result.n_sources, result.confidence)


def print_counting(counts: Sequence[Count], per_room: int = 1) -> None:
    true, found, confidence = map(np.array, zip(*counts, strict=True))
    right, answers = true == found, range(max(true.max(), found.max()) + 1)
    rooms = np.array([right[i:][:per_room].mean() for i in range(0, len(right), per_room)])
    table(
        f"Counting: {right.mean():.1%} right in {len(counts)} scenes, with a standard error of "
        f"{rooms.std() / max(len(rooms) - 1, 1) ** 0.5:.1%} over {len(rooms)} rooms",
        ["talkers", *(f"found {n}" for n in answers), "right"],
        (
            [n, *np.bincount(found[rows], minlength=len(answers)), f"{right[rows].mean():.0%}"]
            for n in answers
            if (rows := true == n).any()
        ),
    )
    bracket = np.digitize(confidence, BRACKETS[1:-1])
    table(
        "Counting by confidence",
        ["confidence", "scenes", "mean confidence", "right"],
        (
            [
                f"{low:g} to {high:g}",
                rows.sum(),
                f"{confidence[rows].mean():.2f}",
                f"{right[rows].mean():.0%}",
            ]
            for i, (low, high) in enumerate(itertools.pairwise(BRACKETS))
            if (rows := bracket == i).any()
        ),
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, suites = parser.add_argument, list(simulation.suites())
    add("speech", type=Path, help="folder of files named SPEAKER-anything")
    add("--suites", nargs="*", choices=suites, default=suites, help="default: all")
    add("--every", type=int, default=1, metavar="N", help="take every Nth scene of a suite")
    add("--methods", nargs="*", choices=NAMES, default=NAMES, metavar="NAME", help="default: all")
    add("--counting", type=int, default=300, metavar="N", help="scenes to count; 0 for none")
    add("--seed", type=int, default=100, help="of the rooms and conversations")
    add("--jobs", type=int, default=available_threads(), help="scenes at once")
    args = parser.parse_args()
    if min(args.every, args.jobs) < 1 or min(args.counting, args.seed) < 0:
        parser.error("--every and --jobs start at 1, and --counting and --seed at 0")
    return args


def main() -> None:
    args = arguments()
    speakers, suites = simulation.voices(args.speech), simulation.suites(args.seed)
    methods = [BLIND, *args.methods]
    score = partial(score_scene, speakers, methods)
    to_count = simulation.counting_scenes(args.counting, args.seed, SCENES_PER_ROOM)
    pool = ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn"))
    try:
        # Everything is queued at once, so that no core waits for a suite's last scene.
        scored = {name: pool.map(score, suites[name][:: args.every]) for name in args.suites}
        counts = pool.map(partial(count_scene, speakers), to_count, chunksize=SCENES_PER_ROOM)
        for name, scenes in scored.items():
            print_suite(name, methods, list(scenes))
        if to_count:
            print_counting(list(counts), SCENES_PER_ROOM)
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
