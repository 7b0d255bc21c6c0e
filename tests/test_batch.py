"""Many recordings: finding them, and sharing them out among threads, processes and Dask."""

import filecmp
import json
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import soundfile

from unbabble import Failed, InputError, Written, separate_file, separate_files
from unbabble.api.discovery import find_jobs
from unbabble.api.workers import WorkerPool

EXAMPLE = Path(__file__).parents[1] / "examples/three_talkers.flac"
QUICK = {"method": "cacgmm", "n_sources": 2}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*paths, seconds=2):
    audio, rate = soundfile.read(EXAMPLE)
    for path in paths:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.resize(audio, (seconds * rate, 2)), rate)


def finished(out="out"):
    records = Path(out).glob("[!.]*/**/result.json")
    return sorted(path.parent.relative_to(out).as_posix() for path in records)


def wait_for(condition):
    for _ in range(12_000):
        if value := condition():
            return value
        time.sleep(0.005)
    pytest.fail("it never happened")


def test_a_folder_is_mirrored_and_a_bad_file_stops_nothing():
    record("in/b.WAV", "in/day 2/会議.flac", "in/.hidden/x.wav", "in/._b.wav")
    for name in ("a.wav", "b.m4a", "c.m4a", "notes.txt"):
        Path("in", name).write_text("not sound")
    seen, fractions = [], []
    outcomes = separate_files("in", "out", on_done=seen.append, progress=fractions.append, **QUICK)
    assert [type(outcome) for outcome in outcomes] == [Failed, Written, Failed, Written]
    assert outcomes[0].error.startswith(f"{Path('in/a.wav')}: cannot be read as sound")
    assert outcomes[2].path == Path("in/c.m4a") and "cannot be read" in outcomes[2].error
    assert finished() == ["b", "day 2/会議"]
    assert seen == outcomes
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_a_locked_folder_stops_nothing(monkeypatch):
    record("in/locked/a.wav", "in/z.wav")
    iterdir = Path.iterdir

    def refuse(folder):
        if folder.name == "locked":
            raise PermissionError
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    locked, _ = separate_files("in", "out", **QUICK)
    assert "locked: this folder cannot be listed" in locked.error
    assert finished() == ["z"]


@pytest.mark.parametrize("out", ["in/out", "in"])
def test_output_inside_the_input_is_not_read_again(out):
    record("in/a.wav")
    separate_files("in", out, images=True, **QUICK)
    assert [outcome.skipped for outcome in separate_files("in", out, **QUICK)] == [True]
    assert len(separate_files("in", "elsewhere", **QUICK)) == 1


@pytest.mark.parametrize(
    ("files", "inputs"),
    [
        (["in/a.wav", "in/a.flac"], ["in"]),
        (["in/a.wav", "in/A.flac"], ["in"]),
        (["in/a.wav", "in/a-b.wav", "in/a/b.wav"], ["in"]),
        (["x/a.wav", "y/a.wav"], ["x/a.wav", "y/a.wav"]),
    ],
)
def test_collisions_are_refused_before_any_work(files, inputs):
    record("first.wav", *files)
    with pytest.raises(InputError, match="would both write"):
        separate_files(["first.wav", *inputs], "out", shard=(1, 9))
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        ([], {}, "paths must be"),
        ("empty", {}, "no sound files"),
        ("in", {"shard": (3, 2)}, "shard"),
        ("in", {"name": "x"}, "one recording"),
        ("in", {"filter": "best"}, "filter"),
        ("in", {"guide": "missing.rttm"}, "missing.rttm"),
    ],
)
def test_bad_requests(inputs, options, cause):
    record("in/a.wav", "in/b.wav")
    Path("empty").mkdir()
    with pytest.raises(InputError, match=cause):
        separate_files(inputs, "out", **options)


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_everything_once(first):
    record(*(f"in/{i}.wav" for i in range(5)), seconds=1)
    shards = [separate_files("in", "out", shard=(first + i, 3), **QUICK) for i in range(3)]
    assert sorted(map(len, shards)) == [1, 2, 2]
    assert finished() == list("01234")


def test_a_stacked_folder_is_in_natural_order():
    record("take/mic10.wav", "take/mic2.wav")
    (job,) = find_jobs(["take"], Path("out"), stack=True)
    assert [Path(path).stem for path in job.paths] == ["mic2", "mic10"]
    assert job.folder == Path("out/take")


def test_a_guide_never_steers_the_wrong_recording():
    record("in/a.wav", "in/b.wav", "in/x/c.wav", "in/y/c.wav")
    line = "SPEAKER a 1 0.2 1.3 <NA> <NA> host <NA> <NA>\n"
    Path("guide.rttm").write_text(line)
    a, b = separate_files(["in/a.wav", "in/b.wav"], "out", guide="guide.rttm")
    assert [name for name in a.names if not name.startswith("source_")] == ["host"]
    assert "cannot tell which lines belong to b" in b.error
    Path("guide.rttm").write_text(line.replace(" a ", " c "))
    assert "cannot tell apart" in separate_files("in", "out", guide="guide.rttm")[-1].error


