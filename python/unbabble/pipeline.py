"""One recording of any length, from inspection to separated blocks.

A short recording is fitted whole. Of a long one a sample is fitted, and the model then explains
the recording block by block, so that memory does not grow and each talker keeps one track.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbabble import filters, fitting, sampling, segments
from unbabble.analysis import Analysis
from unbabble.errors import InputError
from unbabble.guide import Guide
from unbabble.model import Explanation, Model, Task
from unbabble.outcome import Block, Progress, Summary
from unbabble.recording import Recording
from unbabble.rig import inspect
from unbabble.settings import MAX_SOURCES, Settings, describe
from unbabble.threads import available_threads
from unbabble.tiles import Floats

_BLOCK_SECONDS = 15.0
_CROSSFADE_SECONDS = 0.25
_CONTEXT_SECONDS = 0.5  # on each side of a block, so that its edges are not in the output
_LISTENING, _FITTING = 0.15, 0.2  # the share of a long recording's work that is done after each

Turns = Sequence[tuple[str, float, float]]


class _Job:
    def __init__(self, recording: Recording, settings: Settings, turns: Turns | None) -> None:
        self.settings = settings
        self.rig = rig = inspect(recording, settings)
        self.warnings = list(rig.warnings)
        self.rate, self.length = rig.sample_rate, rig.n_samples
        self.rows = np.roll(np.arange(len(rig.channels)), -rig.reference)
        self.whole = self.length <= sampling.SAMPLE_SECONDS * self.rate
        wanted = 0 if rig.silent and settings.n_sources is None else settings.n_sources
        self.guide = None if turns is None else self._checked_guide(turns, recording.name)
        self.task = Task(
            self.rate,
            wanted if self.guide is None else len(self.guide.names),
            settings.max_sources,
            settings.seed,
            settings.threads or available_threads(),
            self.guide,
        )

    def _checked_guide(self, turns: Turns, name: str) -> Guide:
        fitting.check_guidable(self.settings.method)
        seconds = self.length / self.rate
        guide = Guide.of([turn for turn in turns if turn[1] < seconds])
        if late := sum(turn[1] >= seconds for turn in turns):
            self.warnings.append(f"{late} of the guide's turns start after the recording has ended")
        talkers = len(guide.names)
        if not 1 <= talkers <= MAX_SOURCES:
            raise InputError(
                f"the guide has {talkers} speakers in the {seconds:g} s of {name}; "
                f"give one with 1 to {MAX_SOURCES}, and times in seconds"
            )
        if self.settings.n_sources not in (None, talkers):
            raise InputError(
                f"n_sources is {self.settings.n_sources} but the guide has {talkers} speakers "
                f"in {name}; leave n_sources out"
            )
        return guide

    def read(self, start: int, stop: int) -> Floats:
        """(channel, sample), with the reference channel first."""
        audio = self.rig.read(start, stop)
        return audio[self.rows] if self.rig.reference else audio

    def sample(self, progress: Progress) -> tuple[Floats, Task]:
        """The audio to fit, and the task with its guide cut to match."""
        if self.whole:
            return self.read(0, self.length), self.task
        if self.guide is None:
            threads = self.task.threads
            spans = sampling.by_listening(self.read, self.length, self.rate, threads, progress)
            return sampling.splice(self.read, spans, self.rate), self.task
        spans = sampling.by_guide(self.guide, self.length, self.rate)
        task = replace(self.task, guide=self.guide.spliced(spans, self.rate))
        return sampling.splice(self.read, spans, self.rate), task

    def tracks(self, model: Model, found: Explanation | None, start: int, stop: int) -> Floats:
        """(source, channel, sample), at the reference channel alone unless images are wanted."""
        settings, threads = self.settings, self.task.threads
        shape = (model.n_sources, len(self.rows) if settings.images else 1, stop - start)
        if not model.n_sources:
            return np.zeros(shape, np.float32)
        if found is None:
            guide = self.guide and self.guide.spliced([(start, stop)], self.rate)
            found = model.explain(self.read(start, stop), guide, threads)
        name = settings.filter or settings.method.default_filter
        spectra = filters.extract(found, model, name, shape[1], threads)
        return model.stft.inverse(spectra, shape[2], threads).reshape(shape)

    def blockwise(self, model: Model) -> Iterator[Floats]:
        """`tracks` of one block after another, each faded in from the one before."""
        step = segments.step_samples(self.rate)
        blocks = round(self.length / self.rate / _BLOCK_SECONDS)
        starts = [self.length * i // blocks // step * step for i in range(blocks)]
        context, fade = round(_CONTEXT_SECONDS * self.rate), round(_CROSSFADE_SECONDS * self.rate)
        rising = np.linspace(0, 1, fade, dtype=np.float32)
        tail = None
        for start, stop in itertools.pairwise([*starts, self.length]):
            tracks = self.tracks(model, None, start - context, stop + fade + context)[..., context:]
            if tail is not None:
                tracks[..., :fade] = tail + rising * (tracks[..., :fade] - tail)
            tail = tracks[..., stop - start :][..., :fade].copy()
            yield tracks[..., : stop - start]

    def block(self, start: int, tracks: Floats) -> Block:
        """In the input's scale and channels."""
        rig = self.rig
        sources = tracks[:, 0] * np.float32(rig.gain)
        residual = rig.original(start, start + tracks.shape[2]) - sources.sum(0)
        images = rig.restore(tracks[:, np.argsort(self.rows)]) if self.settings.images else None
        return Block(start, sources, residual, images)

    def summary(self, model: Model, levels: Floats) -> Summary:
        step_seconds = segments.step_samples(self.rate) / self.rate
        speech = segments.find_speech(levels, step_seconds, self.length / self.rate)
        order, in_order = segments.by_first_speech(speech, model.n_sources)
        names = [f"source_{source + 1}" for source in range(len(order))]
        warnings = list(self.warnings)
        if self.task.n_sources is None and model.n_sources == self.task.max_sources:
            warnings.append(
                f"the count reached max_sources ({model.n_sources}); raise it if more people talk"
            )
        return Summary(
            self.rate,
            self.length,
            self.rig.reference_channel,
            order,
            tuple(names if self.guide is None else (self.guide.names[k] for k in order)),
            model.confidence,
            in_order,
            tuple(warnings),
        )


