"""Separate a sound file into a folder, block by block."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unbabble import pipeline
from unbabble.errors import InputError
from unbabble.outcome import Progress, Segment, Summary
from unbabble.output import record, staging
from unbabble.output.names import labels_for
from unbabble.output.record import Written
from unbabble.output.tracks import TrackReader, TrackWriter, write_clips
from unbabble.recording import open_recording
from unbabble.rttm import format_rttm, read_guide
from unbabble.settings import Settings, describe

__all__ = ["Written", "separate_file"]

StrPath = str | os.PathLike[str]

_REPORT_SHARE = 0.4  # Of the progress bar.


def separate_file(
    path: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    name: str | None = None,
    guide: StrPath | None = None,
    labels: bool = False,
    clips: bool = False,
    report: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Written:
    """Separate one recording into ``out/<stem>/``, in memory that does not grow with its length.

    The folder appears whole or not at all. If it already holds the result for the same input and
    settings, it is returned untouched.

    Parameters
    ----------
    path
        A sound file, or a list of files that are the microphones of one recording.
    out
        The folder in which the recording's own folder is made.
    name
        What to call that folder, and the recording in RTTM files. Default: the first file's stem.
    guide
        An RTTM file whose speakers steer the model and name the tracks.
    labels, clips, report
        Also write Audacity labels; one clip for each utterance, with a manifest; an HTML page.
    overwrite
        Replace an earlier result. A folder that holds anybody else's files is still refused.
    progress
        Called with the finished fraction of the work, from 0 to 1.
    **options
        ``n_sources``, ``method``, ``max_sources``, ``reference_channel``, ``channels``,
        ``filter``, ``images``, ``seed`` and ``threads``, as for `unbabble.separate`.

    Raises
    ------
    InputError
        If the recording, the guide or an option cannot be used, or the folder must be kept.
    OSError
        If writing fails, as on a full disk.
    """
    settings = Settings(**options)
    paths = as_paths(path, "path")
    name = stem(paths[0]) if name is None else name
    folder = folder_for(out, name)
    target = folder.resolve()  # A link to a folder stays a link.
    turns = None if guide is None else read_guide(guide, name)
    wanted = {"images": settings.images, "labels": labels, "clips": clips, "report": report}
    extras = [extra for extra in wanted if wanted[extra]]
    notify = progress or (lambda fraction: None)
    share = 1 - _REPORT_SHARE * bool(report)

    def notify_report(fraction: float) -> None:
        notify(share + _REPORT_SHARE * fraction)

    with open_recording(paths) as recording, staging.Staging(target) as stage:
        request = record.describe_request(paths, settings, turns, extras)
        staging.recover(target)
        if earlier := record.finished(folder, request, overwrite):
            notify(1.0)
            return record.written(folder, earlier, skipped=True)
        _check_place(target, paths if guide is None else [*paths, guide])

        with TrackWriter(stage, recording.sample_rate) as writer:
            summary, _ = pipeline.run(
                recording, settings, writer.write, guide=turns, progress=lambda f: notify(share * f)
            )
            stems = labels_for(summary.names)
            writer.finish(summary.order, stems)
        summary = _in_milliseconds(summary)
        _write_turns(stage.folder, name, summary, stems, labels)
        with TrackReader(stage.folder, stems) as tracks:
            if clips:
                write_clips(stage.folder, tracks, summary, stems)
            if report:
                from unbabble.report.page import write_page

                page = stage.folder / "report.html"
                write_page(page, name, summary, tracks.read, notify_report)
        made = record.write_record(stage.folder, request, summary, stems)
        stage.publish(lambda: record.finished(folder, request, overwrite))
    notify(1.0)
    return record.written(folder, made, skipped=False)


def as_paths(value: StrPath | Sequence[StrPath], argument: str) -> list[str]:
    """One path or several, as a list of strings."""
    try:
        items = [value] if isinstance(value, str | os.PathLike) else value
        paths = [os.fsdecode(item) for item in items]
    except TypeError:
        paths = []
    if not paths or not all(paths):
        raise InputError(f"{argument} must be a path or a list of paths, not {describe(value)}")
    return paths


def as_folder(out: StrPath) -> Path:
    """The output folder. An empty name, as from an unset shell variable, does not mean here."""
    if not isinstance(out, str | os.PathLike) or out == "":
        raise InputError(f"out must be a folder such as 'out' or '.', not {describe(out)}")
    return Path(out)


def stem(path: StrPath) -> str:
    """The name of a sound file's output folder."""
    file = Path(os.path.abspath(path))
    return file.stem if file.stem.strip(".") else file.name


def folder_for(out: StrPath, name: str) -> Path:
    """``out/name``, for a name that cannot lead anywhere else."""
    if name in ("", "..") or Path(name).name != name:
        raise InputError(f"name must be a plain folder name such as 'meeting', not {name!r}")
    return as_folder(out) / name


def _check_place(target: Path, inputs: Sequence[StrPath]) -> None:
    """Refuse now what would otherwise go wrong after all the work."""
    for path in inputs:
        if Path(path).resolve().is_relative_to(target):
            raise InputError(f"{path}: is in the folder that would be replaced; move it out first")
    parent = next(folder for folder in target.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{parent}: is not a folder that can be written; choose another output")


def _in_milliseconds(summary: Summary) -> Summary:
    """Round the segments once, so that every file states the same times."""
    last = summary.n_samples * 1000 // summary.sample_rate / 1000
    segments = [
        Segment(int(source), round(float(start), 3), min(round(float(end), 3), last))
        for source, start, end in summary.segments
    ]
    segments.sort(key=lambda segment: (segment.start, segment.source))
    return dataclasses.replace(summary, segments=tuple(s for s in segments if s.end > s.start))


def _write_turns(
    folder: Path, name: str, summary: Summary, stems: Sequence[str], labels: bool
) -> None:
    turns = [(stems[source], start, end) for source, start, end in summary.segments]
    (folder / "segments.rttm").write_text(format_rttm(name, turns), "utf-8", newline="\n")
    if labels:
        lines = (f"{start:.6f}\t{end:.6f}\t{label}\n" for label, start, end in turns)
        (folder / "labels.txt").write_text("".join(lines), "utf-8", newline="\n")
