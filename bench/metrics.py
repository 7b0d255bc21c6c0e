"""Scores of tracks, in dB against the talkers' images, and of segments."""

from collections.abc import Sequence

import fast_bss_eval
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from unbabble import StreamPiece

Floats = NDArray[np.float32]


def joined(pieces: Sequence[StreamPiece]) -> tuple[Floats, Floats]:
    """A stream's sources and residual. A row is silent until its talker is found."""
    count = len(pieces[-1].sources)
    sources = [np.pad(piece.sources, ((0, count - len(piece.sources)), (0, 0))) for piece in pieces]
    return np.hstack(sources), np.hstack([piece.residual for piece in pieces])


def match(references: Floats, estimates: Floats) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each reference's SI-SDR under the best pairing, and the estimate that it is paired with."""
    truth, guess = (
        rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)
        for rows in (references.astype(float), estimates.astype(float))
    )
    explained = np.clip(np.square(truth @ guess.T), 1e-6, 1 - 1e-9)
    table = 10 * np.log10(explained / (1 - explained))
    rows, columns = linear_sum_assignment(-table)
    return table[rows, columns], columns


def scores(references: Floats, estimates: Floats, mixture: Floats) -> dict[str, float]:
    """Mean SI-SDR, SDR, SIR and SAR (BSS Eval, 512 taps).

    A talker without a track is scored on ``mixture``, the reference channel.
    """
    spare = [mixture] * (len(references) - len(estimates))
    estimates = np.vstack([estimates, *spare])
    si_sdr, paired = match(references, estimates)
    floor = np.random.default_rng(0).normal(0, 1e-9, references.shape)  # silence has no score
    sdr, sir, sar, _ = fast_bss_eval.bss_eval_sources(
        references.astype(float), estimates[paired] + floor
    )
    figures = {"si_sdr": si_sdr, "sdr": sdr, "sir": sir, "sar": sar}
    return {name: float(np.mean(values)) for name, values in figures.items()}


def diarization_error(
    turns: Sequence[tuple[int, float, float]], segments: Sequence[tuple[int, float, float]]
) -> float:
    """Missed, false and confused time over the true time, with overlap and a collar of 0.25 s."""
    times = np.arange(0, max(end for _, _, end in (*turns, *segments)), 0.01)
    people = 1 + max(person for person, _, _ in (*turns, *segments))
    truth, guess = np.zeros((2, people, len(times)), int)
    for active, stretches in ((truth, turns), (guess, segments)):
        for person, start, end in stretches:
            active[person, (start <= times) & (times < end)] = 1
    edges = np.array([turn[1:] for turn in turns]).ravel()
    scored = np.abs(times[:, None] - edges).min(1) > 0.25
    truth, guess = truth[:, scored], guess[:, scored]
    common = truth @ guess.T
    right = common[linear_sum_assignment(-common)].sum()
    return float((np.maximum(truth.sum(0), guess.sum(0)).sum() - right) / truth.sum())
