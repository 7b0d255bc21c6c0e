"""The options of a separation, checked once."""

import operator
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from unbabble import methods
from unbabble.errors import InputError

MAX_SOURCES = 16
FILTERS = ("wiener", "mask", "mvdr")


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
    """None for the first channel that works."""
    channels: Sequence[int] | None = None
    """The channels to use, or None for all; a tuple once constructed."""
    filter: str | None = None
    """None for the method's own."""
    images: bool = False
    seed: int = 0
    threads: int | None = None
    """None for every core that the process may use."""

    def __post_init__(self) -> None:
        checked = {
            "n_sources": _optional("n_sources", self.n_sources, 0, MAX_SOURCES),
            "method": methods.resolve(self.method),
            "max_sources": whole_number("max_sources", self.max_sources, 1, MAX_SOURCES),
            "reference_channel": _optional("reference_channel", self.reference_channel, 0),
            "channels": None if self.channels is None else _channels(self.channels),
            "filter": _choice("filter", self.filter, (*FILTERS, None)),
            "images": _choice("images", self.images, (True, False)),
            "seed": whole_number("seed", self.seed, 0, 2**64 - 1),
            "threads": _optional("threads", self.threads, 1, 1024),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.channels and self.reference_channel not in (None, *self.channels):
            raise InputError(
                f"reference_channel {self.reference_channel} is not among channels "
                f"{list(self.channels)}; choose one of them (numbers are the recording's own)"
            )


def describe(value: object) -> str:
    """A short, one-line picture of a bad argument, for an error message."""
    return " ".join(reprlib.repr(value).split())


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int within the bounds, or an InputError that names the argument."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be a whole number {allowed}, not {describe(value)}")
    return number


def _optional(name: str, value: Any, low: int, high: int | None = None) -> int | None:
    return None if value is None else whole_number(name, value, low, high)


def _choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if getattr(value, "ndim", 0) == 0 and value in choices:
        return choices[choices.index(value)]
    listed = ", ".join(map(repr, choices))
    raise InputError(f"{name} must be one of {listed}, not {describe(value)}")


def _channels(value: Any) -> tuple[int, ...]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise InputError(f"channels must be a list such as [0, 1], not {describe(value)}")
    channels = tuple(whole_number("each of channels", channel, 0) for channel in value)
    if len(channels) < 2 or len(set(channels)) < len(channels):
        raise InputError(
            f"channels must name at least two channels, each once, not {describe(list(channels))}"
        )
    return channels
