"""What ``unbabble live`` shows: who is speaking, or a JSON line as each turn starts and ends."""

import json
import math
import shutil
import sys
from contextlib import suppress

from unbabble.api.stream import Stream
from unbabble.base.summary import Segment
from unbabble.base.text import clock, plural, printable
from unbabble.output.growing import label
from unbabble.output.turns import in_tenths


class Speakers:
    """If nobody reads standard output any more, that is kept as `error` and not raised."""

    def __init__(self) -> None:
        self.error: OSError | None = None
        self._terminal = sys.stdout.isatty()
        self._status = ""

    def turn(self, event: str, turn: Segment, direction: float) -> None:
        if not self._terminal:
            line = {
                "event": event,
                "source": turn.source,
                "speaker": label(turn.source),
                "start": turn.start,
                "end": turn.end if event == "end" else None,
                "direction": in_tenths(direction) if math.isfinite(direction) else None,
            }
            self._write(json.dumps(line) + "\n")
        elif event == "end":
            self.clear()
            self._write(f"{clock(turn.start):>8} to {clock(turn.end):<8} {_who(turn, direction)}\n")

    def now(self, seconds: float, stream: Stream) -> None:
        if self._terminal:
            who = ", ".join(_who(turn, stream.direction(turn)) for turn in sorted(stream.speaking))
            line = (
                f"{clock(seconds):>8}  {plural(stream.n_sources, 'talker')}, speaking: {who or '-'}"
            )
            line = line[: shutil.get_terminal_size().columns - 1]
            if line != self._status:
                self._write(f"\r{line:<{len(self._status)}}")
                self._status = line

    def clear(self) -> None:
        if self._status:
            self._write(f"\r{'':<{len(self._status) + 2}}\r")  # A terminal echoes ^C after it.
            self._status = ""

    def say(self, line: str) -> None:
        """Tell a person, if one is watching."""
        if sys.stderr.isatty():
            self._tell(line)

    def warn(self, line: str) -> None:
        self._tell(f"unbabble: warning: {line}")

    def _tell(self, line: str) -> None:
        self.clear()
        with suppress(OSError):
            print(printable(line), file=sys.stderr, flush=True)

    def _write(self, text: str) -> None:
        try:
            print(text, end="", flush=True)
        except OSError as error:
            self.error = error


def _who(turn: Segment, direction: float) -> str:
    return label(turn.source) + (
        f" at {round(direction) % 360}°" if math.isfinite(direction) else ""
    )
