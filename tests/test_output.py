"""The folder that `separate_file` writes. A scripted pipeline makes the right content known."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc
import wave
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

import unbabble
from unbabble import InputError, separate_file
from unbabble.base.summary import Piece, Segment, Summary
from unbabble.io import wav
from unbabble.io.rttm import read_guide
from unbabble.output.names import folded, labels_for
from unbabble.pipeline import offline

EXAMPLE = Path(__file__).parents[1] / "examples/three_talkers.flac"
RATE = 8000
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or links")


def scripted(recording, settings, sink, *, guide=None, progress=None):
    """Track k is channel 0 times 10 (k + 1), and the last track speaks first."""
    count = 2 if settings.n_sources is None else settings.n_sources
    names = tuple(dict.fromkeys(turn[0] for turn in guide or ()))
    names = names or tuple(f"source_{i + 1}" for i in range(count))
    gains = np.arange(1, len(names) + 1, dtype=np.float32) * 10
    for start in range(0, recording.n_samples, 5000):
        audio = recording.read(start, min(start + 5000, recording.n_samples))
        images = gains[:, None, None] * audio.T if settings.images else None
        sink(Piece(start, gains[:, None] * audio[0], audio[1], images))
        progress(start / recording.n_samples)
    order = tuple(reversed(range(len(names))))
    segments = tuple(Segment(i, 0.1 * i + 0.0004, 0.1 * i + 0.5) for i in range(len(names)))
    microphones = tuple(source % 2 for source in range(len(names)))
    return Summary(
        RATE, recording.n_samples, 0, microphones, order, names, 0.9, segments, ("careful",)
    ), None


def noise(path, seconds=2, seed=0):
    audio = np.random.default_rng(seed).uniform(-1, 1, (seconds * RATE, 2)).astype(np.float32)
    soundfile.write(path, audio, RATE, "FLOAT")
    return audio


def load(path):
    return soundfile.read(path, dtype="float32")[0]


def snapshot(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def audio(tmp_path, monkeypatch):
    """The samples of talk.wav, in the working directory."""
    monkeypatch.setattr(offline, "run", scripted)
    monkeypatch.chdir(tmp_path)
    return noise("talk.wav")


def test_real_folder_equals_the_call_in_memory(tmp_path):
    fractions = []
    written = separate_file(EXAMPLE, tmp_path, images=True, report=True, progress=fractions.append)
    result = unbabble.separate(EXAMPLE, images=True)
    assert written.n_sources == result.n_sources == 3
    np.testing.assert_array_equal([load(track) for track in written.tracks], result.sources)
    np.testing.assert_array_equal(load(written.folder / "residual.wav"), result.residual)
    np.testing.assert_array_equal(load(written.folder / "images/source_2.wav"), result.images[1])
    np.testing.assert_allclose(sorted(written.segments), sorted(result.segments), atol=1e-3)
    speakers = {turn[0] for turn in read_guide(written.folder / "segments.rttm", "three_talkers")}
    assert speakers == {track.stem for track in written.tracks}
    assert fractions == sorted(fractions) and fractions[0] < 1 == fractions[-1]


def test_every_file_agrees(audio):
    written = separate_file("talk.wav", "out", images=True, labels=True, clips=True)
    folder = Path("out/talk")
    assert written.tracks == (folder / "source_1.wav", folder / "source_2.wav")
    np.testing.assert_array_equal(load(folder / "source_1.wav"), 20 * audio[:, 0])  # unclipped
    np.testing.assert_array_equal(load(folder / "images/source_2.wav"), 10 * audio)
    np.testing.assert_array_equal(load(folder / "residual.wav"), audio[:, 1])

    turns = [("source_1", 0, 0.5), ("source_2", 0.1, 0.6)]
    assert read_guide(folder / "segments.rttm", "talk") == turns
    labels = (folder / "labels.txt").read_text()
    assert labels == "0.000000\t0.500000\tsource_1\n0.100000\t0.600000\tsource_2\n"
    record = json.loads((folder / "result.json").read_text())
    assert (record["format_version"], record["n_sources"], record["confidence"]) == (1, 2, 0.9)
    assert record["segments"][1] == {"source": 1, "start": 0.1, "end": 0.6}
    assert record["warnings"] == ["careful"]
    assert [(source["microphone"], source["gain"]) for source in record["sources"]] == [
        (0, 1),
        (1, 1),
    ]
    assert written.microphones == separate_file("talk.wav", "out").microphones == (0, 1)
    assert record["settings"]["method"]["name"] == "fullrank"
    on_disk = {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}
    assert on_disk == {"result.json", *record["files"]}
    assert os.listdir("out") == ["talk"]

    clips = [json.loads(x) for x in (folder / "clips/manifest.jsonl").read_text().splitlines()]
    assert [(clip["speaker"], clip["start"], clip["end"]) for clip in clips] == turns
    assert (clips[1]["start_sample"], clips[1]["n_samples"]) == (800, 4000)
    clip = load(folder / "clips" / clips[1]["file"])
    np.testing.assert_array_equal(clip, 10 * audio[800:4800, 0])


def test_no_talkers(audio):
    written = separate_file("talk.wav", "out", n_sources=0, clips=True, images=True, report=True)
    assert written.tracks == ()
    assert [path.name for path in written.folder.rglob("*.wav")] == ["residual.wav"]
    assert (written.folder / "segments.rttm").read_text() == ""


def integers(path):
    """As Python's own reader sees the file."""
    with wave.open(str(path)) as file:
        width, data = file.getsampwidth(), file.readframes(file.getnframes())
        samples = [
            int.from_bytes(data[i : i + width], "little", signed=True)
            for i in range(0, len(data), width)
        ]
        return np.reshape(samples, (-1, file.getnchannels())).squeeze() / 2 ** (8 * width - 1)


