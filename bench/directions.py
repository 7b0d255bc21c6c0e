"""The error of each segment's direction, in degrees, in simulated conversations at RT60 0.4 s.

The tracks and segments are those that `separate` finds; the count is never given. A segment is
scored against the mean direction of the mouth of the person who is most of its track there.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from conversations import Library, Rendered, Scene, render
from conversations.scene import Floats, Points
from paper_rooms import table

import unbabble

RIGS = {
    "ring of 4, radius 4 cm": {"rig": "ring", "channels": 4, "aperture": 0.08},
    "ring of 6, radius 4 cm": {"rig": "ring", "channels": 6, "aperture": 0.08},
    "ring of 8, radius 10 cm": {"rig": "ring", "channels": 8, "aperture": 0.2},
    "pair": {"rig": "pair"},
    "line of 4": {"rig": "line", "channels": 4},
    "4 about a table": {"rig": "table", "channels": 4},
}
HEADER = ["microphones", "segments", "median", "95th percentile", "worst", "within 5°"]


def scene(rig: str, seed: int) -> Scene:
    people = 2 + seed % (2 if rig == "pair" else 3)
    own_seed = len(RIGS) * seed + list(RIGS).index(rig)
    return Scene(own_seed, people, rt60=0.4, turn_seconds=2.5, back_channels=0.5, **RIGS[rig])


def true_directions(
    heard: Rendered, sources: Floats, segments: Sequence[unbabble.Segment]
) -> Iterator[float]:
    for source, start, end in segments:
        span = slice(round(start * heard.rate), round(end * heard.rate))
        images = heard.images[:, span]
        shared = np.vecdot(images, sources[source, span]) ** 2
        person = (shared / (np.vecdot(images, images) + 1e-9)).argmax()
        mouths = heard.paths[person].at(np.linspace(start, end, 50))[0]
        x, y, _ = mouths.mean(0) - heard.microphones.mean(0)
        yield np.degrees(np.arctan2(y, x))


def errors(heard: Rendered, result: unbabble.Result) -> Points:
    """(segment, 2): its length, and its error."""
    turned = np.subtract(
        result.directions, list(true_directions(heard, result.sources, result.segments))
    )
    lengths = [end - start for _, start, end in result.segments]
    return np.column_stack([lengths, np.abs((turned + 180) % 360 - 180)])


def measure(library: Library, scene: Scene) -> Points:
    heard = render(scene, library)
    result = unbabble.separate(
        heard.mixture, heard.rate, geometry=heard.microphones, reference_channel=0, threads=1
    )
    return errors(heard, result)


def row(label: str, degrees: Points) -> list[object]:
    if not len(degrees):
        return [label, 0, *[""] * 4]
    right = f"{np.mean(degrees <= 5):.0%}"
    return [label, len(degrees), *np.percentile(degrees, [50, 95, 100]), right]


def print_tables(outcomes: dict[str, Points]) -> None:
    for title, long in (("Segments of a second or more", True), ("Shorter segments", False)):
        rows = (row(rig, found[(found[:, 0] >= 1) == long, 1]) for rig, found in outcomes.items())
        table(title, HEADER, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("speech", type=Path, help="folder of files named SPEAKER-anything, a minute or more each")
    add("--seeds", nargs="+", type=int, default=list(range(100, 106)))
    args = parser.parse_args()
    task = partial(measure, Library(args.speech))
    with ProcessPoolExecutor() as pool:
        queued = {rig: pool.map(task, [scene(rig, seed) for seed in args.seeds]) for rig in RIGS}
        print_tables({rig: np.vstack(list(found)) for rig, found in queued.items()})


if __name__ == "__main__":
    main()
