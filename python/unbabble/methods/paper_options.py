"""Options of the two published methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Watson:
    """Ito, Araki and Nakatani (2015)."""


@dataclass(frozen=True)
class Hermitian:
    """Reju, Koh and Soon (2010)."""


PAPER_METHODS: dict[str, Watson | Hermitian] = {"watson": Watson(), "hermitian": Hermitian()}
