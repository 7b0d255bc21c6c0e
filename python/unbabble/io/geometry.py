"""The microphones' positions, from an array or from text."""

import json
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.base.checks import refusal
from unbabble.base.errors import InputError, Message, option
from unbabble.base.text import plural

Geometry = ArrayLike | str | os.PathLike[str]

_NARROWEST, _WIDEST = 0.005, 5.0  # metres
_MOST_BYTES = 1 << 16
_FORM = "write one microphone on each line, as x y or x y z in metres, such as 0.04 0 0"
_CELL = r"[^\s,;:=|\"'\][(){}]"
_NUMBER = re.compile(r"([-+]?(?:(?:0|[1-9]\d*)(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|-?inf)m?")
_OTHER_UNIT = re.compile(
    r"(?<![a-z])(?:[cm]m|(?:centi|milli)met\w+|inch|ft|feet|deg|rad|azimuth|angle)"
    r"(?:es|s|rees|ians|ius)?(?![a-z])"
)
_BRACKETED = re.compile(r"[\[({][^][(){}]*\d[^][(){}]*[])}]")
_LABEL = re.compile(r"^\W*(?:(?:mic|ch)[a-z]* \d+(?![.\d]|,\d+[\s;]+\S)|\d+[:)])")


def read_geometry(
    geometry: Geometry, n_channels: int, channels: Sequence[int] | None = None
) -> NDArray[np.float64]:
    """Return each channel's position in metres, (n_channels, 3). It is NaN if not in ``channels``.

    Parameters
    ----------
    geometry
        Rows of x, y and perhaps z, or the path of a text file of them. There is a row for each of
        the recording's channels, or for each of ``channels``.
    n_channels
        Of the recording.
    channels
        The channels in use, if not all.

    Raises
    ------
    InputError
        If the rows cannot be read, are too few or too many, or are no positions in metres.
    """
    named = isinstance(geometry, str | os.PathLike)
    where, rows = Message.of(str(geometry)) if named else option("geometry"), read_rows(geometry)
    used = list(range(n_channels) if channels is None else channels)
    if max(used) >= n_channels:
        raise refusal(option("channels"), f"below the {n_channels} of the recording", used)
    if len(rows) == n_channels:
        rows = rows[used]
    elif len(rows) != len(used):
        chosen = f", of which {len(used)} are in use" if len(used) < n_channels else ""
        raise InputError(
            where,
            f" has {plural(len(rows), 'position')} for {plural(n_channels, 'channel')}{chosen}; ",
            "give a row for each, and if some are not microphones, name the others with ",
            option("channels"),
        )
    elif used != sorted(used):
        raise InputError(
            where, ": cannot tell whose row is whose; put ", option("channels"), " in rising order"
        )
    for channel, row in zip(used, rows, strict=True):
        if not np.isfinite(row).all():
            raise InputError(
                where,
                f": channel {channel} is at {row.tolist()}; give its position, or leave it out of ",
                option("channels"),
            )
    _check_size(rows, where)
    positions = np.full((n_channels, 3), np.nan)
    positions[used] = np.pad(rows, ((0, 0), (0, 3 - rows.shape[1])))
    return positions


def read_rows(geometry: Geometry) -> NDArray[np.float64]:
    """As they are given, before the recording is known."""
    return _read(Path(geometry)) if isinstance(geometry, str | os.PathLike) else _as_array(geometry)


def _check_size(rows: NDArray[np.float64], where: str) -> None:
    steps = rows[:, None] - rows
    width, level = (np.hypot.reduce(part, axis=2).max() for part in (steps, steps[..., :2]))
    if not level:
        raise InputError(
            where, ": seen from above, the microphones are all at one point; give each its x and y"
        )
    if level < _NARROWEST or width > _WIDEST:
        raise InputError(
            where,
            f": the microphones span {width if width > _WIDEST else level:.3g} m, and directions "
            f"need {_NARROWEST:g} to {_WIDEST:g} m; give the positions in metres (4 cm is 0.04)",
        )


def _as_array(geometry: object) -> NDArray[np.float64]:
    try:
        rows = np.asarray(geometry).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        wanted = "a file's path, or a row of x, y and perhaps z for each microphone"
        raise refusal(option("geometry"), wanted, rows.shape if rows.size else geometry)
    return rows


