"""The little of a separated recording that a stream needs in order to know its talkers."""

import numpy as np

from unbabble.base.arrays import Floats, Read

Sample = tuple[Floats, Floats]
"""Audio (channel, sample), with its tracks and then the residual."""

_SECONDS = 5
_MOST_VALUES = 1 << 21  # of a second sample for each talker


def samples_of(read: Read, sources: Floats, residual: Floats, sample_rate: int) -> list[Sample]:
    """The few seconds in which each source is loudest, and the next loudest if they are small."""
    count = max(len(residual) // (_SECONDS * sample_rate), 1)
    size = min(len(residual) // count, 2 * _SECONDS * sample_rate)
    parts = sources[:, : count * size].reshape(len(sources), count, size)
    each = 2 if len(read(0, 1)) * size < _MOST_VALUES else 1
    energy = np.einsum("kbn,kbn->kb", parts, parts, dtype=float)
    chosen = np.unique(np.argsort(-energy, kind="stable")[:, :each]) * size
    return [
        (read(at, at + size), np.vstack([sources[:, at : at + size], residual[at : at + size]]))
        for at in chosen.tolist()
    ]
