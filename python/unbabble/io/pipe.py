"""Sound on standard input, read as it arrives.

libsndfile reads the header and nothing more. It would wait to fill each block, and stop at a size
that the sender could not know, so the samples are taken from the pipe itself.
"""

import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import soundfile

from unbabble.base.arrays import Floats
from unbabble.base.checks import one_of, whole_number
from unbabble.base.errors import InputError, option
from unbabble.io.capture import POLL, Warn
from unbabble.io.unfinished import USUAL_METADATA

_CAPACITY = 1 << 20  # Bytes: the largest pipe that Linux allows by default.
_TAGS = re.compile(rb"\0?(?:%b)" % USUAL_METADATA.pattern)
_REMEDY = "pipe WAV, or state --rate, --n-channels and --format for samples without a header"


class _Coding(NamedTuple):
    width: int
    """Bytes in a sample."""
    bits: int | None
    """Those of an integer that are used. None for floats."""


# As FFmpeg, arecord and libsndfile call them.
_NAMES = {
    ("u8", "U8", "PCM_U8"): _Coding(1, 8),
    ("s16le", "S16_LE", "PCM_16"): _Coding(2, 16),
    ("s24le", "S24_3LE", "PCM_24"): _Coding(3, 24),
    ("S24_LE",): _Coding(4, 24),
    ("s32le", "S32_LE", "PCM_32"): _Coding(4, 32),
    ("f32le", "FLOAT_LE", "FLOAT"): _Coding(4, None),
    ("f64le", "FLOAT64_LE", "DOUBLE"): _Coding(8, None),
}
_CODINGS = {name: coding for names, coding in _NAMES.items() for name in names}


class Pipe:
    """A source of WAV, or of bare samples if their rate, channels and format are all given."""

    name = "standard input"

    def __init__(self, rate: int | None, n_channels: int | None, form: str | None) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(
                f"{self.name}: is a terminal; pipe sound into it, or listen with --device"
            )
        self._fd = sys.stdin.fileno()
        self._stated = -1  # Bytes of samples still to come, if the header is to be believed.
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # More room, lest the sender overrun while we start.
                fcntl.fcntl(self._fd, fcntl.F_SETPIPE_SZ, _CAPACITY)
        if (rate, n_channels, form) == (None, None, None):
            rate, n_channels, form = self._read_header()
        if rate is None or n_channels is None or form is None:
            raise InputError("samples without a header need --rate, --n-channels and --format")
        one_of(*(name for names in _NAMES for name in names[:2]))(option("format"), form)
        self.sample_rate = rate
        self.n_channels = whole_number(option("n_channels"), n_channels, 1)
        self._coding = _CODINGS[form]
        self.bits = {8: 16, 16: 16, 24: 24}.get(self._coding.bits or 0)
        self._first = self._read()

    def blocks(self, stopping: Callable[[], bool], warn: Warn) -> Iterator[Floats]:
        data, frame, last = self._first, self._coding.width * self.n_channels, False
        while True:
            # At its stated end, a finished file may have tags. Anything else is more sound.
            if self._stated >= 0 and _TAGS.match(data, self._stated):
                data, last = data[: self._stated], True
            whole = len(data) // frame * frame
            if whole:
                yield _decoded(data[:whole], self._coding).reshape(-1, self.n_channels)
            if last:
                return
            data, last = data[whole:], stopping()
            self._stated -= whole
            if self._ready(0 if last else POLL):
                data += (more := os.read(self._fd, _CAPACITY))
                last |= not more

    def _ready(self, seconds: float | None) -> bool:
        """Windows cannot tell, so there a read waits for the sender."""
        return os.name == "nt" or bool(select.select([self._fd], [], [], seconds)[0])

    def _read(self) -> bytes:
        if not (data := os.read(self._fd, _CAPACITY)):
            raise InputError(
                f"{self.name}: ended before any sound; check the command that feeds it, "
                "or listen with --device"
            )
        return data

    def _read_header(self) -> tuple[int, int, str]:
        self._ready(None)  # Ctrl-C cannot end a wait inside libsndfile.
        try:
            file = soundfile.SoundFile(os.dup(self._fd))
        except soundfile.LibsndfileError:
            self._read()
            raise InputError(f"{self.name}: has no WAV header; {_REMEDY}") from None
        with file:
            # In a pipe, libsndfile reads beyond the header of RF64.
            kinds = ("WAV", "WAVEX", "RF64") if file.seekable() else ("WAV", "WAVEX")
            if file.format not in kinds or file.subtype not in _CODINGS or file.endian == "BIG":
                raise InputError(f"{self.name}: is {file.subtype} in {file.format}; {_REMEDY}")
            form = next(names[0] for names in _NAMES if file.subtype in names)
            if form == "s24le" and f"Block Align   : {4 * file.channels}\n" in file.extra_info:
                return file.samplerate, file.channels, "S24_LE"
            self._stated = file.frames * file.channels * _CODINGS[form].width
            return file.samplerate, file.channels, form


def _decoded(data: bytes, coding: _Coding) -> Floats:
    width, bits = coding
    if bits is None:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(data, f"<f{width}").astype(np.float32)
    used = np.frombuffer(data, np.uint8).reshape(-1, width)[:, : bits // 8]
    wide = np.zeros((len(used), 4), np.uint8)
    wide[:, 4 - bits // 8 :] = used ^ 128 if bits == 8 else used
    return wide.view("<i4").astype(np.float32) * np.float32(2**-31)
