"""The command's options. Nothing here imports NumPy, so ``--help`` is instant."""

import argparse
import dataclasses
import re
from collections.abc import Callable
from typing import Any, NoReturn

import unbabble
from unbabble import methods
from unbabble.methods.options import FILTERS
from unbabble.pipeline.settings import Settings

_Add = Callable[..., object]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"unbabble: error: {message}; see '{self.prog} --help'\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="unbabble",
        description="Count and separate the talkers in a recording from two or more microphones.",
        epilog="example: unbabble separate meeting.wav -o out --report",
    )
    parser.add_argument("--version", action="version", version=f"unbabble {unbabble.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    separate = commands.add_parser(
        "separate",
        help="write one track for each person, and who spoke when",
        description="Write OUT/<stem>/ for each recording: one track for each person, wherever "
        "they move, the residual, segments.rttm and result.json. A finished folder is skipped.",
        usage="%(prog)s INPUT [INPUT ...] [-o OUT] [options]",
    )
    _add_input(separate)
    add = _add_model(separate).add_argument
    add(
        "-n",
        "--n-sources",
        "--sources",
        type=int,
        metavar="N",
        help="the number of talkers (default: count them)",
    )
    add("--guide", metavar="RTTM", help="who spoke when: names the tracks, and is evidence")
    _add_geometry(add)
    add("--filter", choices=FILTERS, help="mvdr is linear (default: the method's own)")
    add("--dereverberate", action="store_true", help="remove late echoes; best for recognisers")

    add = separate.add_argument_group("output").add_argument
    add("-o", "--out", "--output", default="separated", help="where to write (default: separated)")
    add("--name", help="the folder and RTTM name of a single recording (default: its stem)")
    add("--report", action="store_true", help="also write a page to see and hear the result")
    add("--labels", action="store_true", help="also write Audacity labels")
    add("--clips", action="store_true", help="also write each utterance, with a manifest")
    add("--images", action="store_true", help="also write each talker at every microphone")
    add("--loudness", type=float, metavar="LUFS", help="bring every track to this, as in -23")
    add("--bits", type=int, choices=(16, 24), help="write integer samples (default: 32-bit float)")
    add("--overwrite", action="store_true", help="replace an earlier result, unless you edited it")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")

    many = separate.add_argument_group("many recordings")
    many.add_argument("--shard", type=_shard, metavar="I/N", help="do part I of N, from 0 or 1")
    add = many.add_mutually_exclusive_group().add_argument
    add("-j", "--jobs", type=_positive, metavar="N", help="recordings at once, sharing the cores")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    count = commands.add_parser(
        "count",
        help="print the number of talkers",
        description="Print the number of talkers; for several recordings, with each one's path.",
        usage="%(prog)s INPUT [INPUT ...] [options]",
    )
    _add_input(count)
    _add_model(count)

    live = commands.add_parser(
        "live",
        help="separate a sound device or standard input as the sound arrives",
        description="Show who is speaking, or print a JSON line as each turn starts and ends if "
        "the output is not a terminal. Ctrl-C finishes.",
        usage="%(prog)s [--device [NAME]] [-o OUT] [options]",
        epilog="example: arecord -f S16_LE -r 16000 -c 4 | unbabble live -o out",
    )
    _add_live(live)
    for name, command in commands.choices.items():
        command.prog = f"unbabble {name}"
    return parser


def settings_in(args: argparse.Namespace) -> dict[str, Any]:
    """The `Settings` that were given, checked."""
    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(Settings)}
    options = {name: value for name, value in given.items() if value is not None}
    Settings(**options)
    return options


def _add_input(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a sound or video file, or a folder to search")
    add("--stack", action="store_true", help="the files are the microphones of one recording")
    _add_channels(add, "0, or a talker's own if clearly better")


def _add_channels(add: _Add, reference: str) -> None:
    add("--channels", type=_channels, metavar="LIST", help="use only these, from 0: as in 0,2,4-7")
    add(
        "--reference-channel",
        type=int,
        metavar="N",
        help=f"hear everyone at this microphone (default: {reference})",
    )


def _add_model(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("model")
    add = group.add_argument
    add(
        "--method",
        choices=methods.NAMES,
        metavar="NAME",
        help=f"%(choices)s (default: {Settings.method})",
    )
    add("--by-place", action="store_true", help="a track for each place, as for loudspeakers")
    _add_search(add, "for each recording (default: every core)")
    return group


def _add_search(add: _Add, threads: str) -> None:
    add(
        "--max-sources",
        type=int,
        metavar="N",
        help=f"the most people to look for (default: {Settings.max_sources})",
    )
    add("--seed", type=int, metavar="N", help=f"for random starts (default: {Settings.seed})")
    add("--threads", type=int, metavar="N", help=threads)


def _add_live(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    add = group.add_mutually_exclusive_group().add_argument
    add("input", nargs="?", choices=["-"], metavar="-", help="standard input (the default)")
    add(
        "--device", nargs="?", const="", metavar="NAME", help="a number or name; alone, the default"
    )
    add("--list-devices", action="store_true", help="list the devices that can record")
    add = group.add_argument
    add("--rate", type=_positive, metavar="HZ", help="of a device, or of samples without a header")
    add("--n-channels", type=_positive, metavar="N", help="likewise")
    add("--format", metavar="NAME", help="of samples without a header, as in s16le or S16_LE")
    add("--duration", type=float, metavar="SECONDS", help="finish after this much sound")
    _add_channels(add, "the first in use")

    add = parser.add_argument_group("model").add_argument
    add("--latency", type=float, default=0.25, metavar="SECONDS", help="0.05 to 2 (default: 0.25)")
    add("--start-from", metavar="RECORDING", help="know the talkers of this earlier recording")
    _add_geometry(add)
    _add_search(add, "for the separation (default: 1)")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--out", "--output", help="write the tracks and the raw recording in OUT/<name>/")
    add("--name", help="the folder and RTTM name (default: live-DATE-TIME)")


def _add_geometry(add: _Add) -> None:
    add("--geometry", metavar="FILE", help="the microphones' positions, for directions")


def _channels(text: str) -> list[int]:
    channels: list[int] = []
    for part in re.split(r"[,\s]+", text.strip(" ,[]")):
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise argparse.ArgumentTypeError(f"expected numbers such as 0,2,4-7, not {text!r}")
        channels += range(int(match[1]), int(match[2] or match[1]) + 1)
    return channels


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(0*[1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I at most N, as in 2/8, not {text!r}")
    return int(match[1]), int(match[2])


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)
