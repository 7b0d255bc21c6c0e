"""Directions, from tracks that are known and through the public calls."""

import json
import math
import pickle

import numpy as np
import pytest
import soundfile
from conversations import Scene, render
from directions import true_directions
from scenes import people

import unbabble
from unbabble.models.bearings import Bearings

RATE = 16000


def ring(count, radius=0.05):
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def bursts(positions, azimuth, seconds=1.0, rate=RATE, elevation=12, seed=0):
    """(row, sample): bursts of noise from 1.4 m away, without echoes."""
    n = round(seconds * rate)
    rng = np.random.default_rng(seed)
    dry = rng.standard_normal(n) * ((np.arange(n) / rate + rng.random()) % 0.15 < 0.05)
    around, up = np.radians([azimuth, elevation])
    mouth = positions.mean(0) + 1.4 * np.array([np.cos(around), np.sin(around), np.tan(up)])
    delays = np.linalg.norm(mouth - positions, axis=1) / 343
    shifts = np.exp(-2j * np.pi * np.outer(delays, np.fft.rfftfreq(n, 1 / rate)))
    return np.fft.irfft(np.fft.rfft(dry) * shifts, n).astype(np.float32)


def hear(bearings, audio, start=0, rows=None, source=0):
    """Add audio that is all one source's."""
    rows = range(len(audio)) if rows is None else rows
    bearings.add([source], start, audio[rows], np.stack([audio[0], 0 * audio[0]]), rows, 1)
    return bearings


def off(found, true):
    return abs((found - true + 180) % 360 - 180)


@pytest.mark.parametrize(
    ("positions", "rate", "azimuth", "elevation"),
    [
        (ring(3), 8000, 359, 10),
        (ring(4) + [3, -2, 1], 44100, 100.5, 55),
        (ring(32, 0.1), 192000, 221, 20),
        (ring(4, 0.7), RATE, 289, 15),
        (np.vstack([np.eye(3), [0, 0, 0]]) * 0.08, RATE, 160, -35),
    ],
)
def test_any_array_at_any_rate(positions, rate, azimuth, elevation):
    audio = bursts(positions, azimuth, 0.5, rate, elevation)
    found = hear(Bearings(positions, rate), audio).of(0, 0, rate)
    assert 0 <= found < 360 and off(found, azimuth) < 1


@pytest.mark.parametrize(("way", "expected"), [(1, 50), (-1, 310)])
@pytest.mark.parametrize("azimuth", [50, 310])
def test_a_line_puts_people_on_its_left(way, expected, azimuth):
    positions = np.outer([0, 0.1 * way], [1, 0, 0])
    found = hear(Bearings(positions, RATE), bursts(positions, azimuth)).of(0, 0, RATE)
    assert off(found, expected) < 1


def test_people_who_talk_at_once_in_a_room_in_pieces_of_any_length():
    heard = render(Scene(1, 3, seconds=4, rt60=0.4, aperture=0.08, together=True), people())
    audio = heard.mixture.T
    tracks = np.vstack([heard.images, audio[0] - heard.images.sum(0)])
    x, y, _ = ([path.mouths.mean(0) for path in heard.paths] - heard.microphones.mean(0)).T
    found = []
    for piece in (4 * RATE, 2000, 97):
        bearings = Bearings(heard.microphones, RATE)
        for at in range(0, 4 * RATE, piece):
            span = slice(at, at + piece)
            bearings.add(range(3), at, audio[:, span], tracks[:, span], range(4), 1)
        found.append([bearings.of(source, 0, 4 * RATE) for source in range(3)])
    assert off(np.array(found[0]), np.degrees(np.arctan2(y, x))).max() < 3
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-3)


def test_a_stretch_has_its_own_direction_or_else_the_nearest():
    bearings = Bearings(ring(4), RATE)
    hear(bearings, bursts(ring(4), 30, 3))
    hear(bearings, bursts(ring(4), 200, 0.6), 3 * RATE)
    hear(bearings, bursts(ring(4), 110), 60 * RATE)
    for start, stop, azimuth in [(0, 3, 30), (3.1, 3.6, 200), (50, 51, 110), (900, 900, 110)]:
        assert off(bearings.of(0, int(start * RATE), int(stop * RATE)), azimuth) < 1


