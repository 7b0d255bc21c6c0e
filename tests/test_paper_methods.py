"""What must hold for both published methods alike."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import VOICES, scene, si_sdr
from scipy.signal import resample_poly
from simulation import Room, Scene, dry_signals

import unbabble
from unbabble import Hermitian, Watson, blocks
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import from_tiles, to_tiles
from unbabble.methods import surplus
from unbabble.methods.paper_options import PAPER_METHODS
from unbabble.methods.protocol import Task
from unbabble.methods.registry import method_for

RATE = 16000
DEFAULTS = ["watson", "hermitian", "hermitian-fcm"]
ALL = {
    **PAPER_METHODS,
    "watson per bin": replace(PAPER_METHODS["watson-paper"], clustering="per-bin"),
}
EXTREMES = [
    Watson(frame_seconds=0.008, local_hz=10, prior=1),
    Watson(frame_seconds=1, local_hz=10_000, counting="activity", surplus_classes=17, iterations=2),
    Hermitian(frame_seconds=0.008, start_hz=(50_000, 60_000), group_bins=4096, group_overlap=0.99),
    Hermitian(frame_seconds=1, counting="validity", most_clusters=16, fuzziness=1.05, vote_hz=96e3),
]


def fit(audio, options, n_sources):
    rows = np.ascontiguousarray(audio.T, np.float32)
    return method_for(options).fit(rows, Task(RATE, n_sources, 8, 0, 1), options)


def masks_of(model, audio):
    rows = np.ascontiguousarray(audio.T, np.float32)
    estimate = model.predict(rows, Task(RATE, model.n_sources, 8, 0, 1))
    return from_tiles(estimate.posteriors, model.stft.bins)


def quality(mixture, references, method, rate=RATE):
    return si_sdr(references, unbabble.separate(mixture, rate, len(references), method).sources)


@pytest.mark.parametrize("method", DEFAULTS)
@pytest.mark.parametrize(("talkers", "channels"), [(0, 2), (1, 2), (2, 2), (3, 2), (3, 4)])
def test_defaults_count(method, talkers, channels):
    mixture, _ = scene(talkers, channels, diffuse_snr=25)
    assert unbabble.count_sources(mixture, RATE, method=method) == talkers


@pytest.mark.parametrize("talkers", [1, 2, 3])
def test_count_without_reverberation(talkers):
    dry = dry_signals(Scene(Room(0, 2, 0.2, 0.1), talkers, 0, 8), VOICES, np.random.default_rng(0))
    second = sum(np.roll(row, delay) for row, delay in zip(dry, (-5, 5, 1), strict=False))
    mixture = np.stack([dry.sum(0), second], axis=1)
    mixture += np.random.default_rng(0).normal(0, 0.003, mixture.shape)
    assert unbabble.count_sources(mixture, RATE, method="hermitian") == talkers


def test_confidence_falls_as_two_classes_come_to_follow_each_other():
    def count(echo):
        first, own = np.random.default_rng(0).exponential(size=(2, 1, 2000)).repeat(64, axis=1)
        levels = np.stack([first, own + echo * np.roll(first, 1, axis=1), 0 * own], axis=2)
        x = levels.sum(2, keepdims=True)
        masks = levels / x
        return surplus.count(
            to_tiles(x + 0j), Stft(RATE, 512), lambda k: to_tiles(masks[..., :k]), 8
        )

    apart, close, one = (count(echo) for echo in (0, 0.35, 1))
    assert (apart.talkers, close.talkers) == (2, 2)
    assert apart.confidence == 0.97
    assert 0.7 < close.confidence < 0.8
    assert one.classes == 1


@pytest.mark.parametrize(
    ("method", "least"), [("watson", 11.7), ("hermitian", 6.7), ("hermitian-fcm", 7.1)]
)
def test_steady_noise_gets_no_track(method, least):
    mixture, references = scene(2, 4, fan_snr=10)
    result = unbabble.separate(mixture, RATE, method=method)
    assert result.n_sources == 2
    assert si_sdr(references, result.sources) > least


@pytest.mark.parametrize("name", ALL)
def test_count_stops_at_max_sources(name):
    assert unbabble.count_sources(scene(3, 4)[0], RATE, method=ALL[name], max_sources=1) == 1


@pytest.mark.parametrize("name", ALL)
def test_same_on_any_number_of_threads(name):
    mixture, _ = scene(3, 3, seconds=3)
    one, three = (unbabble.separate(mixture, RATE, method=ALL[name], threads=n) for n in (1, 3))
    assert one.sources.any()
    np.testing.assert_array_equal(one.sources, three.sources)


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_channel_gain_changes_nothing(name):
    mixture, references = scene(2, 2)
    expected = quality(mixture, references, name)
    assert quality(mixture * [1, 30], references, name) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("method", DEFAULTS)
def test_digital_silence_changes_little(method):
    mixture, references = scene(2, 2)
    padded = np.pad(mixture, ((5 * RATE, 0), (0, 0))), np.pad(references, ((0, 0), (5 * RATE, 0)))
    assert quality(*padded, method) > quality(mixture, references, method) - 1


@pytest.mark.parametrize("method", DEFAULTS)
def test_empty_high_bands_change_little(method):
    mixture, references = scene(3, 2)
    raised = resample_poly(mixture, 3, 1), resample_poly(references, 3, 1, axis=1)
    assert quality(*raised, method, 3 * RATE) > quality(mixture, references, method) - 1


@pytest.mark.parametrize("method", DEFAULTS)
def test_tracks_are_heard_at_the_chosen_microphone(method):
    mixture, references = scene(2, 3)
    result = unbabble.separate(mixture[:, ::-1], RATE, 2, method, reference_channel=2)
    assert si_sdr(references, result.sources) > quality(mixture, references, method) - 0.5


GAINS, DELAYS = (0.3, 1.0), (2, 0)


def delayed_talkers():
    """Each talker reaches the second microphone by one path, which suits even the presets."""
    talkers = 30 * scene(2, 2, rt60=0.2)[1]
    second = sum(g * np.roll(row, d) for row, g, d in zip(talkers, GAINS, DELAYS, strict=True))
    return np.stack([talkers.sum(0), second], axis=1), talkers


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("watson", 28),
        ("hermitian", 13),
        ("hermitian-fcm", 13.3),
        ("hermitian-paper", 9.8),
        ("hermitian-fcm-paper", 8.6),
        ("watson per bin", 9.9),
    ],
)
def test_delayed_talkers_are_separated(name, least):
    assert quality(*delayed_talkers(), ALL[name]) > least


def test_watson_preset_separates_delayed_talkers_up_to_whole_bands():
    """Every start finds the clusters. Some leave one band in the wrong order, which gives 4 dB."""
    mixture, talkers = delayed_talkers()
    x = blocks.stft(mixture[:, 0], 2048)
    power = np.abs(blocks.stft(talkers.T, 2048)) ** 2
    shares = power / (power.sum(2, keepdims=True) + 1e-30)
    own = []
    for seed in range(5):
        result = unbabble.separate(mixture, RATE, 2, "watson-paper", seed=seed)
        own.append(si_sdr(talkers, result.sources))
        masks = result.masks.transpose(1, 2, 0)
        oracle = blocks.match_permutations(masks, shares)
        swapped = oracle[:1024, 0].reshape(64, 16).mean(1) > 0.5
        assert np.count_nonzero(np.diff(swapped)) < 2
        ordered = blocks.permute(masks, oracle)
        assert si_sdr(talkers, blocks.istft(ordered * x, len(mixture)).T) > 11
    assert max(own) > 11


def test_realignment_mends_the_order_that_the_watson_preset_leaves():
    assert quality(*delayed_talkers(), replace(ALL["watson-paper"], realign=True)) > 11


@pytest.mark.parametrize("name", ALL)
def test_transfer_functions_of_delayed_talkers(name):
    model = fit(delayed_talkers()[0], ALL[name], 2).model
    found = model.steering()[:, :, 1] / model.steering()[:, :, 0]
    radians = 2 * np.pi * np.arange(len(found))[:, None] / model.stft.size
    truth = np.multiply(GAINS, np.exp(-1j * radians * DELAYS))
    speech = slice(len(found) // 32, len(found) // 2)
    errors = np.abs(found[:, None] / truth[..., None] - 1).min(2)  # in whichever order
    assert np.median(errors[speech]) < (0.1 if name in DEFAULTS else 0.15)


@pytest.mark.parametrize("name", ALL)
def test_model_keeps_its_order_on_other_audio(name):
    mixture = scene(2, 2)[0] * 30
    model = fit(mixture, ALL[name], 2).model
    masks, again = masks_of(model, mixture), masks_of(model, mixture[64 * model.stft.hop :])
    np.testing.assert_allclose(again[:, 4:], masks[:, 68:], atol=1e-3)


@pytest.mark.parametrize("options", [*ALL.values(), *EXTREMES])
@pytest.mark.parametrize("n_sources", [None, 1, 16])
@pytest.mark.parametrize("kind", ["silence", "click", "short", "copies"])
def test_degenerate_audio_stays_finite(options, n_sources, kind):
    noise = np.random.default_rng(0).standard_normal((4000, 3))
    audio = {
        "silence": 0 * noise,
        "click": np.eye(4000, 3),
        "short": noise[:20],
        "copies": noise[:, [0, 0, 0]],
    }[kind]
    fitted = fit(audio, options, n_sources)
    assert n_sources in (None, fitted.n_sources)
    if n_sources is not None:
        assert fitted.confidence == 1
    elif options.counting == "merged":
        assert 0.65 <= fitted.confidence <= 0.97
        assert kind != "silence" or fitted.n_sources == 0
    elif kind == "silence":  # no gap between the activities, and all bins vote alike
        assert fitted.confidence == (options.counting == "validity")
    else:
        assert 0 <= fitted.confidence <= 1  # not NaN
    if model := fitted.model:
        masks = masks_of(model, audio)
        assert ((masks >= 0) & (masks <= 1 + 1e-6)).all()
        assert model.steering().shape == (model.stft.bins, model.n_sources, 3)
        assert np.isfinite(model.steering()).all()
