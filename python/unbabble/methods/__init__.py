"""The separation methods: their names, and the options that each name stands for."""

from dataclasses import dataclass
from typing import ClassVar

from unbabble.errors import InputError
from unbabble.methods.checks import number
from unbabble.methods.paper_options import PAPER_METHODS, Hermitian, Watson

__all__ = ["NAMES", "Cacgmm", "FullRank", "Hermitian", "Options", "Watson", "resolve"]


@dataclass(frozen=True)
class FullRank:
    """The default: an angular Gaussian mixture refined by a full-rank spatial model.

    Attributes
    ----------
    frame_seconds
        Length of the last stage's frames. By default it is chosen from the room's decay.
    iterations
        Of the last stage; the earlier ones take half as many.
    """

    frame_seconds: float | None = None
    iterations: int = 24
    default_filter: ClassVar[str] = "wiener"

    def __post_init__(self) -> None:
        if self.frame_seconds is not None:
            number(self, "frame_seconds", float, 0.032, 1)
        number(self, "iterations", int, 1, 10_000)


@dataclass(frozen=True)
class Cacgmm:
    """The quick choice: a complex angular central Gaussian mixture with a noise class.

    Attributes
    ----------
    frame_seconds
        Length of a frame.
    overlap
        How many frames cover each sample.
    iterations
        Of EM.
    """

    frame_seconds: float = 0.192
    overlap: int = 2
    iterations: int = 5
    default_filter: ClassVar[str] = "wiener"

    def __post_init__(self) -> None:
        number(self, "frame_seconds", float, 0.008, 1)
        number(self, "overlap", int, 2, 8)
        number(self, "iterations", int, 1, 10_000)


Options = FullRank | Cacgmm | Watson | Hermitian

_BY_NAME: dict[str, Options] = {"fullrank": FullRank(), "cacgmm": Cacgmm(), **PAPER_METHODS}
NAMES = tuple(_BY_NAME)


def resolve(method: str | Options) -> Options:
    """The options object for a method's name; an options object stands for itself."""
    if isinstance(method, Options):
        return method
    if isinstance(method, str) and method in _BY_NAME:
        return _BY_NAME[method]
    raise InputError(
        f"method must be one of {', '.join(NAMES)}, or an options object, not {method!r}"
    )
