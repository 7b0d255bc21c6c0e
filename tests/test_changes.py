"""Channels that change during a recording, and healthy ones that only seem to."""

import numpy as np
import pytest
from conversations import Scene
from metrics import diarization_error
from rigs import RATE, automatic_gain, error_db, hum, late, noise, recorder, rig_of, save, seen
from scenes import heard, si_sdr
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import resample_poly

import unbabble

RING = Scene(21, 3, restless=0, turn_seconds=2.5)
PAIR = Scene(22, 2, "pair", restless=0, turn_seconds=2.5)
TABLE = Scene(23, 3, "table", restless=0, turn_seconds=2.5)
CLOSE = Scene(24, 3, "close")
XY = Scene(25, 3, "xy")
MOVING = [CLOSE, XY, Scene(26, 3, "table"), Scene(27, 2, walkers=1, sounds=1)]
SECONDS = np.arange(RING.samples) / RATE


def mixture(scene):
    return heard(scene).mixture.astype(float)


def assert_restored(rig, truth, decibels):
    """But for each channel's constant gain."""
    for ours, theirs in zip(seen(rig).T, truth.T, strict=True):
        assert error_db(ours * (ours @ theirs) / (ours @ ours), theirs) < decibels


def gate(signal, depth):
    loud = np.sqrt(np.abs(uniform_filter1d(signal**2, 800))) > 0.3 * signal.std()
    return depth + (1 - depth) * uniform_filter1d(maximum_filter1d(loud, 1600) * 1.0, 160)


@pytest.mark.parametrize("scene", [RING, PAIR, TABLE, *MOVING])
def test_people_who_take_turns_or_move_are_no_fault(scene):
    rig = rig_of(mixture(scene))
    assert (rig.warnings, len(rig.stretches)) == ((), 1)


@pytest.mark.parametrize(("until", "repaired"), [(18, False), (30, True)])
def test_a_tiny_delay_is_a_fault_only_if_it_lasts(until, repaired):
    audio, span = mixture(RING), slice(10 * RATE, until * RATE)
    audio[span, 2] = np.roll(audio[:, 2], 1)[span]
    assert any("out of step" in warning for warning in rig_of(audio).warnings) == repaired


def test_talkers_who_were_panned_are_no_fault():
    audio = heard(PAIR).images.T @ [[1, 0.8], [0.8, 1]]
    assert rig_of(audio + noise(audio.shape, 1e-4)).warnings == ()


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("scene", [XY, Scene(28, 1, "xy", seconds=8)])
def test_mid_and_side_are_not_inverted(scene, side):
    assert rig_of(mixture(scene) @ [[1, side], [1, -side]]).warnings == ()


@pytest.mark.parametrize(("hertz", "seconds"), [(247, 30), (349.2, 30), (60.5, 30), (100, 8)])
def test_notes_are_not_hum(hertz, seconds):
    note = sum(np.sin(2 * np.pi * hertz * k * SECONDS) / k for k in range(1, 6))
    audio = mixture(PAIR)
    assert rig_of(audio + (audio.std() * note * (seconds > SECONDS))[:, None]).warnings == ()


@pytest.mark.parametrize("fault", [0, 0.02, 0.5])
def test_empty_room_changes_no_decision(fault):
    talk = mixture(RING)[: 7 * RATE] * [1, 1, -1, 1]
    found = []
    for before, after in ((0, 0), (100, 193)):
        audio = np.pad(talk, ((before * RATE, after * RATE), (0, 0)))
        audio += talk.std() * (noise(audio.shape, 0.03) + fault * hum(len(audio))[:, None])
        found.append(rig_of(audio).warnings)
    assert found[0] == found[1]
    assert len(found[0]) == 1 + (fault > 0.1)


