"""The options of a separation, checked once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from unbabble import methods
from unbabble.base.checks import (
    boolean,
    check_fields,
    one_of,
    optional,
    real,
    refusal,
    whole,
    whole_number,
)
from unbabble.base.errors import InputError, Message, option
from unbabble.base.threads import available_threads
from unbabble.methods.options import FILTERS

MAX_SOURCES = 16


@dataclass(frozen=True)
class Settings:
    """How to separate a recording. The fields are the options of `unbabble.separate`.

    Channel numbers start at 0 and are the recording's own, also when `channels` is given.

    Raises
    ------
    InputError
        If an option has the wrong type or is out of range.
    """

    n_sources: int | None = None
    """The number of tracks, or None to count the talkers."""
    method: Any = "fullrank"
    """A name or an options object; always the object once constructed."""
    max_sources: int = 8
    reference_channel: int | None = None
    """The channel at which everyone is heard, or None to hear each at their best microphone."""
    channels: Sequence[int] | None = None
    """The channels to use, or None for all; a tuple once constructed."""
    filter: str | None = None
    """None for the method's own."""
    images: bool = False
    seed: int = 0
    threads: int | None = None
    """None for every core that the process may use."""
    by_place: bool = False
    loudness: float | None = None
    """In LUFS, or None for the input's scale."""
    bits: int | None = None
    """Of the integer samples that are written, or None for floats."""
    dereverberate: bool = False
    geometry: Any = None
    """The microphones' positions, or a file of them; rows of numbers once constructed."""

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From those of a call's arguments that are settings."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    @property
    def cores(self) -> int:
        return self.threads or available_threads()

    def __post_init__(self) -> None:
        check_fields(
            self,
            option,
            n_sources=optional(whole(0, MAX_SOURCES)),
            method=lambda _, method: methods.resolve(method),
            max_sources=whole(1, MAX_SOURCES),
            reference_channel=optional(whole(0)),
            channels=optional(_channels),
            filter=one_of(*FILTERS, None),
            images=boolean,
            by_place=boolean,
            dereverberate=boolean,
            geometry=optional(_rows),
            seed=whole(0, 2**64 - 1),
            threads=optional(whole(1, 1024)),
            loudness=optional(real(-60, -5)),
            bits=one_of(16, 24, None),
        )
        if self.channels and self.reference_channel not in (None, *self.channels):
            raise InputError(
                option("reference_channel"),
                f" {self.reference_channel} is not among ",
                option("channels"),
                f" {list(self.channels)}; choose one of them (numbers are the recording's own)",
            )


def _rows(_: str, geometry: Any) -> list[list[float]]:
    from unbabble.io.geometry import read_rows  # The command's help does without NumPy.

    return list(read_rows(geometry).tolist())


def _channels(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise refusal(name, "a list such as [0, 1]", value)
    channels = tuple(whole_number(Message.of("each of ", name), channel, 0) for channel in value)
    if len(channels) < 2 or len(set(channels)) < len(channels):
        raise refusal(name, "at least two channels, each named once", list(channels))
    return channels
