"""What the scripts that fit rules and refiners share: their data, cache and record."""

import argparse
import hashlib
import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from conversations import Library

Made = TypeVar("Made")


def parser(description: str, out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("speech", type=Path, help="folder of files named SPEAKER-anything")
    add("--sounds", type=Path, help="folder of files named KIND-anything")
    add("--rooms", type=Path, required=True, help="folder of measured impulse responses")
    add("--out", type=Path, required=True, help=out)
    add("--credit", action="append", default=[], help="a source of the data")
    add("--cache", type=Path, help="keeps what is simulated; empty it if data or product change")
    return parser


def library(args: argparse.Namespace) -> Library:
    return Library(args.speech, args.sounds, args.rooms)


def simulated(
    args: argparse.Namespace, make: Callable[[Library, int], Made], name: str, seeds: Iterable[int]
) -> Iterable[Made]:
    """In order, from the cache where it has them under this name."""
    with ProcessPoolExecutor() as pool:
        yield from pool.map(partial(_cached, partial(make, library(args)), args.cache, name), seeds)


def _cached(make: Callable[[int], Made], cache: Path | None, name: str, seed: int) -> Made:
    if cache is None:
        return make(seed)
    if not (path := cache / f"{name}-{seed}.pickle").exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make(seed)))
    return pickle.loads(path.read_bytes())


def about(script: str, args: argparse.Namespace) -> dict[str, Any]:
    """With enough of the data to tell whether other folders hold the same files."""

    def of(groups: list[list[Path]]) -> dict[str, Any]:
        files = sorted(chain(*groups), key=lambda path: path.name)
        listing = "".join(f"{path.name} {path.stat().st_size}\n" for path in files)
        digest = hashlib.sha256(listing.encode()).hexdigest()[:16]
        return {"groups": len(groups), "files": len(files), "names_and_sizes_sha256": digest}

    found = library(args)
    data = {"speech": of(found.speakers), "sounds": of(found.sounds), "rooms": of(found.rooms)}
    return {"script": f"bench/{Path(script).name}", "credit": args.credit, "data": data}
