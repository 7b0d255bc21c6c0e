"""Choosing the stretches of a long recording that the spatial model is fitted to.

Every snippet gets a spatial signature. The sample takes clear snippets that are unlike those it
has, so a talker who says one sentence is in it beside one who speaks for an hour.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Floats, Read
from unbabble.base.summary import Progress
from unbabble.dsp.tiles import TILE
from unbabble.dsp.whitening import Whitening
from unbabble.places.candidates import DIMENSIONS, onset_spectrogram

Span = tuple[int, int]

SAMPLE_SECONDS = 45.0
SNIPPET_SECONDS = 1.5
_BATCH = 16  # snippets that are read at once
_POOL = 256  # snippets that are remembered
_QUIET = 2  # snippets that are taken for their noise
_FADE_SECONDS = 0.01


def splice(read: Read, spans: Sequence[Span], sample_rate: int) -> Floats:
    """The spans one after the other, faded where they meet."""
    pieces = [read(*span) for span in spans]
    fade = np.linspace(0, 1, round(_FADE_SECONDS * sample_rate), dtype=np.float32)
    for piece in pieces:
        piece[:, : len(fade)] *= fade
        piece[:, -len(fade) :] *= fade[::-1]
    return np.concatenate(pieces, axis=1)


def spans_of(snippets: NDArray[np.intp], sample_rate: int) -> list[Span]:
    """These snippets in order of time, with neighbours joined."""
    size, spans = round(SNIPPET_SECONDS * sample_rate), list[Span]()
    for start in (np.unique(snippets) * size).tolist():
        joined = bool(spans) and spans[-1][1] == start
        spans.append((spans.pop()[0] if joined else start, start + size))
    return spans


def evenly(read: Read, n_samples: int, sample_rate: int, most_seconds: float) -> Floats:
    """A sample of snippets that are spread over the whole recording."""
    last = int(n_samples / sample_rate / SNIPPET_SECONDS)
    count = min(_BATCH, round(most_seconds / SNIPPET_SECONDS))
    snippets = np.linspace(0, last, count).astype(np.intp)
    return splice(read, spans_of(snippets, sample_rate), sample_rate)


@dataclass(frozen=True)
class _Pool:
    snippets: NDArray[np.intp]
    signatures: Floats
    """Unit rows."""
    clarity: Floats

    def most_varied(self, count: int) -> "_Pool":
        """Choose in turn the clearest snippet that the fewest chosen ones resemble."""
        crowding, worth = np.zeros(len(self.snippets)), self.clarity.copy()
        chosen = []
        for _ in range(min(count, int(np.count_nonzero(worth)))):
            chosen.append(int(np.argmax(worth / (0.05 + crowding))))
            worth[chosen[-1]] = 0
            crowding += np.maximum(np.vecdot(self.signatures, self.signatures[chosen[-1]]), 0) ** 3
        return _Pool(self.snippets[chosen], self.signatures[chosen], self.clarity[chosen])


def by_listening(
    read: Read, n_samples: int, sample_rate: int, seconds: float, threads: int, progress: Progress
) -> list[Span]:
    """The spans of a sample of this length, found in one pass and in bounded memory."""
    size = round(SNIPPET_SECONDS * sample_rate)
    total, wanted = -(-n_samples // size), round(seconds / SNIPPET_SECONDS)
    batch = min(_BATCH, wanted // 2 + 1)
    space = None
    pool: _Pool | None = None
    energy = np.zeros(total)
    for first in range(0, total, batch):
        snippets = np.arange(first, min(first + batch, total))
        audio = read(first * size, (first + len(snippets)) * size)
        pieces = audio[0].reshape(-1, size)
        energy[snippets] = np.vecdot(pieces, pieces) * (np.count_nonzero(pieces, 1) > 0.9 * size)
        if not audio.any():
            continue
        if space is None:
            spread = np.linspace(first, total - 1, batch).astype(np.intp)
            excerpts = splice(read, spans_of(np.append(spread, snippets), sample_rate), sample_rate)
            x = onset_spectrogram(excerpts, sample_rate, threads).x
            space = Whitening.fit(x, threads, DIMENSIONS)
        new = _signatures(audio, snippets, sample_rate, space, threads)
        if pool is not None:
            parts = zip(vars(pool).values(), vars(new).values(), strict=True)
            new = _Pool(*(np.concatenate(part) for part in parts))
        pool = new.most_varied(_POOL // 2) if len(new.snippets) > _POOL else new
        progress((snippets[-1] + 1) / total)

    quiet = np.argsort(np.where(energy > 0, energy, np.inf), kind="stable")[:_QUIET]
    varied = quiet if pool is None else pool.most_varied(wanted - _QUIET).snippets
    return spans_of(np.concatenate([varied, quiet]), sample_rate)


def _signatures(
    audio: Floats, snippets: NDArray[np.intp], sample_rate: int, space: Whitening, threads: int
) -> _Pool:
    """How far the directions of each snippet's onsets are from uniform, in every bin."""
    stft, x = onset_spectrogram(audio, sample_rate, threads)
    z = space.apply(x, threads, unit=True)
    strength, _ = _core.find_onsets(x, z, threads)
    owner = np.arange(z.shape[1]) * stft.hop * len(snippets) // audio.shape[1]
    owned = (owner[:, None] == np.arange(len(snippets)))[:, :, None]
    scatter = _core.covariances(z, strength * owned, threads).swapaxes(0, 1)
    diagonal = scatter[:, :, :: z.shape[2] // 2 + 1]
    mass = diagonal.sum(2, keepdims=True)
    diagonal -= mass / diagonal.shape[2]
    rows = (scatter / np.sqrt(mass + 1)).reshape(len(snippets), -1)
    lengths = np.sqrt(np.vecdot(rows, rows))
    # Chance alone gives rows a length of a little under 1 per bin.
    clarity = np.square(lengths) / (len(x) * TILE)
    return _Pool(snippets, rows / (lengths[:, None] + 1e-9), np.square(clarity / (clarity + 0.5)))
