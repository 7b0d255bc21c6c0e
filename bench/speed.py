"""Time and peak memory of every interface, over many shapes, beside the peers. Prints Markdown.

Each figure comes from a fresh process. A call is timed from audio in memory to audio in memory,
and the command from starting Python to its exit. Unless a table says otherwise, everything may use
every core. Needs Linux or macOS, and 2.5 GB of temporary disk for the section `long`.
"""

import argparse
import itertools
import platform
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from paper_rooms import table
from timing.calls import BLOCKS, CALLS
from timing.recordings import Shape
from timing.runner import Measured, Runner

from unbabble import _core
from unbabble.base.threads import available_threads

Rows = Iterator[list[object]]

USUAL, MINUTES = Shape(), Shape(seconds=120, in_turn=True)
COMPARED = [Shape(channels=channels) for channels in (2, 4, 8)]
RIVALS = (
    ("default", "FastMNMF2"),
    ("default", "ILRMA"),
    ("cacgmm", "ssspy cACGMM"),
    ("by_place", "ssspy cACGMM"),
    ("wpe", "nara_wpe's core"),
    ("dereverberate", "nara_wpe"),
)
WITHOUT_COMMAND = (*BLOCKS, "stream")


def figures(cost: Measured) -> list[str]:
    return [f"{cost.seconds:.3g}", f"{cost.megabytes:.0f}"]


def times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"


def spread(slow: Sequence[float], quick: Sequence[float]) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = np.divide(slow, quick)
    return f"{times(np.median(ratios))} ({times(ratios.min())} to {times(ratios.max())})"


