"""WAV, AIFF, FLAC and their like, which libsndfile reads in place."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import BinaryIO

import numpy as np
import soundfile

from unbabble.base.arrays import Floats
from unbabble.base.errors import InputError
from unbabble.io.parts import CHUNK, Part, TimeReference, unreadable
from unbabble.io.spool import Spool
from unbabble.io.unfinished import Tail

_SAMPLE_BYTES = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "ULAW", "ALAW"), 1),
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
"""Of the codings in which seeking is exact."""
_CHUNKED = ("WAV", "WAVEX", "RF64", "AIFF")
_UNKNOWN_LENGTH = 1 << 62


class SoundFile(soundfile.SoundFile):  # type: ignore[misc]
    """A sound file that seeks only when told to, and whose name need not be text.

    soundfile seeks after each read of a seekable file, which resets the decoder's state.
    """

    def __init__(self, file: str | os.PathLike[str] | BinaryIO, **layout: object) -> None:
        named = isinstance(file, str | os.PathLike) and os.name != "nt"
        super().__init__(os.fsencode(file) if named else file, **layout)  # type: ignore[arg-type]

    def seekable(self) -> bool:
        return False


class PlainFile:
    """A file, and its one part when that is long and needs no resampling."""

    def __init__(self, path: str, name: str, resources: ExitStack) -> None:
        self.name, self._path, self._resources = name, path, resources
        self.warnings: list[str] = []
        tail = Tail(stream := resources.enter_context(open(path, "rb")))  # noqa: SIM115
        if tail.is_joined():
            raise InputError(
                f"{self.name}: holds several files end to end; join them in an audio editor instead"
            )
        with self._explained():
            self._file = resources.enter_context(SoundFile(path))
        self.sample_rate: int = self._file.samplerate
        self.n_channels: int = self._file.channels
        self.n_samples: int = self._file.frames
        self._width = _SAMPLE_BYTES.get(self._file.subtype, 0)
        self.lossy = self._width < 2
        self._broadcast = "bext" in self._file.extra_info
        self._headerless: tuple[BinaryIO, int] | None = None
        self._position = 0
        self._lock = threading.Lock()
        if self._file.format in _CHUNKED:
            with self._explained():
                self._read_past_a_stale_header(stream, tail)

    def parts(self, rate: int, memory: int) -> list[Part]:
        long = memory // (4 * self.n_channels) < self.n_samples < _UNKNOWN_LENGTH
        if long and self._width and rate == self.sample_rate:
            return [self]

        @cache
        def fill() -> None:
            chunks = self._chunks()
            if rate != self.sample_rate:
                from unbabble.io.resampling import resampled

                chunks = resampled(chunks, self.sample_rate, rate)
            for chunk in chunks:
                spool.append(chunk)

        spool = Spool(self.name, self.n_channels, self.lossy, memory, fill)
        return [self._resources.enter_context(closing(spool))]

    def time_reference(self, rate: int) -> TimeReference | None:
        if not self._broadcast:
            return None
        from unbabble.io.ffmpeg import MediaFile  # soundfile has no call that gives it.

        return MediaFile(self._path, self.name, self._resources).time_reference(rate)

    def frames(self, start: int, stop: int) -> Floats:
        with self._lock:
            if start != self._position:
                self._seek(start)
            frames = self._decode(stop - start)
        if len(frames) < stop - start:
            raise InputError(f"{self.name}: ends before its header says; copy or export it again")
        return frames

    def _read_past_a_stale_header(self, stream: BinaryIO, tail: Tail) -> None:
        """If samples follow the stated end, open the file again as nothing but samples."""
        stream.seek(0)
        with SoundFile(stream) as probe:
            if self._width:
                probe.seek(0)
            first = stream.tell()
        frame_bytes = self._width * self.n_channels
        stated_end = first + self.n_samples * frame_bytes if self._width else tail.stated_size
        end = tail.end_of_samples(stated_end)
        if not stated_end or end == stated_end:
            return
        if not self._width:
            raise InputError(
                f"{self.name}: holds more compressed audio than its unfinished header states; "
                "repair it with the recorder's own software"
            )
        self.n_samples = (end - first) // frame_bytes
        usual = "BIG" if self._file.format == "AIFF" else "LITTLE"
        stream.seek(0)
        self._file = self._resources.enter_context(
            SoundFile(
                stream,
                samplerate=self.sample_rate,
                channels=self.n_channels,
                subtype=self._file.subtype,
                endian=usual if self._file.endian == "FILE" else self._file.endian,
                format="RAW",
            )
        )
        self._headerless = stream, first
        self._seek(0)

    def _seek(self, sample: int) -> None:
        with self._explained():
            self._position = self._file.seek(sample)
        if self._headerless:
            stream, header_bytes = self._headerless
            stream.seek(header_bytes, os.SEEK_CUR)

    def _chunks(self) -> Iterator[Floats]:
        step = CHUNK // self.n_channels
        while len(chunk := self._decode(min(step, self.n_samples - self._position))):
            yield chunk

    def _decode(self, count: int) -> Floats:
        short = self._file.subtype == "PCM_16"  # NumPy converts these much more quickly.
        with self._explained():
            frames: Floats = self._file.read(count, "int16" if short else "float32", always_2d=True)
        frames = frames * np.float32(2**-15) if short else frames
        self._position += len(frames)
        return frames

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise unreadable(self.name, error.error_string) from error
        except TypeError as error:  # To soundfile, this extension means that there is no header.
            raise InputError(f"{self.name}: has a header but is called .raw; rename it") from error
