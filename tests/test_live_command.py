"""``unbabble live``: what it prints and writes, and how it ends."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import wave
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from metrics import joined
from test_batch import EXAMPLE, wait_for
from test_cli import COMMAND, in_scratch, posix  # noqa: F401

import unbabble
from unbabble import cli
from unbabble.api.discovery import find_jobs
from unbabble.io import capture
from unbabble.io.wav import WavFormat, WavWriter

pytestmark = posix

TALK, RATE = soundfile.read(EXAMPLE, dtype="float32")
TAKE = Path("out/take")
WRITING = [*COMMAND, "live", "-o", "out", "--name", "take"]


def wav(sound, subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), sound, RATE, subtype, format="WAV")
    return file.getvalue()


def raw():
    return soundfile.read(TAKE / "recording.wav", dtype="float32")[0]


def length(name):
    with suppress(soundfile.LibsndfileError):
        return soundfile.info(TAKE / name).frames
    return 0


def parsed(text):
    return json.loads(text, parse_constant=pytest.fail)


def rttm_turns():
    rows = [line.split() for line in (TAKE / "segments.rttm").read_text().splitlines()]
    return [(r[7], float(r[3]), round(float(r[3]) + float(r[4]), 3)) for r in rows]


def check_folder(out, sound, **options):
    """The lines and the folder are what a stream gives for this sound."""
    stream = unbabble.Stream(RATE, sound.shape[1], **options)
    pieces = [stream.process(sound), stream.flush()]
    assert stream.segments
    assert np.array_equal(raw(), sound)
    sources, residual = joined(pieces)
    tracks = {f"source_{k + 1}.wav": row for k, row in enumerate(sources)}
    tracks["residual.wav"] = residual
    for name, track in tracks.items():
        assert np.array_equal(soundfile.read(TAKE / name, dtype="float32")[0], track), name
    assert set(os.listdir(TAKE)) == {*tracks, "recording.wav", "segments.rttm", "result.json"}
    record = parsed((TAKE / "result.json").read_text())
    assert (record["format_version"], record["n_samples"]) == (1, len(sound))
    segments = [tuple(segment.values()) for segment in record["segments"]]
    np.testing.assert_allclose(segments, stream.segments, atol=1e-3)
    assert rttm_turns() == [(f"source_{k + 1}", *times) for k, *times in segments]
    if stream.directions:
        stated = np.array(record["directions"], float)
        np.testing.assert_allclose(stated, stream.directions, atol=0.051)
    if out is not None:
        lines = [parsed(line) for line in out.splitlines()]
        for k in range(stream.n_sources):
            told = [(x["event"], x["start"], x["end"]) for x in lines if x["source"] == k]
            own = [times for source, *times in segments if source == k]
            assert told == [e for a, b in own for e in [("start", a, None), ("end", a, b)]]
        ended = {(x["source"], x["start"], x["end"]): x["direction"] for x in lines}
        assert [ended[s] for s in segments] == (record["directions"] or [None] * len(segments))
    return record


@pytest.fixture
def live(capsys, monkeypatch):
    def live(line, data=b""):
        Path(".stdin").write_bytes(data)
        with open(".stdin") as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            return cli.main(["live", *line.split()]), *capsys.readouterr()

    return live


@pytest.fixture
def start():
    """A function that starts the command, and sends it sound without ending the pipe."""
    started = []

    def start(sound, command=WRITING, stdout=subprocess.PIPE):
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, **pipes)
        started.append((process, watchdog := threading.Timer(120, process.kill)))
        watchdog.start()
        with suppress(BrokenPipeError):
            process.stdin.write(wav(sound))
            process.stdin.flush()
        return process

    yield start
    for process, watchdog in started:
        watchdog.cancel()
        process.kill()
        with suppress(BrokenPipeError):
            process.__exit__(None, None, None)


def test_every_option_reaches_the_stream(live):
    Path("mics.txt").write_text("-0.05 0\n0.05 0\n")
    Path("before.wav").write_bytes(wav(np.pad(TALK[5 * RATE :], ((0, 0), (1, 0)))))
    sound = np.pad(TALK[: 5 * RATE + 7], ((0, 0), (1, 0)))
    status, out, _ = live(
        "- -o out --name take --latency 2 --max-sources 2 --channels 1,2 --reference-channel 2"
        " --geometry mics.txt --seed 3 --threads 1 --start-from before.wav",
        wav(sound, "PCM_24"),
    )
    assert status == 0
    options = {"max_sources": 2, "channels": [1, 2], "reference_channel": 2, "seed": 3}
    before = unbabble.separate("before.wav", threads=1, **options)
    record = check_folder(out, sound, latency=2, geometry="mics.txt", start_from=before, **options)
    assert record["settings"]["method"]["latency"] == 2 and any(record["directions"])


def test_bad_samples_leave_a_recording_that_is_separated_and_never_erased(live, capsys):
    sound = TALK[: 4 * RATE].copy()
    sound[RATE:][:3] = [np.nan, np.inf], [1e35, -np.inf], [np.nan, np.nan]
    status, out, err = live("-o out --name take", wav(sound, "FLOAT"))
    assert status == 0 and "corrupt samples were made silent, first at 1.0 s" in err
    sound[RATE:][:3] = 0
    check_folder(out, sound)
    for folder in ("out", "out/take"):
        assert [job.paths for job in find_jobs([folder])] == [("out/take/recording.wav",)]
    assert cli.main(["separate", "out", "--threads", "1"]) == 0
    assert Path("separated/take/recording/result.json").exists()
    for line in ("out/take", "out/take --overwrite", f"{EXAMPLE} --overwrite"):
        assert cli.main(["separate", "-o", "out", "--name", "take", *line.split(" ")]) == 1
        assert "holds a live recording" in capsys.readouterr().err
    assert live("-o out --name take", wav(TALK))[0] == 2
    assert [live("-o out", wav(TALK[:9]))[0] for _ in range(2)] == [0, 0]
    assert len(os.listdir("out")) == 3 and np.array_equal(raw(), sound)


@pytest.mark.parametrize(
    ("line", "data", "cause"),
    [
        ("", b"", "ended before any sound"),
        ("", wav(TALK[:0]), "ended before any sound"),
        ("", wav(TALK[:99, 0]), "is mono"),
        ("", wav(TALK[:99], "ULAW"), "is ULAW in WAV"),
        ("", TALK[:999].tobytes(), "has no WAV header"),
        ("--rate 16000", wav(TALK[:99]), "need --rate, --n-channels and --format"),
        ("--rate 16000 --n-channels 2 --format s17", bytes(99), "--format"),
        ("--channels 0,2", wav(TALK[:99]), "--channels names channel 2"),
        ("--latency 9", wav(TALK[:99]), "--latency"),
        ("--duration nan", wav(TALK[:99]), "--duration"),
        ("--start-from absent.wav", wav(TALK[:99]), "absent.wav"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_are_one_line_and_write_nothing(live, line, data, cause):
    status, out, err = live(f"-o out {line}", data)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert not os.path.exists("out")


def test_a_terminal_shows_who_is_speaking_and_is_no_input(start):
    screen, terminal = os.openpty()
    refused = subprocess.run([*COMMAND, "live"], stdin=terminal, capture_output=True, text=True)
    assert refused.returncode == 2 and "is a terminal" in refused.stderr
    start(TALK[: 4 * RATE], [*COMMAND, "live"], terminal).stdin.close()
    os.close(terminal)
    shown = b""
    with open(screen, "rb", 0) as file, suppress(OSError):
        while more := file.read(4096):
            shown += more
    assert b"speaking: source_1" in shown and b"source_1\r\n" in shown and b"{" not in shown


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_finishes_the_folder(start, name):
    process = start(sound := TALK[: 4 * RATE])
    first = process.stdout.readline()  # It is not held back until the end.
    process.send_signal(getattr(signal, name))
    assert process.wait(60) == 0
    check_folder((first + process.stdout.read()).decode(), sound)


def test_a_kill_loses_at_most_the_last_second(start):
    process = start(sound := np.pad(TALK[: 4 * RATE], ((0, 3 * RATE), (0, 0))))
    ended = next(x for x in map(parsed, process.stdout) if x["event"] == "end")
    wait_for(lambda: length("residual.wav") >= len(sound) - RATE)
    process.kill()
    process.wait()
    with wave.open(str(TAKE / "recording.wav")) as file:
        assert file.readframes(len(sound)) == wav(sound)[44:]
    assert length("source_1.wav") >= len(sound) - RATE
    assert (ended["speaker"], ended["start"], ended["end"]) in rttm_turns()
    assert [job.paths for job in find_jobs(["out"])] == [("out/take/recording.wav",)]


def test_a_closed_output_finishes_the_folder(start):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(TALK[: 4 * RATE], stdout=writer)
    os.close(writer)
    assert process.wait(60) == 1 and b"Error" not in process.stderr.read()
    check_folder(None, TALK[: len(raw())])


def test_a_full_disk_keeps_what_was_written(start):
    process = start(TALK[:RATE], ["sh", "-c", 'ulimit -f 200; exec "$@"', "sh", *WRITING])
    wait_for(lambda: length("recording.wav") == RATE)
    err = process.communicate(wav(TALK[RATE:])[44:], 60)[1].decode()
    assert process.returncode == 1 and "Traceback" not in err
    assert err.endswith("File too large; what was recorded is in out/take\n")
    assert RATE <= len(raw()) < len(TALK) and np.array_equal(raw(), TALK[: len(raw())])
    assert all(soundfile.info(path).samplerate == RATE for path in TAKE.glob("*.wav"))


def test_a_separation_that_is_stuck_says_so_and_loses_no_sound(live, monkeypatch):
    sound, now, process = np.tile(TALK, (3, 1)), [0], unbabble.Stream.process
    monkeypatch.setattr(capture, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def stuck(stream, block):
        wait_for(lambda: length("recording.wav") == len(sound))
        now[0] = 30
        signal.raise_signal(signal.SIGINT)
        return process(stream, block)

    monkeypatch.setattr(unbabble.Stream, "process", stuck)
    status, _, err = live("-o out --name take", wav(sound))
    assert status == 0 and "s behind at" in err and "stopped before" in err
    assert np.array_equal(raw(), sound)
    assert np.array_equal(soundfile.read(TAKE / "residual.wav")[0][RATE:], sound[RATE:, 0])
    assert len(parsed((TAKE / "result.json").read_text())["warnings"]) == 2


def test_a_backlog_is_kept_in_order_and_not_in_memory():
    def blocks(*_):
        return (np.full((RATE, 8), second, np.float32) for second in range(120))

    source, recorded = SimpleNamespace(name="", sample_rate=RATE, n_channels=8, blocks=blocks), []
    tracemalloc.start()
    try:
        with capture.Capture(source, lambda block: recorded.append(len(block)), None) as running:
            wait_for(lambda: running.waiting == 120)
            assert [running.take(1).mean() for _ in recorded] == list(range(120))
        assert tracemalloc.get_traced_memory()[1] < 120 * RATE * 8 * 4 / 3
    finally:
        tracemalloc.stop()


def test_a_file_that_is_not_recorded_is_read_only_so_far_ahead(monkeypatch):
    waits = []

    def sleep(_):
        waits.append(running.waiting)
        running.stopping = True

    def blocks(stopping, _):
        return (TALK for _ in range(50) if not stopping())

    monkeypatch.setattr(capture, "time", SimpleNamespace(monotonic=lambda: 0, sleep=sleep))
    source = SimpleNamespace(name="", sample_rate=RATE, n_channels=2, blocks=blocks)
    running = capture.Capture(source, None, None)
    with running:
        assert wait_for(lambda: waits) == [40]


@pytest.mark.skipif(sys.platform != "linux", reason="needs files with holes")
def test_a_growing_file_is_whole_on_both_sides_of_4_gib():
    with WavWriter(Path("day.wav"), WavFormat(RATE)) as writer:
        writer.write_silence(2**30 - RATE - 99)
        for kind in ("WAV", "RF64"):
            writer.write(TALK[:RATE, 0])
            writer.flush()
            assert soundfile.info("day.wav").format == kind
            assert np.array_equal(soundfile.read("day.wav", start=-RATE)[0], TALK[:RATE, 0])
    os.remove("day.wav")
