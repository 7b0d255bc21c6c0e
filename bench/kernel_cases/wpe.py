"""The case for weighted prediction error."""

import numpy as np
from reference.wpe import wpe as reference_wpe

from kernel_cases.case import Case, Problem, measured
from unbabble import _core
from unbabble.dsp.tiles import to_tiles


def wpe(problem: Problem) -> Case:
    """Two iterations on an echo and a silent frame, from at most four of the channels."""
    x = problem.cast(problem.x + 0.7 * np.roll(problem.x, 3, 1))
    x[:, 7] = 0
    y = x[..., :4]
    settings = min(max(problem.frames // 25, 1), 10), 2, 2, 1e-2, 1e-3
    tiles = to_tiles(x), to_tiles(y)
    return Case(
        _core.wpe,
        lambda threads: (*tiles, *settings, threads),
        problem.complex,
        lambda: reference_wpe(x, y, *settings),
        tolerance=measured(2e-6),
    )
