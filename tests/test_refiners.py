"""The refiners, the mending of swapped bands, and filters that follow a talker."""

import numpy as np
import pytest
from conversations import Scene, render
from scenes import people, scene, si_sdr

import unbabble
from unbabble.dsp.tiles import TILE, blended, from_tiles, to_tiles
from unbabble.extraction import filters
from unbabble.models import permutation
from unbabble.models.refiner import DRYING, SEPARATING, Refiner

RATE = 16000


@pytest.mark.parametrize("rate", [8000, RATE, 44100])
def test_the_refiner_improves_the_tracks_and_keeps_speech_out_of_the_residual(rate, monkeypatch):
    mixture, references = scene(3, 2, rate=rate, rt60=0.35)
    refined = unbabble.separate(mixture, rate, 3)
    monkeypatch.setattr(Refiner, "corrections", lambda _, tracks, *rest: 0 * tracks)
    plain = unbabble.separate(mixture, rate, 3)
    assert si_sdr(references, refined.sources) > si_sdr(references, plain.sources) + 0.3
    assert refined.residual.std() < 1.5 * plain.residual.std()


@pytest.mark.parametrize("refiner", [SEPARATING, DRYING], ids=lambda refiner: refiner.name)
def test_a_track_that_is_silent_or_all_there_is_stays_as_it_is(refiner):
    voice = scene(1, 2)[1] * 30
    tracks = np.vstack([voice, 0 * voice])
    corrections = refiner.corrections(tracks, voice, 0 * voice, RATE, 1)
    assert np.abs(corrections).max() < 1e-4 * np.abs(voice).max()


def test_swapped_bands_are_mended_and_the_noise_keeps_its_place():
    rng = np.random.default_rng(0)
    masks = (rng.random((1, 90, 4)) ** 3 + 0.1 * rng.random((16 * TILE, 90, 4))).astype("f")
    swapped = masks.copy()
    swapped[150:220, :, :3] = masks[150:220, :, [1, 2, 0]]
    permutation.mend(tiles := to_tiles(swapped), 3, 16, unbabble.Hermitian(), 1)
    np.testing.assert_array_equal(from_tiles(tiles), masks)


@pytest.mark.parametrize(("frames", "block"), [(2, 2), (7, 100), (100, 9), (101, 30)])
def test_blocks_that_agree_blend_into_the_whole(frames, block):
    whole = to_tiles(np.random.default_rng(0).random((20, frames, 3)))
    np.testing.assert_array_equal(blended(frames, block, lambda a, b: whole[:, a:b].copy()), whole)


def test_mvdr_follows_someone_who_walks(monkeypatch):
    heard = render(Scene(2, 2, channels=6, walkers=1, seconds=20), people())
    following = unbabble.separate(heard.mixture, RATE, 2, filter="mvdr").sources
    monkeypatch.setattr(filters, "_MVDR_SECONDS", 100)
    fixed = unbabble.separate(heard.mixture, RATE, 2, filter="mvdr").sources
    assert si_sdr(heard.images, following) > si_sdr(heard.images, fixed) + 1
