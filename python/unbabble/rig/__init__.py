"""Inspect a recording, and present it to the model as a clean rig would have made it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.errors import InputError
from unbabble.recording import Recording
from unbabble.rig.survey import survey
from unbabble.settings import Settings


@dataclass
class Rig:
    recording: Recording
    chosen: tuple[int, ...]
    channels: tuple[int, ...]
    reference_channel: int
    mean: NDArray[np.float32]
    level: NDArray[np.float32]
    silent: bool
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.sample_rate = self.recording.sample_rate
        self.n_samples = self.recording.n_samples
        self.reference = self.channels.index(self.reference_channel)
        self.gain = float(self.level[self.reference])

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        block = self.recording.read(start, stop, self.channels)
        block[:, max(-start, 0) : max(self.n_samples - start, 0)] -= self.mean[:, None]
        block /= self.level[:, None]
        return block

    def original(self, start: int, stop: int) -> NDArray[np.float32]:
        return self.recording.read(start, stop, [self.reference_channel]).reshape(-1)

    def restore(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        out = np.zeros((len(images), images.shape[2], len(self.chosen)), np.float32)
        for row, channel in enumerate(self.channels):
            out[..., self.chosen.index(channel)] = images[:, row] * self.level[row]
        return out


def inspect(recording: Recording, settings: Settings) -> Rig:
    chosen = tuple(settings.channels or range(recording.n_channels))
    found = survey(recording, chosen)
    silent = not found.level.any()
    rows = [row for row in range(len(chosen)) if silent or found.level[row]]
    if len(rows) < 2:
        raise InputError(f"{recording.name}: mono cannot be separated; see --stack")
    channels = tuple(chosen[row] for row in rows)
    reference = settings.reference_channel or channels[0]
    level = found.level[rows] + np.float32(silent)
    return Rig(recording, chosen, channels, reference, found.mean[rows], level, silent)
