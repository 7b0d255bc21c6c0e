"""Where a recording holds nothing but the empty room."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbabble.base.arrays import Floats, Read, runs
from unbabble.base.threads import for_each
from unbabble.dsp.stft import Stft
from unbabble.people import segments
from unbabble.places.excerpts import Span

_CELL_STEPS = 10  # a quarter of a second
_READ_SAMPLES = 1 << 17
_TOP_HZ = 4000
_STEADY_CELLS = 8
# Against a band's median. In steady noise, a cell's power varies by about 1 dB.
_RISE, _FALL = 2.0, 0.3
_MARGIN_CELLS = 1  # stays with the sound on each side


def without_pauses(read: Read, n_samples: int, sample_rate: int, threads: int = 1) -> list[Span]:
    """The spans that are left when two seconds or more of steady noise are cut out.

    Steadiness is judged in each band and not by level, so that a faint voice is no pause.
    """
    cell = _CELL_STEPS * segments.step_samples(sample_rate)
    cells = n_samples // cell
    if cells <= _STEADY_CELLS:
        return [(0, n_samples)]
    batch = max(_READ_SAMPLES // cell, 1)
    firsts, powers = range(0, cells, batch), dict[int, Floats]()

    def measure(first: int) -> None:
        audio = read(first * cell, min(first + batch, cells) * cell)
        powers[first] = _band_powers(audio, sample_rate, cell)

    for_each(measure, firsts, threads)
    power = np.vstack([powers[first] for first in firsts])
    steady = np.ones(cells - _STEADY_CELLS + 1, bool)
    for band in power.T:
        around = np.sort(sliding_window_view(band, _STEADY_CELLS))
        median = around[:, _STEADY_CELLS // 2]
        steady &= (around[:, -1] <= _RISE * median) & (around[:, 0] >= _FALL * median)
    sound = np.convolve(steady, np.ones(_STEADY_CELLS)) == 0
    if not sound.any():
        return [(0, n_samples)]
    level = np.log(power + 1e-20).mean(1)
    sound |= level > np.sort(level[sound])[sound.sum() * 3 // 4]  # a held note is no pause
    kept = np.convolve(sound, np.ones(2 * _MARGIN_CELLS + 1), "same") > 0
    return [
        (start * cell, n_samples if stop == cells else stop * cell)
        for start, stop in runs(kept, _MARGIN_CELLS).tolist()
    ]


def _band_powers(audio: Floats, sample_rate: int, cell: int) -> Floats:
    """(cell, band), of one mix of the rows. They are staggered, so that no direction cancels."""
    cells = audio.reshape(len(audio), -1, cell)
    stft = Stft.lasting(0.064, sample_rate, overlap=2)
    length = cell - len(audio) * (stagger := sample_rate // 1000)
    mix = sum(row[:, i * stagger :][:, :length] for i, row in enumerate(cells))
    # The difference flattens rumble, whose few loud bins would make a band unsteady.
    powers = stft.band_powers(np.diff(mix), 1, _TOP_HZ)
    return np.asarray(powers[..., 1:-2].sum(2).T)
