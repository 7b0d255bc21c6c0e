"""Who spoke when, as a folder's text files state it."""

import dataclasses
from collections.abc import Sequence

from unbabble.base.summary import Segment, Summary
from unbabble.io.rttm import format_rttm


def in_milliseconds(summary: Summary) -> Summary:
    """Round the segments once, so that every file states the same times."""
    last = summary.n_samples * 1000 // summary.sample_rate / 1000
    segments = [
        Segment(int(source), round(float(start), 3), min(round(float(end), 3), last))
        for source, start, end in summary.segments
    ]
    kept = [index for index, segment in enumerate(segments) if segment.end > segment.start]
    kept.sort(key=lambda index: (segments[index].start, segments[index].source))
    directions = summary.directions and tuple(round(summary.directions[i], 1) % 360 for i in kept)
    return dataclasses.replace(
        summary, segments=tuple(segments[index] for index in kept), directions=directions
    )


def turn_files(
    recording: str, segments: Sequence[Segment], stems: Sequence[str], *, labels: bool
) -> dict[str, str]:
    """The text of each file, by its name."""
    turns = [(stems[source], start, end) for source, start, end in segments]
    texts = {"segments.rttm": format_rttm(recording, turns)}
    if labels:
        texts["labels.txt"] = "".join(f"{a:.6f}\t{b:.6f}\t{stem}\n" for stem, a, b in turns)
    return texts
