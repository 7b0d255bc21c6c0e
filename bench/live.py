"""Conversations fed to a stream 100 ms at a time on one thread, beside online AuxIVA.

The stream is never given the count. AuxIVA is, and scoring picks the best of its outputs and the
better of its two settings. A person who gets no track is scored on the microphone. Scenes run one
after another, since they are timed.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

import argparse
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import meetings
import metrics
import numpy as np
import online_auxiva
from conversations import Library, Rendered, Scene, render, suites
from metrics import Floats
from numpy.typing import NDArray
from paper_rooms import table
from quality import Count

import unbabble

BLOCKS_A_SECOND = 10


class Run(NamedTuple):
    outcome: meetings.Outcome
    peer: float
    microphone: float
    share_of_core: float
    longest_call: float
    """In seconds on the clock."""


def start(heard: Rendered, latency: float) -> tuple[unbabble.Stream, list[Floats]]:
    """A new stream, and the blocks for it."""
    (samples, channels), size = heard.mixture.shape, heard.rate // BLOCKS_A_SECOND
    stream = unbabble.Stream(heard.rate, channels, latency=latency, reference_channel=0, threads=1)
    return stream, np.split(heard.mixture, range(size, samples, size))


def si_sdr(heard: Rendered, tracks: Floats) -> NDArray[np.float64]:
    """Each person's."""
    microphones = np.tile(heard.mixture[:, 0], (len(heard.images), 1))
    return metrics.match(heard.images, np.vstack([tracks, microphones[len(tracks) :]]))[0]


def peer_si_sdr(heard: Rendered, latency: float) -> float:
    """Online AuxIVA's mean, at the best of its tuned settings."""
    means = []
    for tuned in online_auxiva.TUNED.values():
        settings = replace(tuned, frame_ms=min(tuned.frame_ms, round(1000 * latency)))
        tracks = online_auxiva.separate(heard.mixture, heard.rate, len(heard.images), settings)
        means.append(si_sdr(heard, tracks).mean())
    return float(max(means))


def measure(library: Library, latency: float, peer: bool, scene: Scene) -> Run:
    heard = render(scene, library)
    stream, blocks = start(heard, latency)
    pieces, longest, began = [], 0.0, time.process_time()
    for block in [*blocks, None]:
        called = time.perf_counter()
        pieces.append(stream.flush() if block is None else stream.process(block))
        longest = max(longest, time.perf_counter() - called)
    cost = (time.process_time() - began) / scene.seconds, longest
    count = Count(scene.people, stream.n_sources, np.nan)
    if not scene.people:
        return Run(meetings.Outcome(count, np.nan, np.nan, np.nan), np.nan, np.nan, *cost)
    tracks = metrics.joined(pieces)[0]
    before, after = si_sdr(heard, tracks[:0]), si_sdr(heard, tracks)
    error = metrics.diarization_error(heard.turns, stream.segments)
    outcome = meetings.Outcome(count, float(after.mean()), float((after - before).min()), error)
    theirs = peer_si_sdr(heard, latency) if peer else np.nan
    return Run(outcome, theirs, float(before.mean()), *cost)


def row(label: str, runs: list[Run]) -> list[object]:
    outcomes, peer, microphone, share, longest = zip(*runs, strict=True)
    return [
        *meetings.row(label, list(outcomes)),
        "-" if np.isnan(peer).all() else np.nanmean(peer),
        np.nanmean(microphone),
        f"{np.mean(share):.0%}",
        f"{max(share):.0%}",
        f"{1000 * max(longest):.0f} ms",
    ]


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def tenths(heard: Rendered, latency: float, hours: float) -> Iterator[list[object]]:
    """A row for each tenth of a stream that hears one conversation over and over."""
    stream, blocks = start(heard, latency)
    endless, count = itertools.cycle(blocks), math.ceil(hours * 3600 * BLOCKS_A_SECOND / 10)
    for tenth in range(1, 11):
        began = time.process_time()
        for block in itertools.islice(endless, count):
            stream.process(block)
        each = (time.process_time() - began) / count
        yield [f"{hours * tenth / 10:.3g}", resident_megabytes(), 1000 * each, stream.n_sources]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("speech", type=Path, help="folder of files named SPEAKER-anything, a minute or more each")
    add("--sounds", type=Path, help="folder of files named KIND-anything (default: synthesised)")
    add("--suites", nargs="+", choices=list(suites()), default=list(suites()))
    add("--seeds", nargs="+", type=int, default=[100, 101])
    add("--latency", type=float, default=0.25, help="in seconds; AuxIVA's frame is cut to fit")
    add("--no-peer", action="store_true", help="leave out online AuxIVA")
    add(
        "--hours",
        type=float,
        help="instead, repeat the first scene with the most channels for so long, and show memory "
        "and time per block (Linux only)",
    )
    args = parser.parse_args()
    if args.hours is not None and not 0 < args.hours < math.inf:
        parser.error(f"--hours must be a positive number, not {args.hours}")
    library = Library(args.speech, args.sounds)
    scenes = {name: [s for seed in args.seeds for s in suites(seed)[name]] for name in args.suites}
    if args.hours:
        scene = max(itertools.chain(*scenes.values()), key=lambda scene: scene.channels)
        header = ["hours", "resident MB", "CPU ms per block", "talkers"]
        rows = tenths(render(scene, library), args.latency, args.hours)
        table(f"A long stream of {meetings.condition(scene)}", header, rows)
        return
    header = ["suite", "counted right", "SI-SDR", "least gain", "diarization error"]
    header += ["online AuxIVA", "microphone", "share of a core", "largest share", "longest call"]
    rows = (
        row(name, [measure(library, args.latency, not args.no_peer, scene) for scene in listed])
        for name, listed in scenes.items()
    )
    table(f"Live conversations, at a latency of {args.latency:g} s", header, rows)


if __name__ == "__main__":
    main()
