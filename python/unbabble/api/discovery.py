"""Which recordings a list of files and folders means, and where each one's output goes."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from unbabble.base.checks import refusal
from unbabble.base.errors import InputError, option
from unbabble.io.formats import CONTAINER_SUFFIX, SOUND_SUFFIX
from unbabble.io.rttm import as_field
from unbabble.output.growing import RAW, holds_raw
from unbabble.output.names import folded
from unbabble.output.paths import folder_for, stem
from unbabble.output.record import read_record


class Job(NamedTuple):
    """A recording's files and its output folder."""

    paths: tuple[str, ...]
    folder: Path
    name: str
    """What RTTM files call it."""

    @property
    def name_for_guide(self) -> str:
        """Its folder's name, after the folders of its first file, which a guide may give too."""
        return str(Path(os.path.abspath(self.paths[0])).parent / self.folder.name)

    def absolute(self) -> "Job":
        paths = tuple(str(Path(path).absolute()) for path in self.paths)
        return Job(paths, self.folder.absolute(), self.name)


def find_jobs(
    paths: Sequence[str], out: Path | None = None, *, stack: bool = False, name: str | None = None
) -> list[Job]:
    """List the recordings, in an order that is the same on every machine.

    Those that share a stem are named with their folders, as in ``day1/a``.
    """
    root = out or Path()
    found: list[tuple[tuple[str, ...], Path]] = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(((path,), root / stem(path)))
            continue
        files = list(_search(Path(path), frozenset([out.resolve()] if out else [])))
        if not files:
            raise InputError(f"{path}: holds no sound files; give a folder that does, or files")
        found += [((str(f),), root / f.parent.relative_to(path) / stem(f)) for f in files]
    if stack:
        first = Path(os.path.abspath(paths[0])).name if os.path.isdir(paths[0]) else stem(paths[0])
        found = [(tuple(files[0] for files, _ in found), root / first)]
    if name is not None:
        if len(found) > 1:
            raise InputError(
                option("name"), f" is for one recording, but there are {len(found)}; leave it out"
            )
        found = [(found[0][0], folder_for(root, name))]
    uses = Counter(as_field(folder.name) for _, folder in found)
    return [
        Job(files, f, f.relative_to(root).as_posix() if uses[as_field(f.name)] > 1 else f.name)
        for files, f in found
    ]


def check_apart(jobs: Sequence[Job]) -> None:
    """Refuse folders that are the same, or nested, on a file system that ignores case."""
    keyed = sorted((tuple(map(folded, job.folder.parts)), job) for job in jobs)
    for (outer, first), (inner, second) in itertools.pairwise(keyed):
        if inner[: len(outer)] == outer:
            raise InputError(
                f"{first.paths[0]} and {second.paths[0]} would both write in {first.folder}; "
                "rename one, or separate them into different output folders"
            )


def take_shard(jobs: list[Job], shard: tuple[int, int] | None) -> list[Job]:
    """Every n-th recording. Shard 0 is shard n, so that job arrays may count from 0 or 1."""
    match shard:
        case None:
            return jobs
        case (int(index), int(count)) if 0 <= index <= count and count:
            return jobs[(index - 1) % count :: count]
    raise refusal(option("shard"), "I of N, with I at most N", shard)


def _search(folder: Path, barred: frozenset[Path]) -> Iterator[Path]:
    """Sound files under a folder, apart from hidden ones and the tracks that we wrote."""
    if holds_raw(folder):
        yield folder / RAW
        return
    barred |= {folder.resolve()}  # A link may lead back here.
    try:
        entries = sorted((p for p in folder.iterdir() if p.name[0] != "."), key=_natural)
    except OSError:
        yield folder  # It fails like a bad file, and stops nothing else.
        return
    exported = {path.stem for path in entries if SOUND_SUFFIX.fullmatch(path.suffix)}
    for path in entries:
        if os.path.isdir(path):
            if path.resolve() not in barred and (holds_raw(path) or not read_record(path)):
                yield from _search(path, barred)
        elif SOUND_SUFFIX.fullmatch(path.suffix) or (
            CONTAINER_SUFFIX.fullmatch(path.suffix) and path.stem not in exported
        ):
            yield path


def _natural(path: Path) -> tuple[str, str]:
    """A sort key that puts mic2 before mic10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name
