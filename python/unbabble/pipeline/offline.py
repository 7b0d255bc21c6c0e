"""One recording of any length, from its plan to separated pieces and a summary."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from unbabble.base.checks import refusal
from unbabble.base.errors import Message, option
from unbabble.base.summary import Piece, Progress, Segment, Summary
from unbabble.base.threads import side_by_side
from unbabble.io.recording import Recording
from unbabble.io.rttm import Turn
from unbabble.people import segments
from unbabble.pipeline.analysis import Analysis
from unbabble.pipeline.plan import Plan
from unbabble.pipeline.prepared import Prepared
from unbabble.pipeline.settings import Settings
from unbabble.pipeline.talk import among
from unbabble.pipeline.tracks import Filtered, Tracks

_PLANNING = 0.3  # its share of the work
_PAUSE_SAMPLES = 1 << 18  # in a piece


def count(recording: Recording, settings: Settings) -> int:
    """The number of sources that `run` finds."""
    return Prepared(recording, settings, None).count()


def run(
    recording: Recording,
    settings: Settings,
    sink: Callable[[Piece], None],
    *,
    guide: Sequence[Turn] | None = None,
    progress: Progress | None = None,
) -> tuple[Summary, Analysis]:
    """Separate a recording into ``sink``. Bad input raises before the first piece."""
    if progress is not None and not callable(progress):
        raise refusal("progress", "a function of one number", progress)
    report = progress or (lambda _: None)
    job = Prepared(recording, settings, guide)
    report(0.0)
    plan = job.plan(lambda done: report(_PLANNING * done))
    tracks, done = Tracks(job, plan.microphones), 0

    def pause_until(stop: int) -> None:
        for start in range(done, stop, _PAUSE_SAMPLES):
            sink(_pause(job, plan.n_sources, start, min(start + _PAUSE_SAMPLES, stop)))

    def take(filtered: Filtered) -> None:
        nonlocal done
        for piece in _pieces(job, tracks, filtered):
            pause_until(piece.start)
            sink(piece)
            done = piece.start + len(piece.residual)
        if done < job.length:
            report(_PLANNING + (1 - _PLANNING) * done / job.length)

    work = (partial(tracks.filtered, part) for part in plan.parts)
    side_by_side(work, take, job.task.threads, plan.at_once)
    pause_until(job.length)
    report(1.0)
    return _summary(job, plan, tracks), tracks.analysis()


def _pieces(job: Prepared, tracks: Tracks, filtered: Filtered) -> Iterator[Piece]:
    """In the input's time, scale and channels."""
    audio, window = job.audio, filtered.window
    sources, images = tracks.continued(filtered)
    sources = sources * audio.gains[tracks.own, None]
    explained = images[:, tracks.shared.index(audio.reference)].sum(0) * np.float32(audio.gain)
    images[:, [row not in window.rows for row in tracks.shared]] = 0  # they held a stand-in
    for start, part in job.talk.origins(window.start, window.stop):
        if audio.reference in window.rows:
            heard = audio.original(start, start + part.stop - part.start)
        else:
            stand_in = filtered.heard[among(window.rows, audio.reference)]
            heard = stand_in[part] * np.float32(audio.gain)
        restored = audio.restore(images[..., part]) if job.settings.images else None
        yield Piece(start, sources[:, part], heard - explained[part], restored)


def _pause(job: Prepared, n_sources: int, start: int, stop: int) -> Piece:
    silence, images = np.zeros((n_sources, stop - start), np.float32), None
    if job.settings.images:
        images = job.audio.restore(np.repeat(silence[:, None], len(job.audio.channels), 1))
    return Piece(start, silence, job.audio.original(start, stop), images)


def _speech(job: Prepared, tracks: Tracks) -> Iterator[Segment]:
    """In the recording's time. None runs across a pause."""
    rate, levels = job.rate, tracks.levels
    for source, *times in segments.find_speech(levels.energy, levels.step / rate):
        first, last = (min(round(time * rate), job.talk.n_samples) for time in times)
        for start, part in job.talk.origins(first, last):
            end = min(round((start + part.stop - part.start) / rate, 3), job.length / rate)
            yield Segment(int(source), round(start / rate, 3), end)


def _directions(
    job: Prepared, tracks: Tracks, order: Sequence[int], found: Sequence[Segment]
) -> tuple[float, ...] | None:
    if (bearings := tracks.bearings) is None:
        return None
    spans = job.talk.position(np.multiply([s[1:] for s in found], job.rate)).astype(int).tolist()
    return tuple(bearings.of(order[s.source], *span) for s, span in zip(found, spans, strict=True))


def _summary(job: Prepared, plan: Plan, tracks: Tracks) -> Summary:
    order, in_order = segments.by_first_speech(list(_speech(job, tracks)), plan.n_sources)
    names, taken = [], {name.casefold() for name in plan.names}
    for place, source in enumerate(order, 1):
        free = (f"source_{n}" for n in itertools.count(place) if f"source_{n}" not in taken)
        names.append(plan.names[source] if source < len(plan.names) else next(free))
        taken.add(names[-1])
    warnings = list(job.warnings)
    if plan.names:
        heard = {segment.source for segment in in_order}
        for index, (source, name) in enumerate(zip(order, names, strict=True)):
            if source >= len(plan.names):
                warnings.append(f"{name} is a person whom the guide does not name")
            elif index not in heard:
                warnings.append(f"the guide's {name} was not heard as a person of their own")
    elif job.task.n_sources is None and plan.n_sources == job.task.max_sources:
        advice = f" ({plan.n_sources}); raise it if more people talk"
        warnings.append(Message.of("the count reached ", option("max_sources"), advice))
    return Summary(
        job.rate,
        job.length,
        job.audio.reference_channel,
        tuple(job.audio.channels[tracks.own[source]] for source in order),
        order,
        tuple(names),
        plan.confidence,
        in_order,
        tuple(warnings),
        lead=job.audio.lead,
        directions=_directions(job, tracks, order, in_order),
        geometry=None if job.positions is None else tuple(map(tuple, job.positions.tolist())),
    )
