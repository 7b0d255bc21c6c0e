"""The ``unbabble`` command."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from unbabble.base.errors import InputError, for_command
from unbabble.base.text import printable
from unbabble.cli.arguments import build_parser, settings_in

if TYPE_CHECKING:
    from concurrent.futures import Executor

_PASSED_ON = ("shard", "stack", "name", "guide", "labels", "clips", "report", "overwrite")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    # The core has its own threads; BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A batch system stops a job with SIGTERM: tidy up as after Ctrl-C.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run = {"separate": _separate, "count": _count, "live": _live}[args.command]
        return run(args, settings_in(args))
    except InputError as error:
        _complain(f"error: {error.message.for_command}")
        return 2
    except KeyboardInterrupt:
        kept = "; finished recordings are kept, so run again to do the rest"
        _complain("interrupted" + kept * (args.command != "live"))
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        _complain(f"error: {error}")
        return 1
    finally:
        signal.signal(signal.SIGTERM, handler)


def _complain(message: str) -> None:
    print(printable(f"unbabble: {message}"), file=sys.stderr)


def _separate(args: argparse.Namespace, options: dict[str, Any]) -> int:
    from unbabble.api.batch import Failed, separate_files
    from unbabble.cli.cluster import connect
    from unbabble.cli.console import Console

    with Console(args.quiet) as console, ExitStack() as resources:
        executor = None
        if args.scheduler is not None:
            executor = connect(args.scheduler, resources, console.warn)
        elif args.jobs:
            executor, options["threads"] = _pool(args, resources)
        outcomes = separate_files(
            args.inputs,
            args.out,
            executor=executor,
            progress=console.progress,
            on_done=console.show,
            **{name: getattr(args, name) for name in _PASSED_ON},
            **options,
        )
        if len(outcomes) != 1:
            console.total(outcomes, args.out)
    return int(any(isinstance(outcome, Failed) for outcome in outcomes))


def _pool(args: argparse.Namespace, resources: ExitStack) -> tuple["Executor | None", int]:
    """Processes for ``--jobs``, and the threads that each may use."""
    from pathlib import Path

    from unbabble.api.discovery import find_jobs, take_shard
    from unbabble.api.workers import WorkerPool
    from unbabble.base.threads import available_threads

    cores = available_threads()
    recordings = take_shard(find_jobs(args.inputs, Path(args.out), stack=args.stack), args.shard)
    jobs = max(min(args.jobs, cores, len(recordings)), 1)
    threads = min(args.threads or cores, cores // jobs)
    return (resources.enter_context(WorkerPool(jobs)) if jobs > 1 else None), threads


def _live(args: argparse.Namespace, options: dict[str, Any]) -> int:
    from unbabble.cli.live import live

    return live(args, options)


def _count(args: argparse.Namespace, options: dict[str, Any]) -> int:
    from unbabble.api.batch import failure
    from unbabble.api.discovery import find_jobs
    from unbabble.api.in_memory import count_sources

    jobs = find_jobs(args.inputs, stack=args.stack)
    alone = args.stack or [job.paths for job in jobs] == [(args.inputs[0],)]
    status = 0
    for job in jobs:
        try:
            count = count_sources(list(job.paths), **options)
        except Exception as error:
            _complain(f"error: {for_command(failure(job, error).error)}")
            status = 1
        else:
            print(count if alone else f"{count}\t{printable(job.paths[0])}", flush=True)
    return status
