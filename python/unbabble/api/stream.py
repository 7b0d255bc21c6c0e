"""Separating sound as it arrives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.api.result import Result
from unbabble.base.arrays import Floats
from unbabble.base.checks import real, refusal, whole_number
from unbabble.base.errors import InputError, option
from unbabble.base.summary import Segment
from unbabble.conditioning.limits import channels_among
from unbabble.io.capture import LARGEST
from unbabble.io.geometry import Geometry, read_geometry
from unbabble.io.recording import checked_rate
from unbabble.live.roster import Roster
from unbabble.live.separator import Separator
from unbabble.live.turns import OpenTurns
from unbabble.methods.protocol import Task
from unbabble.models.bearings import Bearings
from unbabble.pipeline.settings import Settings

_MOST_CHANNELS = 8  # that are used, unless more are named


@dataclass(frozen=True)
class StreamPiece:
    """What a `Stream` has ready.

    Attributes
    ----------
    start : int
        Its first sample in the whole stream.
    sources : float32 array, (talkers so far, n_ready)
    residual : float32 array, (n_ready,)
        The reference channel less the sources.
    began, ended : tuple of Segment
        The turns that were found to have begun, as far as they had got, and to have ended.
    """

    start: int
    sources: NDArray[np.float32]
    residual: NDArray[np.float32]
    began: tuple[Segment, ...]
    ended: tuple[Segment, ...]


class Stream:
    """Separate the talkers in sound that arrives block by block.

    The pieces join into tracks of exactly the input's length, whichever way it was cut. A new
    talker adds a row, and a row keeps its person.

    Parameters
    ----------
    sample_rate, n_channels
        Of the blocks.
    latency
        The most by which the output is behind the input, from 0.05 to 2 seconds.
    max_sources
        The most rows. Further talkers go to the likeliest of them.
    reference_channel
        The microphone at which everyone is heard. By default the first in use.
    channels
        The channels to use. By default all, or eight that are evenly spread among more.
    geometry
        The microphones' positions in metres, or a text file of them, for `directions`.
    start_from
        The result of `separate` for an earlier recording of the same room and array. Its talkers
        are the first rows, and are known from their first word.
    seed, threads
        As for `separate`, but one thread is the default.

    Attributes
    ----------
    sample_rate, n_channels, reference_channel : int
    channels : tuple of int
    latency : float

    Raises
    ------
    InputError
        If an option cannot be used.
    """

    def __init__(
        self,
        sample_rate: int,
        n_channels: int,
        *,
        latency: float = 0.25,
        max_sources: int = 8,
        reference_channel: int | None = None,
        channels: Sequence[int] | None = None,
        geometry: Geometry | None = None,
        start_from: Result | None = None,
        seed: int = 0,
        threads: int | None = 1,
    ) -> None:
        settings = Settings.among(locals())
        self.sample_rate = rate = checked_rate(option("sample_rate"), sample_rate)
        self.n_channels = whole_number(option("n_channels"), n_channels, 2)
        self.latency: float = real(0.05, 2)(option("latency"), latency)
        self.channels, self.reference_channel = _chosen(self.n_channels, settings)
        reference = self.channels.index(self.reference_channel)
        self._task = task = Task(
            rate, None, settings.max_sources, settings.seed, settings.cores, reference=reference
        )
        self._roster = Roster(task.max_sources)
        self._separator = Separator(task, len(self.channels), self.latency, self._roster)
        self._turns, self._bearings = OpenTurns(rate), None
        if settings.geometry is not None:
            positions = read_geometry(settings.geometry, self.n_channels, settings.channels)
            self._bearings = Bearings(positions[list(self.channels)], rate)
        self._ended: list[tuple[Segment, float]] = []
        self._waiting = np.zeros((len(self.channels), 0), np.float32)
        self._taken, self._given = 0, -self._separator.ahead
        self._flushed = False
        if start_from is not None:
            self._start_from(start_from)

    @property
    def n_sources(self) -> int:
        """The number of talkers so far."""
        return self._roster.n_people

    @property
    def speaking(self) -> tuple[Segment, ...]:
        """The turns that have not ended, as far as they have got."""
        return tuple(self._turns.speaking)

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Who spoke when, by starting time, with the turns that have not ended."""
        return tuple(segment for segment, _ in self._all_turns())

    @property
    def directions(self) -> tuple[float, ...] | None:
        """Each segment's azimuth in degrees, or None without ``geometry``."""
        return tuple(direction for _, direction in self._all_turns()) if self._bearings else None

    def direction(self, turn: Segment) -> float:
        """The azimuth of a turn that has not ended or is in the latest piece. NaN if unknown."""
        if self._bearings is None:
            return math.nan
        first, last = (round(time * self.sample_rate) for time in turn[1:])
        return self._bearings.of(turn.source, first, last)

    def process(self, block: ArrayLike) -> StreamPiece:
        """Take (n_samples, n_channels) of any length, and return what is ready.

        Samples that are not finite count as silence. A block of another shape raises `InputError`
        and leaves the stream as it was.
        """
        array = _checked_block(block, self.n_channels)
        if self._flushed:
            raise InputError("the stream was flushed; make a new Stream for more sound")
        with np.errstate(over="ignore", invalid="ignore"):
            audio = array.T[list(self.channels)].astype(np.float32)
            audio[~(np.abs(audio) < LARGEST)] = 0
        self._taken += len(array)
        return self._advance(audio)

    def flush(self) -> StreamPiece:
        """Return the last piece, and end every turn."""
        step, self._flushed = self._separator.step, True
        due = -(-(self._taken - self._given) // step) * step - self._waiting.shape[1]
        return self._advance(np.zeros((len(self.channels), max(due, 0)), np.float32))

    def _advance(self, audio: Floats) -> StreamPiece:
        if self._bearings:
            self._bearings.forget(self._turns.earliest)
        audio, step = np.hstack([self._waiting, audio]), self._separator.step
        whole, start = audio.shape[1] // step * step, max(self._given, 0)
        self._waiting = audio[:, whole:].copy()
        parts, began, count = list[Floats](), list[Segment](), len(self._ended)
        for first in range(0, whole, step):
            heard, tracks = self._separator.push(
                audio[:, first : first + step].copy(), learn=not self._flushed
            )
            kept, at = slice(max(-self._given, 0), self._taken - self._given), max(self._given, 0)
            self._given += step
            heard, tracks = heard[:, kept], tracks[:, kept]
            if not tracks.size:
                continue
            parts.append(tracks)
            if self._bearings and (rows := list(self._separator.rows)):
                self._bearings.add(
                    range(self.n_sources), at, heard[rows], tracks, rows, self._task.threads
                )
            before = {turn[:2] for turn in self.speaking}
            self._end(over := self._turns.add(tracks))
            began += [turn for turn in (*over, *self.speaking) if turn[:2] not in before]
        if self._flushed:
            self._end(self._turns.close())
        sources = np.zeros((self.n_sources, sum(part.shape[1] for part in parts)), np.float32)
        residual, at = np.empty(sources.shape[1], np.float32), 0
        for part in parts:
            span, at = slice(at, at + part.shape[1]), at + part.shape[1]
            sources[: len(part) - 1, span], residual[span] = part[:-1], part[-1]
        ended = tuple(turn for turn, _ in self._ended[count:])
        return StreamPiece(min(start, self._taken), sources, residual, tuple(began), ended)

    def _end(self, turns: list[Segment]) -> None:
        self._ended += [(turn, self.direction(turn)) for turn in turns]

    def _all_turns(self) -> list[tuple[Segment, float]]:
        turns = self._ended + [(turn, self.direction(turn)) for turn in self.speaking]
        return sorted(turns, key=lambda pair: (pair[0].start, pair[0].source))

    def _start_from(self, result: Result) -> None:
        if not isinstance(result, Result):
            raise refusal(option("start_from"), "a result of unbabble.separate", result)
        if not result.n_sources:
            return
        theirs = result.sample_rate, len(result._samples[0][0])
        if theirs != (self.sample_rate, self.n_channels):
            raise InputError(
                option("start_from"),
                f" has {theirs[1]} channels at {theirs[0]} Hz, and the stream {self.n_channels} at "
                f"{self.sample_rate} Hz; record both with the same array and settings",
            )
        self._separator.learn(
            [(audio[list(self.channels)], tracks) for audio, tracks in result._samples]
        )

    def __repr__(self) -> str:
        seconds = self._taken / self.sample_rate
        return f"Stream(n_sources={self.n_sources}, seconds={seconds:g}, latency={self.latency:g})"


def _chosen(n_channels: int, settings: Settings) -> tuple[tuple[int, ...], int]:
    """The channels in use, and the reference."""
    reference, count = settings.reference_channel, min(n_channels, _MOST_CHANNELS)
    spread = {index * n_channels // count for index in range(count)} | {reference or 0}
    channels = channels_among(
        "the stream", n_channels, settings.channels or sorted(spread), reference
    )
    return channels, channels[0] if reference is None else reference


def _checked_block(block: ArrayLike, n_channels: int) -> NDArray[np.generic]:
    try:
        array = np.asarray(block)
    except (ValueError, TypeError) as error:
        raise refusal("block", "an array of real numbers", block) from error
    if array.dtype.kind not in "iuf":
        raise refusal("block", "an array of real numbers", block)
    if array.size and (array.ndim != 2 or array.shape[1] != n_channels):
        raise InputError(f"block has shape {array.shape}; pass (n_samples, {n_channels})")
    return array.reshape(-1, n_channels)