def _read(path: Path) -> NDArray[np.float64]:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read the geometry ({error.strerror}); {_FORM}") from None
    if len(data) == _MOST_BYTES:
        raise InputError(f"{path}: this is too long for a list of positions; {_FORM}")
    text = unicodedata.normalize("NFKC", data.decode(json.detect_encoding(data), "replace"))
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", "\n".join(text.lower().splitlines()))
    text = re.sub(r"(?:#|%|//).*|[\ufeff\u200b\0\x1a]", "", text)
    if len(_BRACKETED.findall(text)) > 1:  # Brackets then make the rows, whatever the lines are.
        text = _BRACKETED.sub(lambda row: row[0].replace("\n", " ") + "\n", text)
    lines = text.split("\n")
    headers = [i for i, line in enumerate(lines) if _axes(line) and not re.search(r"\d", line)]
    lines = lines[min(headers, default=0) :]
    try:  # A comma between digits is a decimal comma, if that makes a table.
        table, axes = _table(path, lines, rf"(?:{_CELL}|(?<=\d),(?=\d))+")
    except InputError:
        if re.search(r"\d,\d+ *[;\t] *-?\d", text):
            raise
        table, axes = _table(path, lines, f"{_CELL}+")
    x_first = bool(axes) and not (headers and re.match(r"\W*[a-w]", lines[0]))
    return _coordinates(path, table, axes, x_first)


def _axes(line: str) -> str:
    """The order in which a line names x, y and perhaps z, if it does."""
    named = "".join(re.findall(r"(?<![a-z])[xyz](?![a-z])", line))
    return named if "".join(sorted(named)) in ("xy", "xyz") else ""


def _table(path: Path, lines: list[str], cell: str) -> tuple[NDArray[np.float64], str]:
    """The numbers among the cells that match this pattern, and their axes. Words are names."""
    rows: list[list[float]] = []
    axes = ""
    for line in lines:
        cells = re.findall(cell, _LABEL.sub("", line))
        numeric = [_NUMBER.fullmatch(c) for c in cells if re.match(r"\W*\d|-?(nan|inf)$", c)]
        named, shown = _axes(line), repr(line.strip()[:60])
        if (named or len(numeric) > 1) and (unit := _OTHER_UNIT.search(line)):
            raise InputError(f"{path}: {shown} has {unit[0]!r}; {_FORM}")
        axes = axes if rows else named or axes
        if numeric and (rows or len(numeric) > 1 or len(cells) == 1):  # Others are titles.
            row = [float(number[1].replace(",", ".")) for number in numeric if number]
            whole = 1 < len(row) == len(numeric) <= 4
            if not whole or named not in ("", axes) or re.search(r"-\s+[.,]?\d", line):
                raise InputError(f"{path}: cannot read {shown}; {_FORM}")
            if rows and len(row) != len(rows[0]):
                counts = f"{len(row)} numbers, but the first row has {len(rows[0])}"
                raise InputError(f"{path}: {shown} has {counts}; {_FORM}")
            rows.append(row)
    if not rows:
        raise InputError(f"{path}: the file holds no positions; {_FORM}")
    return np.array(rows), axes


def _coordinates(
    path: Path, table: NDArray[np.float64], axes: str, x_first: bool
) -> NDArray[np.float64]:
    """Drop a column that numbers the rows, and put the others in the order x, y, z."""
    first, columns = table[:, 0], table.shape[1]
    numbered = len(set(first) & set(range(256))) == len(table) > 1
    axes = axes or "xyz"[:columns]
    if numbered and columns == len(axes) and not x_first and np.ptp(table[:, 1:], axis=0).any():
        raise InputError(
            f"{path}: the first column may be x or the channel; "
            "name just the columns that are filled in a top line, such as 'x y z' or 'channel x y'"
        )
    if columns not in (len(axes), len(axes) + numbered):
        raise InputError(f"{path}: the lines have {columns} numbers for {', '.join(axes)}; {_FORM}")
    if columns > len(axes) and (np.diff(first) < 0).any():
        raise InputError(f"{path}: the numbered lines are out of order; put them as the channels")
    return table[:, -len(axes) :][:, np.argsort(list(axes))]
