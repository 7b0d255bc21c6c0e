"""The separators that we compare with, from audio to audio.

All are told the number of talkers, work in double precision, and get a Hann window with 75%
overlap. AuxIVA and ILRMA return one track per channel, and scoring picks the best of them.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from pyroomacoustics import bss
from scipy.signal import istft, stft
from ssspy.bss.cacgmm import CACGMM

Spectra = NDArray[np.complex128]
"""(frame, bin, channel or track)"""


def _ssspy_cacgmm(x: Spectra, talkers: int) -> Spectra:
    model = CACGMM(talkers, record_loss=False, rng=np.random.default_rng(0))
    return model(np.ascontiguousarray(x.T), n_iter=50).T


PEERS: dict[str, Callable[[Spectra, int], Spectra]] = {
    "AuxIVA": lambda x, _: bss.auxiva(x, n_iter=50),
    "ILRMA": lambda x, _: bss.ilrma(x, n_iter=50),
    "FastMNMF2": lambda x, talkers: bss.fastmnmf2(x, n_src=talkers, n_iter=100),
    "ssspy cACGMM": _ssspy_cacgmm,
}


def separate(
    peer: str, mixture: NDArray[np.floating], rate: int, talkers: int, frame_ms: int = 128
) -> NDArray[np.float32]:
    """(track, sample) as heard at channel 0, from ``mixture`` (sample, channel)."""
    np.random.seed(0)  # noqa: NPY002 (pyroomacoustics draws from the global generator)
    frame = rate * frame_ms // 1000
    framing = {"nperseg": frame, "noverlap": frame - frame // 4}
    x = stft(mixture.T.astype(float), **framing)[2].T
    scale = np.sqrt(np.mean(np.abs(x) ** 2))  # the peers' floors assume a level near 1
    y = PEERS[peer](np.ascontiguousarray(x / scale), talkers) * scale
    return istft(y.T, **framing)[1][:, : len(mixture)].astype(np.float32)
