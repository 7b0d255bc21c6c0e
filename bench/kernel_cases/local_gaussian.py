"""Cases for the full-rank model. The last of a problem's classes is its noise."""

from functools import partial
from typing import Any

import numpy as np
from reference import Array, local_gaussian
from reference.wiener import wiener as reference_wiener

from kernel_cases.case import Case, Problem, hermitian_to_tiles, measured, whole_tiles
from unbabble import _core
from unbabble.dsp.tiles import TILE, hermitian_from_tiles, to_tiles

SMOOTHING = (0.3, 0.15, 0.07)


def _read(problem: Problem, power: Array, covariance: Array) -> tuple[Array, Array]:
    return problem.real(power), hermitian_from_tiles(covariance, problem.bins)


def _comparable(problem: Problem, model: tuple[Array, Array]) -> Array:
    power, covariance = (part[: problem.bins] for part in model)
    return np.hstack([part.reshape(problem.bins, -1) for part in (np.sqrt(power), covariance)])


def start_fullrank(problem: Problem) -> Case:
    tiles = to_tiles(problem.x), to_tiles(problem.masks)
    return Case(
        _core.start_fullrank,
        lambda threads: (*tiles, 0.5, threads),
        lambda result, *_: _read(problem, *result),
        lambda: local_gaussian.start_fullrank(problem.x, problem.masks, 0.5),
        partial(_comparable, problem),
        tolerance=measured(5e-7),
    )


def fit_fullrank(problem: Problem, **options: Any) -> Case:
    """Three iterations."""
    x = whole_tiles(problem.x)
    start = local_gaussian.start_fullrank(x, whole_tiles(problem.masks), 0.5)
    power, covariance = map(problem.cast, start)
    shape = (problem.classes - 1, problem.frames, _core.NMF_BASES)
    activations = problem.cast(problem.rng(8).random(shape) ** 4 + 0.02)
    saliency = problem.cast(1 / np.arange(1, len(x) // TILE + 1))
    tiles = to_tiles(x), to_tiles(power), hermitian_to_tiles(covariance)
    single = [array.astype(np.float32) for array in (activations, saliency)]
    options = {"warm_up": 10, "iterations": 3, **options}
    tiled = dict(options)
    if "activity_mask" in options:
        tiled["activity_mask"] = options["activity_mask"].astype(np.float32, order="C")

    def reference() -> tuple[Array, Array]:
        prior = local_gaussian.PowerModel(activations, saliency.repeat(TILE), SMOOTHING)
        return local_gaussian.fit_fullrank(x, power, covariance, prior, **options)

    return Case(
        lambda *arrays: _core.fit_fullrank(*arrays[:-1], threads=arrays[-1], **tiled),
        lambda threads: (*(array.copy() for array in (*tiles, *single)), threads),
        lambda _, *arguments: _read(problem, *arguments[1:3]),
        reference,
        partial(_comparable, problem),
        tolerance=measured(3e-5),
    )


def wiener(problem: Problem) -> Case:
    """All classes but the noise, in two images each."""
    power, covariance = map(
        problem.cast, local_gaussian.start_fullrank(problem.x, problem.masks, 0.5)
    )
    sources = problem.classes - 1
    mixing = problem.normal(9, problem.bins, 2 * sources, problem.channels)
    tiles = to_tiles(problem.x), to_tiles(power), hermitian_to_tiles(covariance), to_tiles(mixing)
    return Case(
        _core.wiener,
        lambda threads: (*tiles, sources, threads),
        problem.complex,
        lambda: reference_wiener(problem.x, power, covariance, mixing, sources),
        tolerance=measured(8e-6),
    )
