"""A recording as the model sees it, and the way back to the input's channels and scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from unbabble.conditioning.activity import Spans, Stretch, covered
from unbabble.conditioning.echoes import Echoes
from unbabble.conditioning.prediction import filled, in_tiles, without_echo
from unbabble.conditioning.signals import Clocks, Signals

_CHUNK = 1 << 21  # Samples, over all rows, that are repaired at once.
_MOST_PREDICTORS = 4
_HISS_APART = 1 << 15  # Samples between the rows in one table of noise.


@dataclass
class Repairs:
    """Those that vary with time, by row of the signals."""

    stretches: list[Stretch]
    gaps: dict[int, Spans] = field(default_factory=dict)
    """To be filled, in the stretches that have the row."""
    gains: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    """(2, knots): times, and the decibels to take out."""
    echoes: Echoes = field(default_factory=dict)


class Conditioned:
    """The channels worth using, repaired and in step. Made by `inspect`.

    Attributes
    ----------
    sample_rate : int
    n_samples : int
        The reference channel's, and more where only other recorders heard talk.
    lead : int
        How many of those come before the reference channel's first.
    channels : tuple of int
        The recording's channels that are in use.
    reference : int
        The reference channel's index in `channels`.
    reference_channel : int
        Its number in the recording.
    gains : (row,)
        Take each row of `read` to its channel's scale. `gain` is the reference's.
    to_channels : (row, chosen channel)
        What `restore` multiplies by.
    silent : bool
        Whether there is nothing but digital silence.
    stretches : tuple of Stretch
        They cover the recording in order, and each gets a spatial model of its own.
    warnings : tuple of str
    """

    def __init__(
        self,
        signals: Signals,
        clocks: Clocks,
        mixing: NDArray[np.float64],
        repairs: Repairs,
        warnings: Sequence[str],
    ) -> None:
        """The reference is the first of the `clocks`."""
        reference = next(iter(clocks))
        self._signals, self._repairs, self._clocks = signals, repairs, dict(sorted(clocks.items()))
        rows, levels, rate = list(self._clocks), signals.survey.level, signals.rate
        self.to_channels = (levels[:, None] * mixing[:, rows]).T.astype(np.float32)
        self.gains = self.to_channels[:, rows].diagonal()
        self._filled = {r: in_tiles(partial(self._fill, r), 6 * rate, rate) for r in repairs.gaps}
        self._cancelled = {
            row: in_tiles(partial(self._cancel, row), 16 * rate, 4 * rate) for row in repairs.echoes
        }
        self._hushed = bool(repairs.echoes) or not np.isnan(signals.survey.rest[rows]).all()
        self.sample_rate = rate
        self.n_samples = repairs.stretches[-1].stop
        self.lead = -round(clocks[reference].lags[0])
        self.channels = tuple(signals.channels[row] for row in rows)
        self.reference = rows.index(reference)
        self.reference_channel = signals.channels[reference]
        self.gain = float(levels[reference]) or 1.0
        self.silent = not levels.any()
        self.stretches = tuple(repairs.stretches)
        self.warnings = tuple(warnings)

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """(len(channels), stop - start) on the reference's clock, each row at about unit rms.

        DC, hum, clipping and echoes are gone. Where every channel is digitally silent, and
        outside the recording, it is exactly zero.
        """
        block = np.zeros((len(self.channels), stop - start), np.float32)
        rows, step = list(self._clocks), _CHUNK // len(self.channels)
        for stretch in () if self.silent else self.stretches:
            end = min(stop, stretch.stop)
            for low in range(max(start, stretch.start), end, step):
                high = min(low + step, end)
                repaired = self._repaired([rows[index] for index in stretch.rows], low, high)
                block[stretch.rows, low - start : high - start] = repaired
        return block

    def original(self, start: int, stop: int) -> NDArray[np.float32]:
        """(stop - start,) of the reference channel, untouched."""
        recording = self._signals.recording
        return recording.read(start - self.lead, stop - self.lead, [self.reference_channel]).ravel()

    def restore(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (k, len(channels), n) in `read`'s scale to (k, n, chosen channels) in the input's.

        A derived channel is derived again, and any other that was left out is zero. All stay on
        the reference's clock.
        """
        out = np.zeros((len(images), images.shape[2], self.to_channels.shape[1]), np.float32)
        for row, channel in np.argwhere(self.to_channels):
            out[:, :, channel] += self.to_channels[row, channel] * images[:, row]
        return out

    def _repaired(self, rows: list[int], start: int, stop: int) -> NDArray[np.float32]:
        block = self._levelled(rows, start, stop)
        for row, samples in zip(rows, block, strict=True):
            if row in self._cancelled:
                samples[:] = self._cancelled[row](start, stop)
            for low, high in self._gaps(row, start, stop).tolist():
                samples[low - start : high - start] = self._filled[row](low, high)
        if self._hushed:
            sounding, times = block.any(axis=0), np.arange(start, stop)
            for row, samples in zip(rows, block, strict=True):
                samples += sounding * _hiss()[(times + row * _HISS_APART) % len(_hiss())]
        return block

    def _levelled(self, rows: list[int], start: int, stop: int) -> NDArray[np.float32]:
        block = self._signals.read({row: self._clocks[row] for row in rows}, start, stop)
        for row, samples in zip(rows, block, strict=True):
            if (gain := self._repairs.gains.get(row)) is not None:
                decibels = np.interp(np.arange(start, stop), gain[0], gain[1]).astype(np.float32)
                samples *= np.exp(decibels * np.float32(-np.log(10) / 20))
        return block

    def _gaps(self, row: int, start: int, stop: int) -> Spans:
        gaps = np.clip(self._repairs.gaps.get(row, np.zeros((0, 2), np.int64)), start, stop)
        return np.asarray(gaps[gaps[:, 0] < gaps[:, 1]])

    def _fill(self, row: int, start: int, stop: int) -> NDArray[np.float32]:
        """From the rows that are there when this one is not, or failing that are there most."""
        times = np.arange(start, stop)
        missing = covered(self._gaps(row, start, stop), times)
        sample = times[missing][::16]
        shared = {r: covered(self._gaps(r, start, stop), sample).sum() for r in self._clocks}
        del shared[row]
        rows = [r for r in shared if shared[r] == min(shared.values())][:_MOST_PREDICTORS]
        for other in rows:
            missing |= covered(self._gaps(other, start, stop), times)
        return filled(self._levelled([row, *rows], start, stop), missing, self.sample_rate)

    def _cancel(self, row: int, start: int, stop: int) -> NDArray[np.float32]:
        own = self._clocks[row]
        early = {source: own.plus(clock) for source, clock in self._repairs.echoes[row].items()}
        return without_echo(self._signals.read({row: own} | early, start, stop), self.sample_rate)


@cache
def _hiss() -> NDArray[np.float32]:
    """At -90 dB. A model of the directions of sound breaks down on rows of exact zeros."""
    return np.random.default_rng(0).standard_normal(32 * _HISS_APART, np.float32) * np.float32(3e-5)
