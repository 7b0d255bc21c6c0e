"""Where people sit, seen from above. It carries its own styles, so that a notebook can show it."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from unbabble.base.summary import Summary
from unbabble.models.steering import Points, front
from unbabble.report.markup import escape
from unbabble.report.picture import BACKGROUND, MIXTURE, TEXT, lanes

_DIM, _LINE = "#939dab", "#39424f"
_STEP = 5  # degrees in a bar
_ARRAY, _INNER, _OUTER, _BADGE = 34, 50, 106, 122  # radii
_BADGE_DEGREES = 11


def seats(summary: Summary) -> str:
    """An HTML figure of the microphones and each person's directions. Empty without them."""
    if summary.directions is None or summary.geometry is None:
        return ""
    positions = np.array(summary.geometry, np.float64)
    seconds, usual = _tally(summary, summary.directions)
    people = lanes(summary)[1:-1]
    heard = [
        f"{round(usual[k]) % 360}°" if k in usual else "not placed" for k in range(len(people))
    ]
    said = ", ".join(f"{name}: {at}" for (name, _), at in zip(people, heard, strict=True))
    legend = "".join(
        f'<div style="display:flex;gap:10px;margin:6px 0"><b style="flex:0 0 22px;height:22px;'
        f'border-radius:50%;text-align:center;background:{colour};color:{BACKGROUND}">{k + 1}</b>'
        f'<span style="flex:1;overflow-wrap:anywhere">{escape(name)}</span>'
        f'<span style="white-space:nowrap">{heard[k]}</span></div>'
        for k, (name, colour) in enumerate(people)
    )
    colours = [colour for _, colour in people]
    shapes = [
        *_dial(),
        *_microphones(positions),
        *_bars(seconds, colours),
        *_rim(usual, colours),
    ]
    note = "Seen from above, in degrees from +x. The area of a bar is speaking time."
    if front(positions) is not None:
        note += " Microphones in a line cannot tell its two sides apart, so all are drawn on one."
    return (
        '<figure class="seats" style="display:flex;flex-wrap:wrap;align-items:center;gap:8px 32px;'
        f"margin:18px 0 0;padding:14px;border:1px solid #262d38;border-radius:10px;"
        f'background:{BACKGROUND};color:{TEXT};font:14px/22px system-ui,sans-serif">'
        f'<svg role="img" aria-label="Where people sit. {escape(said)}" font-size="10" '
        'viewBox="-136 -136 272 272" text-anchor="middle" '
        f'style="width:100%;max-width:360px;height:auto">{"".join(shapes)}</svg>'
        '<figcaption style="flex:1 1 220px;max-width:360px;text-align:left">'
        f'<b>Where people sit</b>{legend}<small style="color:{_DIM}">{note}</small>'
        "</figcaption></figure>"
    )


def _tally(summary: Summary, directions: tuple[float, ...]) -> tuple[Points, dict[int, float]]:
    """(source, bar) in seconds, and the direction in which each source speaks most."""
    rows = [
        (source, end - start, degrees)
        for (source, start, end), degrees in zip(summary.segments, directions, strict=True)
        if math.isfinite(degrees) and end > start
    ]
    sources, lengths, azimuths = np.reshape(rows, (-1, 3)).T
    seconds = np.zeros((summary.n_sources, 360 // _STEP))
    bars = np.rint(azimuths / _STEP).astype(int) % seconds.shape[1]
    np.add.at(seconds, (sources.astype(int), bars), lengths)
    usual = {}
    for source in np.flatnonzero(seconds.any(1)).tolist():
        peak = _STEP * np.sum([np.roll(seconds[source], by) for by in (-1, 0, 1)], 0).argmax()
        turns = (azimuths - peak + 180) % 360 - 180
        near = (sources == source) & (np.abs(turns) < 2 * _STEP)
        usual[source] = float(peak + np.average(turns[near], weights=lengths[near])) % 360
    return seconds, usual


def _at(radius: float, degrees: float) -> str:
    point = cmath.rect(radius, math.radians(degrees))
    return f"{point.real:.1f} {-point.imag:.1f}"


def _label(radius: float, degrees: float, colour: str, text: object, under: str = "") -> str:
    return (
        f'<g transform="translate({_at(radius, degrees)})">{under}'
        f'<text dy=".35em" fill="{colour}">{text}</text></g>'
    )


def _dial() -> Iterator[str]:
    for radius in (_INNER, _OUTER):
        yield f'<circle r="{radius}" fill="none" stroke="{_LINE}"/>'
    for degrees in range(0, 360, 30):
        yield f'<path d="M{_at(_OUTER - 4, degrees)}L{_at(_OUTER, degrees)}" stroke="{_LINE}"/>'


def _microphones(positions: Points) -> Iterator[str]:
    channels = np.flatnonzero(np.isfinite(positions).all(1))
    plan = positions[channels, 0] + 1j * positions[channels, 1]
    plan -= plan.mean()
    few = len(channels) <= 8
    for channel, point in zip(channels, plan * _ARRAY / np.abs(plan).max(), strict=True):
        dot = f'<circle r="{5 if few else 2}" fill="{MIXTURE}"/>'
        number = f'<tspan font-size="8">{channel}</tspan>' if few else ""
        yield _label(abs(point), math.degrees(cmath.phase(point)), BACKGROUND, number, dot)


def _bars(seconds: Points, colours: list[str]) -> Iterator[str]:
    """People who spoke from one direction are stacked."""
    tops = np.vstack([np.zeros(seconds.shape[1]), seconds.cumsum(0)])
    radii = np.sqrt(_INNER**2 + (_OUTER**2 - _INNER**2) * tops / (tops.max() or 1))
    for source, bar in np.argwhere(seconds):
        low, high = radii[source : source + 2, bar]
        high = max(high, low + 1.5)
        right, left = _STEP * (bar - 0.5), _STEP * (bar + 0.5)
        corners = _at(low, right), _at(high, right), _at(high, left), _at(low, left)
        yield f'<polygon points="{" ".join(corners)}" fill="{colours[source]}"/>'


def _rim(usual: dict[int, float], colours: list[str]) -> Iterator[str]:
    """Each person's number, moved along the rim to a free place, and then the axes' angles."""
    taken: list[float] = []

    def free(degrees: float) -> bool:
        return all(abs((degrees - other + 180) % 360 - 180) >= _BADGE_DEGREES for other in taken)

    for source, degrees in usual.items():
        tries = (degrees + by for by in sorted(range(-180, 180), key=abs))
        taken.append(next(filter(free, tries), degrees))
        disc = f'<circle r="11" fill="{colours[source]}"/>'
        number = f'<tspan font-size="12" font-weight="bold">{source + 1}</tspan>'
        yield _label(_BADGE, taken[-1], BACKGROUND, number, disc)
    for degrees in filter(free, range(0, 360, 90)):
        yield _label(_BADGE, degrees, _DIM, f"{degrees}°")
