"""What is believed about who sounds when, before a stretch of audio is fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.people import segments
from unbabble.places import Places

# A source's amplitude is multiplied by this in each step outside its turns. That settles a tie,
# as between two people who share a seat, while clear spatial evidence overrules it.
_OUT_OF_TURN = 0.5
# A class with little to fit would take what others do not explain well, even within its turns.
_RARELY, _RARE_TURN = 0.4, 0.5
_CROWD = (1.3, 1.9)  # sources at once, on average: the more, the more of each is hidden by the rest


@dataclass(frozen=True)
class Turns:
    start: Places
    """The sources' weights to start from."""
    active: NDArray[np.bool_]
    """(source, frame), in the frames of `start`."""
    n_people: int
    """They are the first sources, and the rest are other sounds."""
    rare: NDArray[np.bool_]
    """(source,): whether it says too little in the whole recording for a good spatial model."""

    @property
    def crowding(self) -> float:
        """How many sources sound at once, on average."""
        return float(self.active.sum(0).mean())

    def activity_mask(self, stft: Stft, frames: int) -> Floats:
        """(source, frame): greater in the frames whose middle half touches a turn."""
        sums = np.pad(self.active.cumsum(1), ((0, 0), (1, 0)))
        centres = np.arange(frames) * stft.hop
        first, last = (
            np.clip(np.rint(edge / self.start.stft.hop), 0, self.active.shape[1] - 1).astype(
                np.intp
            )
            for edge in (centres - stft.size / 4 - 0.1 * stft.sample_rate, centres + stft.size / 4)
        )
        factor = np.interp(self.crowding, _CROWD, (_OUT_OF_TURN, 1))
        factors = np.where(self.rare, _RARELY, factor)[:, None]
        inside = np.where(self.rare, _RARE_TURN, 1)[:, None]
        return np.where(sums[:, last + 1] > sums[:, first], inside, factors).astype("f", order="C")

    def heard_in(self, tracks: Floats) -> Self:
        """With the turns that these tracks show. The last is the noise. The rare keep theirs."""
        stft = self.start.stft
        energy = segments.levels(np.pad(tracks, ((0, 0), (stft.hop // 2, 0))), stft.hop)
        heard = segments.activity(energy, stft.hop_seconds)
        active = np.zeros_like(heard)
        for source, row in enumerate(heard):
            for start, stop in segments.bursts(row, energy[source], stft.hop_seconds):
                active[source, start:stop] = True
        frames = min(active.shape[1], self.active.shape[1])
        active[self.rare, :frames] = self.active[self.rare, :frames]
        return replace(self, active=active)
