"""`find_places` keeps a class for each source of sound, and its rule can be fitted again."""

import json
from pathlib import Path

import classifiers
import fit_counting
import numpy as np
import pytest
from conversations import Library, Scene, render

from unbabble import blocks
from unbabble.dsp.stft import Stft
from unbabble.dsp.tiles import to_tiles
from unbabble.models.classifier import Classifier
from unbabble.places import FIRST_CLASSES, RULE, find_places
from unbabble.places.brief import Brief
from unbabble.places.candidates import Candidates, onset_spectrogram
from unbabble.places.features import describe

DATA = Path(__file__).parent / "data"
LIBRARY = Library(DATA)


def levelled(heard):
    return np.ascontiguousarray((heard.mixture / heard.mixture.std(0)).T)


def places_in(heard):
    return find_places(onset_spectrogram(levelled(heard), heard.rate, 1), None, 8, 0, 1)


def counts(people, seeds=4, **details):
    scenes = (Scene(seed, people, seconds=10, **details) for seed in range(seeds))
    return [places_in(render(scene, LIBRARY)).count for scene in scenes]


@pytest.mark.parametrize(
    ("people", "details"),
    [
        (3, {}),
        (2, {"rig": "table"}),
        (2, {"rig": "xy", "rate": 8000}),
        (3, {"rig": "close"}),
        (1, {"noise": "street", "snr": 0}),
        (2, {"phone": True, "snr": 15}),
    ],
    ids=str,
)
def test_people_who_turn_and_lean_have_one_place_each(people, details):
    found = counts(people, **details)
    assert min(found) == people
    assert sum(found) <= len(found) * people + 1


@pytest.mark.parametrize("noise", ["room", "fan", "babble", "street"])
def test_noise_has_no_place(noise):
    assert counts(0, 2, noise=noise, snr=10) == [0, 0]


@pytest.mark.parametrize(
    ("people", "details"),
    [(1, {"rt60": 1.2}), (2, {"noise": "babble", "snr": 5}), (1, {"sounds": 1})],
    ids=str,
)
def test_echoes_babble_and_other_sounds_lose_no_source_and_add_one_at_most(people, details):
    sources, found = people + details.get("sounds", 0), counts(people, **details)
    assert min(found) == sources
    assert max(found) <= sources + 1


@pytest.mark.parametrize("seed", range(3))
def test_a_listener_has_a_place_that_is_heard_in_their_words(seed):
    heard = render(Scene(seed, 2, seconds=10, listeners=1, back_channels=0), LIBRARY)
    places = places_in(heard)
    assert places.count == 2
    times = np.arange(places.weights.shape[2]) * places.stft.hop / heard.rate
    during = np.zeros((2, len(times)), bool)
    for person, start, end in heard.turns:
        during[person] |= (times > start) & (times < end)
    shares = places.weights[:8].mean(0)
    talker = shares[:, during[0] & ~during[1]].mean(1).argmax()
    assert shares[1 - talker, during[1]].mean() > 2 * shares[1 - talker, during[0]].mean()


def test_the_shipped_rule_names_every_feature_and_records_its_fit():
    heard = render(Scene(0, 2, seconds=3), LIBRARY)
    candidates = Candidates.propose(
        onset_spectrogram(levelled(heard), heard.rate, 1), FIRST_CLASSES, 1
    )
    features, _ = describe(candidates, candidates.evidence(candidates.refit(1)))
    rule = Classifier.read(RULE)
    assert rule.names == tuple(features)
    backwards = dict(reversed(features.items()))
    np.testing.assert_array_equal(rule(backwards), rule(features))
    about = json.loads(RULE.read_text())["about"]
    assert about["settings"] == vars(fit_counting.FINAL)
    assert about["pilot"] == vars(fit_counting.PILOT)
    assert any("LibriSpeech" in line for line in about["credit"])


def test_duplicates_and_noise_are_spare_and_a_single_word_is_not():
    onsets = np.array([[900, 0, 50], [300, 0, 100], [2, 15, 3], [20, 1, 200]], np.float32)
    np.testing.assert_allclose(fit_counting.truly_spare(onsets, 0), [0.6, 1, 0, 1])
    np.testing.assert_allclose(fit_counting.truly_spare(onsets, 1), [np.nan, np.nan, 0, 1])


def test_a_fitted_rule_learns_the_truth_and_survives_its_file(tmp_path):
    rng = np.random.default_rng(0)
    notes = fit_counting.Notes("people", 0, ("noise", "offset"))
    for _ in range(200):
        notes.onsets.append(np.array([[9, 1], [1, 9]], np.float32))
        notes.features.append(rng.normal([[0, 100], [0, 130]], [1, 3]).astype(np.float32))
    rule = fit_counting.fit([notes], fit_counting.Settings(2, 4, 40, batch=32))
    classifiers.write(rule, {}, tmp_path / "rule.json")
    features = {"offset": np.array([100, 130]), "noise": np.zeros(2)}
    np.testing.assert_allclose(Classifier.read(tmp_path / "rule.json")(features), [0, 1], atol=0.05)


@pytest.mark.parametrize("moments", [(0, 90), (40, 50), (40, 66), (30, 146)])
def test_brief_places_take_their_masks_of_the_tracks(moments):
    rng, stft = np.random.default_rng(0), Stft(16000, 384, 2)
    tracks = rng.standard_normal((3, 64001), np.float32)
    masks = np.zeros((stft.bins, stft.frames(64001), 2), np.float32)
    for place, start in enumerate(moments):
        moment = masks[:, start : start + 23, place]
        moment[:] = rng.random(moment.shape) / 2
    found = Brief(stft, to_tiles(masks), np.ones(2, np.float32)).taken_from(tracks, 1)
    x = blocks.stft(tracks.T, stft.size, overlap=2)
    left, taken = x * (1 - masks.sum(2, keepdims=True)), x.sum(2, keepdims=True) * masks
    expected = blocks.istft(np.dstack([left[..., :2], taken, left[..., 2:]]), 64001, overlap=2)
    np.testing.assert_allclose(found, expected.T, atol=1e-5)
