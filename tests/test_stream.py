"""Separating sound as it arrives."""

import pickle
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from conversations import Scene
from metrics import diarization_error, joined, match
from scenes import heard

import unbabble
from unbabble import InputError, Stream

RATE = 16000
MEETING = Scene(41, 3, seconds=36)
SHORT = Scene(42, 2, seconds=14)


def streamed(audio, rate=RATE, cuts=None, **options):
    """The stream, its pieces, and the sources and the residual that they join into."""
    stream = Stream(rate, audio.shape[1], **options)
    blocks = np.split(audio, range(rate // 10, len(audio), rate // 10) if cuts is None else cuts)
    pieces = [*map(stream.process, blocks), stream.flush()]
    return stream, pieces, *joined(pieces)


@cache
def followed(scene, **options):
    return streamed(heard(scene).mixture, scene.rate, **options)


def late_scores(scene, sources, start):
    """Of those who talk from this second on."""
    images = heard(scene).images[:, start * scene.rate :]
    return match(images[images.std(1) > 0.003], sources[:, start * scene.rate :])[0]


def first_words(truth, sources):
    """The mean score of each person's first second."""
    rows = match(truth.images[:, : sources.shape[1]], sources)[1]
    starts = {turn.person: round(turn.start * RATE) for turn in reversed(truth.turns)}
    seconds = {person: slice(start, start + RATE) for person, start in starts.items()}
    return np.mean(
        [match(truth.images[[k], s], sources[[rows[k]], s])[0] for k, s in seconds.items()]
    )


def test_each_person_gets_a_row_in_the_order_in_which_they_join():
    truth, (stream, _, sources, _) = heard(MEETING), followed(MEETING)
    assert stream.n_sources == 3
    scores, rows = match(truth.images, sources)
    assert scores.mean() > 11
    assert [rows[k] for k in dict.fromkeys(turn.person for turn in truth.turns)] == [0, 1, 2]
    assert diarization_error(truth.turns, stream.segments) < 0.12


def test_a_row_begins_within_its_persons_first_syllables():
    truth, sources = heard(MEETING), followed(MEETING)[2]
    first_sounds = [np.argmax(abs(image) > 0.05 * abs(image).max()) for image in truth.images]
    delays = np.argmax(sources != 0, axis=1) - np.sort(first_sounds)
    assert delays.max() < 0.3 * RATE


def test_a_stream_that_is_a_day_old_separates_as_a_new_one_does():
    audio = heard(SHORT).mixture
    stream = Stream(RATE, 4)
    separator = stream._separator
    separator._count = separator._schedule._count = 24 * 3600 * RATE // separator.step
    sources = joined([stream.process(audio), stream.flush()])[0]
    assert len(sources) == 2
    assert (
        late_scores(SHORT, sources, 0).mean() > late_scores(SHORT, followed(SHORT)[2], 0).mean() - 1
    )


def test_the_pieces_join_into_the_reference_channel():
    _, pieces, sources, residual = followed(MEETING)
    np.testing.assert_allclose(sources.sum(0) + residual, heard(MEETING).mixture[:, 0], atol=1e-6)
    assert all(a.start + len(a.residual) == b.start for a, b in pairwise(pieces))
    assert all(len(a.sources) <= len(b.sources) for a, b in pairwise(pieces))


def test_every_turn_begins_once_and_ends_once():
    stream, pieces, *_ = followed(MEETING)
    ended = sorted(turn for piece in pieces for turn in piece.ended)
    assert ended == sorted(stream.segments) and len(ended) > 5
    assert sorted(turn[:2] for piece in pieces for turn in piece.began) == [t[:2] for t in ended]
    assert stream.speaking == ()


@pytest.mark.parametrize("cuts", [[], [0, 0, 1, 2, 1999, 2000, 100_001], range(0, 14 * RATE, 333)])
def test_the_output_does_not_depend_on_how_the_input_is_cut(cuts):
    usual, other = followed(SHORT), streamed(heard(SHORT).mixture, cuts=cuts)
    assert len(usual[2]) == 2
    np.testing.assert_array_equal(other[2], usual[2])
    assert other[0].segments == usual[0].segments


@pytest.mark.parametrize(("latency", "rate"), [(0.05, 8000), (0.25, 44100), (1.5, RATE)])
def test_the_latency_is_kept(latency, rate):
    scene = replace(SHORT, rate=rate, channels=3, seconds=10)
    cuts = np.arange(0, scene.samples, 257)[1:]
    stream, pieces, sources, _ = streamed(heard(scene).mixture, rate, cuts, latency=latency)
    given = np.cumsum([len(piece.residual) for piece in pieces])
    assert stream.latency == latency
    assert (given[: len(cuts)] >= cuts - latency * rate).all()
    assert sources.shape == (2, scene.samples)
    assert late_scores(scene, sources, 0).mean() > 7


@pytest.mark.parametrize("length", [0, 1, 1999, 4001])
def test_a_very_short_stream_gives_its_input_back(length):
    audio = heard(SHORT).mixture[:length]
    np.testing.assert_array_equal(streamed(audio)[3], audio[:, 0])


@pytest.mark.parametrize("changes", [{"snr": 10}, {"sounds": 2}, {"noise": "fan"}], ids=str)
def test_noise_makes_no_row(changes):
    assert followed(replace(SHORT, people=0, **changes))[0].n_sources == 0


def test_people_keep_their_rows_over_a_long_pause_and_memory_stays_flat():
    truth, quiet = heard(SHORT), heard(replace(SHORT, people=0)).mixture
    stream, sizes = Stream(RATE, 4), []
    first = stream.process(truth.mixture).sources
    for audio in [*[quiet] * 5, *[truth.mixture] * 4]:
        last = stream.process(audio).sources
        sizes.append(len(pickle.dumps(stream._separator._listener._blocks)))
    assert stream.n_sources == 2
    last = np.hstack([last, stream.flush().sources])[:, -SHORT.samples :]
    scores, rows = match(truth.images, last)
    assert scores.min() > 12
    assert rows.tolist() == match(truth.images[:, : first.shape[1]], first)[1].tolist()
    assert max(sizes) < 8 * (4 + 6) * 5 * RATE * 4  # eight blocks with their tracks


def test_someone_who_walks_keeps_their_row():
    scene = Scene(43, 1, walkers=1, seconds=25)
    stream, _, sources, _ = followed(scene)
    assert stream.n_sources == 1
    assert late_scores(scene, sources, 3).min() > 12


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_people_keep_their_rows_when_one_takes_the_others_seat(seed):
    scene, before, after = Scene(seed, 2, reseat=True, seconds=60), 25 * RATE, 36 * RATE
    images, sources = heard(scene).images, followed(scene)[2]
    assert len(sources) == 2
    scores, rows = match(images[:, after:], sources[:, after:])
    assert rows.tolist() == match(images[:, :before], sources[:, :before])[1].tolist()
    assert scores.mean() > 9


def test_an_earlier_result_makes_its_talkers_known_from_their_first_word():
    truth, half = heard(MEETING), 20 * RATE
    earlier = unbabble.separate(truth.mixture[half:], RATE)
    assert Stream(RATE, 4, start_from=earlier).n_sources == earlier.n_sources == 3
    sources = streamed(truth.mixture[:half], start_from=earlier)[2]
    scores, rows = match(truth.images[:, :half], sources)
    assert len(sources) == 3
    assert rows.tolist() == match(truth.images[:, half:], earlier.sources)[1].tolist()
    assert scores.mean() > 18
    assert first_words(truth, sources) > first_words(truth, followed(MEETING)[2]) + 2
    with pytest.raises(InputError, match="4 channels at 16000 Hz"):
        Stream(RATE, 3, start_from=earlier)


def test_an_earlier_result_whose_tracks_are_silent_keeps_its_rows():
    earlier = unbabble.separate(np.zeros((2 * RATE, 4)), RATE, 2)
    audio = heard(SHORT).mixture[: 6 * RATE]
    _, _, sources, residual = streamed(audio, start_from=earlier)
    assert len(sources) >= 2 and sources.any()
    np.testing.assert_allclose(sources.sum(0) + residual, audio[:, 0], atol=1e-6)


def spoil(audio, fault):
    part = audio[15 * RATE : 15 * RATE + RATE // 5]
    if fault == "dead from the start":
        audio[:, 2] = 0
    elif fault == "dies":
        audio[15 * RATE :, 2] = 0
    elif fault == "dies and returns":
        audio[12 * RATE : 18 * RATE, 0] = 0
    elif fault == "gap":
        audio[14 * RATE : 17 * RATE] = 0
    elif fault == "bang on two":
        part[:, 2:] = np.random.default_rng(0).normal(size=(len(part), 2)) * 1e6
    elif fault == "offset":
        audio[:, 1:] += 0.3
    else:
        part[:] = np.random.default_rng(0).normal(size=part.shape) * fault


@pytest.mark.parametrize(
    "fault",
    [
        "dead from the start",
        "dies",
        "dies and returns",
        "gap",
        "bang on two",
        "offset",
        np.nan,
        np.inf,
        1e30,
        1e8,
        1,
    ],
)
def test_a_fault_does_not_poison_the_stream(fault):
    audio = heard(MEETING).mixture.copy()
    spoil(audio, fault)
    stream, _, sources, residual = streamed(audio)
    assert np.isfinite(sources).all() and np.isfinite(residual).all()
    assert stream.n_sources == 3
    assert late_scores(MEETING, sources, 21).mean() > 11


def test_integers_are_taken_in_their_own_scale():
    stream, _, sources, _ = streamed((heard(SHORT).mixture * 32768).astype(np.int16))
    assert stream.n_sources == 2
    assert 0.9 < sources.std() / followed(SHORT)[2].std() / 32768 < 1.1


def test_channels_and_the_reference_are_the_streams_own():
    audio = np.c_[np.ones(SHORT.samples), heard(SHORT).mixture[:, [1, 0, 2, 3]]]
    stream, _, sources, residual = streamed(audio, channels=[1, 2, 3, 4], reference_channel=2)
    np.testing.assert_allclose(sources.sum(0) + residual, audio[:, 2], atol=1e-6)
    assert stream.n_sources == 2
    np.testing.assert_array_equal(sources, streamed(audio[:, 1:], reference_channel=1)[2])
    assert Stream(RATE, 16, reference_channel=3).channels == (0, 2, 3, 4, 6, 8, 10, 12, 14)


def test_max_sources_limits_the_rows():
    assert followed(SHORT, max_sources=1)[0].n_sources == 1


@pytest.mark.parametrize(
    "block", [np.zeros((4, 100)), np.zeros(100), "text", np.zeros((9, 4), complex)]
)
def test_a_bad_block_is_refused_and_loses_nothing(block):
    stream, audio = Stream(RATE, 4), heard(SHORT).mixture[:RATE]
    first = stream.process(audio[:5000])
    with pytest.raises(InputError, match="block"):
        stream.process(block)
    pieces = first, stream.process(audio[5000:]), stream.flush()
    assert sum(len(piece.residual) for piece in pieces) == RATE
    with pytest.raises(InputError, match="flushed"):
        stream.process(audio)


@pytest.mark.parametrize(
    "options",
    [
        {"n_channels": 1},
        {"sample_rate": 100},
        {"latency": 0},
        {"channels": [0, 4]},
        {"start_from": "a"},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Stream(**{"sample_rate": RATE, "n_channels": 4} | options)
