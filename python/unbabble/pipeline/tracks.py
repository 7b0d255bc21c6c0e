"""Filtering one fitted window after another into continuous tracks."""

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.extraction.drying import dried
from unbabble.extraction.filters import extract, heard_best
from unbabble.models.bearings import Bearings
from unbabble.people.segments import Levels, step_samples
from unbabble.pipeline.analysis import Analysis, Loudest
from unbabble.pipeline.plan import CROSSFADE_SECONDS, Voiced
from unbabble.pipeline.prepared import Prepared
from unbabble.pipeline.talk import among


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
        self._tail_start = 0
        self._loudest: list[Loudest | None] = [None] * len(best)
        self._posteriors: Floats | None = None
        self.levels = Levels(len(best) + 1, job.talk.n_samples, step_samples(job.rate))
        """Of the sources at the microphones that hear them best, and then the residual."""
        self.bearings = None
        if job.positions is not None:
            self.bearings = Bearings(job.positions[list(job.audio.channels)], job.rate)

    def continued(self, voiced: Voiced) -> tuple[Floats, Floats]:
        """The window's tracks (source, sample), and its images (source, `shared`, sample)."""
        job, window, sources = self._job, voiced.window, voiced.sources
        length, kept = window.stop - window.start, slice(window.start - window.first, None)
        fade = min(round(CROSSFADE_SECONDS * job.rate), window.last - window.stop)
        reference, threads = among(window.rows, job.audio.reference), job.task.threads
        local = np.full(job.talk.n_rows, reference)
        local[list(window.rows)] = np.arange(len(window.rows))
        microphones = np.tile(local[self.shared], (len(sources), 1))
        if self._apart or job.settings.images:
            microphones = np.column_stack([local[self.own[sources]], microphones])
        plain = job.settings.method.default_filter
        name, best = job.settings.filter or plain, local[self._best[sources]]
        filtered = extract(voiced.estimate, name, microphones, voiced.audio.shape[1], threads)

        # Who speaks when is always read from the method's own filter and the best microphones.
        if name == plain and np.all(best == microphones[:, 0]):
            explained = filtered[:, self.shared.index(job.audio.reference) - len(self.shared)]
            heard = np.vstack([filtered[:, 0], voiced.audio[reference] - explained.sum(0)])
        else:
            heard = heard_best(voiced.estimate, plain, best, voiced.audio, reference, threads)
        heard = heard[:, kept][:, :length]
        self.levels.add([*sources, -1], window.start, heard)
        if self.bearings:
            audio = voiced.heard[: len(window.rows), kept][:, :length]
            self.bearings.add(sources.tolist(), window.start, audio, heard, window.rows, threads)
        self._remember(voiced, np.vecdot(heard, heard))

        if job.task.dry and name != "mvdr":  # which stays linear
            filtered = dried(filtered, microphones, voiced.audio, voiced.heard, job.rate, threads)
        tracks = np.zeros((len(self.own), microphones.shape[1], length + fade), np.float32)
        tracks[sources] = filtered[..., kept][..., : length + fade]
        if self._tail_start == window.start and (tail := self._tail).size:
            rising = np.linspace(0, 1, tail.shape[-1], dtype=np.float32)
            tracks[..., : len(rising)] = tail + rising * (tracks[..., : len(rising)] - tail)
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

    def _remember(self, voiced: Voiced, energies: Floats) -> None:
        window = voiced.window
        for index, source in enumerate(voiced.sources):
            if not (before := self._loudest[source]) or energies[index] >= before.energy:
                self._loudest[source] = Loudest(energies[index], voiced.model, index, window.rows)
        if window.stop - window.start == self._job.length and len(voiced.sources) == len(self.own):
            self._posteriors = voiced.estimate.posteriors
