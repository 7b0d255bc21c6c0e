"""A stream's work for each step of sound. What is done when depends on the samples alone."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from unbabble.base.arrays import Floats, fade_from
from unbabble.live.channels import Channels, working
from unbabble.live.listener import Listener
from unbabble.live.room import Room
from unbabble.live.roster import Roster
from unbabble.methods.protocol import Task
from unbabble.people.segments import step_samples
from unbabble.pipeline.talk import among

_LONGEST_STEP, _MOST_AHEAD, _BEHIND = 0.2, 0.4, 0.195  # seconds about each step that are filtered
_BLOCK_SECONDS, _GLANCE_SECONDS, _LEAST_SECONDS = 5.0, 3.0, 0.7
# Glances are paid for with seconds. The more are saved, the less must be unexplained to earn one.
_GLANCE_APART, _GLANCE_COST, _SAVINGS = 0.35, 1.4, 50.0
_STRANGE, _STRANGE_SECONDS = (0.6, 0.17), 0.2
_REFIT_SECONDS, _NEW_SECONDS = 0.5, 2.0  # between fits, unless someone came less long ago
_AWAY_SECONDS, _CHECK_SECONDS = 3.0, 0.7  # of silence before a turn, and of voice to judge it by
_SMALL = 20  # people times channels, up to which a fit takes one step, or shares a glance's


class Separator:
    """Takes `step` samples at a time, and gives as many from `ahead` samples earlier."""

    def __init__(self, task: Task, n_rows: int, latency: float, roster: Roster) -> None:
        rate, cell = task.sample_rate, step_samples(task.sample_rate)
        self.step = cell * max(int(min(latency / 2, _LONGEST_STEP) * rate / cell + 0.01), 1)
        self.ahead = min(int(latency * rate) - self.step, round(_MOST_AHEAD * rate))
        self._task, self._roster, self._listener = task, roster, Listener(task, roster)
        self._seconds = self.step / rate
        steps = round(_BLOCK_SECONDS / self._seconds)
        self._steps: deque[Floats] = deque(maxlen=steps)
        self._strange: deque[float] = deque(maxlen=steps)
        self._window = np.zeros((n_rows, self.step + self.ahead + round(_BEHIND * rate)), "f")
        self._tail = np.zeros((0, min(self.ahead // 2, self.step)), np.float32)
        self._room: Room | None = None
        self._count, self._channels = 0, Channels(n_rows, steps)
        self._novelty, self._savings = 0.0, _SAVINGS
        self._glanced = self._fitted = self._joined = -np.inf
        self._kept, self._check = 0.0, np.inf
        self._led: dict[int, float] = {}
        """When each person was last the loudest."""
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
        self._room = self._listener.room()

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
            self._strange.append(float(strange[-2 - frames : -2].mean()))
            rows = room.rows
        else:
            self._strange.append(float(self._channels.sounding))
        fade_from(self._tail, tracks)
        self._tail, tracks = tracks[:, self.step :], tracks[:, : self.step]
        heard, reference = window[:, due:][:, : self.step], self._task.reference
        reference = rows[among(rows, reference)] if rows else reference
        tracks = np.vstack([tracks, heard[reference] - tracks.sum(0)])
        self._watch_turns(tracks)
        return heard, tracks

    def _watch_turns(self, tracks: Floats) -> None:
        """A turn earns a glance, as someone else may have taken the seat."""
        now, leader = self._count * self._seconds, int(tracks.std(1).argmax())
        if leader < len(tracks) - 1 and self._channels.sounding:
            if now - self._led.get(leader, now) > _AWAY_SECONDS:
                self._check = min(self._check, now + _CHECK_SECONDS)
            self._led[leader] = now

    def _listen(self) -> None:
        """Hear each block once it is whole, and glance at its end when something is unexplained."""
        now, rows, listener = self._count * self._seconds, self.rows, self._listener
        self._savings = min(self._savings + self._seconds, _SAVINGS)
        least = np.interp(self._savings, (0, _SAVINGS), _STRANGE)
        strange = bool(self._strange) and self._strange[-1] > least
        self._novelty = max(self._novelty + self._seconds * (1 if strange else -0.3), 0)
        if len(rows) < 2:
            return
        if self._room and self._room.rows != rows and not self._chores:
            self._chores += [self._review, self._refit]
        if self._chores:
            return self._chores.pop(0)()
        whole = now - self._kept >= _BLOCK_SECONDS
        glance = self._novelty > _STRANGE_SECONDS or self._roster.suspects or now >= self._check
        glance &= now - self._glanced > _GLANCE_APART
        if not (whole or (glance and self._savings > _GLANCE_COST)):
            return
        steps = len(self._steps) if whole else round(_GLANCE_SECONDS / self._seconds)
        steps = min(steps, self._channels.steps_alive[list(rows)].min())
        if steps * self._seconds < _LEAST_SECONDS:
            return
        audio, before = np.hstack([*self._steps][-steps:]), self._roster.n_people
        start, shares = (self._count - steps) * self.step, np.array(self._strange, "f")[-steps:]
        self._roster.suspects = False
        if audio.any():
            listener.hear(start, audio, self._channels.alive(steps), shares, keep=whole)
        self._glanced, self._novelty = now, 0.0
        self._check = np.inf if now >= self._check else self._check
        self._savings -= _GLANCE_COST * (not whole)
        self._kept = now if whole else self._kept
        if self._roster.n_people > before:
            self._joined = now
            if not whole and self._is_small():
                return self._refit()
        if whole or now - self._fitted > _REFIT_SECONDS * (now - self._joined > _NEW_SECONDS):
            self._chores += [self._review] * whole + [self._refit]

    def _refit(self) -> None:
        self._room, self._fitted = self._listener.room(), self._count * self._seconds

    def _is_small(self) -> bool:
        return self._roster.n_people * len(self.rows) <= _SMALL

    def _review(self) -> None:
        self._listener.review(self._channels.alive())


def _centred(audio: Floats) -> Floats:
    """Without DC, which a gap of digital silence does not have."""
    sounding = audio.any(0)
    return np.asarray(audio - audio.sum(1, keepdims=True) / max(int(sounding.sum()), 1) * sounding)
