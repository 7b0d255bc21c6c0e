"""Removing late reverberation by weighted prediction error (WPE)."""

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, blended, n_frames
from unbabble.dsp.whitening import Whitening

_FRAME_SECONDS, _OVERLAP = 0.048, 3
_TAPS, _DELAY, _ITERATIONS = 13, 3, 2
_BLOCK_SECONDS = 3.0  # a turn of the head changes the echoes
_DIMENSIONS = 5  # so short a block cannot fit more
# These keep the filter from fitting the speech itself.
_FLOOR, _LOADING = 3e-3, 5e-2


def dereverberated(audio: Floats, sample_rate: int, threads: int) -> Floats:
    """(channel, sample). Each block has its own filter, and half overlaps the next."""
    stft = Stft.lasting(_FRAME_SECONDS, sample_rate, _OVERLAP)
    x = stft.forward(audio, threads)
    y = Whitening.fit(x, threads, _DIMENSIONS).apply(x, threads)

    def block(start: int, stop: int) -> Tiles:
        first = max(start - _DELAY - _TAPS + 1, 0)
        heard, past = x[:, first:stop].copy(), y[:, first:stop].copy()
        heard[:, : start - first] = 0  # silence has no say, so these frames only predict
        dry = _core.wpe(heard, past, _TAPS, _DELAY, _ITERATIONS, _FLOOR, _LOADING, threads)
        return dry[:, start - first :]

    dry = blended(n_frames(x), _BLOCK_SECONDS / stft.hop_seconds, block)
    return stft.inverse(np.ascontiguousarray(dry), audio.shape[1], threads)