@pytest.mark.parametrize("scene", [RING, PAIR, TABLE])
@pytest.mark.parametrize(("channel", "when", "factor"), [(1, 4, 2), (1, 26, 0.3), (0, 15, 0.5)])
def test_a_turned_knob_is_evened_to_the_reference(scene, channel, when, factor):
    audio, gain = mixture(scene), np.where(when < SECONDS, factor, 1)
    truth = audio * (gain[:, None] if channel == 0 else 1)
    audio[:, channel] *= gain
    rig = rig_of(audio)
    assert "changed against channel 0" in rig.warnings[0]
    assert_restored(rig, truth, -15)


def test_a_knob_that_takes_a_second_to_turn_is_followed():
    audio = mixture(RING)
    audio[:, 2] *= np.interp(SECONDS, [14, 15], [1, 0.4])
    assert_restored(rig_of(audio), mixture(RING), -25)


@pytest.mark.parametrize("channels", [[1], [1, 2, 3]])
def test_automatic_gain_is_undone(channels):
    audio = mixture(RING)
    for channel in channels:
        audio[:, channel] *= automatic_gain(audio[:, channel], channel)
    assert np.corrcoef(audio[:, 1], mixture(RING)[:, 1])[0, 1] < 0.98  # An error of -14 dB.
    assert_restored(rig_of(audio), mixture(RING), -20)


@pytest.mark.parametrize(("channel", "depth"), [(0, 0), (2, 0), (2, 0.1)])
def test_what_a_gate_cut_is_put_back(channel, depth):
    audio, truth = mixture(RING), mixture(RING)[:, channel]
    closed = gate(truth, 0) == 0
    audio[:, channel] *= gate(truth, depth)
    rig = rig_of(audio)
    assert (rig.reference_channel, len(rig.stretches)) == (0, 1)
    assert error_db(seen(rig)[closed, channel], truth[closed]) < -5


@pytest.mark.parametrize("scene", [RING, TABLE, CLOSE])
@pytest.mark.parametrize("hiss", [0, 0.03, 2])
@pytest.mark.parametrize(("channel", "start", "stop"), [(2, 13, 30), (0, 0, 12)])
def test_an_unplugged_microphone_is_left_out_meanwhile(scene, hiss, channel, start, stop):
    audio = mixture(scene)
    audio[start * RATE : stop * RATE, channel] = noise((stop - start) * RATE, hiss * audio.std())
    rig = rig_of(audio)
    (away,) = (stretch for stretch in rig.stretches if channel not in stretch.rows)
    assert (len(rig.stretches), len(away.rows)) == (2, audio.shape[1] - 1)
    assert start - 1.5 < away.start / RATE <= start
    assert stop <= away.stop / RATE < stop + 1.5
    assert not rig.read(away.start, away.stop)[channel].any()


def test_where_the_reference_is_absent_another_stands_in_and_its_images_are_zero():
    audio, away = mixture(RING), slice(RATE, 11 * RATE)
    audio[: 12 * RATE, 0] = 0
    result = unbabble.separate(audio, RATE, method="cacgmm", reference_channel=0, images=True)
    total = result.sources.sum(0) + result.residual
    np.testing.assert_allclose(total[14 * RATE :], audio[14 * RATE :, 0], atol=1e-6)
    assert np.corrcoef(total[away], audio[away, 1])[0, 1] > 0.99
    assert result.images[:, away, 1].any() and not result.images[:, away, 0].any()


def test_a_spare_microphone_is_given_up_rather_than_make_a_short_stretch():
    audio = np.tile(mixture(RING), (2, 1))
    audio[25 * RATE : 29 * RATE, 3] = 0
    _, away, _ = rig_of(audio).stretches
    assert (away.rows, away.stop - away.start) == ((0, 1, 2), 10 * RATE)


@pytest.mark.parametrize("scene", [RING, TABLE])
@pytest.mark.parametrize(("when", "lost"), [(6, 3), (15, 256), (24, 20)])
def test_lost_samples_are_made_up_for(scene, when, lost):
    audio = mixture(scene)
    audio[when * RATE : -lost, 2:] = audio[when * RATE + lost :, 2:]
    assert_restored(rig_of(audio), mixture(scene), -18)


