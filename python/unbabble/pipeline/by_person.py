"""A track for each person, however they move.

The first pass finds the places in each block and links them into sources. The second fits each
window anew under those sources' turns, so that the spatial model follows them.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from unbabble.base.arrays import Floats, Indices
from unbabble.base.summary import Progress
from unbabble.methods import Options
from unbabble.methods.protocol import Task
from unbabble.methods.registry import method_for
from unbabble.models.hearing import Hearing
from unbabble.people.guide import Guide
from unbabble.people.linker import Linker
from unbabble.people.linking import Cast, Rules
from unbabble.people.moves import Moves
from unbabble.people.timeline import UnitTimes
from unbabble.people.turns import Turns
from unbabble.people.unplaced import with_unplaced
from unbabble.pipeline.plan import Part, Plan, Voiced, Window, as_fitted, windows
from unbabble.pipeline.survey import Block, FirstPass
from unbabble.pipeline.talk import Talk, among, of_rows

_WINDOW_SECONDS = 30.0  # shorter ones hold too little of each talker to fit
_CONTEXT_SECONDS = 1.5


class _Heard:
    """What is kept of the first pass. Lists of units are in the order in which they were found."""

    def __init__(
        self, talk: Talk, task: Task, guide: Guide | None, seconds: float, progress: Progress
    ) -> None:
        survey = FirstPass(talk, task)
        compass = survey.compass
        self._linker = Linker(compass.space.dimensions, Rules.shipped())
        self.timeline, self.moves = UnitTimes(compass.stft), Moves(seconds)
        self.hearings = [Hearing.of_nobody(talk.n_rows)]
        self.named: list[Floats] = []
        self._voices: list[tuple[bool, Floats, float]] = []
        self._confidences: list[float] = []

        def add(block: Block) -> None:
            units = [guide.marked(unit) for unit in block.units] if guide else block.units
            if block.placed:
                self._linker.add(units)
                self._confidences.append(block.places.confidence)
            self.timeline.add(block.start, block.places, units)
            self.moves.add(units, placed=block.placed)
            self.hearings.append(block.hearing)
            self.named += [unit.named for unit in units]
            self._voices += [(block.placed, unit.voice, unit.speech) for unit in units]
            progress(block.stop / talk.n_samples)

        survey.run(add)

    def cast(self, task: Task, *, guided: bool) -> Cast | None:
        cast = self._linker.cast(
            None if guided else task.n_sources, task.n_sources or task.max_sources
        )
        # In one block, a missed place is a missed person. Over several, another block finds them.
        if cast and task.n_sources is None and (len(self._confidences) == 1 or not self._voices):
            cast = replace(cast, confidence=min([cast.confidence, *self._confidences]))
        if cast and self._voices:
            cast = with_unplaced(cast, *map(np.array, zip(*self._voices, strict=True)))
        return cast


def plan(
    talk: Talk, task: Task, options: Options, guide: Guide | None, progress: Progress
) -> Plan | None:
    """None if fewer sources are found than the task asks for."""
    rate, seconds = task.sample_rate, min(_WINDOW_SECONDS, talk.most_seconds)
    heard = _Heard(talk, task, guide, seconds, progress)
    if (cast := heard.cast(task, guided=bool(guide))) is None:
        return None
    if guide:
        cast, guide = guide.name(cast, heard.named, everyone=task.n_sources is not None)
    people = (cast.labels == np.arange(cast.n_people)[:, None]).astype(np.float32)
    microphones = Hearing.joined(heard.hearings).mixed(people).microphones(task.reference)
    timeline, moves = heard.timeline, heard.moves

    def voiced(window: Window, raw: Floats, people: Indices, turns: Turns, threads: int) -> Voiced:
        reference = among(window.rows, task.reference)
        local = replace(task, turns=turns, reference=reference, threads=threads)
        audio = as_fitted(raw, local)
        fitted = method_for(options).fit(audio, local, options)
        assert fitted.model and fitted.estimate
        return Voiced(window, raw, audio, fitted.model, fitted.estimate, people)

    def parts() -> Iterator[Part]:
        context = round(min(_CONTEXT_SECONDS, seconds / 10) * rate)
        # Someone alone is not followed: in a short window with no pause they would pass for noise.
        followed = cast.n_people * (cast.n_people > 1)
        for stretch in talk.stretches:
            cuts = moves.cuts(cast.labels, followed, stretch.start / rate, stretch.stop / rate)
            for window in windows(stretch, np.multiply(cuts, rate), context):
                if found := timeline.turns(cast, window.first, window.last, guide):
                    raw = of_rows(talk.read(window.first, window.last), window.rows)
                    yield partial(voiced, window, raw, *found)

    names = guide.names if guide else ()
    return Plan(microphones, cast.confidence, parts(), names, talk.at_once(seconds))