@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_integer_files_are_turned_down_together_only_if_they_would_clip(audio, bits, scale):
    audio = audio[:-1] * np.float32(scale)  # An odd number of bytes needs padding.
    soundfile.write("talk.wav", audio, RATE, "FLOAT")
    written = separate_file("talk.wav", "out", bits=bits, images=True, clips=True)
    gain = json.loads((written.folder / "result.json").read_text())["residual_gain"]
    assert written.gains == (gain, gain) and gain == pytest.approx(min(0.05 / scale, 1), rel=1e-3)
    for name, expected in {
        "source_1.wav": 20 * audio[:, 0],
        "residual.wav": audio[:, 1],
        "images/source_1.wav": 20 * audio,
        "clips/00002_source_2.wav": 10 * audio[800:4800, 0],
    }.items():
        path = written.folder / name
        assert soundfile.info(path).subtype == f"PCM_{bits}" and path.stat().st_size % 2 == 0
        np.testing.assert_allclose(
            integers(path), gain * expected.astype(float), atol=0.501 * 2.0 ** (1 - bits), rtol=0
        )


def test_loudness_changes_only_the_tracks_and_their_clips(audio):
    written = separate_file("talk.wav", "out", loudness=-23, images=True, clips=True)
    first, second = map(load, written.tracks)
    np.testing.assert_allclose(first, second, rtol=1e-5)
    np.testing.assert_allclose(first, written.gains[0] * 20 * audio[:, 0], rtol=1e-5)
    assert -26 < 20 * np.log10(first.std()) < -24  # The weighting adds 2.5 dB to this noise.
    np.testing.assert_array_equal(load("out/talk/clips/00002_source_2.wav"), second[800:4800])
    np.testing.assert_array_equal(load("out/talk/residual.wav"), audio[:, 1])
    np.testing.assert_array_equal(load("out/talk/images/source_2.wav"), 10 * audio)


def test_the_report_plays_the_recording_and_not_the_sum_of_the_tracks(audio, monkeypatch):
    lanes = []

    def write_page(path, title, summary, read, threads, progress):
        lanes.extend(read(lane, 5, 900) for lane in range(4))

    monkeypatch.setattr("unbabble.report.page.write_page", write_page)
    separate_file("talk.wav", "out", report=True, loudness=-23)
    left, right = audio[5:900].T
    np.testing.assert_array_equal(lanes, [left, 20 * left, 10 * left, right])


def test_tracks_too_large_for_wav_are_whole(audio, monkeypatch):
    monkeypatch.setattr(wav, "RIFF_LIMIT", 100_000)
    folder = separate_file("talk.wav", "out", images=True).folder
    assert soundfile.info(folder / "source_2.wav").format == "WAV"
    assert soundfile.info(folder / "images/source_2.wav").format == "RF64"
    np.testing.assert_array_equal(load(folder / "images/source_2.wav"), 10 * audio)


def test_memory_does_not_grow(audio, monkeypatch):
    monkeypatch.setattr("unbabble.io.recording._IN_MEMORY", 1000)
    noise("long.wav", seconds=300)
    tracemalloc.start()
    separate_file("long.wav", "out", clips=True, loudness=-23, bits=24)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < os.path.getsize("long.wav") / 4


