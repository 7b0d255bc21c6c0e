"""How many threads a call uses, and running NumPy work on them."""

import math
import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")

_WAKE_SECONDS = 0.2


def available_threads() -> int:
    """The number of cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The lowest limit, in cores, of this process's control groups and those above them."""
    quotas = [math.inf]
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller. In a container, the tree may start at our group.
        tree = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            numbers = " ".join(_text(tree / folder / name) for name in names).split()
            if len(numbers) == 2 and numbers[0].isdecimal():  # No limit is "max" or -1.
                quotas.append(int(numbers[0]) / int(numbers[1]))
    return min(quotas)


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def as_finished(futures: Collection[Future[Item]]) -> Iterator[Future[Item]]:
    """Like `as_completed`, but on Windows Ctrl-C ends only a wait that has a time limit."""
    done: SimpleQueue[Future[Item]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    for _ in futures:
        finished = None
        while finished is None:
            with suppress(Empty):
                finished = done.get(timeout=_WAKE_SECONDS)
        yield finished


def for_each(task: Callable[[Item], None], items: Sequence[Item], threads: int) -> None:
    """Run ``task`` on every item, on threads that end with the call so that forking is safe."""
    queue = iter(items)

    def work() -> None:
        try:
            for item in queue:
                task(item)
        finally:
            for _ in queue:  # after an error or Ctrl-C, leave the others nothing to take
                pass

    helpers = min(threads, len(items)) - 1
    if helpers < 1:
        return work()
    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(work) for _ in range(helpers)]
        work()
        for future in as_finished(futures):
            future.result()


def side_by_side(
    tasks: Iterable[Callable[[int], Item]], take: Callable[[Item], None], threads: int, most: int
) -> None:
    """Run up to ``most`` tasks at once, each given its share of the threads.

    That leaves no core idle during a task's serial parts. The calling thread draws the tasks, just
    ahead of need, and takes their results in order.
    """
    queue = iter(tasks)
    first = deque(islice(queue, min(threads, most)))
    workers = len(first)
    queue = chain((first.popleft() for _ in range(workers)), queue)
    if workers < 2:
        for task in queue:
            take(task(threads))
        return
    pool, pending = ThreadPoolExecutor(workers), deque[Future[Item]]()

    def take_next() -> None:
        take(next(as_finished([pending.popleft()])).result())

    try:
        for index, task in enumerate(queue):
            pending.append(pool.submit(task, (threads + index % workers) // workers))
            if len(pending) > workers:
                take_next()
        while pending:
            take_next()
    finally:
        pool.shutdown(cancel_futures=True)
