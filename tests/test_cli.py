"""The command, as a user meets it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from test_batch import EXAMPLE, finished, record, wait_for

import unbabble
from unbabble import cli
from unbabble.cli.arguments import build_parser

COMMAND = [sys.executable, "-m", "unbabble"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or terminals")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.fixture
def run(capsys):
    def run(line):
        try:
            status = cli.main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    shutil.copy(EXAMPLE, "talk.flac")
    return run


def test_separate_then_skip(run):
    status, out, err = run("separate talk.flac -o out")
    assert (status, err) == (0, "")
    assert out.startswith("talk: 3 talkers")
    assert re.search(r"source_3 +\d\.\d s of speech +out.talk.source_3\.wav +\(channel 0\)", out)
    expected = ["residual.wav", "result.json", "segments.rttm"]
    assert sorted(os.listdir("out/talk")) == expected + [f"source_{i}.wav" for i in (1, 2, 3)]
    assert "skipped" in run("separate talk.flac -o out")[1]
    assert run("separate talk.flac -o out -n 2")[0] == 1
    assert run("separate talk.flac -o out -n 2 --overwrite --quiet") == (0, "", "")
    assert not Path("out/talk/source_3.wav").exists()


def test_every_option_reaches_the_result(run):
    status, _, _ = run(
        "separate talk.flac --name take -n 2 --method cacgmm --max-sources 4 --channels 0-1"
        " --reference-channel 1 --filter mvdr --seed 5 --threads 1 --by-place"
        " --images --labels --clips --report --loudness -30 --bits 24"
    )
    assert status == 0
    made = json.loads(Path("separated/take/result.json").read_text())
    assert made["settings"].pop("method")["name"] == "cacgmm"
    assert made["settings"] == {
        "n_sources": 2,
        "max_sources": 4,
        "reference_channel": 1,
        "channels": [0, 1],
        "filter": "mvdr",
        "seed": 5,
        "by_place": True,
        "dereverberate": False,
        "geometry": None,
        "guide": None,
        "loudness": -30,
        "bits": 24,
    }
    extras = {"images/source_1.wav", "labels.txt", "clips/manifest.jsonl", "report.html"}
    assert extras < made["files"].keys()


def test_count_and_stack(run):
    audio, rate = soundfile.read("talk.flac")
    for channel in (0, 1):
        soundfile.write(f"mic{channel}.wav", audio[:, channel], rate)
    assert run("count talk.flac") == run("count --stack mic0.wav mic1.wav") == (0, "3\n", "")
    status, out, err = run("count mic0.wav talk.flac")
    assert (status, out) == (1, "3\ttalk.flac\n")
    assert "mic0.wav" in err and "--stack" in err
    assert run("separate --stack mic0.wav mic1.wav -o out")[0] == 0
    total = sum(soundfile.read(track)[0] for track in Path("out/mic0").glob("*.wav"))
    np.testing.assert_allclose(total, audio[:, 0], atol=1e-5)


def test_guide_names_the_tracks(run):
    run("separate talk.flac -o blind")
    text = Path("blind/talk/segments.rttm").read_text().replace("source_1", "the\x1b[2Jhost")
    Path("guide.rttm").write_text(text)
    status, out, _ = run("separate talk.flac -o out --guide guide.rttm")
    assert status == 0 and "the\\x1b[2Jhost" in out
    assert Path("out/talk/the__2Jhost.wav").exists()


def test_a_bad_file_is_named_and_the_rest_are_done(run):
    record("in/b.wav", "in/c.wav")
    Path("in/a.wav").write_text("not sound")
    status, out, err = run("separate in -o out --jobs 2")
    assert status == 1 and "a.wav: cannot be read" in err
    assert out.endswith("3 recordings: 2 separated, 0 skipped, 1 failed; results are in out\n")
    assert finished() == ["b", "c"]


def test_errors_from_other_processes_name_flags(run):
    record("in/b.wav", "in/c.wav")
    run("separate in -o out")
    assert (
        run("separate in -o out --jobs 2 --clips")[2].count("--clips; replace it with --overwrite")
        == 2
    )


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "COMMAND"),
        ("separate", 2, "INPUT"),
        ("separate talk.flac --noisy", 2, "--noisy"),
        ("separate talk.flac -n two", 2, "--n-sources"),
        ("separate talk.flac -n 99", 2, "--n-sources must be"),
        ("separate talk.flac --loudness 19", 2, "--loudness must be a number from -60 to -5"),
        ("separate talk.flac --bits 12", 2, "--bits"),
        ("separate talk.flac --seed -1", 2, "--seed must be"),
        ("separate talk.flac --reference-channel 5", 1, "--reference-channel names channel 5"),
        ("separate talk.flac --guide n_sources", 2, "error: n_sources: cannot read"),
        ("separate talk.flac --method best", 2, "fullrank"),
        ("separate talk.flac --channels 3-1", 2, "--channels"),
        ("separate talk.flac --shard 3/2", 2, "--shard"),
        ("separate talk.flac --jobs 0", 2, "--jobs"),
        ("separate talk.flac --jobs 2 --scheduler x", 2, "not allowed with"),
        ("separate talk.flac --guide talk.flac", 2, "UTF-8"),
        ("separate talk.flac talk.flac", 2, "would both write"),
        ("separate talk.flac --channels 0,7", 1, "talk.flac"),
        ("separate missing.wav", 1, "missing.wav: No such file"),
        ("separate talk.flac -o talk.flac", 1, "not a folder"),
        ("count missing.wav", 1, "missing.wav: No such file"),
        ("count talk.flac --max-sources 0", 2, "--max-sources must be"),
    ],
)
def test_errors_are_one_line_and_write_nothing(run, line, status, cause):
    actual, out, err = run(line)
    assert (actual, out) == (status, "")
    assert err.startswith("unbabble: error: ") and err.count("\n") == 1 and cause in err
    assert os.listdir() == ["talk.flac"]


def test_malformed_scheduler_address(run):
    pytest.importorskip("distributed")
    status, _, err = run("separate talk.flac --scheduler tpc://127.0.0.1")
    assert status == 2 and "cannot connect" in err and err.count("\n") == 1


def test_scheduler_without_dask(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in run("separate talk.flac --scheduler 127.0.0.1:1")[2]


@pytest.mark.parametrize(
    ("options", "processes", "threads"),
    [("-j 2", 2, 4), ("-j 99", 3, 2), ("-j 2 --threads 8", 2, 4), ("-j 3 --shard 1/3", 0, 8)],
)
def test_jobs_share_the_cores(monkeypatch, options, processes, threads):
    monkeypatch.setattr("unbabble.base.threads.available_threads", lambda: 8)
    args = build_parser().parse_args(f"separate a b c {options}".split())
    with ExitStack() as resources:
        pool, each = cli._pool(args, resources)
    assert (pool._max_workers if pool else 0, each) == (processes, threads)


@pytest.mark.parametrize("line", ["--version", "separate --help", "count --help", "live --help"])
def test_help_needs_no_numpy(line):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "numpy" not in done.stderr and "argparse" in done.stderr
    assert (unbabble.__version__ if line == "--version" else "--channels") in done.stdout


@posix
def test_a_full_disk_leaves_no_folder():
    record("in/long.wav", seconds=8)
    record("in/short.wav", seconds=1)
    limited = [
        "sh",
        "-c",
        'ulimit -f 200; exec "$@"',
        "sh",
        *COMMAND,
        "separate",
        "in",
        "-o",
        "out",
    ]
    done = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "long.wav: cannot write out/long: File too large" in done.stderr
    assert os.listdir("out") == ["short"]


@posix
def test_a_full_temporary_folder_is_named(tmp_path):
    record("talk.ogg", seconds=8)
    script = "import resource, sys; from unbabble import cli; from unbabble.io import recording\n"
    script += (
        "recording._IN_MEMORY = 1000; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))\n"
    )
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script + "sys.exit(cli.main())", "separate", "talk.ogg"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert f"temporary folder {scratch} (File too large)" in done.stderr and "TMPDIR" in done.stderr
    assert "separated" not in done.stderr


@posix
@pytest.mark.parametrize(
    ("jobs", "send", "number"),
    [("1", "killpg", "SIGINT"), ("2", "killpg", "SIGINT"), ("2", "kill", "SIGTERM")],
)
def test_stopping_leaves_only_whole_folders(jobs, send, number):
    record(*(f"in/{i}.wav" for i in range(8)), seconds=20)
    command = [*COMMAND, "separate", "in", "-o", "out", "-q", "-j", jobs]
    # A test run in the background inherits an ignored SIGINT; a handler here resets it there.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        signal.signal(signal.SIGINT, previous)
        wait_for(lambda: any(Path("out").glob(".*.partial")))
        getattr(os, send)(process.pid, getattr(signal, number))
        err = process.communicate()[1]
    assert process.returncode == 130
    assert "unbabble: interrupted" in err and "Traceback" not in err
    assert sorted(os.listdir("out")) == finished() and len(finished()) < 8


@posix
def test_a_terminal_shows_the_time_left():
    import termios

    record("a.wav", "b.wav", seconds=10)
    near, far = os.openpty()
    termios.tcsetwinsize(far, (24, 80))
    script = "from unbabble.cli import console, main; console._BAR_DELAY = 0; main()"
    shown = b""
    with subprocess.Popen([sys.executable, "-c", script, "separate", "a.wav", "b.wav"], stderr=far):
        os.close(far)
        with open(near, "rb", buffering=0) as terminal, suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    assert re.search(rb"\d+%\|.*\| 00:\d\d gone, \d\d:\d\d left", shown)
