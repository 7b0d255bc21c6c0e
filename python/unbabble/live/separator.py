"""A stream's work for each step of sound. What is done when depends on the samples alone."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from unbabble.base.arrays import Floats, fade_from
from unbabble.live.channels import Channels, working
from unbabble.live.listener import Listener
from unbabble.live.room import Room
from unbabble.live.roster import Roster
from unbabble.live.schedule import BLOCK_SECONDS, Schedule
from unbabble.methods.protocol import Task
from unbabble.people.segments import step_samples
from unbabble.pipeline.talk import among

# Seconds about each step that are filtered. By default they make 8 frames, which suits the kernels.
_LONGEST_STEP, _MOST_AHEAD, _BEHIND = 0.2, 0.4, 0.195
_LEAST_SECONDS = 0.7  # of a block
_WATCHED_SECONDS = 5.0  # of the channels' levels
_FITTED_SECONDS, _HASTY_SECONDS = 14.0, 4.0  # of speech: the latter in the step that finds someone


class Separator:
    """Takes `step` samples at a time, and gives as many from `ahead` samples earlier."""

    def __init__(self, task: Task, n_rows: int, latency: float, roster: Roster) -> None:
        rate, cell = task.sample_rate, step_samples(task.sample_rate)
        self.step = cell * max(int(min(latency / 2, _LONGEST_STEP) * rate / cell + 0.01), 1)
        self.ahead = min(int(latency * rate) - self.step, round(_MOST_AHEAD * rate))
        self._task, self._roster, self._listener = task, roster, Listener(task, roster)
        self._seconds = self.step / rate
        steps = round(BLOCK_SECONDS / self._seconds)
        self._steps: deque[Floats] = deque(maxlen=steps)
        self._strange: deque[float] = deque(maxlen=steps)
        self._window = np.zeros((n_rows, self.step + self.ahead + round(_BEHIND * rate)), "f")
        self._tail = np.zeros((0, min(self.ahead // 2, self.step)), np.float32)
        self._room: Room | None = None
        self._count, self._channels = 0, Channels(n_rows, round(_WATCHED_SECONDS / self._seconds))
        self._schedule = Schedule(self._seconds)
        self._chores: list[Callable[[], None]] = []
        """One is done in each step, so that no step takes long."""

    @property
    def rows(self) -> tuple[int, ...]:
        """The channels that can be used now."""
        return self._listener.usable(self._channels.alive())

    def learn(self, samples: Sequence[tuple[Floats, Floats]]) -> None:
        """Begin with known people, from audio with their tracks and the residual."""
        power = np.hstack([audio for audio, _ in samples]).var(1, dtype=np.float64)
        self._listener.learn(samples, working(power))
        self._room = self._listener.room(np.inf)  # no sound is waiting yet

    def push(self, audio: Floats, *, learn: bool = True) -> tuple[Floats, Floats]:
        """The audio (channel, sample) that is due, and its tracks with the residual last."""
        self._window = np.hstack([self._window[:, self.step :], audio])
        self._steps.append(audio)
        self._count += 1
        if learn:
            self._channels.watch(audio)
            self._listen()
        due, fade = -self.step - self.ahead, self._tail.shape[1]
        rows, window = self.rows, self._window
        tracks = np.zeros((self._roster.n_people, self.step + fade), np.float32)
        if (room := self._room) and set(room.rows) <= set(rows):
            found, strange = room.filter(_centred(window), self._task)
            found = found[:, due:][:, : self.step + fade]
            tracks[: len(found)] = np.where(np.isfinite(found), found, 0)
            frames = max(round(self._seconds / room.classes.stft.hop_seconds), 1)
            self._strange.append(float(strange[-1 - frames : -1].mean()))
            rows = room.rows
        else:
            self._strange.append(float(self._channels.sounding))
        fade_from(self._tail, tracks)
        self._tail, tracks = tracks[:, self.step :], tracks[:, : self.step]
        heard, reference = window[:, due:][:, : self.step], self._task.reference
        reference = rows[among(rows, reference)] if rows else reference
        tracks = np.vstack([tracks, heard[reference] - tracks.sum(0)])
        if (leader := int(tracks.std(1).argmax())) < len(tracks) - 1 and self._channels.sounding:
            self._schedule.led_by(leader)
        return heard, tracks

    def _listen(self) -> None:
        """Do a chore, or hear the latest block if it is time."""
        rows, roster, schedule, chores = self.rows, self._roster, self._schedule, self._chores
        schedule.advance(self._strange[-1] if self._strange else 0, suspects=roster.suspects)
        if len(rows) < 2:
            return
        outdated = self._room and self._room.rows != rows
        if outdated and not chores:
            chores += [self._review, self._refit]
        if chores and (outdated or not schedule.urgent):
            return chores.pop(0)()
        steps = min(len(self._steps), self._channels.steps_alive[list(rows)].min())
        keep = schedule.keep
        if not (keep or schedule.glance) or steps * self._seconds < _LEAST_SECONDS:
            return
        audio, before = np.hstack([*self._steps][-steps:]), roster.n_people
        start, shares = (self._count - steps) * self.step, np.array(self._strange, "f")[-steps:]
        self._listener.hear(start, audio, self._channels.alive(steps), shares, keep=keep)
        if joined := roster.n_people > before:
            self._room = self._listener.room(_HASTY_SECONDS)
        due = {
            self._review: keep,
            self._refit: schedule.heard(self._listener.speaker, joined=joined),
        }
        chores[:] = [chore for chore, wanted in due.items() if wanted or chore in chores]

    def _refit(self) -> None:
        self._room = self._listener.room(_FITTED_SECONDS)
        self._schedule.fitted()

    def _review(self) -> None:
        self._listener.review(self._channels.alive())


def _centred(audio: Floats) -> Floats:
    """Without DC, which a gap of digital silence does not have."""
    sounding = audio.any(0)
    return np.asarray(audio - audio.sum(1, keepdims=True) / max(int(sounding.sum()), 1) * sounding)
