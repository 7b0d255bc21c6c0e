"""A track for each place, from one spatial model of the whole recording.

A short recording is fitted whole. Of a long one a sample is fitted, and the model then predicts
the recording block by block.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.summary import Progress
from unbabble.conditioning import Stretch
from unbabble.methods import Options
from unbabble.methods.protocol import Fitted, Model, Task
from unbabble.methods.registry import method_for
from unbabble.models.hearing import Hearing
from unbabble.pipeline.plan import Part, Plan, Voiced, Window, as_fitted, windows
from unbabble.pipeline.talk import Talk, among, of_rows
from unbabble.places import excerpts

_BLOCK_SECONDS = 15.0
_CONTEXT_SECONDS = 0.75  # so that a block's edges are not in the output


def count(talk: Talk, task: Task, options: Options) -> int:
    task = replace(task, reference=among(talk.lasting_rows(), task.reference))
    return method_for(options).count(_sample(talk, task, lambda _: None), task, options)[0]


def plan(talk: Talk, task: Task, options: Options, progress: Progress) -> Plan:
    rows, length = talk.lasting_rows(), talk.n_samples
    task = replace(task, reference=among(rows, task.reference))
    method, raw, confidence = method_for(options), _sample(talk, task, progress), 1.0
    if task.dry and task.n_sources is None:  # counting is made for sound as microphones hear it
        wanted, confidence = method.count(raw, task, options)
        task = replace(task, n_sources=wanted)
    audio = as_fitted(raw, task)
    fitted = Fitted(None, 1.0) if task.n_sources == 0 else method.fit(audio, task, options)
    model, sources = fitted.model, np.arange(fitted.n_sources)
    confidence *= fitted.confidence
    if model is None:
        return Plan(sources, confidence, [])
    estimate = fitted.estimate or model.predict(audio, task)
    hearing = Hearing.of(estimate, len(sources), task.reference, task.threads)
    microphones = np.take(rows, hearing.microphones(task.reference))
    if audio.shape[1] == length:
        whole = Voiced(Window(0, 0, length, length, rows), raw, audio, model, estimate, sources)
        return Plan(microphones, confidence, [lambda _: whole])
    return Plan(microphones, confidence, _blockwise(talk, task, model))


def _blockwise(talk: Talk, task: Task, model: Model) -> Iterator[Part]:
    def voiced(window: Window, raw: Floats, threads: int) -> Voiced:
        local = replace(task, threads=threads)
        audio = as_fitted(raw, local)
        estimate = model.predict(audio, local)
        return Voiced(window, raw, audio, model, estimate, np.arange(model.n_sources))

    whole = Stretch(0, talk.n_samples, talk.lasting_rows())
    length = min(_BLOCK_SECONDS, talk.most_seconds) * task.sample_rate
    cuts = np.linspace(0, whole.stop, max(round(whole.stop / length), 1) + 1)[1:-1]
    for window in windows(whole, cuts, round(_CONTEXT_SECONDS * task.sample_rate)):
        yield partial(voiced, window, of_rows(talk.read(window.first, window.last), window.rows))


def _sample(talk: Talk, task: Task, progress: Progress) -> Floats:
    """From the longest stretch alone, if no two rows work throughout."""
    rows, rate = talk.lasting_rows(), task.sample_rate
    first, last = 0, talk.n_samples
    if not all(set(rows) <= set(stretch.rows) for stretch in talk.stretches):
        first, last, _ = max(talk.stretches, key=lambda s: (len(s.rows) > 1, s.stop - s.start))

    def read(start: int, stop: int) -> Floats:
        return of_rows(talk.read(first + start, first + stop), rows)

    seconds = min(excerpts.SAMPLE_SECONDS, 2 * talk.most_seconds)
    if last - first <= seconds * rate:
        return read(0, last - first)
    spans = excerpts.by_listening(read, last - first, rate, seconds, task.threads, progress)
    return excerpts.splice(read, spans, rate)