def count(recording: Recording, settings: Settings) -> int:
    """The number of sources that `run` finds."""
    job = _Job(recording, settings, None)
    return fitting.count(*job.sample(lambda _: None), settings.method)


def run(
    recording: Recording,
    settings: Settings,
    sink: Callable[[Block], None],
    *,
    guide: Turns | None = None,
    progress: Progress | None = None,
) -> tuple[Summary, Analysis]:
    """Separate a recording into ``sink``. Bad input raises before the first block."""
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of one number, not {describe(progress)}")
    report = progress or (lambda _: None)
    job = _Job(recording, settings, guide)
    report(0.0)
    audio, task = job.sample(lambda done: report(_LISTENING * done))
    model, found = fitting.fit(audio, task, settings.method)
    own_masks = None
    if job.whole:
        found = found or (model.explain(audio, None, task.threads) if model.n_sources else None)
        if found is not None and isinstance(found.division, np.ndarray):
            own_masks = found.division
        pieces = iter([job.tracks(model, found, 0, job.length)])
    else:
        report(_FITTING)
        pieces = job.blockwise(model)
    del audio, found

    done, levels = 0, []
    for tracks in pieces:
        sink(job.block(done, tracks))
        levels.append(segments.levels(tracks[:, 0], segments.step_samples(job.rate)))
        done += tracks.shape[2]
        report(1 - (1 - _FITTING) * (job.length - done) / job.length)

    identity = np.eye(len(job.rows), dtype=np.float32)[job.rows, :, None]
    analysis = Analysis(model, own_masks, job.rig.restore(identity)[:, 0], job.rig.gain)
    return job.summary(model, np.hstack(levels)), analysis
