"""A recording with its settings and guide, checked and ready to separate."""

from collections.abc import Sequence

import numpy as np

from unbabble.base.errors import InputError, option
from unbabble.base.summary import Progress
from unbabble.conditioning import inspect
from unbabble.io.geometry import read_geometry
from unbabble.io.recording import Recording
from unbabble.io.rttm import Turn
from unbabble.methods.protocol import Task
from unbabble.methods.registry import method_for
from unbabble.people.guide import Guide
from unbabble.pipeline import by_person, by_place
from unbabble.pipeline.pauses import without_pauses
from unbabble.pipeline.plan import Plan
from unbabble.pipeline.settings import MAX_SOURCES, Settings
from unbabble.pipeline.talk import Talk


class Prepared:
    def __init__(
        self, recording: Recording, settings: Settings, turns: Sequence[Turn] | None
    ) -> None:
        self.settings = settings
        self.positions = None
        """(channel, 3), if the geometry was given."""
        if settings.geometry is not None:
            self.positions = read_geometry(
                settings.geometry, recording.n_channels, settings.channels
            )
        self.audio = audio = inspect(
            recording, settings.channels, settings.reference_channel, settings.cores
        )
        self.warnings = list(audio.warnings)
        self.rate, self.length = audio.sample_rate, audio.n_samples
        spans = without_pauses(audio.read, self.length, self.rate, settings.cores)
        self.talk = Talk(audio.read, audio.stretches, self.rate, spans)
        self._follows_turns = method_for(settings.method).FOLLOWS_TURNS
        self.guide = None if turns is None else self._checked_guide(turns, recording.name)
        self._by_person = bool(self.guide) or (self._follows_turns and not settings.by_place)
        self.task = Task(
            self.rate,
            0 if audio.silent and settings.n_sources is None and not turns else settings.n_sources,
            MAX_SOURCES if self.guide else settings.max_sources,
            settings.seed,
            settings.cores,
            reference=audio.reference,
            dry=settings.dereverberate,
        )

    def count(self) -> int:
        """The number of sources that `plan` finds."""
        if self._by_person or self.task.n_sources is not None:
            return self.plan(lambda _: None).n_sources
        return by_place.count(self.talk, self.task, self.settings.method)

    def plan(self, progress: Progress) -> Plan:
        if self.task.n_sources == 0:
            return Plan(np.zeros(0, np.intp), 1.0, [])
        work = self.talk, self.task, self.settings.method
        if self._by_person and (plan := by_person.plan(*work, self.guide, progress)):
            return plan
        return by_place.plan(*work, (lambda _: None) if self._by_person else progress)

    def _checked_guide(self, turns: Sequence[Turn], name: str) -> Guide:
        if not self._follows_turns:
            raise InputError(
                "this method cannot follow a guide; use ",
                option("method"),
                " 'fullrank' or 'cacgmm'",
            )
        seconds = self.length / self.rate
        inside = [turn for turn in turns if turn[1] < seconds]
        times = self.talk.position(np.array([turn[1:] for turn in inside]) * self.rate) / self.rate
        guide = Guide.of([(t[0], a, b) for t, (a, b) in zip(inside, times.tolist(), strict=True)])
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
                option("n_sources"),
                f" is {self.settings.n_sources} but the guide has {talkers} speakers in {name}; "
                "leave it out",
            )
        return guide
