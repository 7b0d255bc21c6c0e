"""Separate a sound file into a folder, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from unbabble.api.discovery import Job
from unbabble.base.arrays import Floats
from unbabble.base.summary import Progress, Summary
from unbabble.io.geometry import Geometry
from unbabble.io.recording import Recording, open_recording
from unbabble.io.rttm import read_guide
from unbabble.io.wav import WavFormat
from unbabble.methods import Options
from unbabble.methods.options import Filter
from unbabble.output import record, staging
from unbabble.output.clips import write_clips
from unbabble.output.earlier import finished
from unbabble.output.loudness import level
from unbabble.output.names import labels_for
from unbabble.output.paths import StrPath, as_paths, check_place, folder_for, stem
from unbabble.output.record import Written
from unbabble.output.tracks import TrackReader, TrackWriter, convert
from unbabble.output.turns import in_milliseconds, turn_files
from unbabble.pipeline import offline
from unbabble.pipeline.settings import Settings

_REPORT_SHARE = 0.4  # Of the progress bar.


@dataclass(frozen=True)
class Wishes:
    """What is to be done with each recording. The fields are options of `separate_file`."""

    settings: Settings
    guide: StrPath | None
    labels: bool
    clips: bool
    report: bool
    overwrite: bool

    @property
    def extras(self) -> list[str]:
        wanted = {"images": self.settings.images} | vars(self)
        return [extra for extra in ("images", "labels", "clips", "report") if wanted[extra]]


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
    n_sources: int | None = None,
    method: str | Options = "fullrank",
    max_sources: int = 8,
    by_place: bool = False,
    reference_channel: int | None = None,
    channels: Sequence[int] | None = None,
    filter: Filter | None = None,
    dereverberate: bool = False,
    geometry: Geometry | None = None,
    images: bool = False,
    loudness: float | None = None,
    bits: int | None = None,
    seed: int = 0,
    threads: int | None = None,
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
        An RTTM file of who spoke when. It names the tracks, and is evidence for the model.
    labels, clips, report
        Also write Audacity labels; one clip for each utterance, with a manifest; an HTML page.
    bits
        Write 16- or 24-bit integers, turned down if they would clip. Default: 32-bit floats.
    overwrite
        Replace an earlier result. A folder with files that you added or edited is still refused.
    progress
        Called with the finished fraction of the work, from 0 to 1.
    n_sources, method, max_sources, by_place, reference_channel, channels, filter, dereverberate,
    geometry, images, loudness, seed, threads
        As for `unbabble.separate`.

    Raises
    ------
    InputError
        If the recording, the guide or an option cannot be used, or the folder must be kept.
    OSError
        If writing fails, as on a full disk.
    """
    settings = Settings.among(locals())
    paths = as_paths(path, "path")
    name = stem(paths[0]) if name is None else name
    job = Job(tuple(paths), folder_for(out, name), name)
    return separate_job(job, Wishes(settings, guide, labels, clips, report, overwrite), progress)


def separate_job(job: Job, wishes: Wishes, progress: Progress | None) -> Written:
    """The work of `separate_file`, once its arguments are checked."""
    settings, guide, folder = wishes.settings, wishes.guide, job.folder
    target = folder.resolve()  # A link to a folder stays a link.
    turns = None if guide is None else read_guide(guide, job.name_for_guide)
    notify = progress or (lambda fraction: None)
    share = 1 - _REPORT_SHARE * bool(wishes.report)

    with open_recording(job.paths) as recording, staging.Staging(target) as stage:
        request = record.describe_request(job.paths, settings, turns, wishes.extras)
        staging.recover(target)
        done = partial(finished, folder, request, recording, wishes.overwrite)
        if earlier := done():
            notify(1.0)
            return record.written(folder, earlier, skipped=True)
        check_place(target, job.paths if guide is None else [*job.paths, guide])

        with TrackWriter(stage, recording.sample_rate) as writer:
            summary, _ = offline.run(
                recording, settings, writer.write, guide=turns, progress=lambda f: notify(share * f)
            )
            stems = labels_for(summary.names)
            writer.finish(summary.order, stems)
        summary = in_milliseconds(summary)
        for name, text in turn_files(
            job.name, summary.segments, stems, labels=wishes.labels
        ).items():
            (stage.folder / name).write_bytes(text.encode())
        with TrackReader(stage.folder, stems) as tracks:
            levels, lowered = level(summary, tracks.read, settings.loudness)
            summary = replace(summary, warnings=recording.warnings + summary.warnings + lowered)
            if wishes.report:
                from unbabble.report.page import write_page

                page, rest = stage.folder / "report.html", 1 - share
                read, cores = partial(_lane, summary, tracks, recording), settings.cores
                write_page(page, job.name, summary, read, cores, lambda f: notify(share + rest * f))
        start = recording.time_reference(summary.reference_channel)
        form = WavFormat(summary.sample_rate, settings.bits, start).later(-summary.lead)
        gains = convert(stage.folder, stems, levels, form)
        if wishes.clips:
            write_clips(stage.folder, summary, stems, form)
        made = record.write_record(stage.folder, request, summary, stems, gains)
        stage.publish(done)
    notify(1.0)
    return record.written(folder, made, skipped=False)


def _lane(
    summary: Summary, tracks: TrackReader, recording: Recording, lane: int, start: int, stop: int
) -> Floats:
    """The reference channel, and then each track."""
    if lane:
        return tracks.read(lane - 1, start, stop)
    return recording.read(
        start - summary.lead, stop - summary.lead, [summary.reference_channel]
    ).ravel()
