"""Separate many recordings, in turn or on an executor."""

import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unbabble.api.discovery import Job, check_apart, find_jobs, take_shard
from unbabble.api.files import Wishes, separate_job
from unbabble.api.workers import WorkerDied, WorkerPool
from unbabble.base.errors import InputError, Message, TemporaryFolderError, option
from unbabble.base.summary import Progress
from unbabble.base.threads import as_finished
from unbabble.io.geometry import Geometry
from unbabble.io.rttm import check_covers
from unbabble.methods import Options
from unbabble.methods.options import Filter
from unbabble.output.paths import StrPath, as_folder, as_paths
from unbabble.output.record import Written
from unbabble.pipeline.settings import Settings

_FEWER_AT_ONCE = Message.either("run fewer recordings at once", "run fewer --jobs at once")


@dataclass(frozen=True)
class Failed:
    """A recording that could not be separated.

    Attributes
    ----------
    path : Path
        Its file, or the first of a stack.
    error : str
        One line that names the file and the cause.
    """

    path: Path
    error: str


def separate_files(
    paths: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    executor: Executor | None = None,
    shard: tuple[int, int] | None = None,
    stack: bool = False,
    name: str | None = None,
    guide: StrPath | None = None,
    labels: bool = False,
    clips: bool = False,
    report: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_done: Callable[[Written | Failed], None] | None = None,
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
) -> list[Written | Failed]:
    """Run `separate_file` on every recording. One that fails does not stop the rest.

    Parameters
    ----------
    paths
        Sound files, or folders to search. A folder's layout is mirrored under `out`.
    out
        The folder that receives a folder for each recording.
    executor
        Any `concurrent.futures` executor whose workers see the same files. Each recording then
        gets one thread, unless ``threads`` says otherwise. Default: one recording after another.
    shard
        ``(i, n)``: do only every n-th recording. Shards 1 to n, or 0 to n - 1, cover them all.
    stack
        Take all the files as the microphones of one recording.
    progress
        Called with the finished fraction of all the work, possibly from another thread.
    on_done
        Called with each outcome as soon as it is known.
    name, guide, labels, clips, report, bits, overwrite
        As for `separate_file`. A guide must call each of several recordings by its stem, and
        those that share a stem by their folders too, as in ``day1/a``.
    n_sources, method, max_sources, by_place, reference_channel, channels, filter, dereverberate,
    geometry, images, loudness, seed, threads
        As for `unbabble.separate`.

    Returns
    -------
    list of Written or Failed
        In the order of `paths`, and by name within a folder.

    Raises
    ------
    InputError
        Before any work, if an option is bad, there is no recording, or two would share a folder.
    """
    if threads is None and executor is not None:
        threads = 1
    settings = Settings.among(locals())
    jobs = find_jobs(as_paths(paths, "paths"), as_folder(out), stack=stack, name=name)
    check_apart(jobs)
    uncovered = {} if guide is None else check_covers(guide, [job.name_for_guide for job in jobs])
    jobs = take_shard(jobs, shard)
    wishes = Wishes(settings, guide, labels, clips, report, overwrite)
    meter = _Meter(jobs, progress)
    outcomes: dict[Job, Written | Failed] = {}

    def finish(job: Job, outcome: Written | Failed) -> None:
        outcomes[job] = outcome
        meter.update(job, 1.0)
        if on_done:
            on_done(outcome)

    for job in jobs:
        if job.name_for_guide in uncovered:
            finish(job, failure(job, uncovered[job.name_for_guide]))
    todo = [job for job in jobs if job not in outcomes]
    if executor is None:
        for job in todo:
            finish(job, _run(job, wishes, partial(meter.update, job)))
    else:
        wishes = replace(wishes, guide=guide and os.path.abspath(guide))
        _distribute(executor, todo, wishes, meter, finish)
    return [outcomes[job] for job in jobs]


def _explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, WorkerDied):
        return Message.of(f"{error}; if memory ran out, ", _FEWER_AT_ONCE)
    if isinstance(error, CancelledError):
        return "the executor cancelled it, as when a cluster shuts down; run again"
    if isinstance(error, ModuleNotFoundError):
        return f"{error} where it was to run; install unbabble there, with its dependencies"
    if isinstance(error, MemoryError):
        return Message.of(
            "out of memory; ", _FEWER_AT_ONCE, ", or choose fewer ", option("channels")
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")


def _run(job: Job, wishes: Wishes, progress: Progress | None = None) -> Written | Failed:
    try:
        return separate_job(job, wishes, progress)
    except TemporaryFolderError as error:
        return failure(job, error)
    except OSError as error:
        return failure(job, InputError(f"cannot write {job.folder}: {_explain(error)}"))
    except Exception as error:
        return failure(job, error)


def failure(job: Job, error: BaseException) -> Failed:
    """Describe an error in one line that names the recording."""
    cause = _explain(error)
    if os.path.isdir(job.paths[0]):
        cause = "this folder cannot be listed; check its permissions"
    named = any(cause.startswith((f"{path}:", repr(path))) for path in job.paths)
    return Failed(Path(job.paths[0]), cause if named else Message.of(f"{job.paths[0]}: ", cause))


class _Meter:
    """Adds up the recordings' progress, weighting each by the size of its files."""

    def __init__(self, jobs: list[Job], progress: Progress | None) -> None:
        self._progress = progress
        self._sizes = {job: 1 + sum(_sizes(job)) for job in jobs}
        self._total = sum(self._sizes.values())
        self._done = dict.fromkeys(jobs, 0)
        self._sum = 0
        self._lock = threading.Lock()

    def update(self, job: Job, fraction: float) -> None:
        with self._lock:
            gain = int(fraction * self._sizes[job]) - self._done[job]
            if self._progress and gain > 0:
                self._done[job] += gain
                self._sum += gain
                self._progress(self._sum / self._total)


def _sizes(job: Job) -> Iterator[int]:
    return (os.path.getsize(path) for path in job.paths if os.path.isfile(path))


@dataclass(frozen=True)
class _Call:
    """Unpickling this separates the recording.

    A Dask worker that cannot unpickle a task shuts down for good. Sent as bytes, the call fails
    within its task instead, on a worker that lacks unbabble.
    """

    job: Job
    wishes: Wishes

    def __reduce__(self) -> tuple[Callable[[Job, Wishes], Written | Failed], tuple[Job, Wishes]]:
        return _run, (self.job, self.wishes)


def _distribute(
    executor: Executor,
    jobs: list[Job],
    wishes: Wishes,
    meter: _Meter,
    finish: Callable[[Job, Written | Failed], None],
) -> None:
    futures: dict[Future[Written | Failed], Job] = {}
    try:
        for job in jobs:
            try:
                if isinstance(executor, WorkerPool):
                    future = executor.submit(_run, job, wishes, progress=partial(meter.update, job))
                else:  # Its workers may have another working directory.
                    future = executor.submit(
                        pickle.loads, pickle.dumps(_Call(job.absolute(), wishes))
                    )
                futures[future] = job
            except RuntimeError as error:  # The executor has broken or shut down.
                finish(job, failure(job, error))
        for future in as_finished(futures):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = failure(futures[future], error)
            finish(futures[future], outcome)
    finally:
        for future in futures:
            future.cancel()
