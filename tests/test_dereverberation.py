"""Late reverberation goes to the residual."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from conversations import Scene
from metrics import diarization_error
from nara_wpe.wpe import wpe_v8
from scenes import heard, separated, si_sdr

import unbabble
from unbabble import blocks
from unbabble.cli import main

RATE = 16000
LIVELY = Scene(31, 2, rt60=0.8, seconds=12, distance=(1.2, 1.8))
ALONE = replace(LIVELY, people=1, restless=0, seconds=6)


def gain(scene, **options):
    """Against the early images, over the same call without dereverberation."""
    plain, dry = (separated(scene, dereverberate=flag, **options) for flag in (False, True))
    assert dry.n_sources == plain.n_sources
    return si_sdr(heard(scene).early, dry.sources) - si_sdr(heard(scene).early, plain.sources)


def wpe_gain(scene, audio, part=slice(None)):
    dry = blocks.istft(blocks.wpe(blocks.stft(audio, 1024), delay=4), len(audio))
    assert np.isfinite(dry).all()
    early = heard(scene).early[:, part]
    return si_sdr(early, dry.T[:1, part]) - si_sdr(early, audio.T[:1, part])


@pytest.mark.parametrize(("taps", "delay", "iterations"), [(10, 3, 3), (5, 1, 1), (7, 2, 5)])
def test_wpe_agrees_with_nara_wpe(taps, delay, iterations):
    x = blocks.stft(heard(ALONE).mixture, 512)[8::8]
    theirs = wpe_v8(x.mT.astype(complex), taps, delay, iterations).mT
    ours = blocks.wpe(x, taps=taps, delay=delay, iterations=iterations)
    errors = np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(x - theirs, axis=(1, 2))
    assert np.median(errors) < 0.003
    assert errors.max() < 0.05


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_wpe_keeps_the_speech_after_digital_silence(scale):
    audio = heard(ALONE).mixture * np.float32(scale)
    audio[RATE : 2 * RATE] = 0
    dry = blocks.wpe(blocks.stft(audio, 1024), delay=4)
    assert not dry[:, 66:122].any()
    after = blocks.istft(dry / scale, len(audio)).T[:1, 2 * RATE :]
    early = heard(ALONE).early[:, 2 * RATE :]
    assert si_sdr(early, after) > si_sdr(early, heard(ALONE).mixture.T[:1, 2 * RATE :]) + 3


def test_wpe_takes_copied_and_dead_channels():
    audio = heard(ALONE).mixture[:, [0, 1, 2, 3, 0, 1]] * np.float32([1, 1, 1, 1, 1, 0])
    assert wpe_gain(ALONE, audio) > 3


def test_wpe_keeps_the_speech_on_32_channels():
    scene = replace(ALONE, channels=32)
    assert wpe_gain(scene, heard(scene).mixture) > 2


@pytest.mark.parametrize("option", ["taps", "delay", "iterations"])
def test_wpe_refuses_zero(option):
    with pytest.raises(unbabble.InputError, match=option):
        blocks.wpe(np.ones((3, 40, 2), complex), **{option: 0})


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({}, 4),
        ({"filter": "mask"}, 3),
        ({"filter": "mvdr"}, 1),
        ({"by_place": True}, 4),
        ({"method": "cacgmm"}, 3),
        ({"method": "watson", "n_sources": 2}, 3),
        ({"method": "hermitian"}, 2),
    ],
    ids=str,
)
def test_every_method_and_filter_comes_nearer_to_the_early_images(options, least):
    assert gain(LIVELY, **options) > least


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"people": 1}, {}),
        ({"rate": 8000}, {}),
        ({"rate": 44100, "seconds": 6}, {"n_sources": 2}),
        ({"seconds": 50, "restless": 0}, {"by_place": True, "method": "cacgmm"}),
    ],
    ids=str,
)
def test_one_talker_other_rates_and_long_recordings(changes, options):
    assert gain(replace(LIVELY, **changes), **options) > 3


def test_a_dry_room_is_not_harmed():
    assert gain(replace(LIVELY, rt60=0.15)) > -0.5


def test_the_late_sound_is_in_the_residual_and_the_turns_are_kept():
    truth, result = heard(LIVELY), separated(LIVELY, dereverberate=True)
    total = result.sources.sum(0) + result.residual
    np.testing.assert_allclose(total, truth.mixture[:, 0], atol=1e-6)
    assert np.corrcoef(result.residual, (truth.images - truth.early).sum(0))[0, 1] > 0.75
    assert diarization_error(truth.turns, result.segments) < 0.05


def test_images_at_the_reference_are_the_tracks():
    result = separated(LIVELY, dereverberate=True, images=True)
    np.testing.assert_allclose(result.images[..., 0], result.sources, atol=1e-6)
    plain = separated(LIVELY, dereverberate=True)
    np.testing.assert_allclose(plain.sources, result.sources, atol=1e-5)


def test_the_command_has_the_flag(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", heard(LIVELY).mixture, RATE, "FLOAT")
    assert main(["separate", str(path), "-o", str(tmp_path), "--dereverberate"]) == 0
    track = soundfile.read(tmp_path / "a/source_1.wav")[0]
    np.testing.assert_allclose(track, separated(LIVELY, dereverberate=True).sources[0], atol=1e-6)
