"""The simulator of conversations gives the acoustics and the truth that it claims."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conversations import Library, Scene, render, suites, varied
from conversations.layout import Layout
from conversations.rendering import LEVEL
from conversations.rooms import SPEED, Shoebox
from scipy.signal import butter, coherence, csd, sosfilt

RATE = 16000
DATA = Path(__file__).parent / "data"
LIBRARY = Library(DATA)


def decibels(signal, other):
    return 10 * np.log10(np.mean(np.square(signal)) / np.mean(np.square(other)))


def band(signal, low, high):
    return sosfilt(butter(4, [low, high], "band", fs=RATE, output="sos"), signal)


def shoebox(rt60=0.6, aperture=0.2):
    rng = np.random.default_rng(0)
    layout = Layout.of(Scene(0, 1, "pair", rt60=rt60, aperture=aperture), rng)
    return layout, Shoebox(layout, rt60, RATE, rng)


def lag(audio, start, end):
    """Of channel 1 behind channel 0, in samples."""
    cross = csd(*audio[round(start * RATE) : round(end * RATE)].T, nperseg=512)[1]
    return int(np.roll(np.fft.irfft(cross / np.abs(cross)), 256).argmax()) - 256


@pytest.mark.parametrize("rt60", [0.15, 0.5, 1.5])
def test_the_room_dies_away_in_its_rt60(rt60):
    layout, room = shoebox(rt60)
    response = band(room.response(0, layout.seats[0], 0.0, 0.0), 900, 1700)
    left = np.cumsum(np.square(response).sum(0)[::-1])[::-1]
    first, last = (np.argmax(left < left[0] * 10**-bels) for bels in (1, 3.5))
    assert (last - first) / RATE * 60 / 25 == pytest.approx(rt60, rel=0.2)


def test_the_direct_sound_has_its_delay_and_the_echoes_their_energy():
    layout, room = shoebox()
    response = room.response(0, layout.seats[0], 0.0, 0.0)
    distances = np.linalg.norm(layout.seats[0] - layout.microphones, axis=1)
    peaks = np.abs(response).argmax(1)
    assert np.diff(peaks) == pytest.approx(np.diff(distances) / SPEED * RATE, abs=1)
    direct = response[0] * (np.arange(response.shape[1]) < peaks[0] + 12)
    critical = 0.057 * np.sqrt(layout.size.prod() / 0.6)
    ratio = decibels(band(direct, 700, 2000), band(response[0] - direct, 700, 2000))
    assert ratio == pytest.approx(20 * np.log10(critical / distances[0]), abs=2)


def test_diffuse_noise_has_the_coherence_of_a_diffuse_field():
    noise = render(Scene(0, 0, "pair", seconds=10, aperture=0.1, snr=0), LIBRARY).mixture.T
    hz, cross = csd(noise[:, None], noise, RATE, nperseg=64)
    measured = cross[0, 1].real / np.sqrt(cross[0, 0].real * cross[1, 1].real)
    np.testing.assert_allclose(measured[2:24], np.sinc(2 * hz * 0.1 / SPEED)[2:24], atol=0.15)


def test_the_tail_changes_as_the_mouth_moves():
    layout, room = shoebox()

    def likeness(metres):
        here, there = (
            room.response(0, layout.seats[0] + [step, 0, 0], 0.0, 0.0)[0, 2000:]
            for step in (0, metres)
        )
        return np.corrcoef(band(here, 900, 1100), band(there, 900, 1100))[0, 1]

    for metres in (0.01, 0.08, 0.17):
        assert likeness(metres) == pytest.approx(np.sinc(2000 * metres / SPEED), abs=0.2)


def test_a_voice_is_dull_from_behind():
    layout, room = shoebox(0.15)
    towards = np.arctan2(*(layout.centre - layout.seats[0])[1::-1])
    front, back = (room.response(0, layout.seats[0], towards + a, 1.0)[0] for a in (0, np.pi))
    direct = np.arange(len(front)) < np.abs(front).argmax() + 20
    low, high = (
        decibels(band(front * direct, *hz), band(back * direct, *hz))
        for hz in ((100, 400), (5000, 7000))
    )
    assert (low, high) == pytest.approx((3, 17), abs=2)


@pytest.mark.parametrize("phone", [False, True])
def test_the_mixture_is_the_sum_of_its_parts(phone):
    scene = Scene(1, 3, seconds=6, sounds=2, snr=90, sensor_snr=90, phone=phone)
    heard = render(scene, LIBRARY, everywhere=True)
    assert heard.mixture.shape == (6 * RATE, 4)
    assert decibels(heard.mixture.T, heard.mixture.T - heard.everywhere.sum(0)) > 75
    np.testing.assert_array_equal(heard.everywhere[:, 0], np.vstack([heard.images, heard.sounds]))
    assert heard.sounds.std(1).min() > LEVEL / 20
    assert 3 < decibels(heard.images, heard.images - heard.early) < 20


def test_the_seed_decides_everything():
    scene = Scene(2, 2, seconds=3, sounds=1, noise="babble", walkers=1)
    first, again, other = (render(s, LIBRARY) for s in (scene, scene, replace(scene, seed=3)))
    np.testing.assert_array_equal(first.mixture, again.mixture)
    assert decibels(first.mixture, first.mixture - other.mixture) < 0


def test_people_are_heard_in_their_turns_and_only_then():
    heard = render(Scene(3, 4, "pair", seconds=30, listeners=1, overlap=0.5), LIBRARY)
    times = np.arange(30 * RATE) / RATE
    talking = np.zeros(heard.images.shape, bool)
    ringing = talking.copy()
    for person, start, end in heard.turns:
        talking[person] |= (times >= start) & (times < end)
        ringing[person] |= (times >= start) & (times < end + 0.1)
    for early, on, near in zip(heard.early, talking, ringing, strict=True):
        assert decibels(early[on], LEVEL) == pytest.approx(-1, abs=6)
        assert np.abs(early[~near]).max() < 1e-6
    assert 0.03 < np.mean(talking.sum(0) > 1) < 0.5
    assert max(end - start for person, start, end in heard.turns if person == 3) <= 0.61


@pytest.mark.parametrize("noise", ["room", "fan", "babble", "street"])
def test_noise_has_its_level(noise):
    heard = render(Scene(4, 0, seconds=3, noise=noise, snr=10), LIBRARY)
    assert decibels(LEVEL, heard.mixture) == pytest.approx(10, abs=1)


def test_a_change_of_seats_hands_one_place_to_another_person():
    scene = Scene(5, 2, "pair", seconds=6, rt60=0.15, aperture=0.5, together=True, restless=0)
    images = render(replace(scene, reseat=True), LIBRARY, everywhere=True).everywhere
    (first, free), (second, taken) = ([lag(x.T, 0, 2.5), lag(x.T, 3.5, 6)] for x in images)
    assert taken == first
    assert len({first, second, free}) == 3


def test_a_walker_changes_direction_and_a_seated_person_hardly_does():
    scene = Scene(6, 1, "pair", seconds=10, rt60=0.15, aperture=0.3, together=True)
    seated, walking = (
        np.ptp([lag(render(s, LIBRARY).mixture, t, t + 1) for t in (0, 3, 6, 9)])
        for s in (scene, replace(scene, walkers=1))
    )
    assert seated <= 3 < 8 <= walking


def test_a_close_microphone_hears_its_own_person_best():
    images = render(Scene(7, 3, "close", seconds=6), LIBRARY, everywhere=True).everywhere
    for person, image in enumerate(images):
        assert decibels(image[person], np.delete(image, person, 0)) > 10


def test_rooms_and_sounds_come_from_folders(tmp_path):
    for name in ("rooms", "sounds"):
        (tmp_path / name).mkdir()
    for place in range(4):
        response = np.zeros((2000, 2))
        response[100, 0] = response[105, 1] = 0.5
        soundfile.write(tmp_path / "rooms" / f"lab_S{place}.wav", response, RATE)
    soundfile.write(tmp_path / "sounds" / "beep-1.wav", np.sin(np.arange(8000) * np.pi / 8), RATE)
    library = Library(DATA, tmp_path / "sounds", tmp_path / "rooms")
    scene = Scene(8, 1, "measured", 2, seconds=4, sounds=1, noise="fan")
    heard = render(scene, library, everywhere=True)
    assert abs(lag(heard.everywhere[0].T, 0, 4)) == 5
    assert np.median(coherence(*heard.everywhere[0])[1]) > 0.9
    assert np.abs(np.fft.rfft(heard.sounds[0])).argmax() / 4 == pytest.approx(1000, abs=5)
    with pytest.raises(ValueError, match="walk"):
        render(replace(scene, walkers=1), library)


def test_everyone_speaks_in_every_scene():
    kinds = suites(0, seconds=4)
    assert list(kinds) == ["seated", "walking", "reseated", "cluttered", "lively", "hard", "dry"]
    spread = (replace(scene, seconds=min(scene.seconds, 4)) for scene in islice(varied(0), 8))
    for scene in [*kinds["hard"], *spread]:
        heard = render(scene, LIBRARY)
        assert np.isfinite(heard.mixture).all()
        assert {turn.person for turn in heard.turns} == set(range(scene.people))
        assert (heard.images.std(1) > LEVEL / 100).all()
