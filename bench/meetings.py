"""Counting, separation and diarization of simulated conversations. The count is never given.

A person who gets no track is scored on the microphone. "Least gain" is the least that anyone's
track gains on the microphone.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import metrics
import numpy as np
from conversations import Library, Scene, render, suites
from paper_rooms import table
from quality import Count, print_counting

import unbabble


class Outcome(NamedTuple):
    count: Count
    si_sdr: float
    least_gain: float
    diarization_error: float


def measure(library: Library, by_place: bool, scene: Scene) -> Outcome:
    heard = render(scene, library)
    result = unbabble.separate(
        heard.mixture, heard.rate, by_place=by_place, reference_channel=0, threads=1
    )
    count = Count(scene.people, result.n_sources, result.confidence)
    if not scene.people:
        return Outcome(count, np.nan, np.nan, np.nan)
    microphones = np.tile(heard.mixture[:, 0], (scene.people, 1))
    before = metrics.match(heard.images, microphones)[0]
    after = metrics.match(
        heard.images, np.vstack([result.sources, microphones[result.n_sources :]])
    )[0]
    error = metrics.diarization_error(heard.turns, result.segments)
    return Outcome(count, float(after.mean()), float((after - before).min()), error)


def row(label: str, outcomes: list[Outcome]) -> list[object]:
    counts, si_sdr, gain, error = zip(*outcomes, strict=True)
    right = sum(count.true == count.found for count in counts)
    return [
        label,
        f"{right} of {len(counts)}",
        np.nanmean(si_sdr),
        np.nanmin(gain),
        f"{np.nanmean(error):.0%}",
    ]


def condition(scene: Scene) -> str:
    """What sets a hard scene apart from a usual one."""
    usual = vars(Scene(0, scene.people, scene.rig, scene.channels))
    odd = {k: v for k, v in vars(scene).items() if v != usual[k] and k not in ("seed", "seconds")}
    changes = [f"{key}={value}" for key, value in odd.items() if key != "rt60" or value > 1]
    return ", ".join([f"{scene.people} on a {scene.rig} of {scene.channels}", *changes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("speech", type=Path, help="folder of files named SPEAKER-anything, a minute or more each")
    add("--sounds", type=Path, help="folder of files named KIND-anything (default: synthesised)")
    add("--rooms", type=Path, help="folder of measured impulse responses, which adds `measured`")
    add("--suites", nargs="+", choices=list(suites(measured=True)), help="default: all")
    add("--seeds", nargs="+", type=int, default=[100, 101])
    add("--by-place", action="store_true", help="do not link places into people")
    args = parser.parse_args()
    task = partial(measure, Library(args.speech, args.sounds, args.rooms), args.by_place)
    names = args.suites or suites(measured=bool(args.rooms))
    scenes = {n: [s for seed in args.seeds for s in suites(seed, measured=True)[n]] for n in names}
    with ProcessPoolExecutor() as pool:
        queued = {name: pool.map(task, listed) for name, listed in scenes.items()}
        outcomes = {name: list(found) for name, found in queued.items()}
    header = ["counted right", "SI-SDR", "least gain", "diarization error"]
    table("Conversations", ["suite", *header], (row(*item) for item in outcomes.items()))
    if hard := outcomes.get("hard"):
        kinds = suites()["hard"]
        rows = (row(condition(scene), hard[i :: len(kinds)]) for i, scene in enumerate(kinds))
        table("Hard conversations", ["condition", *header], rows)
    print_counting([outcome.count for found in outcomes.values() for outcome in found])


if __name__ == "__main__":
    main()
