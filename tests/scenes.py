"""Small seeded scenes for tests: synthetic voices in simulated rooms."""

import tempfile
from functools import cache
from pathlib import Path

import simulation
import soundfile
from conversations import Library, render
from metrics import match

import unbabble

VOICES = simulation.voices(Path(__file__).parent / "data")

_FOLDER = tempfile.TemporaryDirectory()


@cache
def people():
    """Six different voices: our files hold three, which also play at other speeds."""
    for index, (files, speed) in enumerate(zip(VOICES, (1, 1, 1, 1.3, 0.8, 0.75), strict=True)):
        audio, rate = soundfile.read(files[0])
        soundfile.write(Path(_FOLDER.name, f"{index}.wav"), audio, round(rate * speed))
    return Library(Path(_FOLDER.name))


@cache
def heard(scene):
    return render(scene, people())


@cache
def separated(scene, **options):
    return unbabble.separate(heard(scene).mixture, scene.rate, reference_channel=0, **options)


@cache
def _render(scene):
    return simulation.render(scene, VOICES)


def scene(n_talkers, n_channels, seconds=6, rate=16000, seed=0, rt60=0.25, **details):
    """The mixture (sample, channel) and each talker at channel 0 (talker, sample)."""
    room = simulation.Room(seed, n_channels, rt60, 0.2, distance=(0.8, 1.4), rate=rate)
    mixture, references = _render(simulation.Scene(room, n_talkers, seed, seconds, **details))
    return mixture.copy(), references.copy()


def si_sdr(references, estimates):
    """Mean SI-SDR in dB under the best pairing."""
    assert len(estimates) >= len(references), f"{len(estimates)} tracks for {len(references)}"
    return match(references, estimates)[0].mean()
