"""Running each measurement in a fresh process, so that its peak memory is its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from timing import calls, recordings
from timing.recordings import Shape

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they would slow the peers
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The whole process's peak resident memory."""
    found: int | None = None


def _python(*arguments: object, **variables: str) -> tuple[Measured, str]:
    """The cost of running Python with these arguments, and what it printed."""
    environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
    printed = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        env=environment | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    output, _, cost = printed.strip().rpartition("\n")
    seconds, peak = map(float, cost.split())
    return Measured(seconds, peak * _RSS_BYTES / 1e6), output


class Runner:
    """Each time is the best of as many runs as begin within ``budget`` seconds."""

    def __init__(self, folder: Path, budget: float) -> None:
        self._folder, self._budget = folder, budget
        self._written: Shape | None = None

    def _recording(self, shape: Shape) -> Path:
        path = self._folder / "recording.wav"
        if shape != self._written:
            recordings.write(shape, path)
            self._written = shape
        return path

    def call(self, name: str, shape: Shape, **conditions: Any) -> Measured:
        """A call, building block or peer. The conditions are ``threads`` and ``isa``."""
        job = {"budget": self._budget, "name": name, "talkers": shape.talkers, **conditions}
        job["path"] = str(self._recording(shape))
        cost, output = _python("-m", "timing.calls", "on_recording", json.dumps(job))
        seconds, found = json.loads(output)
        return Measured(seconds, cost.megabytes, found)

    def command(self, name: str, shape: Shape) -> Measured:
        """The command that does the same as a call, from starting Python to its exit."""
        path, out = self._recording(shape), self._folder / "out"
        words = ["count", path] if name == "count" else ["separate", path, "--quiet", "-o", out]
        for option, value in calls.options(name, path, shape.talkers).items():
            words += ["--" + option.replace("_", "-"), *([] if value is True else [value])]
        runs: list[Measured] = []
        while not runs or sum(run.seconds for run in runs) < self._budget:
            cost, _ = _python("-m", "unbabble", *words)
            runs.append(cost._replace(found=len(list(out.glob("*/source_?.wav")))))
            if out.exists():
                shutil.rmtree(out)
        return min(runs)

    def gigaflops(self, job: str, **arguments: int) -> float:
        """``matmul_rate`` or ``em_rate``, on one thread."""
        given = json.dumps({"budget": self._budget, **arguments})
        return float(_python("-m", "timing.calls", job, given, **_ONE_BLAS_THREAD)[1]) / 1e9
