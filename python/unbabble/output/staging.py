"""Make a folder appear whole or not at all.

A folder is built in a hidden work area beside its final place and then renamed. Only renames
change what a later run sees, so a kill at any moment leaves a state that `recover` can tidy.
"""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

_PREVIOUS = "previous"


class Staging:
    """A context manager around a new `folder`, which vanishes unless it is published."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self._area = _work_area(target)
        self._new = _unique(self._area)

    @cached_property
    def folder(self) -> Path:
        """Where to write. Nothing is created until this is first used."""
        self._new.mkdir(parents=True)
        return self._new

    def publish(self, done_meanwhile: Callable[[], object]) -> None:
        """Put the folder in the target's place, unless a last check is true or raises."""
        for path in self.folder.rglob("*"):
            if path.is_file():
                with path.open("r+b") as file:
                    os.fsync(file)
        if done_meanwhile():
            return
        if self._target.exists():
            self._target.rename(self._area / _PREVIOUS)
        self.folder.rename(self._target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._tidy()
        except (KeyboardInterrupt, SystemExit):
            self._tidy()
            raise

    def _tidy(self) -> None:
        _settle(self._target)
        _discard(self._new)
        with suppress(OSError):
            self._area.rmdir()


def recover(target: Path) -> None:
    """Remove what an interrupted run left, and bring back a folder that it was replacing.

    A run that is still writing to the same target loses its work and fails; it cannot publish.
    """
    area = _work_area(target)
    if area.is_dir():
        _settle(target)
        with suppress(OSError):
            for leftover in list(area.iterdir()):
                _discard(leftover)
            area.rmdir()


def _work_area(target: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f".unbabble-{digest}.partial")


def _unique(area: Path) -> Path:
    return area / os.urandom(8).hex()


def _settle(target: Path) -> None:
    previous = _work_area(target) / _PREVIOUS
    if previous.exists() and not target.exists():
        previous.rename(target)
    _discard(previous)


def _discard(folder: Path) -> None:
    """Delete under another name, so that nobody takes a half-deleted folder for a whole one."""
    with suppress(OSError):
        shutil.rmtree(folder.rename(_unique(folder.parent)))