class Sections:
    """Each public method prints one part of the report."""

    def __init__(self, runner: Runner, swept: Sequence[str], seed: int | None, rounds: int) -> None:
        self._run, self._swept, self._seed, self._rounds = runner, swept, seed, range(rounds)

    def peers(self) -> None:
        def rows(shape: Shape) -> Rows:
            seconds: dict[str, list[float]] = {name: [] for pair in RIVALS for name in pair}
            for _, name in itertools.product(self._rounds, seconds):
                seconds[name].append(self._run.call(name, shape).seconds)
            for ours, theirs in RIVALS:
                mine, peer = (f"{np.median(seconds[name]):.3g}" for name in (ours, theirs))
                yield [
                    shape.channels,
                    ours,
                    mine,
                    theirs,
                    peer,
                    spread(seconds[theirs], seconds[ours]),
                ]

        table(
            "Against FastMNMF2 (30 iterations), ILRMA (20), ssspy (50) and nara_wpe (3): "
            "3 talkers, 10 s, 16 kHz. `by_place` is `cacgmm` without the search for people",
            ["channels", "call", "s", "peer", "s", "faster by"],
            (row for shape in COMPARED for row in rows(shape)),
        )

    def calls(self) -> None:
        self._sweep("Every call", [USUAL], (*CALLS, "stream"))

    def blocks(self) -> None:
        rows = ([name, *figures(self._run.call(name, USUAL))] for name in BLOCKS)
        table(f"Building blocks: {USUAL}", ["block", "s", "MB"], rows)

    def channels(self) -> None:
        shapes = [Shape(channels=channels) for channels in (2, 3, 4, 6, 8, 12, 16, 32)]
        self._sweep("By channels", shapes, self._swept)

    def talkers(self) -> None:
        self._sweep("By talkers", [Shape(talkers=n) for n in range(1, 9)], self._swept)

    def lengths(self) -> None:
        shapes = [Shape(seconds=seconds) for seconds in (1, 10, 100, 600)]
        self._sweep("By length", shapes, self._swept)

    def rates(self) -> None:
        self._sweep("By sample rate", [Shape(rate=rate) for rate in (16000, 48000)], self._swept)

    def random(self) -> None:
        seed = int(np.random.default_rng().integers(10**6)) if self._seed is None else self._seed
        rng = np.random.default_rng(seed)
        shapes = [
            Shape(
                int(rng.integers(2, 14)),
                int(rng.integers(1, 7)),
                round(float(np.exp(rng.uniform(np.log(2), np.log(60)))), 2),
                int(rng.choice([8000, 11025, 16000, 22050, 32000, 44100, 48000])),
            )
            for _ in range(5)
        ]
        self._sweep(f"Random shapes, from `--seed {seed}`", shapes, self._swept)

    def threads(self) -> None:
        def row(shape: Shape) -> list[object]:
            pairs = [
                [self._run.call("default", shape, n).seconds for n in (1, 2)] for _ in self._rounds
            ]
            return [shape, *(f"{s:.3g}" for s in np.median(pairs, 0)), spread(*np.transpose(pairs))]

        header = ["shape", "one thread, s", "two threads, s", "gain"]
        table("Threads, on the default call", header, map(row, [*COMPARED, MINUTES]))

    def isas(self) -> None:
        isas = _core.supported_isas()[::-1]

        def row(shape: Shape) -> list[object]:
            seconds = [self._run.call("default", shape, isa=isa).seconds for isa in isas]
            return [shape.channels, *(f"{s:.3g} ({times(s / seconds[0])})" for s in seconds)]

        title = "Instruction sets, on the default call, in seconds"
        table(title, ["channels", *isas], map(row, COMPARED))

    def peak(self) -> None:
        peak = self._run.gigaflops("matmul_rate")

        def row(channels: int, classes: int) -> list[object]:
            rate = self._run.gigaflops("em_rate", channels=channels, classes=classes)
            return [channels, classes, rate, f"{rate / peak:.0%}"]

        table(
            "The fused E and M pass on one thread, at (4 K + 3) M² flop a point. The FMA peak is "
            f"taken as the best rate of a large float32 BLAS matrix product: {peak:.0f} Gflop/s",
            ["channels M", "classes K", "Gflop/s", "of the BLAS rate"],
            (row(channels, classes) for channels in (4, 8) for classes in (4, 6)),
        )

    def files(self) -> None:
        rows = ([kind, cost.found, *figures(cost)] for kind, cost in self._run.files(MINUTES))
        table(f"The command on {MINUTES}", ["input or option", "tracks", "s", "MB"], rows)

    def long(self) -> None:
        def row(shape: Shape, name: str) -> list[object]:
            cost = self._run.command(name, shape)
            return [shape, name, cost.found, *figures(cost), times(shape.seconds / cost.seconds)]

        hour = Shape(8, 4, 3600, in_turn=True)
        runs = (hour, "default"), (hour, "dereverberate"), (Shape(8, 4, 360), "default")
        header = ["shape", "call", "found", "s", "MB", "real time"]
        table("The command on long recordings", header, itertools.starmap(row, runs))

    def _sweep(self, title: str, shapes: Iterable[Shape], names: Sequence[str]) -> None:
        def row(shape: Shape, name: str) -> list[object]:
            call = self._run.call(name, shape)
            if name in WITHOUT_COMMAND:
                return [shape, name, call.found or "", *figures(call), "", "", ""]
            command = self._run.command(name, shape)
            added = f"{command.seconds - call.seconds:.2f}"
            return [shape, name, call.found, *figures(call), *figures(command), added]

        header = ["shape", "call", "tracks", "s", "MB", "command, s", "MB", "command adds, s"]
        table(title, header, (row(shape, name) for shape in shapes for name in names))


def hardware(isa: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{named[1] if named else platform.machine()}, {available_threads()} cores, "
        f"{isa}; Python {platform.python_version()}, NumPy {np.__version__}"
    )


def main() -> None:
    known = [name for name in vars(Sections) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(known)}")
    parser.add_argument(
        "--calls",
        nargs="+",
        choices=("all", *CALLS, *WITHOUT_COMMAND),
        default=["default"],
        help="what to time over channels, talkers, lengths, rates and random shapes",
    )
    parser.add_argument(
        "--budget", type=float, default=1.0, metavar="S", help="repeat each run for this long"
    )
    parser.add_argument("--rounds", type=int, default=3, help="of each comparison, for its spread")
    isas = _core.supported_isas()
    parser.add_argument(
        "--isa", choices=isas, default=isas[-1], help="`avx2` holds the peers to it too"
    )
    parser.add_argument("--seed", type=int, help="of the random shapes; by default a new one")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(known):
        parser.error(f"no section is named {min(unknown)}; choose from {', '.join(known)}")

    print(hardware(args.isa), flush=True)
    swept = (*CALLS, *WITHOUT_COMMAND) if "all" in args.calls else args.calls
    with tempfile.TemporaryDirectory() as folder:
        sections = Sections(
            Runner(Path(folder), args.budget, args.isa), swept, args.seed, args.rounds
        )
        for name in args.sections or known:
            getattr(sections, name)()


if __name__ == "__main__":
    main()