def test_a_leap_between_close_microphones_is_found_though_people_move():
    audio = mixture(XY)
    audio[13 * RATE : -64, 1] = audio[13 * RATE + 64 :, 1]
    assert_restored(rig_of(audio), mixture(XY), -15)


def test_samples_that_the_reference_lost_are_dropped_from_the_others(tmp_path):
    truth = np.delete(mixture(RING), slice(200_000, 200_100), axis=0)
    assert_restored(rig_of(save(tmp_path, truth[:, :2], mixture(RING)[:, 2:])), truth, -18)


@pytest.mark.parametrize("ppm", [-15, 40, 150])
def test_drift_within_a_file_is_followed(ppm):
    drifting = recorder(mixture(RING)[:, 2:], ppm=ppm)
    truth = mixture(RING)[: len(drifting)]
    assert_restored(rig_of(np.hstack([truth[:, :2], drifting])), truth, -20)


def test_changes_are_followed_through_a_long_recording_at_another_rate():
    truth = resample_poly(np.tile(mixture(RING)[:, :3], (4, 1)), 441, 320)
    audio, rate = truth.copy(), 22050
    for when in (19, 42, 63, 101):
        audio[when * rate : -5, 1] = audio[when * rate + 5 :, 1]
        audio[(when + 5) * rate :, 2] *= 2 if when % 3 else 0.5
    assert_restored(rig_of(audio, rate), truth, -20)


def test_the_recording_is_cut_where_the_array_was_turned():
    audio = mixture(RING)
    audio[15 * RATE :] = np.roll(audio[15 * RATE :], 1, axis=1)
    first, second = rig_of(audio).stretches
    assert first.rows == second.rows
    assert first.stop / RATE == pytest.approx(15, abs=0.3)


@pytest.mark.parametrize(
    ("latency", "controlled"), [(0.04, True), (0, True), (0, False), (0.008, False)]
)
def test_an_arrays_own_beam_is_left_out(latency, controlled):
    beam = mixture(RING).mean(axis=1)
    beam = late(beam * automatic_gain(beam, 0.5) ** controlled, latency)
    rig = rig_of(np.column_stack([beam, mixture(RING)]))
    assert (rig.channels, rig.reference_channel) == ((1, 2, 3, 4), 1)
    np.testing.assert_array_equal(rig.read(0, RATE), rig_of(mixture(RING)).read(0, RATE))


def test_several_changes_at_once_keep_the_count_and_the_tracks():
    audio = mixture(RING)
    audio[8 * RATE :, 1] *= 2
    audio[12 * RATE : -3, 2] = audio[12 * RATE + 3 :, 2]
    audio[18 * RATE :, 3] = noise(12 * RATE, audio.std())
    result = unbabble.separate(audio, RATE)
    assert result.n_sources == 3
    assert si_sdr(heard(RING).images, result.sources) > 18


def test_a_lone_microphones_speech_goes_to_the_people_who_were_found():
    audio = mixture(PAIR)
    audio[20 * RATE :, 1] = 0
    result = unbabble.separate(audio, RATE)
    assert result.n_sources == 2
    assert si_sdr(heard(PAIR).images[:, : 19 * RATE], result.sources[:, : 19 * RATE]) > 15
    assert result.residual[20 * RATE :].var() < 0.05 * audio[20 * RATE :, 0].var()


def test_talk_from_before_the_first_recorder_started_is_separated(tmp_path):
    audio = mixture(RING)
    result = unbabble.separate(save(tmp_path, audio[10 * RATE :, :1], audio[:, 1:]))
    assert (result.n_sources, result.n_samples) == (3, len(audio))
    assert result.lead == pytest.approx(10 * RATE, abs=10)
    assert diarization_error(heard(RING).turns, result.segments) < 0.05
