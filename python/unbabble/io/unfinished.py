"""Where the samples of a WAV or AIFF file really end.

A recorder that loses power leaves a header that states too few, and so does one that passes 4 GiB.
What follows the stated end is audio, unless it has the shape of metadata.
"""

import os
import re
from typing import BinaryIO, Literal

_BLOCK = 1 << 16
_TRAILER = 1 << 20  # Bytes at the end in which metadata is sought when the header is no help.
_STRAY_BYTES = 256  # Fewer after the stated end are not worth taking for audio.
_CHUNK_NAME = re.compile(rb"[A-Za-z_(][ -~]{3}")
USUAL_METADATA = re.compile(rb"LIST|[Ii][Dd]3|iXML|axml|bext|cue |_PMX|APETAGEX|TAG")
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX")
_OLD_TAG_BYTES = 128


class Tail:
    """The end of an open file, whose header is ``RIFF`` or the like and then its stated size."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        head = self._read(0, 8)
        self._order: Literal["little", "big"] = (
            "big" if head[:4] in (b"FORM", b"RIFX") else "little"
        )
        size = int.from_bytes(head[4:], self._order)
        self.stated_size = 0 if size >= 2**32 - 2**16 or size == 2**31 - 1 else 8 + size
        """The file's size according to its header, or 0 if that field is saturated."""

    def end_of_samples(self, stated_end: int) -> int:
        """The offset in bytes after the last sample."""
        # A header with the right size was finished, however sloppy the metadata's own sizes are.
        finished = self.stated_size == self._size
        if (
            self._size - stated_end < _STRAY_BYTES
            or (finished and USUAL_METADATA.search(self._read(stated_end, 5)))
            or self._is_metadata(stated_end)
        ):
            return stated_end
        first = max(self._size - _TRAILER, stated_end)
        found = (first + m.start() for m in USUAL_METADATA.finditer(self._read(first, _TRAILER)))
        return next(filter(self._is_metadata, found), self._size)

    def is_joined(self) -> bool:
        """Whether another file of the same kind follows this one."""
        return self.stated_size > 0 and self._read(0, 4) in self._read(self.stated_size, 5)

    def _is_metadata(self, offset: int) -> bool:
        """Whether chunks, tags and padding fill the file from here on."""
        while (offset := self._after_padding(offset)) < self._size:
            head = self._read(offset, 8)
            if _TAG.match(head) or (head[:3], self._size - offset) == (b"TAG", _OLD_TAG_BYTES):
                return True
            if not _CHUNK_NAME.match(head):
                return False
            offset += 8 + int.from_bytes(head[4:], self._order)
            if offset in (self.stated_size, self.stated_size - 1):  # The header accounts for it.
                return True
        return offset == self._size

    def _after_padding(self, offset: int) -> int:
        while block := self._read(offset, _BLOCK):
            rest = block.lstrip(b"\0")
            offset += len(block) - len(rest)
            if rest:
                break
        return offset

    def _read(self, offset: int, count: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(count)
