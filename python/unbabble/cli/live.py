"""``unbabble live``: from its options to a source, a stream and a folder."""

import argparse
import itertools
import math
import signal
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from unbabble.api.discovery import find_jobs
from unbabble.api.stream import Stream
from unbabble.base.checks import optional, real
from unbabble.base.errors import InputError, option
from unbabble.base.text import clock, plural, printable
from unbabble.cli.listening import Listening
from unbabble.cli.speakers import Speakers
from unbabble.io.capture import Capture, Source
from unbabble.io.device import Device, list_devices
from unbabble.io.pipe import Pipe
from unbabble.io.recording import checked_rate, open_recording
from unbabble.io.wav import WavFormat
from unbabble.output.growing import GrowingFolder, check_unused
from unbabble.output.paths import check_place, folder_for
from unbabble.pipeline.settings import Settings

_REPEAT = 1.0  # Seconds in which a signal is the same request, as when a whole group gets it too.


def live(args: argparse.Namespace, options: dict[str, Any]) -> int:
    if args.list_devices:
        print(*map(printable, list_devices() or ["no device can record"]), sep="\n")
        return 0
    optional(real(0.001, 1e9))(option("duration"), args.duration)
    path, speakers = _place(args), Speakers()
    earlier = list(find_jobs([args.start_from], stack=True)[0].paths) if args.start_from else []
    source = _source(args, options, earlier)
    make = partial(Stream, source.sample_rate, source.n_channels, latency=args.latency, **options)
    stream = make()  # Bad options are refused before any long work.
    if earlier:
        from unbabble.api.in_memory import separate

        speakers.say(f"separating {args.start_from} first")
        alike = options.copy()
        alike.update(channels=stream.channels, reference_channel=stream.reference_channel)
        stream = make(start_from=separate(earlier, **alike))

    with ExitStack() as resources:
        form = WavFormat(source.sample_rate, source.bits)
        folder = GrowingFolder(path, form, source.n_channels) if path else None
        capture = Capture(source, folder.record if folder else None, args.duration)
        listening = Listening(capture, stream, folder, speakers)
        _stop_on_signals(capture, resources)
        resources.callback(speakers.clear)
        speakers.say(
            f"listening to {source.name}: {source.n_channels} channels at {source.sample_rate} Hz; "
            "Ctrl-C finishes"
        )
        try:
            with folder or ExitStack(), capture:
                listening.run()
            if folder:
                own = {"latency": stream.latency, "start_from": [Path(p).name for p in earlier]}
                turns, reference = (stream.segments, stream.directions), stream.reference_channel
                folder.finish(Settings(**options), own, reference, turns, listening.warnings)
            if capture.error:
                raise capture.error
        except OSError as error:
            kept = f"; what was recorded is in {path}" * bool(path)
            raise OSError(f"{error.strerror or error}{kept}") from error
        where = f"; everything is in {path}" * bool(path)
        speakers.say(f"{plural(stream.n_sources, 'talker')} in {clock(listening.seconds)}{where}")
    if speakers.error:
        raise speakers.error
    return 0


def _place(args: argparse.Namespace) -> Path | None:
    """The new folder, if one is wanted."""
    if args.out is None:
        if args.name is not None:
            raise InputError("--name is for the folder; say where that goes with -o")
        return None
    if args.name is None:
        now = time.strftime("live-%Y%m%d-%H%M%S")
        names = itertools.chain([now], (f"{now}_{n}" for n in itertools.count(2)))
        path = next(p for name in names if not (p := folder_for(args.out, name)).exists())
    else:
        check_unused(path := folder_for(args.out, args.name))
    check_place(path, [])
    return path


def _source(args: argparse.Namespace, options: dict[str, Any], earlier: list[str]) -> Source:
    rate, n_channels = args.rate and checked_rate(option("rate"), args.rate), args.n_channels
    source: Source
    if args.device is None:
        source = Pipe(rate, n_channels, args.format)
    elif args.format:
        raise InputError("--format is for standard input; leave it out with --device")
    else:
        if earlier:
            with open_recording(earlier) as recording:
                rate, n_channels = rate or recording.sample_rate, n_channels or recording.n_channels
        named = max(*args.channels or [0], args.reference_channel or 0, 1) + 1
        placed = len(Settings(**options).geometry or ())
        source = Device(args.device, rate, n_channels, max(named, placed))
    if source.n_channels == 1:
        raise InputError(f"{source.name}: is mono; talkers are told apart by two or more channels")
    checked_rate(f"the rate of {source.name}", source.sample_rate)
    return source


def _stop_on_signals(capture: Capture, resources: ExitStack) -> None:
    """The first signal ends the capture. A later one gives up what is left to do."""
    first = math.inf

    def stop(*_: object) -> None:
        nonlocal first
        capture.stopping, first = True, min(first, time.monotonic())
        if time.monotonic() > first + _REPEAT:
            raise KeyboardInterrupt

    for number in signal.Signals:
        hung_up = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN
        if hung_up or number in (signal.SIGINT, signal.SIGTERM):
            resources.callback(signal.signal, number, signal.signal(number, stop))
