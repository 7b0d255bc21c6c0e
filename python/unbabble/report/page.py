"""``report.html``: one page with everything inside it."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np
from numpy.typing import NDArray

from unbabble.base.summary import Progress, Summary
from unbabble.base.text import clock, percent, plural
from unbabble.report import markup
from unbabble.report.picture import Picture, Reader, channels, draw, lanes
from unbabble.report.seats import seats
from unbabble.report.sound import choose_coding, encode

_MAX_SECONDS = 2 * 3600  # Of audio. Browsers struggle with a larger page.
_MAX_COLUMNS = 4000


def write_page(
    path: Path,
    title: str,
    summary: Summary,
    read: Reader,
    threads: int = 1,
    progress: Progress | None = None,
) -> None:
    """Write the page, reading the tracks in blocks."""
    picture = draw(summary, read, _MAX_COLUMNS)
    coding = choose_coding(summary, _MAX_SECONDS)
    duration = summary.n_samples / summary.sample_rate
    top = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        title=markup.escape(title),
        talkers=plural(summary.n_sources, "talker"),
        confidence=percent(summary.confidence),
        length=clock(duration),
        duration=duration,
        rate=f"{summary.sample_rate / 1000:g} kHz",
        warnings=markup.warnings(summary),
        ticks="".join(
            f'<span style="bottom:{height:.1%}">{label}</span>'
            for label, height in picture.ticks.items()
        ),
        buttons="\n".join(_buttons(summary)),
        spectrogram=markup.spectrogram(picture, 'class="spectrogram" draggable="false"'),
        lanes="\n".join(_lanes(summary, picture)),
        caveats=markup.caveats(summary, coding),
        seats=seats(summary),
    )
    with path.open("x", encoding="utf-8", newline="\n") as page:
        page.write(top)
        for sound in encode(summary, read, coding, picture.peak, threads, progress):
            page.writelines(markup.audio(sound, 'preload="metadata"'))
        page.write(f"\n<script>\n{_asset('page.js')}</script>\n</body>\n</html>\n")


def _asset(name: str) -> str:
    return files("unbabble.report").joinpath(name).read_text("utf-8")


def _buttons(summary: Summary) -> Iterator[str]:
    spoken = [f"{clock(seconds)} of speech" for seconds in summary.speaking_time]
    details = ["as recorded", *spoken, "noise, other sounds"]
    for (name, colour), detail, heard in zip(
        lanes(summary), details, channels(summary), strict=True
    ):
        yield (
            f'<button class="player" style="--colour:{colour}" aria-pressed="false" '
            f'title="Play {markup.escape(name)}"><i></i>'
            f"<b>{markup.escape(name)}</b><small>{detail}</small><small>{heard}</small></button>"
        )


def _lanes(summary: Summary, picture: Picture) -> Iterator[str]:
    duration = summary.n_samples / summary.sample_rate
    for lane, (_, colour) in enumerate(lanes(summary)):
        segments = "".join(
            f'<div class="segment" title="{clock(start)} to {clock(end)}" '
            f'style="left:{start / duration:.4%};width:{(end - start) / duration:.4%}"></div>'
            for source, start, end in summary.segments
            if source == lane - 1
        )
        outline = _outline(picture.outlines[lane])
        yield f'<div class="lane" style="--colour:{colour}">{segments}{outline}</div>'


def _outline(peaks: NDArray[np.float64]) -> str:
    heights = list(enumerate(np.maximum(np.round(99 * peaks), 1).astype(int).tolist()))
    points = [f"{x},{y}" for x, y in heights] + [f"{x},{-y}" for x, y in reversed(heights)]
    return (
        f'<svg viewBox="-0.5 -110 {len(peaks)} 220" preserveAspectRatio="none">'
        f'<polygon points="{" ".join(points)}"/></svg>'
    )
