"""Decide which channels to use, and how they lie in time."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from unbabble.base.errors import InputError, option
from unbabble.conditioning import probe
from unbabble.conditioning.activity import Activity
from unbabble.conditioning.clock import Clock
from unbabble.conditioning.conditioned import Conditioned
from unbabble.conditioning.correlation import ACOUSTIC, Link, link, phases
from unbabble.conditioning.echoes import Echoes, find_echoes
from unbabble.conditioning.hum import suspected_mains
from unbabble.conditioning.limits import STACK_HINT, chosen_channels
from unbabble.conditioning.probe import QUICK, THOROUGH, Spectra
from unbabble.conditioning.recorders import MAX_DRIFT, Pair
from unbabble.conditioning.redundancy import derived, is_beam, noisy_copies
from unbabble.conditioning.signals import Signals
from unbabble.conditioning.timeline import Timeline
from unbabble.io.recording import Recording

_WITNESSES = 3
_Explainer = Callable[[Spectra, int], dict[int, NDArray[np.float64]]]


def inspect(
    recording: Recording,
    channels: Sequence[int] | None = None,
    reference_channel: int | None = None,
    threads: int = 1,
) -> Conditioned:
    """Check every sample, and find what must be repaired or left out, in bounded memory.

    Raises
    ------
    InputError
        If the recording is outside the limits or cannot be separated.
    """
    chosen = chosen_channels(recording, channels, reference_channel)
    wanted = None if reference_channel is None else chosen.index(reference_channel)
    inspection = _Inspection(Signals(recording, chosen), wanted, threads)
    if inspection.signals.survey.level.any():
        inspection.run()
    return inspection.conditioned()


class _Inspection:
    """The rows still in use with their clocks, the reference first, and what befell the rest."""

    def __init__(self, signals: Signals, wanted: int | None, threads: int) -> None:
        self._threads = threads
        self.signals, self._wanted, self._rate = signals, wanted, signals.rate
        rows = range(len(signals.channels))
        self._first = wanted or 0
        self._clocks = {row: Clock() for row in (self._first, *rows)}
        self._mixing = np.eye(len(rows))
        self._left_out: dict[int, str] = {}
        self._warnings: list[str] = []
        self._lines: set[int] = set()
        """The rows of a call, which stay on their own timing."""
        self._echoes = Echoes()
        self._name = signals.name
        self._clock = cache(lambda root, row: Pair(signals, root, row).clock())
        self._probes: dict[int, Spectra] = {}
        self._linked: dict[tuple[int, int], dict[int, Link]] = {}

    def run(self) -> None:
        dead = [row for row in self._clocks if not self.signals.survey.level[row]]
        self._leave_out(dict.fromkeys(dead, "is dead"))
        copies = partial(noisy_copies, lossy=self.signals.recording.lossy)
        self._leave_out_derived(derived)
        self._remove_hum()
        self._leave_out_derived(copies)
        if not self._in_step():
            self._echoes = find_echoes(self.signals, self._lively(self._clocks))
        for row, sources in self._echoes.items():
            self._lines.update([row, *sources])
            self._warnings.append(f"{self._name(row)} echoed {self._name(*sources)}: cancelled")
        self._align_files()
        self._align_channels()
        if any(clock != Clock() for clock in self._clocks.values()):
            self._leave_out_derived(derived)
            self._leave_out_derived(copies)
        if not self._lines:
            self._match_polarity()
        if clipped := self.signals.remove_clipping(self._clocks):
            self._warnings.append(f"{self._name(*clipped)} clipped: the peaks were rebuilt")

    def conditioned(self) -> Conditioned:
        timeline = self._timeline()
        if (row := self._processed(timeline.unsteady())) is not None:
            self._leave_out({row: "is a processed mix of the others"})
            self._set_clocks(dict.fromkeys(self._clocks, Clock()), next(iter(self._clocks)))
            self._align_files()
            self._align_channels()
            timeline = self._timeline()
        timeline.repairs.echoes = self._echoes
        warnings = [f"{self._name(r)} {why}: left out" for r, why in sorted(self._left_out.items())]
        if (reference := next(iter(self._clocks))) != self._first:
            warnings.append(f"the tracks are as heard at {self._name(reference)} instead")
        warnings += [*self._warnings, *timeline.warnings()]
        return Conditioned(self.signals, timeline.clocks, self._mixing, timeline.repairs, warnings)

    def _processed(self, unsteady: int | None) -> int | None:
        """An array's own beam shows two of: a latency, a gain of its own, and nothing new."""
        for index, row in enumerate(self._clocks):
            others = [r for r in self._clocks if r != row]
            in_one_file = all(self.signals.part(r) == self.signals.part(row) for r in others)
            if len(others) < 2 or row == self._wanted or self._lines or not in_one_file:
                continue
            lags = np.array([self._clocks[row].lags[0] - self._clocks[r].lags[0] for r in others])
            signs = int(lags.min() > 2 * np.ptp(lags) + self._rate / 500) + (row == unsteady)
            if signs > 1 or (signs and is_beam(self._probe(THOROUGH), index, self._rate)):
                return row
        return None

    def _timeline(self) -> Timeline:
        self._set_clocks(self._clocks, next(iter(self._clocks)))
        self._forget()
        return Timeline(self.signals, self._clocks, self._threads, lines=bool(self._lines))

    def _leave_out_derived(self, explained: _Explainer) -> None:
        if explained(self._probe(QUICK), self._rate):
            self._leave_out_explained(explained(self._probe(THOROUGH), self._rate))

    def _leave_out_explained(self, explained: dict[int, NDArray[np.float64]]) -> None:
        rows, reasons = list(self._clocks), {}
        for index, weights in explained.items():
            self._mixing[:, rows] += np.outer(self._mixing[:, rows[index]], weights)
            parents = [rows[i] for i in np.flatnonzero(abs(weights) > 0.02 * abs(weights).max())]
            verb = "duplicates" if len(parents) == 1 else "is derived from"
            reasons[rows[index]] = f"{verb} {self._name(*parents)}"
        self._leave_out(reasons)

    def _remove_hum(self) -> None:
        suspicion = suspected_mains(self._probe(QUICK), probe.bin_hz(self._rate))
        if suspicion is None:
            return
        mains, index = suspicion
        row, survey = list(self._clocks)[index], self.signals.survey
        times = probe.loud_times(self.signals, [row], 5, 0, self.signals.length(row))
        speech = float(np.mean(survey.envelope[row, survey.talk[row]] ** 2))
        if self.signals.hum(row, mains).is_loud(times.tolist(), speech):
            self.signals.remove_hum(mains)
            self._forget()
            self._warnings.append(f"{mains} Hz mains hum was moved to the residual")

    def _in_step(self) -> bool:
        links = self._links(next(iter(self._clocks)), QUICK)
        return all(found.in_step for found in links.values())

    def _align_files(self) -> None:
        """Give the channels of each stacked file the clock of the recorder that made it."""
        files: dict[int, list[int]] = {}
        for row in self._clocks:
            files.setdefault(self.signals.part(row), []).append(row)
        if len(files) == 1 or self._lines:
            return
        lively = self._lively(self._clocks)
        root = next(iter(lively or self._clocks))
        clocks = dict(self._clocks)
        for rows in files.values():
            if root in rows:
                continue
            tried = [row for row in rows if row in lively] or rows[:1]
            clock = next(filter(None, (self._clock(root, row) for row in tried)), None)
            # A small constant lag may be the room's doing, which `_align_channels` judges.
            if clock and (clock.drifts or abs(clock.lags[0]) > 2 * ACOUSTIC * self._rate):
                clocks.update(dict.fromkeys(rows, clock))
        self._set_clocks(clocks, root)

    def _align_channels(self) -> None:
        """Bring channels into step, and sort out those that hear nothing of the room."""
        if self._in_step():
            return
        lively, before = self._lively(self._clocks), self._clocks
        best = {row: before[row] for row in self._lines}
        for root in () if best else lively or [next(iter(before))]:
            if root not in best and 2 * len(best) < len(before):
                best = max(best, self._in_step_with(root, lively), key=len)
        if len(best) == 1 and not lively:
            return  # Noise alone: no channel is better than another.
        self._set_clocks(before, next(iter(best)))
        self._set_clocks(self._clocks | best, next(iter(before)))
        apart = [row for row in before if row not in best]
        lines = [
            r for r in apart if r in lively and (self._lines or self._takes_turns(r, list(best)))
        ]
        for row in apart:
            own_file = all(self.signals.part(row) != self.signals.part(r) for r in best)
            if own_file and row in lively and row not in lines:
                raise InputError(
                    f"{self.signals.origin(row)}: cannot be aligned with "
                    f"{self.signals.origin(next(iter(best)))}: they share no sound, or their "
                    f"clocks drift apart by over {MAX_DRIFT * 1e6:.0f} ppm; give only "
                    "simultaneous recordings of one room or one call"
                )
        self._lines.update(lines)
        self._leave_out(
            {
                row: "shares no sound with the others" if row in lively else "is disconnected"
                for row in apart
                if row not in lines
            }
        )

    def _takes_turns(self, row: int, others: list[int]) -> bool:
        """Whether the row is a party to their conversation, though it hears nothing of it."""
        clocks = {r: self._clocks[r] for r in (row, *others)}
        activity = Activity(self.signals, clocks)
        return activity.has_talker(row) or (len(others) == 1 and activity.is_personal())

    def _in_step_with(self, root: int, lively: list[int]) -> dict[int, Clock]:
        """The rows that share sound with `root`, on its clock."""
        self._set_clocks(self._clocks, root)
        group = {root: Clock()}
        links = self._links(root, THOROUGH)
        witnesses = [row for row, found in links.items() if found.in_step][:_WITNESSES]
        for row, found in links.items():
            if found:
                # Between microphones that face apart, the strongest path may be a reflection.
                kept = found.in_step or any(
                    self._links(w, THOROUGH)[row].in_step for w in witnesses
                )
                group[row] = self._clocks[row].plus(Clock(lags=(0 if kept else found.lag,)))
            elif row in lively and (clock := self._clock(root, row)):
                group[row] = clock
            elif self._resemble(root, row):
                group[row] = self._clocks[row]
        return group

    def _links(self, root: int, count: int) -> dict[int, Link]:
        if (root, count) not in self._linked:
            heard = dict(zip(self._clocks, self._probe(count), strict=True))
            anchor = heard.pop(root)
            self._linked[root, count] = {
                row: link(phases(own, anchor, self._rate), self._rate) for row, own in heard.items()
            }
        return self._linked[root, count]

    def _resemble(self, row: int, other: int) -> bool:
        """Microphones far apart in a noisy hall may show no delay, yet hear the same talk."""
        heard = dict(zip(self._clocks, self._probe(THOROUGH), strict=True))
        same_length = self.signals.length(row) == self.signals.length(other)
        return same_length and probe.resemble(heard[row], heard[other], self._rate)

    def _match_polarity(self) -> None:
        reference = next(iter(self._clocks))
        if not any(found and found.inverted for found in self._links(reference, QUICK).values()):
            return
        links = self._links(reference, THOROUGH)
        if rows := [row for row, found in links.items() if found and found.inverted]:
            self.signals.inverted.update(rows)
            self._mixing[:, rows] *= -1
            self._warnings.append(f"{self._name(*rows)} had inverted polarity: turned over")

    def _leave_out(self, reasons: dict[int, str]) -> None:
        if not reasons:
            return
        name = self.signals.recording.name
        self._left_out.update(reasons)
        self._clocks = {row: clock for row, clock in self._clocks.items() if row not in reasons}
        self._forget()
        if len(self._clocks) < 2:
            causes = ", ".join(
                f"{self._name(r)} {why}" for r, why in sorted(self._left_out.items())
            )
            raise InputError(
                f"{name}: has only one signal of the room ({causes}), so like mono it has no "
                f"differences between microphones to tell talkers apart by",
                STACK_HINT,
            )
        if self._wanted is not None and self._wanted in reasons:
            raise InputError(
                f"{name}: ",
                option("reference_channel"),
                f" is {self._name(self._wanted)}, which "
                f"{reasons[self._wanted]}; choose another, or leave the option out",
            )

    def _set_clocks(self, clocks: dict[int, Clock], root: int) -> None:
        if clocks[root] != Clock():
            clocks = {row: clock.seen_from(clocks[root]) for row, clock in clocks.items()}
        if clocks != self._clocks:
            self._clocks = clocks
            self._forget()

    def _forget(self) -> None:
        self._probes.clear()
        self._linked.clear()

    def _probe(self, count: int) -> Spectra:
        """Spectra of the rows in use, on their present clocks."""
        if count not in self._probes:
            rows = [row for row, clock in self._clocks.items() if clock == Clock()]
            stop = max(map(self.signals.length, rows), default=self.signals.recording.n_samples)
            times = probe.loud_times(self.signals, rows, count, 0, stop)
            self._probes[count] = probe.spectra(self.signals, self._clocks, times)
        return self._probes[count]

    def _lively(self, rows: Iterable[int]) -> list[int]:
        """Those of the rows that hear something like speech, each judged at its own loudest."""

        def heard(row: int) -> Spectra:
            times = probe.loud_times(self.signals, [row], 2 * QUICK, 0, self.signals.length(row))
            return np.asarray(probe.spectra(self.signals, {row: Clock()}, times)[0])

        return [row for row in rows if probe.is_lively(heard(row), self._rate)]
