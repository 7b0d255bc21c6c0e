"""Running each measurement in a fresh process, so that its peak memory is its own."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timing import calls, recordings
from timing.recordings import Shape
from unbabble import _core

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_EXTRAS = ("--report", "--clips", "--images", "--loudness -23", "--bits 16")
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they would slow the peers
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_RUN = """
import runpy, sys
from unbabble import _core
_core.select_isa(sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def held_to(isa: str) -> dict[str, str]:
    """The variables under which NumPy and OpenBLAS, too, act as on a CPU without AVX-512."""
    if isa == _core.supported_isas()[-1] or "avx512" not in _core.supported_isas():
        return {}
    found = np.show_config("dicts")["SIMD Extensions"]["found"]
    wide = " ".join(name for name in found if "512" in name or "V4" in name)
    return {"OPENBLAS_CORETYPE": "Haswell", "NPY_DISABLE_CPU_FEATURES": wide}


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The whole process's peak resident memory."""
    found: int | None = None


def _python(isa: str, *arguments: object, **variables: str) -> tuple[Measured, str]:
    """The cost of running a module with its arguments, and what it printed."""
    environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
    printed = subprocess.run(
        [
            sys.executable,
            "-S",
            "-c",
            _LAUNCHER,
            sys.executable,
            "-c",
            _RUN,
            isa,
            *map(str, arguments),
        ],
        cwd=Path(__file__).parents[1],
        env=environment | held_to(isa) | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    output, _, cost = printed.strip().rpartition("\n")
    seconds, peak = map(float, cost.split())
    return Measured(seconds, peak * _RSS_BYTES / 1e6), output


class Runner:
    """Each time is the best of as many runs as begin within ``budget`` seconds."""

    def __init__(self, folder: Path, budget: float, isa: str) -> None:
        self._folder, self._budget, self._isa = folder, budget, isa
        self._written: Shape | None = None

    def _recording(self, shape: Shape) -> Path:
        path = self._folder / "recording.wav"
        if shape != self._written:
            recordings.write(shape, path)
            self._written = shape
        return path

    def call(self, name: str, shape: Shape, threads: int | None = None, isa: str = "") -> Measured:
        """A call, building block or peer."""
        job = {"budget": self._budget, "name": name, "talkers": shape.talkers, "threads": threads}
        job["path"] = str(self._recording(shape))
        cost, output = _python(isa or self._isa, "timing.calls", "on_recording", json.dumps(job))
        seconds, found = json.loads(output)
        return Measured(seconds, cost.megabytes, found)

    def command(self, name: str, shape: Shape) -> Measured:
        """The command that does the same as a call, from starting Python to its exit."""
        path = self._recording(shape)
        words: list[object] = [path]
        for option, value in calls.options(name, path, shape.talkers).items():
            words += ["--" + option.replace("_", "-"), *([] if value is True else [value])]
        return self._command("count" if name == "count" else "separate", *words)

    def files(self, shape: Shape) -> Iterator[tuple[str, Measured]]:
        """The command on each kind of input, and with each extra output."""
        path = self._recording(shape)
        for kind, paths in recordings.copies(path):
            yield kind, self._command("separate", *paths, *["--stack"] * (len(paths) > 1))
        for extra in _EXTRAS:
            yield f"`{extra}`", self._command("separate", path, *extra.split())

    def _command(self, *words: object) -> Measured:
        out = self._folder / "out"
        words += ("--quiet", "-o", out) * (words[0] == "separate")
        runs: list[Measured] = []
        while not runs or sum(run.seconds for run in runs) < self._budget:
            cost, _ = _python(self._isa, "unbabble", *words)
            runs.append(cost._replace(found=len(list(out.glob("*/source_?.wav")))))
            if out.exists():
                shutil.rmtree(out)
        return min(runs)

    def gigaflops(self, job: str, **arguments: int) -> float:
        """``matmul_rate`` or ``em_rate``, on one thread."""
        given = json.dumps({"budget": self._budget, **arguments})
        return float(_python(self._isa, "timing.calls", job, given, **_ONE_BLAS_THREAD)[1]) / 1e9
