"""Count and separate the talkers in a multi-microphone recording, with no training."""

from importlib import import_module
from typing import TYPE_CHECKING

from unbabble.errors import InputError

if TYPE_CHECKING:
    import unbabble.blocks as blocks
    from unbabble.api import count_sources, separate
    from unbabble.batch import Failed, separate_files
    from unbabble.methods import Cacgmm, FullRank, Hermitian, Watson
    from unbabble.outcome import Segment
    from unbabble.output import Written, separate_file
    from unbabble.result import Result

__version__ = "0.1.0"
__all__ = [
    "Cacgmm",
    "Failed",
    "FullRank",
    "Hermitian",
    "InputError",
    "Result",
    "Segment",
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
    "api": ("count_sources", "separate"),
    "batch": ("Failed", "separate_files"),
    "methods": ("Cacgmm", "FullRank", "Hermitian", "Watson"),
    "outcome": ("Segment",),
    "output": ("Written", "separate_file"),
    "result": ("Result",),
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
