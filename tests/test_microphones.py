"""Each talker is taken from the microphone that hears them clearly best."""

from functools import cache

import numpy as np
import pytest
from conversations import Scene, render
from metrics import diarization_error, match
from scenes import people

import unbabble

PODCAST = Scene(11, 3, "close", 3, seconds=20)


@cache
def heard(scene):
    return render(scene, people(), everywhere=True)


@cache
def separated(scene, **options):
    return unbabble.separate(heard(scene).mixture, scene.rate, **options)


def own_images():
    return np.array([image[k] for k, image in enumerate(heard(PODCAST).everywhere)])


@pytest.mark.parametrize(
    ("options", "gain"),
    [({}, 10), ({"by_place": True, "n_sources": 3}, 8), ({"filter": "mask"}, 2)],
)
def test_each_guest_is_cleaner_than_their_own_microphone_and_as_loud(options, gain):
    result, own = separated(PODCAST, **options), own_images()
    after, tracks = match(own, result.sources)
    assert [result.microphones[track] for track in tracks] == [0, 1, 2]
    assert (after - match(own, heard(PODCAST).mixture.T)[0]).min() > gain
    np.testing.assert_allclose(result.sources[tracks].std(1), own.std(1), rtol=0.05)
    assert diarization_error(heard(PODCAST).turns, result.segments) < 0.05


def test_the_residual_is_the_reference_less_everyone_as_it_hears_them():
    result = separated(PODCAST, images=True)
    whole = result.images[..., 0].sum(0) + result.residual
    np.testing.assert_allclose(whole, heard(PODCAST).mixture[:, 0], atol=1e-6)
    for track, image, microphone in zip(
        result.sources, result.images, result.microphones, strict=True
    ):
        np.testing.assert_allclose(track, image[:, microphone], atol=1e-6)


def test_a_reference_channel_puts_everyone_there():
    result = separated(PODCAST, reference_channel=1)
    assert result.microphones == (1, 1, 1)
    assert match(heard(PODCAST).everywhere[:, 1], result.sources)[0].min() > 5
    whole = result.sources.sum(0) + result.residual
    np.testing.assert_allclose(whole, heard(PODCAST).mixture[:, 1], atol=1e-6)


def test_the_choice_does_not_follow_the_gains():
    gains = np.array([10, 0.1, 1])
    result = unbabble.separate(heard(PODCAST).mixture * gains, PODCAST.rate, method="cacgmm")
    assert result.microphones == separated(PODCAST).microphones
    scales = result.sources.std(1) / separated(PODCAST).sources.std(1)
    np.testing.assert_allclose(scales, gains[list(result.microphones)], rtol=0.1)


@pytest.mark.parametrize("rig", ["xy", "pair", "ring"])
def test_a_compact_array_keeps_everyone_at_the_first_channel(rig):
    mixture = heard(Scene(12, 2, rig, seconds=10, rt60=0.15)).mixture.copy()
    mixture[:, 0] *= 0.1
    assert unbabble.separate(mixture, 16000, 2, "cacgmm").microphones == (0, 0)


@pytest.mark.parametrize(("lead", "microphones"), [(0, (0, 0)), (13, (0, 1))])
def test_a_microphone_that_is_little_nearer_must_be_much_better(lead, microphones):
    """Neighbours at a desk, 28 cm nearer to their own. With no lead, it is a coincident pair."""
    voices = heard(Scene(13, 2, "close", 2, seconds=12, rt60=0.15)).images
    voices = voices / voices.std(1, keepdims=True)
    mixture = voices + 0.22 * np.roll(voices[::-1], lead, axis=1)
    mixture += 1e-3 * np.random.default_rng(0).standard_normal(mixture.shape)
    assert sorted(unbabble.separate(mixture.T, 16000, 2).microphones) == list(microphones)
