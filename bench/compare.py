"""Separation quality beside pyroomacoustics and ssspy, in simulated rooms. Prints Markdown.

Each peer tries its settings on some scenes of a suite, and runs on all of them with its best. A
talker who gets no track is scored on the mixture.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import hashlib
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import metrics
import numpy as np
import simulation
from paper_rooms import table
from peers import BEST, Setting
from simulation import Floats, Scene

import unbabble
from unbabble.base.threads import available_threads


@lru_cache(1)
def rendered(speech: Path, scene: Scene) -> tuple[Floats, Floats]:
    return simulation.render(scene, simulation.voices(speech))


def ours(speech: Path, scene: Scene) -> float:
    """The default call, which is not told the count."""
    mixture, references = rendered(speech, scene)
    result = unbabble.separate(mixture, scene.room.rate, reference_channel=0, threads=1)
    return metrics.scores(references, result.sources, mixture[:, 0])["sdr"]


def theirs(speech: Path, cache: Path, settings: Sequence[Setting], scene: Scene) -> list[float]:
    def sdr(setting: Setting) -> float:
        path = cache / hashlib.sha256(repr((speech.name, scene, setting)).encode()).hexdigest()
        if not path.exists():
            mixture, references = rendered(speech, scene)
            try:
                tracks = np.nan_to_num(setting(mixture, scene.room.rate, scene.talkers))
            except np.linalg.LinAlgError as error:
                print(f"{setting.peer} ({setting}) failed: {error}", file=sys.stderr)
                tracks = references[:0]
            path.write_text(str(metrics.scores(references, tracks, mixture[:, 0])["sdr"]))
        return float(path.read_text())

    return [sdr(setting) for setting in settings]


def compare(
    pool: Executor, speech: Path, cache: Path, scenes: Sequence[Scene], trial: int
) -> tuple[list[Setting], Floats]:
    """Each peer's best setting, and the SDRs (scene, ours and then each peer's)."""
    every = [setting for settings in BEST.values() for setting in settings]
    tried = np.mean(list(pool.map(partial(theirs, speech, cache, every), scenes[::trial])), 0)
    best = [max(settings, key=lambda s: tried[every.index(s)]) for settings in BEST.values()]
    peers = list(pool.map(partial(theirs, speech, cache, best), scenes))
    return best, np.column_stack([list(pool.map(partial(ours, speech), scenes)), peers])


def mean_and_error(values: Floats) -> str:
    return f"{values.mean():.1f} ± {values.std(ddof=1) / len(values) ** 0.5:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, list(simulation.suites())
    add("speech", type=Path, help="folder of files named SPEAKER-anything")
    add("--suites", nargs="+", choices=names, default=names, help="default: all")
    add("--trial", type=int, default=3, metavar="N", help="try settings on every Nth scene")
    add("--cache", type=Path, metavar="FOLDER", help="keeps the peers' scores, which take an hour")
    add("--seed", type=int, default=100, help="of the rooms and conversations")
    add("--jobs", type=int, default=available_threads(), help="scenes at once")
    args = parser.parse_args()
    suites = simulation.suites(args.seed)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(args.jobs) as pool:
        (cache := args.cache or Path(folder)).mkdir(parents=True, exist_ok=True)
        found = {n: compare(pool, args.speech, cache, suites[n], args.trial) for n in args.suites}

    def row(name: str, sdr: Floats) -> list[object]:
        lead = sdr[:, 0] - sdr[:, 1:].max(1)
        return [
            name,
            len(sdr),
            *map(mean_and_error, sdr.T),
            f"{lead.mean():.1f} ({lead.min():.1f})",
        ]

    table(
        "SDR in dB, with its standard error, and our mean (and least) lead on a scene's best peer",
        ["suite", "scenes", "default, blind", *BEST, "lead"],
        (row(name, sdr) for name, (_, sdr) in found.items()),
    )
    table("The settings", ["suite", *BEST], ([name, *best] for name, (best, _) in found.items()))


if __name__ == "__main__":
    main()
