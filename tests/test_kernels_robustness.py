"""The core under wrong arguments, degenerate values, fork and Ctrl-C."""

import contextlib
import multiprocessing
import os
import signal
import threading

import numpy as np
import pytest
from kernel_cases import CASES, Problem, mixtures

from unbabble import _core

PROBLEM = Problem(37, 21, 3, 4)


def with_each_array(case, change):
    """The kernel's arguments, with one array changed at a time."""
    for position, value in enumerate(case.arguments(1)):
        if isinstance(value, np.ndarray):
            arguments = list(case.arguments(1))
            arguments[position] = change(value)
            yield arguments


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("change", "error"),
    [
        pytest.param(lambda a: a.astype(np.complex128), TypeError, id="dtype"),
        pytest.param(lambda a: a.astype(a.dtype.newbyteorder()), TypeError, id="byte order"),
        pytest.param(lambda a: np.repeat(a, 2, axis=-1)[..., ::2], TypeError, id="strided"),
        pytest.param(lambda a: a[None], ValueError, id="rank"),
        pytest.param(lambda a: a[:0], ValueError, id="empty"),
    ],
)
def test_wrong_arrays_raise(name, change, error):
    case = CASES[name](PROBLEM)
    for arguments in with_each_array(case, change):
        with pytest.raises(error):
            case.function(*arguments)


@pytest.mark.parametrize("name", CASES)
def test_any_size_is_refused_or_handled(name):
    """Some changes make another valid problem. Under a sanitizer, this finds stray reads."""
    case, refusals = CASES[name](PROBLEM), 0
    expected = case.run()
    for axis in range(4):
        for extra in (-1, 1):

            def resize(a, axis=axis, extra=extra):
                size = a.shape[axis % a.ndim]
                return np.take(a, np.arange(size + extra) % size, axis=axis % a.ndim)

            for arguments in with_each_array(case, resize):
                try:
                    case.function(*arguments)
                except ValueError:
                    refusals += 1
    assert refusals >= 2
    np.testing.assert_array_equal(case.run(), expected)


@pytest.mark.parametrize("name", CASES)
def test_silence_gives_finite_results(name):
    case = CASES[name](PROBLEM)
    arguments = [
        np.zeros_like(value) if np.asarray(value).dtype.kind in "fc" and np.ndim(value) else value
        for value in case.arguments(1)
    ]
    if name == "fit_fullrank":  # its R must have trace M
        arguments[2] = case.arguments(1)[2]
    result = case.function(*arguments)
    for value in [*arguments, *(result if isinstance(result, tuple) else [result])]:
        assert value is None or np.isfinite(value).all()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e38])
def test_values_that_are_no_numbers_leave_the_core_intact(name, value):
    case = CASES[name](PROBLEM)
    expected = case.run()
    for arguments in with_each_array(
        case, lambda a: a if a.dtype == "i4" else np.full_like(a, value)
    ):
        with contextlib.suppress(ValueError):
            case.function(*arguments)
    np.testing.assert_array_equal(case.run(), expected)


def test_read_only_output_is_refused():
    values, weights, centroids, *rest = CASES["kmeans"](PROBLEM).arguments(1)
    centroids.flags.writeable = False
    with pytest.raises(ValueError, match="writeable"):
        _core.kmeans(values, weights, centroids, *rest)


def test_order_out_of_range_is_refused():
    masks, order, *rest = CASES["refine_orders"](PROBLEM).arguments(1)
    with pytest.raises(ValueError, match="order must be from 0 to 3, not 4"):
        _core.refine_orders(masks, order + 1, *rest)


@pytest.mark.parametrize("build", [mixtures.fit_angular_gaussian, mixtures.fit_orientations])
def test_only_watson_mixtures_align(build):
    with pytest.raises(ValueError, match="align_every must be 0 for this mixture, not 2"):
        build(PROBLEM, align_every=2).run()


def test_fixed_shapes_need_the_posteriors():
    with pytest.raises(ValueError, match="weights alone needs the posteriors"):
        mixtures.fit_angular_gaussian(PROBLEM, learn_shapes=False, posteriors=False).run()


def watson_on_three_threads():
    return CASES["fit_watson"](PROBLEM).run(3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_after_fork():
    expected = watson_on_three_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(watson_on_three_threads).get(timeout=120)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_an_endless_call(threads):
    """The timer runs Python code during the call, which also shows that the GIL is released."""
    endless = mixtures.fit_watson(PROBLEM, iterations=2**31 - 2)
    arguments = endless.arguments(threads)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            endless.function(*arguments)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
