"""The folder of a live stream, which is written in place and can be read at any moment."""

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.errors import InputError
from unbabble.base.summary import Segment, Summary
from unbabble.io.wav import WavFormat, WavWriter
from unbabble.output.record import (
    RECORD,
    Record,
    describe_request,
    read_record,
    write_record,
)
from unbabble.output.tracks import RESIDUAL, Gains
from unbabble.output.turns import RTTM, in_milliseconds, turn_files
from unbabble.pipeline.settings import Settings

RAW = "recording.wav"

_METHOD = "live"


def label(source: int) -> str:
    return f"source_{source + 1}"


def holds_raw(folder: Path) -> bool:
    """Whether this is a live stream's folder, finished or not, with its raw recording."""
    if not os.path.isfile(folder / RAW):
        return False
    if record := read_record(folder):
        return bool(record["settings"].get("method", {}).get("name") == _METHOD)
    return (folder / RTTM).exists() and (folder / f"{RESIDUAL}.wav").exists()


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists, and is never replaced; choose another --name")


class GrowingFolder(ExitStack):
    """One thread may `record` while another adds the rest. Each call leaves whole files."""

    def __init__(self, path: Path, form: WavFormat, n_channels: int) -> None:
        super().__init__()
        self.path, self._rate = path, form.sample_rate
        self._tracks: list[WavWriter] = []
        self._length = 0
        path.mkdir(parents=True, exist_ok=True)
        try:
            self._rttm = self.enter_context((path / RTTM).open("xb", buffering=0))
            self._residual = self._open(f"{RESIDUAL}.wav", WavFormat(self._rate))
            self._raw = self._open(RAW, form, n_channels)
        except OSError:
            self.close()
            raise

    def record(self, block: Floats) -> None:
        self._raw.write(block)
        self._raw.flush()

    def add_sound(self, sources: Floats, residual: Floats) -> None:
        for source in range(len(self._tracks), len(sources)):
            self._tracks.append(self._open(f"{label(source)}.wav", WavFormat(self._rate)))
            self._tracks[-1].write_silence(self._length)
        for writer, row in zip((*self._tracks, self._residual), (*sources, residual), strict=True):
            writer.write(row)
            writer.flush()
        self._length += len(residual)

    def add_unseparated(self, sound: Floats) -> None:
        self.add_sound(np.zeros((len(self._tracks), len(sound)), np.float32), sound)

    def add_turn(self, turn: Segment) -> None:
        size, line = self._rttm.tell(), self._lines([turn])
        while line:
            try:
                line = line[self._rttm.write(line) :]
            except OSError:
                self._rttm.truncate(size)
                raise

    def finish(
        self,
        settings: Settings,
        options: Record,
        reference: int,
        turns: tuple[Sequence[Segment], tuple[float, ...] | None],
        warnings: Sequence[str],
    ) -> None:
        """Once closed, sort the RTTM and write the record. ``turns``: segments, directions."""
        order = tuple(range(len(self._tracks)))
        labels = tuple(map(label, order))
        summary = Summary(
            sample_rate=self._rate,
            n_samples=self._length,
            reference_channel=reference,
            microphones=(reference,) * len(order),
            order=order,
            names=labels,
            confidence=math.nan,
            segments=tuple(turns[0]),
            directions=turns[1],
            warnings=tuple(warnings),
        )
        summary = in_milliseconds(summary)
        request = describe_request([str(self.path / RAW)], settings, None, [])
        request["settings"]["method"] = {"name": _METHOD, **options}
        # Only our own files are listed, so that nothing else is ever replaced with them.
        files = [RTTM, *(f"{stem}.wav" for stem in (*labels, RESIDUAL))]
        new = self.path / ".new"
        try:
            new.write_bytes(self._lines(summary.segments))
            new.replace(self.path / RTTM)
            write_record(
                self.path, request, summary, labels, Gains((1.0,) * len(order), 1.0), files
            )
        except BaseException:
            for unfinished in (new, self.path / RECORD):
                unfinished.unlink(missing_ok=True)
            raise

    def _lines(self, turns: Sequence[Segment]) -> bytes:
        labels = [label(source) for source in range(len(self._tracks))]
        return turn_files(self.path.name, turns, labels, labels=False)[RTTM].encode()

    def _open(self, name: str, form: WavFormat, n_channels: int = 1) -> WavWriter:
        writer = self.enter_context(WavWriter(self.path / name, form, n_channels))
        try:
            writer.flush()
        except OSError:
            (self.path / name).unlink()
            raise
        return writer
