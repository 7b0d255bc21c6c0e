"""The speech detector and the voice model, on voices and rooms that they were not fitted on."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
from kernel_cases import Problem
from kernel_cases.network import convolve
from scipy import signal
from voice_fitting import sounds, trials
from voice_fitting.rooms import Room

from unbabble.models import network
from unbabble.people import features, speech, voices
from unbabble.people.features import HOP_SECONDS, analyse

RATE = 16000
SAME = np.eye(3, dtype=bool)  # utterances i and i + 3 are by one voice


@cache
def utterances():
    """(6, sample), each from its own place in one room."""
    rng, folder = np.random.default_rng(0), Path(__file__).parent / "data"
    dry = [soundfile.read(folder / f"voice_{i}.ogg", 8 * RATE, dtype="f4")[0] for i in range(6)]
    return np.stack([trials.placed(x, Room(0.5, 2), rng) for x in dry])


@cache
def analysed():
    return analyse(utterances(), RATE)


def mean_odds(tracks):
    odds = speech.log_odds(analyse(tracks.astype(np.float32), RATE))
    return np.average(odds, 1, tracks.reshape(*odds.shape, -1).var(2))


def pooled(found, seconds=np.inf):
    weights = np.arange(found.frames)[None] * HOP_SECONDS < seconds
    return np.vstack([voices.statistics(found, i, weights) for i in range(len(found.voice))])


def noises(source, seed=1):
    rng = np.random.default_rng(seed)
    return np.stack([trials.placed(source(8 * RATE, rng), Room(0.4, 3), rng) for _ in range(6)])


SPOILERS = {
    "in a room": lambda x: x,
    "noise at 0 dB": lambda x: x + noises(sounds.steady),
    "a tune at 0 dB": lambda x: x + noises(sounds.tune),
    "RT60 1.5 s": lambda x: np.stack(
        [trials.placed(row, Room(1.5, -3), np.random.default_rng(2)) for row in x]
    ),
    "telephone": lambda x: signal.sosfilt(
        signal.butter(8, (300, 3400), "bandpass", fs=RATE, output="sos"), x
    ),
    "whisper": lambda x: np.stack([sounds.whispered(row, np.random.default_rng(3)) for row in x]),
    "clipped": lambda x: np.clip(x, -0.7, 0.7),
}


@pytest.mark.parametrize("condition", SPOILERS)
def test_speech_is_speech(condition):
    assert mean_odds(SPOILERS[condition](utterances())).min() > 1.5


@pytest.mark.parametrize("source", [sounds.steady, sounds.tune, sounds.clatter])
def test_other_sounds_are_not_even_with_speech_leaking_in(source):
    assert mean_odds(noises(source) + 0.05 * utterances()).max() < -1.5


def test_odds_follow_the_sound_in_time():
    track = 0.3 * noises(sounds.steady)[:1]
    track[0, 3 * RATE : 5 * RATE] += utterances()[0, RATE : 3 * RATE]
    odds = speech.log_odds(analyse(track, RATE))[0]
    voiced = np.flatnonzero(odds > 0) * HOP_SECONDS
    np.testing.assert_allclose([voiced[0], voiced[-1]], [3, 5], atol=0.5)
    assert abs(odds).max() == speech.LIMIT


def test_one_voice_at_two_places_is_told_from_two_voices():
    rows = pooled(analysed())
    ratios = voices.same_voice(rows[:3], rows[3:])
    assert ratios[SAME].min() > 1
    assert ratios[~SAME].max() < 0
    np.testing.assert_allclose(voices.same_voice(rows[3:], rows[:3]), ratios.T, atol=1e-3)


def test_colour_and_leakage_neither_part_a_voice_nor_join_two():
    muffled = signal.lfilter([1], [1, -0.7], utterances() + 0.2 * np.roll(utterances(), 1, 0))
    rows, plain = pooled(analyse(muffled.astype(np.float32), RATE)), pooled(analysed())
    assert voices.same_voice(rows[:3], plain[3:])[SAME].min() > 1
    assert voices.same_voice(rows[:3], rows[3:])[~SAME].max() < 1


def test_less_speech_is_less_evidence():
    def evidence(seconds):
        rows = pooled(analysed(), seconds)
        return voices.same_voice(rows[:3], rows[3:])

    assert np.all(evidence(0) == 0)
    assert 0 < abs(evidence(0.5)).mean() < 0.6 * abs(evidence(8)).mean()


def test_statistics_add():
    first, second = np.random.default_rng(4).random((2, analysed().frames)) / 2
    rows = voices.statistics(analysed(), 1, np.stack([first, second, first + second]))
    np.testing.assert_allclose(rows[0] + rows[1], rows[2], atol=1e-4)
    assert 0.3 < rows[2, -1] < 4


def test_weights_of_another_length_are_refused():
    with pytest.raises(ValueError, match=r"shape \(1, 399\); expected \(unit, 400\)"):
        voices.statistics(analysed(), 0, np.ones((1, 399)))


@pytest.mark.parametrize("rate", [22050, 44100, 192000])
def test_sample_rate_does_not_matter(rate):
    found = analyse(signal.resample_poly(utterances()[:1], rate, RATE, axis=1), rate)
    assert found.frames == 400
    np.testing.assert_allclose(speech.log_odds(found)[0], speech.log_odds(analysed())[0], atol=0.3)
    expected = pooled(analysed())[0]
    np.testing.assert_allclose(pooled(found)[0], expected, atol=0.03 * abs(expected).max())


def test_voices_are_told_apart_at_8_khz():
    rows = pooled(analyse(signal.resample_poly(utterances(), 1, 2, axis=1), 8000))
    np.testing.assert_array_equal(voices.same_voice(rows[:3], rows[3:]) > 0, SAME)


@pytest.mark.parametrize("gain", [1e-25, 1e25])
def test_level_does_not_matter(gain):
    found = analyse(gain * utterances()[:1], RATE)
    np.testing.assert_allclose(found.speech[0], analysed().speech[0], atol=1e-2)
    np.testing.assert_allclose(found.voice[0], analysed().voice[0], atol=1e-2)


def test_threads_do_not_matter():
    found = analyse(utterances(), RATE, threads=4)
    np.testing.assert_array_equal(found.speech, analysed().speech)
    np.testing.assert_array_equal(found.voice, analysed().voice)


def test_a_value_depends_only_on_nearby_sound():
    found = analyse(utterances()[:1, 2 * RATE :], RATE)  # starts at step 50
    np.testing.assert_allclose(found.speech[0, 38:], analysed().speech[0, 88:], atol=1e-2)
    np.testing.assert_allclose(found.voice[0, 38:], analysed().voice[0, 88:], atol=1e-2)


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (1, 1), (321, 2), (961, 4), (16320, 51)])
def test_silence_of_any_length_is_no_voice(samples, frames):
    found = analyse(np.zeros((2, samples), np.float32), RATE)
    odds, rows = speech.log_odds(found), pooled(found)
    assert odds.shape == (2, frames)
    assert np.all(odds < 0)
    assert abs(voices.same_voice(rows, pooled(analysed()))).max() < 1
    assert voices.same_voice(rows[:0], rows).shape == (0, 2)


def test_blocks_of_a_long_track_join_exactly():
    inputs = features.heard(utterances().ravel(), RATE)
    detector, whole = network.shipped(features.SPEECH), inputs
    for layer in detector.layers:
        whole = layer(whole)
    assert len(inputs) == 1200  # more than a block
    np.testing.assert_array_equal(detector(inputs), whole)


@pytest.mark.parametrize(("frames", "taps"), [(1, 3), (401, 1), (401, 3), (1203, 3)])
def test_plain_layer_matches_reference(frames, taps):
    case = convolve(Problem(37, frames, 19, 3, np.float64), taps, hidden=False)
    assert case.disagreement(case.run(), case.expected()) is None


def test_a_layer_of_five_taps_is_refused():
    with pytest.raises(ValueError, match="1 or 3 taps"):
        convolve(Problem(37, 20, 19, 3), 5).run()


def test_models_are_small_and_credit_their_data():
    folder = features.SPEECH.parent
    assert 5e5 < sum(path.stat().st_size for path in folder.parent.rglob("*.npz")) < 1e6
    for name in ("speech", "voices"):
        data = json.loads((folder / f"{name}.json").read_text("utf-8"))["data"]
        credits = [entry["credit"] for entries in data.values() for entry in entries]
        assert len(credits) > 5
        assert all("CC BY" in credit or "CC0" in credit for credit in credits)


def test_error_rate_and_cost_of_known_scores():
    rng = np.random.default_rng(5)
    same, different = rng.normal([[2], [-2]], 2, (2, 50_000))  # true log ratios, with d' = 2
    assert trials.equal_error_rate(same, different) == pytest.approx(0.1587, abs=0.005)
    assert trials.cost(same, different) == pytest.approx(0.514, abs=0.01)


def test_calibration_finds_the_true_ratio():
    rng = np.random.default_rng(6)
    truth = voices.Calibration(slope=15, power=0.7, threshold=0.1, rise=0.4, half_seconds=1.5)
    a, b = np.exp(rng.uniform(-2, 4, (2, 20_000)))
    offset = truth.log_ratio(0 * a, a, b)
    slope = truth.log_ratio(0 * a + 1, a, b) - offset
    ratios = rng.normal([[2], [-2]], 2, (2, len(a)))
    same, different = (np.stack([(x - offset) / slope, a, b]) for x in ratios)
    found = trials.calibrate(same, different)
    assert abs(found.log_ratio(*same) - ratios[0]).mean() < 0.15
