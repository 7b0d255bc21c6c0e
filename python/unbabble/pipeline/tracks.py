"""Filtering one fitted window after another into continuous tracks."""

from typing import NamedTuple

import numpy as np

from unbabble.base.arrays import Floats, Indices, fade_from
from unbabble.dsp.tiles import Tiles
from unbabble.extraction.drying import dried
from unbabble.extraction.filters import extract, heard_best
from unbabble.methods.protocol import Model
from unbabble.models.bearings import Bearings
from unbabble.people.segments import Levels, step_samples
from unbabble.pipeline.analysis import Analysis, Loudest
from unbabble.pipeline.plan import CROSSFADE_SECONDS, Part, Window
from unbabble.pipeline.prepared import Prepared
from unbabble.pipeline.talk import among


class Filtered(NamedTuple):
    """What is kept of a window's fit. The audio begins at the window's start."""

    window: Window
    sources: Indices
    model: Model
    posteriors: Tiles | None
    """If the method gave masks, and this window is the whole recording."""
    heard: Floats
    """(the window's row, sample)"""
    clearest: Floats
    """Each source at its best microphone, and then the residual."""
    images: Floats
    """(source, image, sample), running on into the next window."""


class Tracks:
    """Each source is heard at its own microphone, at the reference, and for images at every row."""

    def __init__(self, job: Prepared, best: Indices) -> None:
        self._job, self._best, reference = job, best, job.audio.reference
        chosen = job.settings.reference_channel is not None
        self.own = np.full_like(best, reference) if chosen else best
        """(source,): the row of its track."""
        self.shared = list(range(job.talk.n_rows)) if job.settings.images else [reference]
        """The rows at which every source is heard."""
        self._apart = bool(np.any(self.own != reference))
        self._tail = np.zeros((0, 0, 0), np.float32)
        self._tail_start = -1
        self._loudest: list[Loudest | None] = [None] * len(best)
        self._posteriors: Floats | None = None
        self.levels = Levels(len(best) + 1, job.talk.n_samples, step_samples(job.rate))
        """Of the sources at the microphones that hear them best, and then the residual."""
        self.bearings = None
        if job.positions is not None:
            self.bearings = Bearings(job.positions[list(job.audio.channels)], job.rate)

    def filtered(self, part: Part, threads: int) -> Filtered:
        """Fit and filter a window. This changes nothing here, so several may run at once."""
        job, voiced = self._job, part(threads)
        window, sources = voiced.window, voiced.sources
        reference = among(window.rows, job.audio.reference)
        local = np.full(job.talk.n_rows, reference)
        local[list(window.rows)] = np.arange(len(window.rows))
        microphones = np.tile(local[self.shared], (len(sources), 1))
        if self._apart or job.settings.images:
            microphones = np.column_stack([local[self.own[sources]], microphones])
        plain = job.settings.method.default_filter
        name, best = job.settings.filter or plain, local[self._best[sources]]
        images = extract(voiced.estimate, name, microphones, voiced.audio.shape[1], threads)

        # Who speaks when is always read from the method's own filter and the best microphones.
        if name == plain and np.all(best == microphones[:, 0]):
            explained = images[:, self.shared.index(job.audio.reference) - len(self.shared)]
            clearest = np.vstack([images[:, 0], voiced.audio[reference] - explained.sum(0)])
        else:
            clearest = heard_best(voiced.estimate, plain, best, voiced.audio, reference, threads)
        if job.task.dry and name != "mvdr":  # which stays linear
            images = dried(images, microphones, voiced.audio, voiced.heard, job.rate, threads)
        if window.stop - window.start == job.length and len(sources) == len(self.own):
            posteriors = voiced.estimate.posteriors
        else:
            posteriors = None
        start, kept = window.start - window.first, slice(window.stop - window.start)
        heard, clearest = (audio[:, start:][:, kept] for audio in (voiced.heard, clearest))
        return Filtered(
            window, sources, voiced.model, posteriors, heard, clearest, images[..., start:]
        )

    def continued(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """The next window's tracks (source, sample), and its images (source, `shared`, sample)."""
        window, sources, clearest = filtered.window, filtered.sources, filtered.clearest
        self.levels.add([*sources, -1], window.start, clearest)
        if self.bearings:
            audio, threads = filtered.heard[: len(window.rows)], self._job.task.threads
            self.bearings.add(sources.tolist(), window.start, audio, clearest, window.rows, threads)
        self._remember(filtered)

        length = window.stop - window.start
        fade = min(round(CROSSFADE_SECONDS * self._job.rate), window.last - window.stop)
        tracks = np.zeros((len(self.own), filtered.images.shape[1], length + fade), np.float32)
        tracks[sources] = filtered.images[..., : length + fade]
        if self._tail_start == window.start:
            fade_from(self._tail, tracks)
        self._tail, self._tail_start = tracks[..., length:].copy(), window.stop
        return tracks[:, 0, :length], tracks[:, -len(self.shared) :, :length]

    def analysis(self) -> Analysis:
        job = self._job
        return Analysis(
            job.rate,
            self._loudest,
            self._posteriors,
            job.audio.to_channels,
            job.audio.reference,
            job.audio.gain,
        )

    def _remember(self, filtered: Filtered) -> None:
        energies, rows = np.vecdot(filtered.clearest, filtered.clearest), filtered.window.rows
        for index, source in enumerate(filtered.sources):
            if not (before := self._loudest[source]) or energies[index] >= before.energy:
                self._loudest[source] = Loudest(energies[index], filtered.model, index, rows)
        self._posteriors = filtered.posteriors
