"""A streaming writer of WAV files: 32-bit float, or 16- or 24-bit integers.

libsndfile stamps float files with the time and reports a full disk as "System error". These files
are the same on every run, and a failed write raises the system's own `OSError`.
"""

import os
import struct
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unbabble.io.parts import TimeReference

RIFF_LIMIT = 2**32 - 1
"""The largest size that a RIFF header can state. A larger file becomes RF64 (EBU Tech 3306)."""

_PCM, _IEEE_FLOAT = 1, 3


class WavFormat(NamedTuple):
    sample_rate: int
    bits: int | None = None
    """Of an integer sample. None for floats."""
    time_reference: TimeReference | None = None
    """Makes the file a Broadcast WAV (EBU Tech 3285)."""

    def later(self, samples: int) -> "WavFormat":
        """For a file that begins this much later."""
        start = self.time_reference
        return self._replace(time_reference=start and start.later(samples))


def largest_sample(bits: int) -> float:
    """The peak that integer samples can hold."""
    return 1 - 2.0 ** (1 - bits)


class WavWriter:
    """A context manager that appends blocks of (n_samples,) or (n_samples, n_channels)."""

    def __init__(self, path: Path, form: WavFormat, n_channels: int = 1) -> None:
        self._form = form
        self._n_channels = n_channels
        self._frame_bytes = (form.bits or 32) // 8 * n_channels
        self._data_bytes = 0
        self._file = path.open("xb")
        self._file.seek(len(self._header()))

    def write(self, samples: NDArray[np.floating]) -> None:
        """Integer files need samples within `largest_sample`."""
        if bits := self._form.bits:
            whole = np.rint(samples * 2.0 ** (bits - 1)).astype("<i4", order="C")
            data = whole.view(np.uint8).reshape(-1, 4)[:, : bits // 8].tobytes()
            self._data_bytes += self._file.write(data)
        else:
            self._data_bytes += self._file.write(np.ascontiguousarray(samples, "<f4").data)

    def write_silence(self, n_samples: int) -> None:
        """As a hole in the file, which takes no time where the file system has them."""
        size = n_samples * self._frame_bytes
        self._file.truncate(self._file.seek(size, os.SEEK_CUR))
        self._data_bytes += size

    def flush(self) -> None:
        """Make the file whole as far as it goes. The header never states more than is there."""
        end = self._file.tell()
        self._file.write(bytes(self._data_bytes % 2))
        self._file.seek(0)
        self._file.write(self._header())
        self._file.seek(end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._file:
            self.flush()

    def _header(self) -> bytes:
        rate, bits, start = self._form
        frame_bytes = self._frame_bytes
        layout = (self._n_channels, rate, rate * frame_bytes, frame_bytes)
        if bits:  # Not the extensible form, which Python's `wave` reads only from 3.12.
            chunks = struct.pack("<4sIHHIIHH", b"fmt ", 16, _PCM, *layout, bits)
        else:
            chunks = struct.pack("<4sIHHIIHHH", b"fmt ", 18, _IEEE_FLOAT, *layout, 32, 0)
        if start:
            date, time = (text.encode("ascii", "replace") for text in (start.date, start.time))
            fields = (b"unbabble", date, time, start.samples, 1)
            chunks = struct.pack("<4sI256x32s32x10s8sQH254x", b"bext", 602, *fields) + chunks

        n_samples, padded = self._data_bytes // frame_bytes, self._data_bytes + self._data_bytes % 2
        total = 4 + 36 + len(chunks) + (0 if bits else 12) + 8 + padded
        sizes = (total, self._data_bytes, n_samples)
        if total < RIFF_LIMIT:
            kind, wide_sizes = b"RIFF", struct.pack("<4sI28x", b"JUNK", 28)
        else:
            kind, wide_sizes = b"RF64", struct.pack("<4sIQQQI", b"ds64", 28, *sizes, 0)
            sizes = (0xFFFFFFFF,) * 3
        return b"".join(
            (
                struct.pack("<4sI4s", kind, sizes[0], b"WAVE"),
                wide_sizes,
                chunks,
                b"" if bits else struct.pack("<4sII", b"fact", 4, sizes[2]),
                struct.pack("<4sI", b"data", sizes[1]),
            )
        )