def test_speaker_names_cannot_escape_or_collide(audio):
    names = ["../../up", "/root", "a b", "a_b", "Host", "host", "Residual", "nul.x", "NA", "話者"]
    lines = (f"SPEAKER talk 1 {i / 10} 1 <NA> <NA> {n} <NA> <NA>\n" for i, n in enumerate(names))
    Path("guide.rttm").write_text("".join(lines), "utf-8")
    written = separate_file("talk.wav", "out", guide="guide.rttm", clips=True, images=True)
    assert list(written.names) == names
    stems = [track.stem for track in written.tracks]
    assert stems[:6] == ["_.._up", "_root", "a_b_2", "a_b", "Host", "host_2"]
    assert stems[6:] == ["speaker_Residual", "speaker_nul.x", "speaker_NA", "話者"]
    assert [turn[0] for turn in read_guide("out/talk/segments.rttm", "talk")] == stems
    assert sorted(os.listdir()) == ["guide.rttm", "out", "talk.wav"]
    np.testing.assert_array_equal(load("out/talk/residual.wav"), audio[:, 1])


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text(), unique=True, max_size=6))
@example(["é" * 200, "é" * 201, "..", ".", "a", "A", "a_2", "\u00e9", "e\u0301"])
def test_labels_are_distinct_plain_names(names):
    labels = labels_for(names)
    assert len({folded(label) for label in [*labels, "residual"]}) == len(names) + 1
    for label in labels:
        assert label.split() == [label] and label[0] not in ".-" and len(label.encode()) < 100
        assert not set(label) & set('/\\:*?"<>|\0')


def test_finished_work_is_skipped(audio, monkeypatch):
    first = separate_file("talk.wav", "out", labels=True)
    monkeypatch.setattr(offline, "run", None)
    os.utime("talk.wav", (1, 1))
    again = separate_file(Path("talk.wav").absolute(), "out", threads=1, method="fullrank")
    assert again.skipped and not first.skipped
    assert (again.tracks, again.segments) == (first.tracks, first.segments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 1}, "different seed"),
        ({"by_place": True}, "different by_place"),
        ({"bits": 16}, "different bits"),
        ({"loudness": -23}, "different loudness"),
        ({"method": "cacgmm"}, "different method"),
        ({"guide": "guide.rttm"}, "different guide"),
        ({"clips": True}, "without clips=True"),
        ({"images": True}, "without images=True"),
    ],
)
def test_other_settings_need_overwrite(audio, options, cause):
    Path("guide.rttm").write_text("SPEAKER talk 1 0 1 <NA> <NA> host <NA> <NA>")
    separate_file("talk.wav", "out")
    before = snapshot(Path("out"))
    with pytest.raises(InputError, match=f"{cause}.*overwrite=True"):
        separate_file("talk.wav", "out", **options)
    assert snapshot(Path("out")) == before


