"""Turn people's names for things into names that every file system keeps apart."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

_MAX_BYTES = 80
# Our own track, Windows devices, and what pandas, and so pyannote, reads as a missing value.
_RESERVED = re.compile(
    r"(?i:residual|(con|prn|aux|nul|(com|lpt)[\d¹²³])(\..*)?)|NA|-?(NaN|nan)|NULL|null|None"
)


def folded(name: str) -> str:
    """A key that is equal for names that some file system takes to be the same."""
    return unicodedata.normalize("NFKC", name.upper().casefold())


def labels_for(names: Sequence[str]) -> list[str]:
    """Distinct labels, one a speaker, that serve as a file's stem and as an RTTM field."""
    safe = [_safe(name) for name in names]
    labels = list(safe)
    taken: set[str] = set()
    # A name that needed no change has the first claim on its label.
    for i in sorted(range(len(names)), key=lambda i: safe[i] != names[i]):
        suffixes = itertools.count(2)
        while folded(labels[i]) in taken:
            labels[i] = f"{safe[i]}_{next(suffixes)}"
        taken.add(folded(labels[i]))
    return labels


def _safe(name: str) -> str:
    kept = "".join(
        c if c in "-.+" or unicodedata.category(c).startswith(("L", "M", "N", "So")) else "_"
        for c in name
    )
    label = kept.encode()[:_MAX_BYTES].decode(errors="ignore").lstrip(".-").rstrip(".")
    return f"speaker_{label}" if not label or _RESERVED.fullmatch(label) else label
