"""The live benchmark's baseline follows its equations, separates, and is causal."""

import numpy as np
import pytest
from online_auxiva import TUNED, Demixer, Settings, separate
from scenes import scene, si_sdr

RATE = 16000
tuned = pytest.mark.parametrize("settings", TUNED.values(), ids=list(TUNED))


def two_talkers():
    return scene(2, 2, seconds=20, seed=1, rt60=0.15)


@pytest.mark.parametrize("shape", [0, 1])
def test_equals_the_plain_equations(shape):
    rng, size, bins, alpha = np.random.default_rng(0), 3, 5, 0.95
    settings = Settings(shape=shape, iterations=1, prior=1, loading=0, rescale=False, floor=0)
    demixer = Demixer(size, bins, alpha, settings)
    demixing, *covariances = np.tile(np.eye(size, dtype=complex), (size + 1, bins, 1, 1))
    for _ in range(100):
        x = rng.normal(size=(bins, size, 2)) @ [1, 1j] * rng.exponential(size=size)
        for k, v in enumerate(covariances):
            r = np.sqrt(np.mean(np.abs((demixing[:, k] * x).sum(1)) ** 2))
            v[:] = alpha * v + (1 - alpha) * r ** (shape - 2) * x[..., None] * x[:, None].conj()
            w = np.linalg.inv(demixing @ v)[..., k].conj()
            demixing[:, k] = w / np.sqrt(np.einsum("fi,fij,fj->f", w, v, w.conj()))[:, None]
        expected = np.linalg.inv(demixing)[:, 0] * np.einsum("fij,fj->fi", demixing, x)
        np.testing.assert_allclose(demixer.push(x.T.astype(np.complex64)), expected.T, atol=1e-4)


@tuned
def test_separates_two_still_talkers_once_converged(settings):
    mixture, images = two_talkers()
    late = np.s_[:, -5 * RATE :]
    before = si_sdr(images[late], mixture.T[[0, 0]][late])
    assert si_sdr(images[late], separate(mixture, RATE, 2, settings)[late]) > before + 6


@tuned
def test_looks_no_more_than_a_frame_ahead(settings):
    mixture, cut, frame = two_talkers()[0], 2 * RATE, RATE * settings.frame_ms // 1000
    other = np.vstack([mixture[:cut], 10 * mixture[-RATE:]])
    first, second = (separate(audio, RATE, 2, settings)[:, :cut] for audio in (mixture, other))
    assert frame <= 0.25 * RATE
    np.testing.assert_array_equal(first[:, :-frame], second[:, :-frame])
    assert not np.allclose(first, second)


@pytest.mark.parametrize(("spare", "outputs"), [(0, 2), (1, 3), (None, 4)])
def test_outputs_add_up_to_channel_0_through_silence(spare, outputs):
    mixture = np.random.default_rng(0).normal(0, 0.03, (RATE + 1, 4)).astype(np.float32)
    mixture[: RATE // 2] = 0
    tracks = separate(mixture, RATE, 2, Settings(spare_channels=spare))
    assert len(tracks) == outputs
    np.testing.assert_allclose(tracks.sum(0), mixture[:, 0], atol=1e-5)
