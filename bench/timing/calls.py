"""What is timed. As a program, it times one job, given in JSON, and prints the answer in JSON."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import unbabble
from unbabble import blocks
from unbabble.methods import NAMES

FILTERS = ("wiener", "mask", "mvdr")
CALLS = ("default", "count", *NAMES, *FILTERS, "images", "guided", "dereverberate", "by_place")
"""A method's name stands for that method with the count given, as do the filters and images."""
BLOCKS = tuple(name for name in blocks.__all__ if name.islower())
EM_ITERATIONS = 20
WPE_FRAME = 512  # samples, as in nara_wpe's own examples


def options(name: str, path: Path, talkers: int) -> dict[str, Any]:
    """The keywords of one of `CALLS`, which are the command's options too."""
    if name in NAMES:
        return {"n_sources": talkers, "method": name}
    if name in FILTERS:
        return {"n_sources": talkers, "filter": name}
    return {
        "default": {},
        "count": {},
        "images": {"n_sources": talkers, "images": True},
        "dereverberate": {"dereverberate": True},
        "by_place": {"n_sources": talkers, "method": "cacgmm", "by_place": True},
        "guided": {"guide": path.with_suffix(".rttm")},
    }[name]


def fastest(function: Callable[[], Any], budget: float) -> tuple[float, Any]:
    """The shortest time of as many calls as begin within ``budget`` seconds, and an answer."""
    times: list[float] = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
        answer = getattr(answer, "n_sources", answer if isinstance(answer, int) else None)
    return min(times), answer


def _block(name: str, audio: np.ndarray, rate: int, talkers: int) -> Callable[[], Any]:
    x = blocks.stft(audio, WPE_FRAME) if name == "wpe" else blocks.stft(audio)
    angles = blocks.hermitian_angles(x)
    masks = blocks.kmeans(angles, talkers).masks
    arguments = {
        "stft": (audio,),
        "istft": (x, len(audio)),
        "whiten": (x,),
        "wpe": (x,),
        "hermitian_angles": (x,),
        "kmeans": (angles, talkers),
        "fuzzy_cmeans": (angles, talkers),
        "validity_index": (angles, talkers + 2),
        "watson_em": (x, talkers),
        "align_permutations": (masks, rate),
        "match_permutations": (masks, masks[..., ::-1]),
        "permute": (masks, np.tile(np.arange(talkers), (len(x), 1))),
    }
    return partial(getattr(blocks, name), *arguments[name])


def _streamed(audio: np.ndarray, rate: int) -> unbabble.Stream:
    stream = unbabble.Stream(rate, audio.shape[1])
    for start in range(0, len(audio), rate // 10):
        stream.process(audio[start : start + rate // 10])
    stream.flush()
    return stream


def on_recording(
    budget: float,
    name: str,
    path: str,
    talkers: int,
    threads: int | None = None,
) -> tuple[float, int | None]:
    """Seconds for a call, building block or peer on audio in memory, and the talkers it found."""
    audio, rate = soundfile.read(path, dtype="float32")
    if (
        name in CALLS
    ):  # The package loads on first use, and the peers' imports are not timed either.
        unbabble.separate(audio[:rate], rate, 2, dereverberate=name == "dereverberate")
    if name in BLOCKS:
        return fastest(_block(name, audio, rate, talkers), budget)
    if name == "stream":
        return fastest(partial(_streamed, audio, rate), budget)
    if name in CALLS:
        function = unbabble.count_sources if name == "count" else unbabble.separate
        keywords = options(name, Path(path), talkers)
        return fastest(partial(function, audio, rate, threads=threads, **keywords), budget)
    import peers

    if name == "nara_wpe's core":
        x = np.ascontiguousarray(blocks.stft(audio, WPE_FRAME).mT, complex)
        return min(fastest(partial(way, x), budget) for way in peers.NARA.values())
    return min(fastest(partial(run, audio, rate, talkers), budget) for run in peers.QUICKEST[name])


def matmul_rate(budget: float, size: int = 2048) -> float:
    """Flop/s of BLAS on a large single-precision matrix product."""
    a, b, out = np.random.default_rng(0).random((3, size, size), np.float32)
    return 2 * size**3 / fastest(partial(np.matmul, a, b, out=out), budget)[0]


def em_rate(budget: float, channels: int, classes: int) -> float:
    """Flop/s of the angular Gaussian mixture's fused E and M pass, on one thread.

    Each point counts 3 M^2 for z z^H, and 2 M^2 per class for both its quadratic form and its
    scatter. The likelihoods, weights and inversions take time but are not counted.
    """
    from kernel_cases import Problem, mixtures

    problem = Problem(1024, 313, channels, classes)
    case = mixtures.fit_angular_gaussian(
        problem, iterations=EM_ITERATIONS, align_every=0, posteriors=False
    )
    flop = EM_ITERATIONS * problem.bins * problem.frames * (4 * classes + 3) * channels**2
    return flop / fastest(lambda: case.function(*case.arguments(1)), budget)[0]


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (on_recording, matmul_rate, em_rate)}
    print(json.dumps(jobs[sys.argv[1]](**json.loads(sys.argv[2]))))
