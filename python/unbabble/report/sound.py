"""Compressed copies of the tracks, small enough to live inside a page."""

import io
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.typing import NDArray

from unbabble.base.summary import Progress, Summary
from unbabble.base.threads import for_each
from unbabble.report.picture import Reader, read_lanes

_BLOCK_SECONDS = 6
# Up to this bit rate, a frame has no room for the header that has players skip the coder's delay.
_HEADERLESS_KILOBITS, _DELAY_SAMPLES = 32, 1105
# For each sample rate, the kbit/s at libsndfile's compression levels 0 and 1.
_BIT_RATES = {8_000: (64, 8), 16_000: (160, 8), 32_000: (320, 32)}


@dataclass(frozen=True)
class Coding:
    """How the players' audio is stored. It is MP3, which every browser plays."""

    sample_rate: int
    kilobits: int
    """Each second. Browsers seek exactly only at a constant rate."""
    residual_kilobits: int
    n_samples: int
    """How much of the recording is included, in its own samples."""


def choose_coding(summary: Summary, max_seconds: float) -> Coding:
    """Spend fewer bits as the recording grows."""
    n_samples = min(summary.n_samples, int(max_seconds * summary.sample_rate))
    hours = (summary.n_sources + 2) * n_samples / summary.sample_rate / 3600
    if hours <= 0.25 and summary.sample_rate > 16_000:
        return Coding(32_000, 80, 80, n_samples)
    if hours <= 0.25:
        return Coding(16_000, 56, 56, n_samples)
    if hours <= 1:
        return Coding(16_000, 32, 16, n_samples)
    return Coding(8_000, 16 if hours <= 6 else 8, 8, n_samples)


def encode(
    summary: Summary,
    read: Reader,
    coding: Coding,
    peak: float,
    threads: int = 1,
    progress: Progress | None = None,
) -> list[io.BytesIO]:
    """Sound files of the mixture, each source and the residual, all with the same gain."""
    bit_rates = [*[coding.kilobits] * (summary.n_sources + 1), coding.residual_kilobits]
    files = [io.BytesIO() for _ in bit_rates]
    with ExitStack() as opened:
        encoders = [
            opened.enter_context(_encoder(file, coding.sample_rate, kilobits))
            for file, kilobits in zip(files, bit_rates, strict=True)
        ]
        for start in range(0, coding.n_samples, _BLOCK_SECONDS * summary.sample_rate):
            block = _resampled(summary, read, start, coding) * np.float32(0.85 / peak)
            if start == 0 and coding.kilobits <= _HEADERLESS_KILOBITS:
                block = block[:, _DELAY_SAMPLES:]
            lanes = list(zip(encoders, np.clip(block, -1, 1), strict=True))
            for_each(lambda lane: lane[0].write(lane[1]), lanes, threads)
            if progress:
                progress(start / coding.n_samples)
    return files


def _encoder(file: io.BytesIO, rate: int, kilobits: int) -> soundfile.SoundFile:
    most, least = _BIT_RATES[rate]
    level = (most - kilobits - 1) / (most - least)  # It refuses 1, and takes the nearest rate.
    return soundfile.SoundFile(
        file, "w", rate, 1, format="MP3", bitrate_mode="CONSTANT", compression_level=level
    )


def _resampled(summary: Summary, read: Reader, start: int, coding: Coding) -> NDArray[np.float32]:
    """One block at the coding's rate. Whole seconds hold whole samples at both rates."""
    old, new = summary.sample_rate, coding.sample_rate
    block = read_lanes(summary, read, start - old, start + (_BLOCK_SECONDS + 1) * old)
    if old != new:
        spectrum = np.fft.rfft(block, norm="forward")
        block = np.fft.irfft(spectrum, (_BLOCK_SECONDS + 2) * new, norm="forward").astype("f4")
    length = min(_BLOCK_SECONDS * new, (coding.n_samples - start) * new // old)
    return block[:, new : new + length]