def test_recordings_that_share_a_stem_have_their_own_names_and_lines():
    record("in/day1/a.wav", "in/day2/a.wav", "in/day2/b.wav", "in/a.wav", seconds=1)
    names = ["a", "day1/a", "day2/a", "b"]
    texts = [(w.folder / "segments.rttm").read_text() for w in separate_files("in", "out", **QUICK)]
    assert [text.split()[1] for text in texts] == names
    (alone,) = separate_files("in", "shard", shard=(2, 4), **QUICK)
    assert (alone.folder / "segments.rttm").read_text() == texts[1]

    line = "SPEAKER {} 1 0.2 0.7 <NA> <NA> {} <NA> <NA>\n"
    for run, form in enumerate(("{}", "{}.wav")):
        Path("guide").write_text("".join(line.format(form.format(name), name) for name in names))
        outcomes = separate_files("in", f"out{run}", guide="guide", method="cacgmm")
        assert [set(names) & set(w.names) for w in outcomes] == [{name} for name in names]
    assert "day2/a" in separate_file("in/day2/a.wav", "one", guide="guide").names

    Path("guide").write_text(line.format("/data/day2/a.wav", "host"))
    outcomes = separate_files("in", "part", guide="guide", method="cacgmm")
    assert [type(outcome) for outcome in outcomes] == [Failed, Failed, Written, Failed]


@pytest.mark.parametrize(
    "pool",
    [
        ThreadPoolExecutor,
        WorkerPool,
        lambda jobs: ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")),
    ],
)
def test_executors_write_the_same_bytes(pool):
    record("a.wav", "b.wav")
    with pool(2) as executor:
        a, missing, b = separate_files(["a.wav", "no.wav", "b.wav"], "out", executor=executor)
    alone = separate_file("a.wav", "alone").tracks[0].read_bytes()
    assert a.tracks[0].read_bytes() == b.tracks[0].read_bytes() == alone
    assert missing.error.count("no.wav") == 1


def test_a_dying_process_costs_only_its_own_recording():
    record("in/a.wav", "in/b.wav", "in/c.wav", seconds=10)
    killed = []

    def kill_once(fraction):
        if not killed:
            killed.extend(multiprocessing.active_children())
            killed[0].kill()

    with WorkerPool(1) as pool:
        a, b, c = separate_files("in", "out", executor=pool, progress=kill_once)
    assert "a.wav: its process ended" in a.error
    assert isinstance(b, Written) and isinstance(c, Written)
    assert [outcome.skipped for outcome in separate_files("in", "out")] == [False, True, True]
    assert sorted(os.listdir("out")) == ["a", "b", "c"]


@pytest.mark.skipif(os.name != "posix", reason="kills with a signal")
def test_dask_cluster_survives_losing_a_worker():
    distributed = pytest.importorskip("distributed")
    names = list("abcd")
    record(*(f"in/{name}.wav" for name in names), seconds=20)
    Path("elsewhere").mkdir()
    with ExitStack() as running:

        def start(*arguments, **options):
            process = subprocess.Popen([sys.executable, "-m", *arguments], **options)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        cluster = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )  # fmt: skip
        address = running.enter_context(cluster).scheduler_address
        client = running.enter_context(distributed.Client(address))
        flags = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
        flags += " --dashboard-address 127.0.0.1:0 --local-directory ."
        workers = {
            name: start("dask", "worker", address, "--name", name, *flags.split(), cwd="elsewhere")
            for name in ("doomed", "spare")
        }
        client.wait_for_workers(2, timeout=120)
        (doomed,) = (a for a, pid in client.run(os.getpid).items() if pid == workers["doomed"].pid)
        command = start(
            "unbabble", "separate", "in", "-o", "out", "--scheduler", address,
            stdout=subprocess.PIPE, text=True,
        )  # fmt: skip
        wait_for(lambda: client.processing()[doomed] and any(Path("out").glob(".*.partial")))
        workers["doomed"].kill()
        assert finished() != names
        assert "0 failed" in command.communicate(timeout=300)[0]
        assert command.returncode == 0
        assert len(client.nthreads()) == 1

    assert sorted(os.listdir("out")) == names
    alone = separate_file("in/a.wav", "alone")
    for name in names:
        assert json.loads(Path("out", name, "result.json").read_text())["n_sources"] > 0
        assert filecmp.cmp(Path("out", name, "source_1.wav"), alone.tracks[0], shallow=False)
