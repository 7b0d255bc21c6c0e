"""``result.json``: what a folder holds, and from which input and settings it was made."""

import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import unbabble
from unbabble import methods
from unbabble.base.summary import Segment, Summary
from unbabble.io.rttm import Turn
from unbabble.output.tracks import Gains
from unbabble.pipeline.settings import Settings

FORMAT_VERSION = 1
RECORD = "result.json"

Record = dict[str, Any]

_THUMBNAIL_CACHES = {".DS_Store", "Thumbs.db"}


@dataclass(frozen=True)
class Written:
    """A recording's finished folder.

    Attributes
    ----------
    folder : Path
    skipped : bool
        Whether an earlier run had already made it, from the same input and settings.
    tracks : tuple of Path
        One WAV file for each source, in the order of who speaks first.
    names : tuple of str
        ``source_1`` and so on, or the guide's speaker names.
    microphones : tuple of int
        The channel at which each track is heard.
    gains : tuple of float
        What each track was multiplied by, for ``loudness`` or ``bits``.
    speaking_time : tuple of float
        Seconds of speech in each track.
    confidence : float
        Estimated probability that the count is right.
    segments : tuple of Segment
    directions : tuple of float, or None
        Each segment's azimuth in degrees, if the geometry was given.
    warnings : tuple of str
    """

    folder: Path
    skipped: bool
    tracks: tuple[Path, ...]
    names: tuple[str, ...]
    microphones: tuple[int, ...]
    gains: tuple[float, ...]
    speaking_time: tuple[float, ...]
    confidence: float
    segments: tuple[Segment, ...] = dataclasses.field(repr=False)
    warnings: tuple[str, ...]
    directions: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)

    @property
    def n_sources(self) -> int:
        """The number of tracks."""
        return len(self.tracks)


def written(folder: Path, record: Record, *, skipped: bool) -> Written:
    sources, directions = record["sources"], record.get("directions")
    return Written(
        folder=folder,
        skipped=skipped,
        tracks=tuple(folder / source["file"] for source in sources),
        names=tuple(source["name"] for source in sources),
        microphones=tuple(s.get("microphone", record["reference_channel"]) for s in sources),
        gains=tuple(source.get("gain", 1.0) for source in sources),
        speaking_time=tuple(source["speaking_time"] for source in sources),
        confidence=record["confidence"],
        segments=tuple(Segment(**segment) for segment in record["segments"]),
        warnings=tuple(record["warnings"]),
        directions=None
        if directions is None
        else tuple(math.nan if d is None else d for d in directions),
    )


def describe_request(
    paths: Sequence[str], settings: Settings, guide: list[Turn] | None, extras: Sequence[str]
) -> Record:
    """The part of the record that decides whether an earlier run did the same work."""
    options = dataclasses.asdict(settings)
    del options["threads"], options["images"]
    presets = [name for name in methods.NAMES if methods.resolve(name) == settings.method]
    name = presets[0] if presets else type(settings.method).__name__
    options["method"] = {"name": name, **options["method"]}
    options["guide"] = guide and hashlib.sha256(json.dumps(guide).encode()).hexdigest()
    return {
        "inputs": [{"name": Path(path).name, "sha256": digest(path)} for path in paths],
        "settings": _plain(options),
        "extras": list(extras),
    }


def _plain(value: object) -> Any:
    """As JSON holds it, with null for NaN."""
    text = json.dumps(value, default=lambda number: number.item())
    return json.loads(text, parse_constant=lambda _: None)


def write_record(
    folder: Path,
    request: Record,
    summary: Summary,
    labels: Sequence[str],
    gains: Gains,
    files: Sequence[str] = (),
) -> Record:
    """Describe a folder in which every other file is complete. By default all are ours."""
    files = sorted(files or files_in(folder))
    record: Record = {
        "format": "unbabble",
        "format_version": FORMAT_VERSION,
        "unbabble_version": unbabble.__version__,
        "n_sources": summary.n_sources,
        "confidence": _plain(float(summary.confidence)),
        "sample_rate": int(summary.sample_rate),
        "n_samples": int(summary.n_samples),
        "reference_channel": int(summary.reference_channel),
        "lead": int(summary.lead),
        "sources": [
            {
                "name": summary.names[source],
                "label": label,
                "file": f"{label}.wav",
                "speaking_time": round(summary.speaking_time[source], 3),
                "microphone": int(summary.microphones[source]),
                "gain": gains.sources[source],
            }
            for source, label in enumerate(labels)
        ],
        "residual_gain": gains.rest,
        "warnings": list(summary.warnings),
        **request,
        "segments": [segment._asdict() for segment in summary.segments],
        "directions": _plain(summary.directions),
        "files": {name: (folder / name).stat().st_size for name in files},
        "sha256": {name: digest(folder / name) for name in files},
    }
    record["sha256"][RECORD] = digest_of_record(record)
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8", newline="\n")
    return record


def read_record(folder: Path) -> Record | None:
    """The folder's record, or None if the folder is not one of ours."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        ours = record["format"] == "unbabble" and record["format_version"] == FORMAT_VERSION
        whole = {"inputs", "settings", "extras", "files", "sources", "segments"} <= record.keys()
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return record if ours and whole else None


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Everything under a folder but the folders that hold something, as relative paths."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            inside = list(files_in(path, f"{prefix}{path.name}/"))
            yield from inside or ([] if path.name in ("clips", "images") else [prefix + path.name])
        elif path.name not in _THUMBNAIL_CACHES and not path.name.startswith("._"):
            yield prefix + path.name


def digest(path: str | Path) -> str | None:
    if not os.path.isfile(path):  # A pipe can be read only once.
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of_record(record: Record) -> str:
    """Of all that it says but its digests, however it is laid out."""
    return hashlib.sha256(
        json.dumps(record | {"sha256": None}, sort_keys=True).encode()
    ).hexdigest()
