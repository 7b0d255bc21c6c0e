"""Find channels that are copies or weighted sums of the others."""

import numpy as np
from numpy.typing import NDArray

from unbabble.rig.probe import Spectra, band

_UNEXPLAINED = 1e-4
_CLIFF = 1e-2


def derived(spectra: Spectra, rate: int) -> dict[int, NDArray[np.float64]]:
    """The rows that earlier rows explain, each with its weights on all the rows.

    Close microphones also nearly explain each other, but only at low frequencies, and each
    explains a little more than the last. So the spectrum is flattened first, and a derived
    channel must leave far less unexplained than any channel that was kept.
    """
    used = spectra[:, :, band(rate, 100, 8000)]
    power = np.einsum("rtf,rtf->f", used.view(np.float32), used.view(np.float32))
    power = power[0::2] + power[1::2]
    weights = np.repeat(1 / np.sqrt(power + 1e-3 * power.mean() + 1e-20, dtype=float), 2)
    gram = np.zeros((len(spectra), len(spectra)))
    for frame in used.transpose(1, 0, 2):
        flat = frame.view(np.float32) * weights
        gram += np.vecdot(flat[:, None], flat[None])  # Not matmul, which wakes BLAS's threads.

    found, kept, least = {}, list[int](), 1.0
    for row in range(len(gram)):
        if not gram[row, row]:
            continue
        fit = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, row])
        unexplained = 1 - fit @ gram[kept, row] / gram[row, row]
        if unexplained < max(min(_UNEXPLAINED, _CLIFF * least), 1e-12):
            found[row] = np.zeros(len(gram))
            found[row][kept] = fit
        else:
            kept.append(row)
            least = min(least, unexplained)
    return found
