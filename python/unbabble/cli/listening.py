"""The loop of ``unbabble live``: captured sound, through a stream, to the screen and the folder."""

from unbabble.api.stream import Stream, StreamPiece
from unbabble.base.text import clock
from unbabble.cli.speakers import Speakers
from unbabble.io.capture import Capture
from unbabble.output.growing import GrowingFolder
from unbabble.output.turns import rounded

_BLOCK = 0.25  # The most seconds that are separated at once.
_BEHIND = 2.0  # Seconds of delay that earn a warning. Each doubling earns another.
_CATCH_UP = 10.0  # The most seconds that are still separated after a stop.
_MOST_WARNINGS = 100  # That are kept for the record.


class Listening:
    def __init__(
        self, capture: Capture, stream: Stream, folder: GrowingFolder | None, speakers: Speakers
    ) -> None:
        self._capture, self._stream = capture, stream
        self._folder, self._speakers = folder, speakers
        self.warnings: list[str] = []
        self.seconds = 0.0
        """Of sound that has been separated."""
        self._tolerated = _BEHIND

    def run(self) -> None:
        """Until the sound ends or the capture is stopped."""
        capture = self._capture
        while not (capture.stopping and capture.waiting > _CATCH_UP):
            if (block := capture.take(_BLOCK)) is None:
                break
            self._hand_on(self._stream.process(block))
            self._watch()
            if self._speakers.error:
                capture.stopping = True
        self._hand_on(self._stream.flush())
        if capture.waiting:
            self._warn(f"stopped before the sound after {clock(self.seconds)} was separated")
        while self._folder and (block := capture.take(_CATCH_UP)) is not None:
            self._folder.add_unseparated(block[:, self._stream.reference_channel])
        self._watch()

    def _hand_on(self, piece: StreamPiece) -> None:
        stream, length = self._stream, piece.start + len(piece.residual)
        self.seconds = length / stream.sample_rate
        if self._folder and len(piece.residual):
            self._folder.add_sound(piece.sources, piece.residual)
        events = [("start", turn) for turn in piece.began] + [("end", turn) for turn in piece.ended]
        for event, turn in sorted(events, key=lambda pair: pair[1].start):
            told = rounded(turn, length, stream.sample_rate)
            if self._folder and event == "end":
                self._folder.add_turn(told)
            self._speakers.turn(event, told, stream.direction(turn))
        if len(piece.residual):
            self._speakers.now(self.seconds, stream)

    def _watch(self) -> None:
        while not self._capture.warnings.empty():
            self._warn(self._capture.warnings.get())
        if (behind := self._capture.behind) > self._tolerated:
            self._tolerated = 2 * behind
            self._warn(
                f"the separation is {clock(behind)} behind at {clock(self.seconds)}; no sound is "
                "lost, but fewer --channels or a lower rate would keep up"
            )
        elif behind < _BLOCK:
            self._tolerated = _BEHIND

    def _warn(self, line: str) -> None:
        self._speakers.warn(line)
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(line)
