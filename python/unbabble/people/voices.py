"""Whether two stretches of speech in one recording are by one person."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, product
from unbabble.people.features import HOP_SECONDS, Features
from unbabble.people.spectrum import FRAMES_PER_STEP


@dataclass(frozen=True)
class Calibration:
    """``slope · q^power · (cosine − threshold − rise · q)`` is the log-likelihood ratio.

    Little speech gives a noisy embedding, which shrinks the cosine by about the factor
    ``q = √(r_a r_b)``, where ``r = seconds / (seconds + half_seconds)``.
    """

    slope: float
    power: float
    threshold: float
    rise: float
    half_seconds: float

    @staticmethod
    @cache
    def shipped() -> "Calibration":
        text = Path(__file__).with_name("calibration.json").read_text(encoding="utf-8")
        return Calibration(**json.loads(text)["calibration"])

    def log_ratio(
        self, cosine: NDArray[np.floating], a: NDArray[np.floating], b: NDArray[np.floating]
    ) -> Floats:
        """From the cosines and both sides' seconds of useful speech, which broadcast."""
        left, right = (np.sqrt(x / (x + self.half_seconds)) for x in (a.clip(0), b.clip(0)))
        slope = self.slope * left**self.power * right**self.power
        ratio = slope * (cosine - self.threshold - self.rise * left * right)
        return np.asarray(ratio, np.float32)


def statistics(features: Features, track: int, weights: NDArray[np.floating | np.bool]) -> Floats:
    """(unit, D) from weights (unit, frame), each the share from 0 to 1 that a unit has of a frame.

    Adding two rows pools their speech. The last column is the seconds of useful speech, and the
    others are the sum of its embeddings. The weights are not normalised, as they count the time.
    """
    if weights.ndim != 2 or weights.shape[1] != features.frames:
        raise ValueError(f"weights has shape {weights.shape}; expected (unit, {features.frames})")
    evidence = features.voice[track]
    by_step = np.zeros((len(weights), len(evidence)), np.float32)
    for offset in range(FRAMES_PER_STEP):
        part = weights[:, offset::FRAMES_PER_STEP]
        by_step[:, : part.shape[1]] += part
    return product(by_step, evidence) * np.float32(HOP_SECONDS)


def same_voice(a: NDArray[np.floating], b: NDArray[np.floating]) -> Floats:
    """(A, B): the log-likelihood ratio of one person against two, for `statistics` (A, D), (B, D).

    It is 0 where either has no speech.
    """
    return Calibration.shipped().log_ratio(cosines(a, b), a[:, -1:], b[:, -1])


def cosines(a: NDArray[np.floating], b: NDArray[np.floating]) -> Floats:
    """(A, B), between the embeddings of `statistics` (A, D) and (B, D)."""
    return product(_direction(a), _direction(b).T)


def _direction(rows: NDArray[np.floating]) -> Floats:
    sums = rows[:, :-1].astype(np.float32)
    length = np.sqrt(np.einsum("ud,ud->u", sums, sums))
    sums /= np.maximum(length, 1e-15)[:, None]
    return sums
