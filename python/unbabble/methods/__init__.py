"""The separation methods: their names, and the options that each name stands for."""

from dataclasses import dataclass

from unbabble.errors import InputError
from unbabble.methods.paper_options import PAPER_METHODS, Hermitian, Watson


@dataclass(frozen=True)
class FullRank:
    """The default: an angular Gaussian mixture refined by a full-rank spatial model."""


@dataclass(frozen=True)
class Cacgmm:
    """The quick choice: a complex angular central Gaussian mixture with a noise class."""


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
