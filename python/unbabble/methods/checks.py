"""Checks on one field of a frozen options object. Each stores a plain value that JSON can hold."""

import numbers
import reprlib

from unbabble.errors import InputError


def _refusal(options: object, name: str, wanted: str) -> InputError:
    given = " ".join(reprlib.repr(getattr(options, name)).split())
    return InputError(f"{type(options).__name__}'s {name} must be {wanted}, not {given}")


def _is_number(value: object, kind: type, low: float, high: float) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    return low <= float(value) <= high and (kind is float or isinstance(value, numbers.Integral))


def number(options: object, name: str, kind: type, low: float, high: float) -> None:
    """Check an ``int`` or a ``float`` from ``low`` to ``high``."""
    value = getattr(options, name)
    if not _is_number(value, kind, low, high):
        noun = "a whole number" if kind is int else "a number"
        raise _refusal(options, name, f"{noun} from {low:g} to {high:g}")
    object.__setattr__(options, name, kind(value))


def band(options: object, name: str) -> None:
    """Check a pair of frequencies in Hz."""
    edges = getattr(options, name)
    pair = isinstance(edges, tuple | list) and len(edges) == 2
    if not (pair and all(_is_number(hz, float, 0, 96_000) for hz in edges) and edges[0] < edges[1]):
        raise _refusal(options, name, "a lower and a higher frequency, such as (500, 1000)")
    object.__setattr__(options, name, (float(edges[0]), float(edges[1])))


def choice(options: object, name: str, *choices: object) -> None:
    value = getattr(options, name)
    if getattr(value, "ndim", 0) != 0 or value not in choices:
        raise _refusal(options, name, "one of " + ", ".join(map(repr, choices)))
    object.__setattr__(options, name, choices[choices.index(value)])
