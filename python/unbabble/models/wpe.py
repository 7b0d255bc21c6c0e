"""Removing late reverberation by weighted prediction error (WPE)."""

import numpy as np

from unbabble import _core
from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import Tiles, blended, n_frames
from unbabble.dsp.whitening import Whitening

_FRAME_SECONDS, _OVERLAP = 0.048, 3
_DELAY = 3
_TAPS, _ITERATIONS = (13, 8), (2, 1)  # below and above the next, where rooms ring less long
_HIGH_HZ = 3500
_BLOCK_SECONDS = 3.0  # a turn of the head changes the echoes
_DIMENSIONS = 5  # so short a block cannot fit more
# These keep the filter from fitting the speech itself.
_FLOOR, _LOADING = 3e-3, 5e-2


def dereverberated(audio: Floats, sample_rate: int, threads: int) -> Floats:
    """(channel, sample). Each block has its own filter, and half overlaps the next."""
    stft = Stft.lasting(_FRAME_SECONDS, sample_rate, _OVERLAP)
    x = stft.forward(audio, threads)
    y = Whitening.fit(x, threads, _DIMENSIONS).apply(x, threads)
    bands = slice(low := stft.tiles_below(_HIGH_HZ)), slice(low, None)

    def block(start: int, stop: int) -> Tiles:
        first = max(start - _DELAY - max(_TAPS) + 1, 0)
        heard, past = x[:, first:stop].copy(), y[:, first:stop].copy()
        heard[:, : start - first] = 0  # silence has no say, so these frames only predict
        for band, taps, iterations in zip(bands, _TAPS, _ITERATIONS, strict=True):
            settings = taps, _DELAY, iterations, _FLOOR, _LOADING, threads
            heard[band] = _core.wpe(heard[band], past[band], *settings)
        return heard[:, start - first :]

    dry = blended(n_frames(x), _BLOCK_SECONDS / stft.hop_seconds, block)
    return stft.inverse(np.ascontiguousarray(dry), audio.shape[1], threads)
