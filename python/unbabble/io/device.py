"""Sound from a device, through PortAudio."""

import importlib
import os
import queue
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.errors import InputError
from unbabble.base.text import clock, plural
from unbabble.io.capture import POLL, Warn

_RATE = 16_000  # Enough for speech, and the cheapest to separate.
_ANY_COUNT = 32  # Sound servers and ALSA's plugins offer at least this many, whatever they have.
_BLOCK, _BUFFER = 0.02, 0.1  # Seconds.
_MAX_GAP, _MAX_STALL = 3600, 10  # Seconds. A longer gap is a jump of the clock.


def list_devices() -> list[str]:
    """A line for each device that can record."""
    library = _library()
    return [
        f"{device['index']:>3}  {device['name']}  "
        f"({library.query_hostapis(device['hostapi'])['name']}, "
        f"{plural(device['max_input_channels'], 'channel')}, {device['default_samplerate']:g} Hz"
        f"{', the default' * (device['index'] == library.default.device[0])})"
        for device in library.query_devices()
        if device["max_input_channels"]
    ]


class Device:
    """A source chosen by its number or by words of its name. An empty name is the default."""

    bits: int | None = None

    def __init__(self, name: str, rate: int | None, n_channels: int | None, least: int) -> None:
        """``least`` is the number of channels to take from a device that offers any number."""
        self._library = library = _library()
        try:
            found = library.query_devices(int(name) if name.isdecimal() else name or None, "input")
        except (ValueError, OverflowError, library.PortAudioError):
            cause = f"no one input device matches {name!r}" if name else "no default input device"
            raise InputError(f"--device: {cause}; choose a number from --list-devices") from None
        self.name: str = found["name"]
        offered: int = found["max_input_channels"]
        self.n_channels = n_channels or (offered if offered < _ANY_COUNT else least)
        self._layout = {"device": found["index"], "channels": self.n_channels, "dtype": "float32"}
        for self.sample_rate in [rate] if rate else [_RATE, round(found["default_samplerate"])]:
            try:
                with _hushed():
                    library.check_input_settings(samplerate=self.sample_rate, **self._layout)
                return
            except (OverflowError, library.PortAudioError) as error:
                cause = error.args[0]
        raise InputError(
            f"{self.name}: cannot record {plural(self.n_channels, 'channel')} at "
            f"{self.sample_rate} Hz ({cause}); choose another --rate or --n-channels"
        )

    def blocks(self, stopping: Callable[[], bool], warn: Warn) -> Iterator[Floats]:
        """With silence for what the device lost, if its clock tells how much that was."""
        rate, count, due = self.sample_rate, 0, 0.0
        for block, time, overflowed in self._arrivals(stopping):
            if overflowed and count:
                known = due and 0 < time - due < _MAX_GAP
                gap = round((time - due) * rate) if known else 0
                warn(
                    f"{self.name} lost {gap / rate:.3f} s at {clock(count / rate)}, now silence"
                    if known
                    else f"{self.name} lost sound at {clock(count / rate)}; later times are early"
                )
                for done in range(0, gap, rate):
                    yield np.zeros((min(rate, gap - done), self.n_channels), np.float32)
                count += gap
            yield block
            count, due = count + len(block), time and time + len(block) / rate

    def _arrivals(self, stopping: Callable[[], bool]) -> Iterator[tuple[Floats, float, bool]]:
        """Each block, the time of its first sample or 0, and whether sound was lost before it."""
        arrived = queue.SimpleQueue[tuple[Floats, float, bool]]()

        def receive(block: Floats, count: int, time: Any, status: Any) -> None:
            arrived.put((block.copy(), time.inputBufferAdcTime, status.input_overflow))

        try:
            stream = self._library.InputStream(
                samplerate=self.sample_rate,
                blocksize=round(_BLOCK * self.sample_rate),
                latency=_BUFFER,
                callback=receive,
                **self._layout,
            )
            with closing(stream):
                stream.start()
                waited = 0.0
                while not stopping():
                    try:
                        yield arrived.get(timeout=POLL)
                        waited = 0
                    except queue.Empty:
                        if (waited := waited + POLL) > _MAX_STALL or not stream.active:
                            raise OSError(f"{self.name}: has stopped, as if unplugged") from None
        except self._library.PortAudioError as error:
            raise OSError(f"{self.name}: {error.args[0]}") from None
        while not arrived.empty():
            yield arrived.get()


@contextmanager
def _hushed() -> Iterator[None]:
    """PortAudio prints lines of its own source for each setting that a device refuses."""
    with open(os.dup(2), "wb") as saved, open(os.devnull, "wb") as nowhere:
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(saved.fileno(), 2)


def _library() -> Any:
    try:
        return importlib.import_module("sounddevice")
    except ImportError:
        raise InputError(
            "a sound device needs sounddevice; install it: pip install sounddevice"
        ) from None
    except OSError as error:
        raise InputError(
            f"a sound device needs PortAudio ({error}); install it: apt install libportaudio2"
        ) from None
