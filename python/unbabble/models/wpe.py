"""Removing late reverberation by weighted prediction error (WPE)."""

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import n_frames
from unbabble.dsp.whitening import Whitening

_FRAME_SECONDS, _OVERLAP = 0.048, 3
_TAPS, _DELAY, _ITERATIONS = 10, 3, 2
_BLOCK_SECONDS = 4.0  # a turn of the head changes the echoes
_DIMENSIONS = 4  # so short a block cannot fit more
# These keep the filter from fitting the speech itself.
_FLOOR, _LOADING = 3e-3, 3e-2


def dereverberated(audio: Floats, sample_rate: int, threads: int) -> Floats:
    """(channel, sample). Each block has its own filter, and half overlaps the next."""
    stft = Stft.lasting(_FRAME_SECONDS, sample_rate, _OVERLAP)
    x = stft.forward(audio, threads)
    y = Whitening.fit(x, threads, _DIMENSIONS).apply(x, threads)
    frames, lead = n_frames(x), _DELAY + _TAPS - 1
    halves = max(round(2 * frames * stft.hop_seconds / _BLOCK_SECONDS), 2)
    edges = np.linspace(0, frames, halves + 1).astype(int).tolist()
    out = np.empty_like(x)
    for start, middle, stop in zip(edges, edges[1:], edges[2:], strict=False):
        first = max(start - lead, 0)
        block = x[:, first:stop].copy()
        block[:, : start - first] = 0  # silence has no say, so these frames only predict
        past = y[:, first:stop].copy()
        dry = _core.wpe(block, past, _TAPS, _DELAY, _ITERATIONS, _FLOOR, _LOADING, threads)
        dry, shared = dry[:, start - first :], middle - start
        if start:
            falling = np.hanning(2 * shared + 1)[-shared:, None, None].astype(np.float32)
            dry[:, :shared] += falling * (out[:, start:middle] - dry[:, :shared])
        out[:, start:stop] = dry
    return stft.inverse(out, audio.shape[1], threads)