def test_silence_and_bad_samples_are_no_evidence():
    bearings = Bearings(ring(4), RATE)
    for second, value in enumerate([0, np.nan, np.inf]):
        audio = np.full((4, RATE), value, np.float32)
        bearings.add([0], second * RATE, audio, audio[:2], range(4), 1)
    assert math.isnan(bearings.of(0, 0, 3 * RATE))
    hear(bearings, bursts(ring(4), 75) * np.float32(1e-6), 3 * RATE)
    assert off(bearings.of(0, 0, 4 * RATE), 75) < 1


def test_sources_join_and_rows_drop_out_or_have_no_position():
    positions = ring(6)
    bearings = Bearings(np.vstack([[np.nan] * 3, positions[1:]]), RATE)
    bearings.add([], 0, bursts(positions, 0), np.ones((1, RATE), np.float32), range(6), 1)
    hear(bearings, bursts(positions, 30), RATE)
    hear(bearings, bursts(positions, 250), 2 * RATE, [0, 1, 3, 4], source=5)
    hear(bearings, bursts(positions, 140), 3 * RATE, [0, 1], source=1)
    assert off(bearings.of(0, RATE, 2 * RATE), 30) < 2
    assert off(bearings.of(5, 2 * RATE, 3 * RATE), 250) < 2
    assert math.isnan(bearings.of(1, 3 * RATE, 4 * RATE))


def test_memory_is_small_and_forgetting_makes_it_flat():
    audio = bursts(ring(3), 30, 9.6)  # a whole number of cells
    bearings, kept, left = Bearings(ring(3), RATE), [], []
    for piece in range(3):
        kept.append(len(pickle.dumps(hear(bearings, audio, piece * audio.shape[1]))))
        bearings.forget((piece + 1) * audio.shape[1])
        left.append(len(pickle.dumps(bearings)))
    assert left[2] == left[1] and 0 < (kept[2] - left[2]) * 3600 / 9.6 < 3e6
    assert off(bearings.of(0, 40 * RATE, 41 * RATE), 30) < 1


@pytest.mark.parametrize("live", [False, True])
def test_each_segment_has_its_talkers_direction(live):
    heard = render(Scene(51, 2, rt60=0.4, seconds=14, turn_seconds=2.5), people())
    quiet = np.random.default_rng(0).normal(0, 0.001, (4 * RATE, 4))  # a pause is cut out offline
    audio = np.vstack([quiet, heard.mixture])
    if live:
        found = unbabble.Stream(RATE, 4, geometry=heard.microphones)
        pieces = found.process(audio).sources, found.flush().sources
        sources = np.hstack(pieces)
    else:
        sources = (found := unbabble.separate(audio, RATE, geometry=heard.microphones)).sources
    pairs = zip(found.segments, found.directions, strict=True)
    long = [((k, max(a - 4, 0), b - 4), angle) for (k, a, b), angle in pairs if b - a > 1.5]
    segments, angles = zip(*long, strict=True)
    truth = true_directions(heard, sources[:, 4 * RATE :], segments)
    assert {source for source, _, _ in segments} == {0, 1}
    assert max(map(off, angles, truth)) < 5


def test_the_folder_keeps_the_directions_and_the_geometry_changes_nothing_else(tmp_path):
    heard = render(Scene(52, 2, seconds=8), people())
    soundfile.write(path := tmp_path / "a.wav", heard.mixture, RATE, "FLOAT")
    np.savetxt(positions := tmp_path / "array.txt", heard.microphones)
    written = unbabble.separate_file(path, tmp_path, geometry=positions, report=True)
    result, plain = unbabble.separate(path, geometry=positions), unbabble.separate(path)
    np.testing.assert_allclose(written.directions, result.directions, atol=0.06)
    assert json.loads((written.folder / "result.json").read_text())["directions"] == [
        *written.directions
    ]
    np.testing.assert_array_equal(result.sources, plain.sources)
    assert plain.directions is None
    assert unbabble.separate_file(path, tmp_path, geometry=heard.microphones).skipped
    with pytest.raises(unbabble.InputError, match="different geometry"):
        unbabble.separate_file(path, tmp_path, geometry=heard.microphones[::-1])
