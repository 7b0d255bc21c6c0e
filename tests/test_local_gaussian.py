"""The local Gaussian model where single precision is strained, and where it has nothing to fit."""

import numpy as np
import pytest
from scenes import scene, si_sdr

import unbabble
from unbabble.dsp.stft import Stft
from unbabble.dsp.whitening import Whitening
from unbabble.models.local_gaussian import LocalGaussian

RATE = 16000
STFT = Stft.lasting(0.064, RATE, 2)


def started(audio, empty=()):
    """A model of three sources, whose ``empty`` ones start with no share of any point."""
    x = STFT.forward(np.ascontiguousarray(audio.T), 1)
    space = Whitening.fit(x, 1)
    masks = np.random.default_rng(0).random((*x.shape[:2], 4, x.shape[3]), np.float32)
    masks[:, :, list(empty)] = 0
    masks /= masks.sum(2, keepdims=True)
    return LocalGaussian.start(STFT, space, space.apply(x, 1), masks, 1)


def speech():
    mixture = scene(2, 3, seed=1)[0][: 3 * RATE]
    return mixture / mixture.std()


def assert_finite(model):
    for values in (model.power, model.covariance, model.spectra(0, 1)):
        assert np.isfinite(values).all()


def test_many_talkers_on_many_clean_channels_do_not_diverge(dropped_updates):
    """Their covariances are near singular, and rounding must not make them indefinite."""
    for seed in (1, 2):
        mixture, references = scene(6, 8, seed=seed, sensor_snr=80)
        assert si_sdr(references, unbabble.separate(mixture, RATE, 6).sources) > 9
    assert dropped_updates() == []


@pytest.mark.parametrize("learn_covariance", [True, False])
@pytest.mark.parametrize(
    "silent",
    [slice(RATE, 2 * RATE), slice(RATE // 4, None), slice(None)],
    ids=["a gap", "most", "all"],
)
def test_digital_silence_drops_no_update(silent, learn_covariance, dropped_updates):
    audio = speech()
    audio[silent] = 0
    assert_finite(started(audio).fit(20, 0, 1, learn_covariance=learn_covariance))
    assert dropped_updates() == []


@pytest.mark.parametrize("learn_covariance", [True, False])
@pytest.mark.parametrize("masked", [[1], [0, 1, 2]], ids=["one", "all"])
@pytest.mark.parametrize("active_frames", [0, 1, 10])
def test_masked_classes_drop_no_update(active_frames, masked, learn_covariance, dropped_updates):
    model = started(speech(), empty=masked)
    mask = np.ones((3, model.y.shape[1]), np.float32)
    mask[masked] = 0
    mask[masked, 40 : 40 + active_frames] = 1
    model.fit(20, 0, 1, activity_mask=mask, learn_covariance=learn_covariance)
    assert_finite(model)
    np.testing.assert_array_equal(model.power[:, :, :3].any(axis=(0, 3)), mask.T > 0)
    assert dropped_updates() == []


@pytest.mark.parametrize("threads", [1, 3])
def test_spoilt_updates_are_counted_and_reach_no_other_bin(threads, dropped_updates):
    model = started(speech())
    before = model.covariance.copy()
    model.y[2, 7, 0, 5] = 1e30  # its square overflows
    model.fit(2, 0, threads)
    assert dropped_updates() == [(6, 8)]  # three sources' powers and four covariances, twice
    assert np.isfinite(model.power).all()
    kept = np.isclose(model.covariance, before, atol=1e-5).all(axis=(1, 2))
    assert np.argwhere(kept.ravel()[: STFT.bins]).tolist() == [[2 * kept.shape[1] + 5]]