def test_changed_input_or_output_is_not_finished(audio):
    separate_file("talk.wav", "out")
    os.remove("out/talk/source_2.wav")
    with pytest.raises(InputError, match=r"source_2\.wav has been removed"):
        separate_file("talk.wav", "out")
    stat = os.stat("talk.wav")
    noise("talk.wav", seed=1)
    os.utime("talk.wav", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(InputError, match="different input"):
        separate_file("talk.wav", "out")


def test_overwrite_leaves_nothing_stale(audio):
    separate_file("talk.wav", "out", n_sources=3, clips=True, images=True)
    separate_file("talk.wav", "out", n_sources=1, overwrite=True)
    separate_file("talk.wav", "fresh", n_sources=1)
    assert snapshot(Path("out")) == snapshot(Path("fresh"))


@pytest.mark.parametrize("theirs", ["notes.txt", "source_9.wav", "clips/x.wav", "result.json"])
def test_overwrite_refuses_other_peoples_files(audio, theirs):
    separate_file("talk.wav", "out", clips=True)
    Path("out/talk", theirs).write_text("{}")
    before = snapshot(Path("out"))
    with pytest.raises(InputError, match="did not write"):
        separate_file("talk.wav", "out", overwrite=True)
    assert snapshot(Path("out")) == before


def tamper(path):
    """Change one character or sample, and neither the size nor the time."""
    stat, data = os.stat(path), Path(path).read_bytes()
    if b"source_1" in data:
        Path(path).write_bytes(data.replace(b"source_1", b"the_host", 1))
    else:
        Path(path).write_bytes(data[:-400] + np.float32(0.25).tobytes() + data[-396:])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


EDITABLE = [
    "labels.txt",
    "segments.rttm",
    "source_2.wav",
    "clips/manifest.jsonl",
    "clips/00001_source_1.wav",
]


@pytest.mark.parametrize("name", [*EDITABLE, "result.json"])
def test_an_edited_file_is_the_users(audio, name):
    separate_file("talk.wav", "out", labels=True, clips=True)
    tamper(Path("out/talk", name))
    before = snapshot(Path("out"))
    assert separate_file("talk.wav", "out").skipped
    for overwrite in (True, False):
        with pytest.raises(InputError, match=f"{name} seems to have been edited") as caught:
            separate_file("talk.wav", "out", seed=1, overwrite=overwrite)
        assert "overwrite" not in str(caught.value)
    assert snapshot(Path("out")) == before


def test_a_file_edited_during_the_work_is_kept(audio):
    labels = separate_file("talk.wav", "out", labels=True).folder / "labels.txt"
    with pytest.raises(InputError, match="edited"):
        separate_file("talk.wav", "out", overwrite=True, progress=lambda _: labels.write_text("x"))
    assert labels.read_text() == "x"


def test_touched_and_removed_files_are_no_edits(audio):
    separate_file("talk.wav", "out", labels=True)
    os.utime("out/talk/source_1.wav", (2e9, 2e9))
    os.remove("out/talk/labels.txt")
    assert not separate_file("talk.wav", "out", overwrite=True).skipped


def test_a_file_added_during_the_work_is_kept(audio):
    Path("out/talk").mkdir(parents=True)
    with pytest.raises(InputError, match="did not write"):
        separate_file("talk.wav", "out", progress=lambda _: Path("out/talk/notes").touch())
    assert snapshot(Path("out")) == {"talk": False, str(Path("talk/notes")): b""}


def test_an_edited_guide_is_not_overwritten(audio):
    separate_file("talk.wav", "out")
    with pytest.raises(InputError, match="would be replaced"):
        separate_file("talk.wav", "out", guide="out/talk/segments.rttm", overwrite=True)


@pytest.mark.parametrize(
    ("path", "out", "options", "cause"),
    [
        ("missing.wav", "out", {}, "missing.wav"),
        ("talk.wav", "talk.wav", {}, "not a folder"),
        ("talk.wav", "", {}, "out must be a folder"),
        ("talk.wav", ".", {"name": "talk.wav"}, "is a file"),
        ("talk.wav", "out", {"name": "../up"}, "plain folder name"),
        ("talk.wav", "out", {"guide": "missing.rttm"}, "missing.rttm"),
        ("talk.wav", "out", {"n_sources": -1}, "n_sources"),
        (np.zeros((9, 2)), "out", {}, "must be a path"),
    ],
)
def test_bad_requests_write_nothing(audio, path, out, options, cause):
    with pytest.raises(InputError, match=cause):
        separate_file(path, out, **options)
    assert os.listdir() == ["talk.wav"]


@posix
def test_odd_file_names_stay_inside(audio):
    os.rename("talk.wav", "...wav")
    assert separate_file("...wav", "out").folder == Path("out/...wav")


@posix
def test_a_linked_folder_stays_linked(audio):
    os.mkdir("disk")
    os.symlink("disk", "talk")
    separate_file("talk.wav", ".")
    assert os.path.islink("talk") and os.path.exists("disk/result.json")


def test_interrupt_keeps_the_earlier_result(audio):
    def interrupt(fraction):
        raise KeyboardInterrupt

    separate_file("talk.wav", "out")
    before = snapshot(Path("out"))
    with pytest.raises(KeyboardInterrupt):
        separate_file("talk.wav", "out", overwrite=True, progress=interrupt)
    assert snapshot(Path("out")) == before


KILL_AT_STEP = """
import itertools, os, sys
sys.path.insert(0, sys.argv[2])
from test_output import offline, scripted, separate_file
offline.run, steps = scripted, itertools.count()
def hook(event, args):
    if event in ("os.rename", "os.rmdir") and next(steps) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
separate_file("talk.wav", "out", n_sources=1, overwrite=True)
"""


@posix
def test_a_kill_at_any_step_leaves_a_whole_folder(audio):
    whole = {n: snapshot(separate_file("talk.wav", str(n), n_sources=n).folder) for n in (1, 2)}
    survivors = []
    for step in range(20):
        separate_file("talk.wav", "out", n_sources=2, overwrite=True)
        command = [sys.executable, "-c", KILL_AT_STEP, str(step), str(Path(__file__).parent)]
        status = subprocess.run(command, check=False).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert not Path("out/talk").exists() or snapshot(Path("out/talk")) in whole.values()
        with pytest.raises(InputError, match="different n_sources"):
            separate_file("talk.wav", "out", n_sources=5)
        assert os.listdir("out") == ["talk"]
        survivors += [n for n in whole if whole[n] == snapshot(Path("out/talk"))]
    assert status == 0 and len(survivors) == step and set(survivors) == {1, 2}
