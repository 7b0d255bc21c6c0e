"""What ``unbabble live`` reads: pipes, and devices through real PortAudio."""

import io
import os
import shutil
import struct
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from test_cli import COMMAND, in_scratch, posix  # noqa: F401
from test_live_command import RATE, TALK, WRITING, check_folder, live, raw, wav  # noqa: F401

from unbabble.io.device import Device
from unbabble.io.pipe import Pipe

pytestmark = posix

SOUND = np.random.default_rng(0).integers(-128, 128, (1001, 3)).astype(np.float32) / 128


@pytest.fixture
def piped(monkeypatch):
    """A function that gives the `Pipe` for these bytes, and the end at which more may be sent."""
    ends = os.pipe()
    with open(ends[0]) as stdin, open(ends[1], "wb", 0) as sender:
        monkeypatch.setattr(sys, "stdin", stdin)

        def piped(data, *layout):
            sender.write(data)
            return Pipe(*layout or [None] * 3), sender

        yield piped


def drained(pipe, sender):
    sender.close()
    return np.concatenate(list(pipe.blocks(lambda: False, pytest.fail)))


@pytest.fixture
def alsa(tmp_path):
    """A function that makes a device play these bytes, and gives an environment with no other."""

    def alsa(data):
        (tmp_path / "device.raw").write_bytes(data)
        # PortAudio 19.6 aborts unless one of the configuration's devices cannot be opened.
        (tmp_path / "alsa.conf").write_text(
            'pcm.unusable { type asym } pcm.table_array { type file file "/dev/null" format raw '
            f'infile "{tmp_path}/device.raw" slave.pcm {{ type null }} }}'
        )
        return os.environ | {
            "ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"),
            "JACK_DEFAULT_SERVER": f"unbabble-test-{os.getpid()}",
            "PULSE_SERVER": f"unix:{tmp_path}/none",
        }

    if sys.platform != "linux":
        pytest.skip("the virtual device needs ALSA")
    return alsa


def need(what, present):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.mark.parametrize("coding", ["u8", "s16le", "s24le", "s32le", "f32le", "f64le"])
@pytest.mark.parametrize("header", [True, False])
def test_what_ffmpeg_pipes(piped, coding, header):
    need("ffmpeg", shutil.which("ffmpeg"))
    line = f"ffmpeg -v error -i - -c:a pcm_{coding} -f {'wav' if header else coding} -"
    sent = subprocess.run(line.split(), input=wav(SOUND), capture_output=True, check=True).stdout
    pipe, sender = piped(sent) if header else piped(sent, RATE, 3, coding)
    assert pipe.sample_rate == RATE
    assert np.array_equal(drained(pipe, sender), SOUND)


@pytest.mark.parametrize(("form", "scale"), [("S16_LE", 15), ("S24_LE", 23), ("S32_LE", 31)])
def test_what_arecord_pipes(piped, alsa, form, scale):
    need("arecord", shutil.which("arecord"))
    samples = (SOUND * 2**scale).astype("<i2" if scale == 15 else "<i4")
    line = f"arecord -q -D table_array -f {form} -c 3 -r {RATE} | head -c {44 + samples.nbytes}"
    sent = subprocess.check_output(line, shell=True, env=alsa(samples.tobytes()))
    assert np.array_equal(drained(*piped(sent)), SOUND)


@pytest.mark.parametrize("size", [0, 600, 2**31 - 1, 2**32 - 1])
def test_the_stated_size_is_no_limit(piped, size):
    data = bytearray(wav(SOUND))
    data[4:8], data[40:44] = struct.pack("<I", min(size + 36, 2**32 - 1)), struct.pack("<I", size)
    assert np.array_equal(drained(*piped(data)), SOUND)


def test_tags_after_a_finished_file_are_not_sound(piped):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 3, "PCM_24", format="WAV") as writer:
        writer.write(SOUND)
        writer.title = "written after the samples"
    assert file.getvalue().index(b"LIST") > SOUND.size
    assert np.array_equal(drained(*piped(file.getvalue())), SOUND)


def test_each_sample_is_given_as_soon_as_it_is_whole(piped):
    data = wav(SOUND)
    pipe, sender = piped(data[: 44 + 9])
    blocks = pipe.blocks(lambda: False, pytest.fail)
    assert np.array_equal(next(blocks), SOUND[:1])
    sender.write(data[44 + 9 : 44 + 19])
    assert np.array_equal(next(blocks), SOUND[1:3])


def test_a_device_through_portaudio(alsa):
    environment = alsa(TALK.tobytes())

    def run(*line):
        return subprocess.run(line, env=environment, capture_output=True, text=True, timeout=120)

    listed = run(*COMMAND, "live", "--list-devices")
    need("sounddevice and PortAudio", "a sound device needs" not in listed.stderr)
    assert listed.stdout.split()[:2] == ["0", "table_array"]
    done = run(*WRITING, "--device", "table", "--duration", "4")
    assert done.returncode == 0, done.stderr
    check_folder(done.stdout, TALK[: 4 * RATE])
    for line, cause in [
        ("--device absent", "--list-devices"),
        ("--device 7", "--list-devices"),
        ("--device 0 --n-channels 1", "table_array: is mono"),
        ("--device 0 --n-channels 500", "cannot record 500 channels"),
    ]:
        done = run(*COMMAND, "live", *line.split())
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr


@pytest.fixture
def mock_device(monkeypatch):
    """A function that makes a 48 kHz device deliver (block, time, overflow), and then fail."""

    def mock_device(arrivals):
        def check(samplerate, **_):
            if samplerate != 48000:
                raise LookupError("Invalid sample rate")

        def open_stream(callback, **_):
            for block, time, lost in arrivals:
                stamp = SimpleNamespace(inputBufferAdcTime=time)
                callback(block, len(block), stamp, SimpleNamespace(input_overflow=lost))
            return SimpleNamespace(start=list, close=list, active=False)

        found = {
            "name": "a\x1b[2J",
            "index": 0,
            "max_input_channels": 3,
            "default_samplerate": 48e3,
        }
        library = SimpleNamespace(
            query_devices=lambda *_: found,
            check_input_settings=check,
            InputStream=open_stream,
            PortAudioError=LookupError,
        )
        monkeypatch.setitem(sys.modules, "sounddevice", library)

    return mock_device


def test_overflows_keep_the_time_line_and_unplugging_keeps_the_folder(mock_device, live):  # noqa: F811
    block = SOUND[:480]
    mock_device([(block, 5, False), (block, 5.012, False), (block, 5.522, True), (block, 0, True)])
    assert (Device("", None, None, 2).sample_rate, Device("", None, None, 2).n_channels) == (
        48e3,
        3,
    )
    status, _, err = live("--device -o out --name take")
    assert np.array_equal(raw(), np.vstack([block, block, np.zeros((24000, 3)), block, block]))
    assert "lost 0.500 s" in err and "later times are early" in err and "\x1b" not in err
    assert status == 1 and "has stopped" in err and os.path.exists("out/take/result.json")


@pytest.mark.parametrize(
    ("code", "remedy"),
    [("raise ImportError", "pip install"), ("raise OSError('not found')", "libportaudio2")],
)
def test_a_missing_library(live, monkeypatch, tmp_path, code, remedy):  # noqa: F811
    (tmp_path / "sounddevice.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    status, _, err = live("--device")
    assert (status, err.count("\n")) == (2, 1) and remedy in err
