"""Arrays, files and stacks of files, behind one interface that reads any block exactly."""

import numbers
import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unbabble.base.checks import describe, refusal
from unbabble.base.errors import InputError
from unbabble.io.formats import SIGNATURE_BYTES, is_for_libsndfile
from unbabble.io.libsndfile import PlainFile
from unbabble.io.parts import CHUNK, File, Part, TimeReference
from unbabble.io.spool import drained

MIN_RATE, MAX_RATE = 8_000, 192_000

_IN_MEMORY = 1 << 25  # Bytes of decoded audio that a recording may hold.


class Recording:
    """Multichannel audio, as `open_recording` returns it. A context manager.

    Attributes
    ----------
    name : str
        What messages call it: the path, the first path of a stack, or ``audio``.
    sample_rate, n_channels : int
    parts : tuple of int
        For each channel, which of the stacked files, or of a file's streams, it comes from.
    lossy : bool
        Whether a file's coding is lossy, or has only 8 bits.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        sample_rate: int,
        files: Sequence[File] = (),
        resources: ExitStack | None = None,
    ) -> None:
        """``files`` has the file of each part. Closing the recording closes ``resources``."""
        self.name = parts[0].name
        self.sample_rate = sample_rate
        self.parts = tuple(i for i, part in enumerate(parts) for _ in range(part.n_channels))
        self.n_channels = len(self.parts)
        self.lossy = any(part.lossy for part in parts)
        self._parts, self._files, self._resources = parts, files, resources or ExitStack()

    @property
    def n_samples(self) -> int:
        """The length of the longest channel."""
        return max(part.n_samples for part in self._parts)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What could not be decoded. Complete once the audio has been read."""
        return tuple(dict.fromkeys(text for file in self._files for text in file.warnings))

    def length(self, channel: int) -> int:
        """The number of samples in one channel."""
        part = self._parts[self.parts[channel]]
        if not part.n_samples:
            raise InputError(f"{part.name}: channel {channel} is empty; give a recording")
        return part.n_samples

    def time_reference(self, channel: int) -> TimeReference | None:
        """When a channel begins by its recorder's clock, if its file says."""
        if not self._files:
            return None
        return self._files[self.parts[channel]].time_reference(self.sample_rate)

    def origin(self, channel: int) -> str:
        """The name of the file that a channel comes from."""
        return self._parts[self.parts[channel]].name

    def read(
        self, start: int, stop: int, channels: Sequence[int] | None = None
    ) -> NDArray[np.float32]:
        """A new (n_channels, stop - start) array in the input's scale, zero outside the audio."""
        wanted = range(self.n_channels) if channels is None else channels
        block = np.zeros((len(wanted), stop - start), np.float32)
        for index, part in enumerate(self._parts):
            first = self.parts.index(index)
            rows = [(row, c - first) for row, c in enumerate(wanted) if self.parts[c] == index]
            if not rows:
                continue
            end, step = min(stop, part.n_samples), max(CHUNK // part.n_channels, 1)
            for low in range(max(start, 0), end, step):
                high = min(low + step, end)
                frames = part.frames(low, high)
                with np.errstate(over="ignore", invalid="ignore"):  # Conditioning reports these.
                    for row, column in rows:
                        block[row, low - start : high - start] = frames[:, column]
        return block

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_recording(audio: Any, sample_rate: float | None = None) -> Recording:
    """Open audio without reading its samples.

    Parameters
    ----------
    audio : array, path or list of paths
        An array is (n_samples, n_channels) or its transpose: the shorter axis is the channels.
        The files of a list, and the audio streams of a file, are the microphones of one
        recording. All are brought to the rate of the first.
    sample_rate : int, optional
        In Hz. Required for an array; for files it must agree with the first one's own.

    Raises
    ------
    InputError
        If the audio cannot be opened or its rate is unknown, mismatched or out of range.
    """
    rate = None if sample_rate is None else checked_rate("sample_rate", sample_rate)
    paths = audio if isinstance(audio, list | tuple) else [audio]
    if not paths or not all(isinstance(path, str | bytes | os.PathLike) for path in paths):
        array = _Array(audio)
        if rate is None:
            raise InputError("sample_rate is missing; an array needs it: separate(audio, 16000)")
        return Recording([array], rate)

    with ExitStack() as resources:
        files = [_open_file(os.fsdecode(path), resources) for path in paths]
        first = files[0]
        if rate not in (None, first.sample_rate):
            raise InputError(
                f"{first.name}: its rate is {first.sample_rate} Hz but sample_rate is {rate}; "
                "leave sample_rate out for a file"
            )
        rate = checked_rate(f"{first.name}: the sample rate", first.sample_rate)
        memory = _IN_MEMORY // len(files)
        pairs = [(part, file) for file in files for part in file.parts(rate, memory)]
        parts, owners = zip(*pairs, strict=True)
        return Recording(parts, rate, owners, resources.pop_all())


def _open_file(path: str, resources: ExitStack) -> File:
    name = path if path.isprintable() and path else repr(path)
    if os.path.isdir(path):
        raise InputError(f"{name}: is a folder; pass a sound file")
    if not os.path.exists(path):
        raise InputError(f"{name}: No such file; check the path")
    if not os.access(path, os.R_OK):
        raise InputError(f"{name}: Permission denied; make the file readable")
    if not os.path.isfile(path):
        path = drained(path, resources)
    with open(path, "rb") as file:
        if is_for_libsndfile(file.read(SIGNATURE_BYTES)):
            return PlainFile(path, name, resources)
    from unbabble.io.ffmpeg import MediaFile  # PyAV takes a while to import.

    return MediaFile(path, name, resources)


def checked_rate(name: str, rate: Any) -> int:
    if not isinstance(rate, numbers.Real) or not float(rate).is_integer():
        raise refusal(name, "a whole number of Hz such as 16000", rate)
    hertz = int(float(rate))
    if not MIN_RATE <= hertz <= MAX_RATE:
        raise InputError(
            name, f" is {hertz} Hz; give or resample to a rate from {MIN_RATE} to {MAX_RATE} Hz"
        )
    return hertz


class _Array:
    name = "audio"
    lossy = False

    def __init__(self, audio: Any) -> None:
        try:
            array = np.asarray(audio)
        except (ValueError, TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split())
            raise InputError(
                f"audio is not an array ({reason}); pass channels of equal length, or paths"
            ) from error
        if array.dtype.kind not in "iuf":
            raise InputError(
                "audio must be an array of real numbers, a path or a list of paths, "
                f"not {describe(audio)}"
            )
        if array.ndim not in (1, 2):
            raise InputError(
                f"audio has shape {array.shape}; pass one recording as (n_samples, n_channels)"
            )
        if array.size == 0:
            raise InputError(f"audio is empty, with shape {array.shape}; pass a recording")
        if array.ndim == 1:
            array = array[:, None]
        self._array = array if array.shape[0] >= array.shape[1] else array.T
        self.n_samples: int = self._array.shape[0]
        self.n_channels: int = self._array.shape[1]

    def frames(self, start: int, stop: int) -> NDArray[Any]:
        return self._array[start:stop]
