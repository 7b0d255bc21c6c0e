"""Count and separate the talkers in a multi-microphone recording."""

from importlib import import_module
from typing import TYPE_CHECKING

from unbabble.base.errors import InputError

if TYPE_CHECKING:
    import unbabble.blocks as blocks
    from unbabble.api.batch import Failed, separate_files
    from unbabble.api.files import separate_file
    from unbabble.api.in_memory import count_sources, separate
    from unbabble.api.result import Result
    from unbabble.api.stream import Stream, StreamPiece
    from unbabble.base.summary import Segment
    from unbabble.methods import Cacgmm, FullRank, Hermitian, Watson
    from unbabble.output.record import Written

__version__ = "0.2.0"
__all__ = [
    "Cacgmm",
    "Failed",
    "FullRank",
    "Hermitian",
    "InputError",
    "Result",
    "Segment",
    "Stream",
    "StreamPiece",
    "Watson",
    "Written",
    "blocks",
    "count_sources",
    "separate",
    "separate_file",
    "separate_files",
]

# Names load on first use, so that importing the package does not import NumPy.
_HOMES = {
    "api.in_memory": ("count_sources", "separate"),
    "api.batch": ("Failed", "separate_files"),
    "methods": ("Cacgmm", "FullRank", "Hermitian", "Watson"),
    "base.summary": ("Segment",),
    "api.files": ("separate_file",),
    "output.record": ("Written",),
    "api.stream": ("Stream", "StreamPiece"),
    "api.result": ("Result",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "blocks":
            return import_module("unbabble.blocks")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"unbabble.{home}"), name)
        raise AttributeError(f"module 'unbabble' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
