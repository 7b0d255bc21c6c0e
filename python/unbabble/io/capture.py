"""Taking sound from a source in a thread of its own, so that it never waits for its user."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Protocol, Self

import numpy as np

from unbabble.base.arrays import Floats
from unbabble.base.text import clock
from unbabble.io.spool import Spool

Warn = Callable[[str], None]

POLL = 0.1
"""The longest wait, in seconds, before a source looks whether it should stop."""

_MEMORY = 1 << 23  # Bytes of each of two spools. More goes to the temporary folder.
LARGEST = 1e12  # Of a sample that is not corrupt.
_READ_AHEAD = 30  # Seconds.


class Source(Protocol):
    name: str
    sample_rate: int
    n_channels: int
    bits: int | None
    """Of the integers that hold its samples exactly. None for floats."""

    def blocks(self, stopping: Callable[[], bool], warn: Warn) -> Iterator[Floats]:
        """(n_samples, n_channels), until the end or all that had arrived before `stopping`."""


class Capture:
    """A context manager that passes each block to ``record`` at once, and keeps it until taken."""

    def __init__(
        self, source: Source, record: Callable[[Floats], None] | None, seconds: float | None
    ) -> None:
        self.stopping = False
        """Set this to stop. Unlike an event, it is safe in a signal handler."""
        self.error: Exception | None = None
        """What ended the capture early."""
        self.warnings = queue.SimpleQueue[str]()
        self._source, self._record, self._rate = source, record, source.sample_rate
        self._limit = None if seconds is None else max(round(seconds * self._rate), 1)
        self._captured = self._taken = self._position = 0
        # A spool is filled or emptied, never both, and its disk space is freed once it is empty.
        self._filling, self._emptying = self._spool(), self._spool()
        self._changed, self._ended = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopping = True
        self._thread.join()
        self._filling.close()
        self._emptying.close()

    @property
    def waiting(self) -> float:
        """Seconds of sound that have not been taken."""
        return (self._captured - self._taken) / self._rate

    @property
    def behind(self) -> float:
        """As much of that as is overdue. A file arrives sooner than it would be heard."""
        return min(self.waiting, time.monotonic() - self._began - self._taken / self._rate)

    def take(self, seconds: float) -> Floats | None:
        """At most this much, or nothing after a short wait. None at the end."""
        if self._position == self._emptying.appended:
            with self._changed:
                self._changed.wait_for(lambda: self._filling.appended or self._ended, POLL)
                if self._ended and not self._filling.appended:
                    return None
                self._emptying.close()
                self._emptying, self._filling, self._position = self._filling, self._spool(), 0
        start = self._position
        self._position = min(start + round(seconds * self._rate), self._emptying.appended)
        self._taken += self._position - start
        return self._emptying.frames(start, self._position)

    def _spool(self) -> Spool:
        return Spool(self._source.name, self._source.n_channels, False, _MEMORY, lambda: None)

    def _run(self) -> None:
        try:
            for block in self._sound():
                if self._record:
                    self._record(block)
                with self._changed:
                    self._filling.append(block)
                    self._captured += len(block)
                    self._changed.notify()
                # What is not recorded and comes faster than the clock can wait where it is.
                while not (self._record or self.stopping) and (
                    self.waiting - max(self.behind, 0) > _READ_AHEAD
                ):
                    time.sleep(POLL)
        except Exception as error:
            self.error, self.stopping = error, True
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _sound(self) -> Iterator[Floats]:
        """Without corrupt samples, for which `separate` would refuse the recording."""
        told = False
        for block in self._source.blocks(lambda: self.stopping, self.warnings.put):
            block = block[: self._limit and self._limit - self._captured]
            if not (sound := np.abs(block) < LARGEST).all():
                if not told:
                    when = clock((self._captured + int(sound.all(1).argmin())) / self._rate)
                    self.warnings.put(f"corrupt samples were made silent, first at {when}")
                block, told = np.where(sound, block, np.float32(0)), True
            yield block
            if self._captured == self._limit:
                return
