"""Online AuxIVA by iterative projection, the baseline for live separation.

The method is that of Taniguchi, Ono, Kawamura and Sagayama (HSCMA 2014), cited at second hand: the
equations follow Li, Koishida and Makino, "Online directional speech enhancement using geometrically
constrained independent vector analysis", (7), (11) to (16) and (18), without the constraint. For
each frame x, output k and bin, where r is the output's rms over the bins:

    V_k = α V_k + (1 − α) r^(shape − 2) x xᴴ,    w_k = (W V_k)⁻¹ e_k,    w_k /= √(w_kᴴ V_k w_k)

Row 0 of W⁻¹ projects the outputs back to channel 0. Loading, rescaling and the floor are additions.

`TUNED` holds the results of two coordinate searches, for the mean SI-SDR of `seated` scenes of seed
1: pair, line and table for the first, and close too for the second. Neither wins everywhere, so the
benchmark runs both and takes the better in each scene.

                     plain    rescaled   tried
    frame_ms         128      192        64, 128, 192, 256
    hops             2        2          2, 4
    window           cosine   cosine     Hann, Hamming, cosine
    shape            0        0          0, 0.5, 1
    memory_seconds   6        12         1 to 24
    iterations       1        2          1, 2
    prior            1e-3     1e-3       1e-5 to 1
    loading          1e-2     1e-2       1e-6 to 0.1
    floor            0        1e-2       0 to 0.3
    spare_channels   0        0          0, 1, all

The channels and the rescaled loading were settled on more scenes of that seed: a spare channel
splits a lone talker. Projecting back by recursive least squares was worse. The scores are rough in
the settings: a step to a neighbouring value can move one scene by several dB.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import istft, stft

Floats = NDArray[np.float32]
Complexes = NDArray[np.complex64]

_LEVEL = 0.05  # an rms near a talker's in the scenes; measuring it would not be causal
_TINY = 1e-12


@dataclass(frozen=True)
class Settings:
    frame_ms: int = 192
    hops: int = 2
    """In a frame."""
    window: str = "cosine"
    shape: float = 0.0
    """Of the source model: 1 is Laplace, and 0 the time-varying Gaussian."""
    memory_seconds: float = 12.0
    """The forgetting factor is exp(−hop / memory)."""
    iterations: int = 2
    """For each frame."""
    prior: float = 1e-3
    """The covariances start as this times the identity."""
    loading: float = 1e-2
    """Added to a covariance's diagonal, as a share of that diagonal's mean."""
    rescale: bool = True
    """Take an output's power as the microphones hear it, not at the arbitrary scale of W."""
    floor: float = 1e-2
    """Added to an output's power, in units of `_LEVEL` squared."""
    spare_channels: int | None = 0
    """Used beyond one for each talker. None uses all."""


TUNED = {
    "plain": Settings(frame_ms=128, memory_seconds=6.0, iterations=1, rescale=False, floor=0.0),
    "rescaled": Settings(),
}


class Demixer:
    """Separates one frame after another. Arrays have the bins last."""

    def __init__(self, channels: int, bins: int, forgetting: float, settings: Settings) -> None:
        identity = np.repeat(np.eye(channels, dtype=np.complex64)[..., None], bins, -1)
        self._forgetting, self._settings = forgetting, settings
        self._demixing, self._mixing = identity.copy(), identity.copy()  # W and its inverse, A
        self._covariances = [settings.prior * identity for _ in range(channels)]

    def push(self, x: Complexes) -> Complexes:
        """(output, bin) as heard at channel 0, from (channel, bin)."""
        settings, past = self._settings, [self._forgetting * v for v in self._covariances]
        outer = x[:, None] * x.conj()
        for _ in range(settings.iterations):
            for k, y in enumerate((self._demixing * x).sum(1)):
                image = self._mixing[:, k] * y if settings.rescale else y
                power = float(np.vdot(image, image).real) / len(y) + settings.floor + _TINY
                weight = (1 - self._forgetting) * power ** (settings.shape / 2 - 1)
                self._covariances[k] = past[k] + weight * outer
                self._project(k)
        return self._mixing[0] * (self._demixing * x).sum(1)

    def _project(self, k: int) -> None:
        """Replace row k of W, and keep A its inverse by the Sherman–Morrison formula."""
        steering = self._mixing[:, k].copy()
        row = _solve(self._covariances[k], steering, self._settings.loading).conj()
        scale = 1 / np.sqrt(np.abs((row * steering).sum(0)))  # wᴴVw = wᴴa
        self._demixing[k] = row = row * scale
        change = (row[:, None] * self._mixing).sum(0)
        gain = 1 / change[k]
        self._mixing -= steering[:, None] * (change * gain)
        self._mixing[:, k] = steering * gain


def _solve(covariance: Complexes, vector: Complexes, loading: float) -> Complexes:
    """(V + loading)⁻¹ vector in every bin, by elimination on V's upper triangle."""
    v, solution, size = covariance.copy(), vector.copy(), len(vector)
    v[range(size), range(size)] += loading / size * np.trace(v).real + _TINY
    for i in range(size):
        inverse = 1 / v[i, i].real
        unit = v[i, i + 1 :] * inverse
        for j, factor in enumerate(unit.conj(), i + 1):
            v[j, j:] -= factor * v[i, j:]
            solution[j] -= factor * solution[i]
        v[i, i + 1 :] = unit
        solution[i] *= inverse
    for i in range(size - 1, 0, -1):
        solution[:i] -= v[:i, i] * solution[i]
    return solution


def separate(mixture: Floats, rate: int, talkers: int, settings: Settings) -> Floats:
    """(output, sample) as heard at channel 0, from ``mixture`` (sample, channel).

    There is an output for each channel in use. None depends on input more than a frame later.
    """
    count = present = mixture.shape[1]
    if settings.spare_channels is not None:
        count = min(present, talkers + settings.spare_channels)
    audio = mixture.T[[round(i * present / count) for i in range(count)]].astype(np.float32)
    frame = rate * settings.frame_ms // 1000
    hop = frame // settings.hops
    framing = {"window": settings.window, "nperseg": frame, "noverlap": frame - hop}
    scale = frame**0.5 / _LEVEL
    x = np.ascontiguousarray(stft(audio * scale, **framing)[2].transpose(2, 0, 1))
    forgetting = float(np.exp(-hop / rate / settings.memory_seconds))
    demixer = Demixer(count, x.shape[2], forgetting, settings)
    y = np.stack([demixer.push(spectra) for spectra in x])
    return istft(y.transpose(1, 2, 0), **framing)[1][:, : len(mixture)] / scale
