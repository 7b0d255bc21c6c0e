"""Cases for tiling and per-bin linear algebra."""

import numpy as np
from reference import spatial, tiling

from kernel_cases.case import Case, Problem, hermitian_to_tiles, measured
from unbabble import _core
from unbabble.dsp.tiles import hermitian_from_tiles, to_tiles


def pack(problem: Problem) -> Case:
    spectra = problem.cast(problem.x.T)
    single, out = spectra.astype(np.complex64), to_tiles(problem.x)
    return Case(
        _core.pack,
        lambda threads: (single, np.ones_like(out), 0),
        lambda _, *arguments: arguments[1],
        lambda: tiling.pack(spectra),
        tolerance=0,
    )


def unpack(problem: Problem) -> Case:
    tiles = to_tiles(problem.x)
    return Case(
        _core.unpack,
        lambda threads: (tiles, 1, 0, np.ones((problem.frames, problem.bins), np.complex64)),
        lambda _, *arguments: arguments[3],
        lambda: tiling.unpack(tiles, 1, problem.bins),
        tolerance=0,
    )


def covariances(problem: Problem) -> Case:
    tiles = to_tiles(problem.x), to_tiles(problem.masks)
    return Case(
        _core.covariances,
        lambda threads: (*tiles, threads),
        lambda result, *_: hermitian_from_tiles(result, problem.bins),
        lambda: spatial.covariances(problem.x, problem.masks),
        tolerance=measured(9e-7),
    )


def whitening(problem: Problem) -> Case:
    """To as many dimensions as there are classes."""
    covariance = problem.cast(problem.x.mT @ problem.x.conj() / problem.frames)
    tiles, rows = hermitian_to_tiles(covariance[:, None]), min(problem.classes, problem.channels)
    return Case(
        _core.whitening,
        lambda threads: (tiles, rows, 1e-5, threads),
        lambda result, *_: tuple(map(problem.complex, result)),
        lambda: spatial.whitening(covariance, rows, 1e-5),
        lambda both: np.hstack([both[0], both[1].mT]),
        tolerance=measured(1e-6),
    )


def transform(problem: Problem, unit: bool = True) -> Case:
    tiles = to_tiles(problem.directions), to_tiles(problem.x)
    return Case(
        _core.transform,
        lambda threads: (*tiles, unit, threads),
        problem.complex,
        lambda: spatial.transform(problem.directions, problem.x, unit),
        tolerance=measured(5e-7),
    )


def power_shares(problem: Problem) -> Case:
    tiles = to_tiles(problem.x)
    return Case(
        _core.power_shares,
        lambda threads: (tiles, threads),
        problem.real,
        lambda: spatial.power_shares(problem.x),
        tolerance=measured(3e-7),
    )


def share_rest(problem: Problem) -> Case:
    parts = problem.normal(11, problem.bins, problem.frames, problem.classes)
    x, tiles = to_tiles(problem.x), to_tiles(parts)
    return Case(
        _core.share_rest,
        lambda threads: (x, 1, tiles.copy(), threads),
        lambda _, *arguments: problem.complex(arguments[2]),
        lambda: spatial.share_rest(problem.x[..., 1], parts),
        tolerance=measured(3e-7),
    )


def apply_masks(problem: Problem) -> Case:
    tiles = to_tiles(problem.masks), to_tiles(problem.x)
    channels = problem.rng(10).integers(problem.channels, size=(problem.classes, 2), dtype=np.int32)
    return Case(
        _core.apply_masks,
        lambda threads: (*tiles, channels, threads),
        problem.complex,
        lambda: spatial.apply_masks(problem.masks, problem.x, channels),
        tolerance=measured(6e-8),
    )
