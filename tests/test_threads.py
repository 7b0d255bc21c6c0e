"""Whole calls under threads, fork and Ctrl-C. Small, so that ThreadSanitizer can run them.

test_paper_methods.py varies the thread count for the published methods.
"""

import _thread
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scenes import scene

import unbabble
from unbabble.base import threads as threading_base

RATE = 8000
METHODS = ("fullrank", "cacgmm", "watson", "hermitian")


def mixture(repeats=1):
    return np.tile(scene(2, 3, seconds=2, rate=RATE, rt60=0.2)[0], (repeats, 1))


def tracks(method="fullrank", threads=3):
    return unbabble.separate(mixture(), RATE, 2, method, threads=threads).sources


@pytest.mark.parametrize(
    ("repeats", "options"),
    [
        (1, {}),
        (1, {"method": "cacgmm"}),
        (1, {"filter": "mvdr", "images": True}),
        (1, {"method": "watson", "filter": "wiener"}),
        (24, {"n_sources": 2}),
    ],
    ids=str,
)
def test_same_result_on_any_number_of_threads(repeats, options):
    one, *others = (
        unbabble.separate(mixture(repeats), RATE, threads=threads, **options)
        for threads in (1, 2, 5)
    )
    assert one.sources.any()
    for other in others:
        np.testing.assert_array_equal(other.sources, one.sources)
        np.testing.assert_array_equal(other.images, one.images)
        assert (other.confidence, other.segments) == (one.confidence, one.segments)


@pytest.mark.parametrize(("threads", "most", "shares"), [(1, 4, {1}), (5, 2, {2, 3}), (4, 1, {4})])
def test_tasks_side_by_side_keep_their_order_their_threads_and_a_bound(threads, most, shares):
    taken, ahead, workers = [], [], min(threads, most)
    together = threading.Barrier(workers, timeout=60)

    def task(number, share):
        together.wait()
        return number, share

    def tasks():
        for number in range(8):
            ahead.append(number - len(taken))
            yield partial(task, number)

    threading_base.side_by_side(tasks(), taken.append, threads, most)
    assert [number for number, _ in taken] == list(range(8))
    assert {share for _, share in taken} == shares
    assert max(ahead) <= workers


def test_a_task_that_fails_ends_those_beside_it():
    running, tasks = threading.active_count(), iter([str, lambda _: 1 / 0, *[str] * 50])
    with pytest.raises(ZeroDivisionError):
        threading_base.side_by_side(tasks, print, 2, 2)
    assert len(list(tasks)) > 45
    assert threading.active_count() <= running


def test_a_profiler_that_keeps_frames_changes_nothing():
    """Dask's workers run one. It stops NumPy from reusing a large array that was just returned."""
    audio, frames = mixture(8), deque(maxlen=3)
    plain = unbabble.separate(audio, RATE, threads=1).sources
    sys.setprofile(lambda frame, event, _: event == "return" and frames.append(frame))
    try:
        watched = unbabble.separate(audio, RATE, threads=1).sources
    finally:
        sys.setprofile(None)
    np.testing.assert_array_equal(watched, plain)


def test_concurrent_calls_equal_calls_in_turn():
    expected = [tracks(method) for method in METHODS]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(tracks, METHODS * 2)), expected * 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_call_works_after_fork():
    expected = tracks()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(tracks).get(timeout=300), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_call_and_leaves_nothing_behind(threads):
    expected, running = tracks(), set(threading.enumerate())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, seen = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]), []

    def progress(done):
        if not seen:
            timer.start()
        seen.append(done)

    try:
        with pytest.raises(KeyboardInterrupt):
            unbabble.separate(mixture(300), RATE, threads=threads, progress=progress)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert seen[-1] < 1
    for helper in set(threading.enumerate()) - running:  # one may have been starting
        helper.join(60)
    assert set(threading.enumerate()) <= running
    np.testing.assert_array_equal(tracks(), expected)


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            0.5,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, groups, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and text + "\n")
    assert threading_base.cpu_quota(tmp_path) == quota
    monkeypatch.setattr(threading_base, "cpu_quota", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threading_base.available_threads() == {0.5: 1, 1.5: 2, 2: 2, math.inf: 64}[quota]


def test_waiting_for_futures_wakes_for_ctrl_c():
    """As on Windows, this Ctrl-C sets a flag and does not break into a wait."""
    never = Future()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    rescue = threading.Timer(60, never.set_result, [None])
    rescue.start()
    threading.Timer(0.05, _thread.interrupt_main).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            list(threading_base.as_finished([never]))
        assert not never.done()
    finally:
        rescue.cancel()
        signal.signal(signal.SIGINT, previous)
