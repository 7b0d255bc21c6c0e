"""One pass over every sample: levels over time, and the check that all are finite."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import around
from unbabble.base.errors import InputError
from unbabble.conditioning.clipping import has_flat_top
from unbabble.io.recording import Recording

_CELL_SECONDS = 0.05  # The power of 50 and 60 Hz hum is the same in every such cell.
_MAX_CELLS = 1 << 17
_BLOCK = 1 << 18  # Samples over all channels.
_RISE = 3.5  # Of the envelope over its lowest nearby. Rumble reaches about 2.5.
_LARGEST, _SMALLEST = 1e30, 1e-30


@dataclass(frozen=True)
class Survey:
    """Statistics of each channel. Rows are channels, in the order asked for."""

    cell: int
    """The number of samples in a cell."""
    envelope: NDArray[np.float32]
    """(rows, cells) standard deviation over `level`; exactly 0 in digital silence."""
    talk: NDArray[np.bool_]
    """(rows, cells) within a second of a sound that rises over the room's noise, if any does."""
    mean: NDArray[np.float32]
    """(rows,) DC, outside digital silence."""
    level: NDArray[np.float32]
    """(rows,) rms about the mean, outside digital silence; 0 for a dead channel."""
    rest: NDArray[np.float32]
    """(rows,) the value held during digital silence; NaN where there is none."""
    limits: NDArray[np.float32]
    """(rows, 2) the low and high values at which the channel clips; NaN where it does not."""


def survey(recording: Recording, channels: Sequence[int]) -> Survey:
    """Read the channels from end to end, in bounded memory."""
    n_samples = recording.n_samples
    cell = max(round(_CELL_SECONDS * recording.sample_rate), -(-n_samples // _MAX_CELLS))
    n_cells = -(-n_samples // cell)
    means, deviations = np.zeros((2, len(channels), n_cells), np.float32)
    extremes = np.zeros((len(channels), 2, n_cells), np.float32)
    step = max(_BLOCK // (cell * len(channels)), 1)
    for first in range(0, n_cells, step):
        last = min(first + step, n_cells)
        block = recording.read(first * cell, last * cell, channels)
        for row, channel in enumerate(channels):
            # Past its end a channel holds its last value, lest DC look like a sound there.
            if 0 < (end := recording.length(channel) - first * cell) < block.shape[1]:
                block[row, end:] = block[row, end - 1]
        cells = block.reshape(len(channels), -1, cell)
        low, high = cells.min(-1), cells.max(-1)
        if not (low.min() > -_LARGEST and high.max() < _LARGEST):
            raise _not_finite(recording, channels, block, first * cell)
        extremes[:, 0, first:last], extremes[:, 1, first:last] = low, high
        span = high - low
        live = span > _SMALLEST
        mean = np.where(live, np.einsum("rct->rc", cells) / cell, low)
        cells -= mean[..., None]
        cells *= (1 / np.where(live, span, 1))[..., None]  # Squares stay in float32's range.
        means[:, first:last] = mean
        deviations[:, first:last] = live * span * np.sqrt(np.vecdot(cells, cells) / cell)

    dc, level = np.zeros((2, len(channels)), np.float32)
    rest = np.full(len(channels), np.nan, np.float32)
    for row, channel in enumerate(channels):
        inside = slice(recording.length(channel) // cell)
        live = deviations[row] > 0
        if not live[inside].all():
            rest[row] = np.median(means[row, inside][~live[inside]])
        if live.any():
            centres = means[row, live].astype(np.float64)
            dc[row] = centres.mean()
            power = np.square(deviations[row, live], dtype=np.float64).mean()
            level[row] = np.sqrt(power + centres.var())
            deviations[row] /= level[row]
    limits = np.full((len(channels), 2), np.nan, np.float32)
    peaks = np.stack([extremes[:, 0].min(-1), extremes[:, 1].max(-1)], axis=1)
    reached = (extremes == peaks[..., None]) & (deviations[:, None] > 0)
    for row, side in np.argwhere(reached.sum(-1) > 1).tolist():
        starts = np.flatnonzero(reached[row, side]) * cell
        for start in starts[:: -(-len(starts) // 16)].tolist():
            samples = recording.read(start, start + cell, [channels[row]])[0]
            if has_flat_top(samples, peaks[row, side]):
                limits[row, side] = peaks[row, side]
                break
    return Survey(
        cell, deviations, talk(deviations, recording.sample_rate / cell), dc, level, rest, limits
    )


def talk(envelopes: NDArray[np.float32], cells_a_second: float) -> NDArray[np.bool_]:
    """Judged by the surroundings alone, so that no amount of empty room makes a difference."""
    found, second = envelopes > 0, round(cells_a_second)
    for live, envelope in zip(found, envelopes, strict=True):
        whole = np.where(around(live, 1).all(-1), envelope, np.inf)
        rises = envelope > _RISE * around(whole, 2 * second).min(-1)
        if rises.sum() > second // 2:
            live[:] = around(rises, second).any(-1)
    return found


def _not_finite(
    recording: Recording, channels: Sequence[int], block: NDArray[np.float32], start: int
) -> InputError:
    sample, row = np.argwhere(~(np.abs(block.T) < _LARGEST))[0]
    what = "NaN" if np.isnan(block[row, sample]) else f"infinity or a value over {_LARGEST:g}"
    return InputError(
        f"{recording.origin(channels[row])}: channel {channels[row]} holds {what} at "
        f"{(start + sample) / recording.sample_rate:.3f} s; replace such samples with zeros "
        "or export the recording again"
    )
