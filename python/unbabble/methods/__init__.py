"""The separation methods: their names, and the options that each name stands for."""

from dataclasses import dataclass
from typing import ClassVar

from unbabble.errors import InputError
from unbabble.methods.paper_options import PAPER_METHODS, Hermitian, Watson


@dataclass(frozen=True)
class FullRank:
    """The default: an angular Gaussian mixture refined by a full-rank spatial model."""

    default_filter: ClassVar[str] = "wiener"


@dataclass(frozen=True)
class Cacgmm:
    """The quick choice: a complex angular central Gaussian mixture with a noise class."""

    frame_seconds: float = 0.128
    iterations: int = 10
    default_filter: ClassVar[str] = "mask"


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
