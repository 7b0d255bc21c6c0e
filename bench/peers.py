"""The separators that we compare with, from audio to audio.

All work in double precision, with a Hann window and 75% overlap. FastMNMF2 and ssspy's cACGMM are
told the number of talkers. AuxIVA and ILRMA are not: they return a track for each channel, and
scoring picks the best of those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from nara_wpe.wpe import wpe_v7, wpe_v8
from numpy.typing import NDArray
from pyroomacoustics import bss
from scipy.signal import istft, stft
from ssspy.bss.cacgmm import CACGMM

Spectra = NDArray[np.complex128]
"""(frame, bin, channel or track)"""

NARA = {"v7": wpe_v7, "v8": wpe_v8}
"""nara_wpe's two ways to the same result. Which is quicker depends on the shape."""


def _ssspy_cacgmm(x: Spectra, talkers: int, n_iter: int, **options: Any) -> Spectra:
    model = CACGMM(talkers, record_loss=False, rng=np.random.default_rng(0), **options)
    return model(np.ascontiguousarray(x.T), n_iter=n_iter).T


_PEERS: dict[str, Callable[..., Spectra]] = {
    "AuxIVA": lambda x, _, **options: bss.auxiva(x, **options),
    "ILRMA": lambda x, _, **options: bss.ilrma(x, **options),
    "FastMNMF2": lambda x, talkers, **options: bss.fastmnmf2(x, talkers, **options),
    "ssspy cACGMM": _ssspy_cacgmm,
    "nara_wpe": lambda x, _, n_iter, way: NARA[way](
        np.ascontiguousarray(x.transpose(1, 2, 0)), iterations=n_iter
    ).transpose(2, 0, 1),
}


@dataclass(frozen=True)
class Setting:
    peer: str
    iterations: int
    frame_ms: int = 128
    options: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        more = (f"{name}={value}" for name, value in self.options)
        return ", ".join([f"{self.iterations} iterations", f"{self.frame_ms} ms", *more])

    def __call__(
        self, mixture: NDArray[np.floating], rate: int, talkers: int
    ) -> NDArray[np.float32]:
        """(track, sample) as heard at channel 0, from ``mixture`` (sample, channel)."""
        np.random.seed(0)  # noqa: NPY002 (pyroomacoustics draws from the global generator)
        frame = rate * self.frame_ms // 1000
        framing = {"nperseg": frame, "noverlap": frame - frame // 4}
        x = stft(mixture.T.astype(float), **framing)[2].T
        scale = np.sqrt(np.mean(np.abs(x) ** 2))  # the peers' floors assume a level near 1
        options = dict(self.options, n_iter=self.iterations)
        y = _PEERS[self.peer](np.ascontiguousarray(x / scale), talkers, **options) * scale
        return istft(y.T, **framing)[1][:, : len(mixture)].astype(np.float32)


QUICKEST = {
    "FastMNMF2": [Setting("FastMNMF2", 30)],
    "ILRMA": [Setting("ILRMA", 20)],
    "ssspy cACGMM": [Setting("ssspy cACGMM", 50)],
    "nara_wpe": [Setting("nara_wpe", 3, 32, (("way", way),)) for way in NARA],
}
"""For timing: each library's own number of iterations, or half of it for ssspy."""

_FRAMES_MS = (128, 256, 512)
BEST = {
    "AuxIVA": [
        Setting("AuxIVA", 50, ms, (("model", model),))
        for ms in _FRAMES_MS
        for model in ("laplace", "gauss")
    ],
    "ILRMA": [Setting("ILRMA", 50, ms) for ms in _FRAMES_MS],
    "FastMNMF2": [Setting("FastMNMF2", 100, ms) for ms in _FRAMES_MS],
    "ssspy cACGMM": [
        Setting("ssspy cACGMM", 50, ms, (("global_iter", 10), ("local_iter", 3)))
        for ms in _FRAMES_MS
    ],
}
"""For scoring: the settings among which each peer's best is sought."""
