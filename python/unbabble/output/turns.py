"""Who spoke when, as a folder's text files state it."""

import dataclasses
from collections.abc import Sequence

from unbabble.base.summary import Segment, Summary
from unbabble.io.rttm import format_rttm

RTTM = "segments.rttm"


def rounded(segment: Segment, n_samples: int, sample_rate: int) -> Segment:
    """In milliseconds, and within the recording."""
    source, start, end = segment
    last = n_samples * 1000 // sample_rate / 1000
    return Segment(int(source), round(float(start), 3), min(round(float(end), 3), last))


def in_tenths(direction: float) -> float:
    return round(direction, 1) % 360


def in_milliseconds(summary: Summary) -> Summary:
    """Round the segments once, so that every file states the same times."""
    segments = [rounded(s, summary.n_samples, summary.sample_rate) for s in summary.segments]
    kept = [index for index, segment in enumerate(segments) if segment.end > segment.start]
    kept.sort(key=lambda index: (segments[index].start, segments[index].source))
    directions = summary.directions and tuple(in_tenths(summary.directions[i]) for i in kept)
    return dataclasses.replace(
        summary, segments=tuple(segments[index] for index in kept), directions=directions
    )


def turn_files(
    recording: str, segments: Sequence[Segment], stems: Sequence[str], *, labels: bool
) -> dict[str, str]:
    """The text of each file, by its name."""
    turns = [(stems[source], start, end) for source, start, end in segments]
    texts = {RTTM: format_rttm(recording, turns)}
    if labels:
        texts["labels.txt"] = "".join(f"{a:.6f}\t{b:.6f}\t{stem}\n" for stem, a, b in turns)
    return texts
