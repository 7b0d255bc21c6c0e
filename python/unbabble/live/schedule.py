"""When a stream listens to its latest block. Time is that of the samples, and never the clock's."""

import numpy as np

BLOCK_SECONDS = 2.5
_ROUTINE_SECONDS = 3.5  # a block is kept at least this often
# Glances are paid for with seconds. The more are saved, the less must be unexplained to earn one.
_GLANCE_COST, _SAVINGS, _STRANGE = 2.0, 60.0, (0.55, 0.27)
# A newcomer's first syllable may be too little to go by, so a fresh alarm gets glances more often.
_FRESH_SECONDS, _APART_IF_FRESH, _APART = 0.43, 0.1, 0.35
_AWAY_SECONDS, _CHECK_SECONDS = 3.0, 0.7  # of silence before a turn, and of voice to judge it by
_NEW_SECONDS = 1.0  # for which each glance at a newcomer brings a fit
_NEW_CHECK_SECONDS = 0.5  # until one is due
# For so long after someone joins, kept blocks are this far apart, so that each overlaps the last.
_FIRST_TURN_SECONDS, _OVERLAPPING_SECONDS = 4.0, 1.75
_REFIT_SECONDS, _ROUTINE_REFIT_SECONDS = 1.0, 5.0  # between fits, after a glance and otherwise


class Schedule:
    def __init__(self, step_seconds: float) -> None:
        self._step, self._count = step_seconds, 0
        self._savings, self._alarmed = _SAVINGS, 0.0
        self._heard = self._fitted = self._joined = -np.inf
        self._kept, self._check = 0.0, np.inf
        self._speaker: int | None = None
        self._led: dict[int, float] = {}
        """When each person was last the loudest."""

    @property
    def _now(self) -> float:
        return self._count * self._step

    def advance(self, strange: float, *, suspects: bool) -> None:
        """Go on a step, given the share of the last one's onsets that no source explained."""
        self._count += 1
        self._savings = min(self._savings + self._step, _SAVINGS)
        alarm = suspects or strange > np.interp(self._savings, (0, _SAVINGS), _STRANGE)
        self._alarmed = (self._alarmed + self._step) * bool(alarm)

    def led_by(self, person: int) -> None:
        """A turn earns a glance, as someone else may have taken the seat."""
        if self._now - self._led.get(person, -np.inf) > _AWAY_SECONDS:
            self._check = min(self._check, self._now + _CHECK_SECONDS)
        self._led[person] = self._now

    @property
    def glance(self) -> bool:
        """Whether there is a reason to listen now, and the means."""
        apart = _APART if self._alarmed > _FRESH_SECONDS else _APART_IF_FRESH
        wanted = self._alarmed > 0 or self._now >= self._check
        return wanted and self._now - self._heard > apart and self._savings > _GLANCE_COST

    @property
    def urgent(self) -> bool:
        """Whether other work should wait for that glance."""
        return self.glance and 0 < self._alarmed <= _FRESH_SECONDS - self._step

    @property
    def keep(self) -> bool:
        """Whether the latest block is to be heard and remembered."""
        if self._now - self._joined < _FIRST_TURN_SECONDS:
            return self._now - self._kept >= _OVERLAPPING_SECONDS
        return self._now - self._kept >= (BLOCK_SECONDS if self.glance else _ROUTINE_SECONDS)

    def heard(self, speaker: int, *, joined: bool) -> bool:
        """Note a hearing, and who spoke last in it. Returns whether the room is due for a fit."""
        now, glance, keep = self._now, self.glance, self.keep
        self._heard, self._kept = now, now if keep or joined else self._kept
        self._savings -= _GLANCE_COST * (not keep)
        if joined:
            self._joined, self._check = now, now + _NEW_CHECK_SECONDS
        elif now >= self._check:
            self._check = np.inf
        apart = _REFIT_SECONDS if glance else _ROUTINE_REFIT_SECONDS
        other, self._speaker = glance and speaker != self._speaker, speaker
        return other or now - self._joined <= _NEW_SECONDS or now - self._fitted >= apart

    def fitted(self) -> None:
        self._fitted = self._now
