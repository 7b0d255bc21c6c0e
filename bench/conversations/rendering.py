"""From a scene to what its microphones hear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve
from simulation import through_vorbis

from conversations import motion, phone, sounds
from conversations.layout import Layout
from conversations.library import Library, Voice
from conversations.rooms import Measured, Room, Shoebox
from conversations.scene import Floats, Points, Scene
from conversations.turns import Turn, converse

LEVEL = 0.03
"""The rms of a usual talker, over all microphones, while they speak."""
EARLY_SECONDS = 0.05
_STREAMS = 3  # of diffuse noise


@dataclass(frozen=True)
class Rendered:
    mixture: Floats
    """(sample, channel)"""
    images: Floats
    """(person, sample): each person at channel 0."""
    early: Floats
    """(person, sample): the same with only the first 50 ms of the room's response."""
    dry: Floats
    """(person, sample): their voices without the room."""
    turns: tuple[Turn, ...]
    sounds: Floats
    """(place, sample): the sounds that are not speech, at channel 0."""
    rate: int
    everywhere: Floats | None
    """(source, channel, sample): the people and then the sounds, if asked for."""
    microphones: Points
    """(channel, 3), in metres. In a measured room these and the paths are not the true ones."""
    paths: tuple[motion.Path, ...]
    """Of each person's mouth."""


def _poses(
    events: Sequence[tuple[int, Floats]], path: motion.Path, rate: int
) -> Iterator[tuple[int, Floats]]:
    """Cut the events into cross-faded pieces that are short enough to have one pose."""
    if path.hop is None:
        yield from events
        return
    hop = round(path.hop * rate)
    rise = np.sin(np.linspace(0, np.pi / 2, hop // 2, dtype=np.float32)) ** 2
    window = np.concatenate([rise, np.ones(hop - len(rise), np.float32), 1 - rise])
    for start, signal in events:
        for first in range(-len(rise), len(signal), hop):
            piece = signal[max(first, 0) : first + len(window)]
            yield start + max(first, 0), piece * window[max(-first, 0) :][: len(piece)]


def _image(
    scene: Scene,
    room: Room,
    path: motion.Path,
    places: tuple[int, int],
    events: Sequence[tuple[int, Floats]],
) -> Floats:
    """(channel + 1, sample), at the usual level. The last row is channel 0's early image.

    ``places`` are the source's numbers in the room before and after half-time.
    """
    image = np.zeros((room.channels + 1, scene.samples), np.float32)
    response = None
    for start, piece in _poses(events, path, scene.rate):
        if response is None or path.hop:
            middle = (start + len(piece) / 2) / scene.rate
            mouth, azimuth = path.at(np.array(middle))
            place = places[int(middle >= scene.seconds / 2)]
            response = room.response(place, mouth, float(azimuth), path.beam)
            size = np.abs(response[0])
            end = np.argmax(size > 0.3 * size.max()) + EARLY_SECONDS * scene.rate
            response = np.vstack([response, response[0] * (np.arange(len(size)) < end)])
        length = len(piece) + response.shape[1] - 1
        padded = fft.next_fast_len(length, real=True)
        wet = fft.irfft(fft.rfft(response, padded) * fft.rfft(piece, padded), padded)
        slot = image[:, start : start + length]
        slot += wet[:, : slot.shape[1]]
    dry = sum(float(np.vecdot(signal, signal)) for _, signal in events)
    heard = float(np.vecdot(image[:-1], image[:-1]).mean())
    image *= LEVEL * (dry / heard) ** 0.5 if heard else 0
    return image


def _noise(
    scene: Scene, room: Room, layout: Layout, library: Library, rng: np.random.Generator
) -> Floats:
    noise = np.zeros((room.channels, scene.samples), np.float32)
    if scene.noise == "fan":
        last = len(layout.seats) + scene.sounds
        responses = [room.response(last, layout.spots[-1], 0.0, 0.0)]
    else:
        responses = [room.diffuse(rng) for _ in range(_STREAMS)]
    for response in responses:
        stream = sounds.background(scene, scene.samples + response.shape[1] - 1, library, rng)
        noise += oaconvolve(stream[None], response, "valid", axes=1)
    noise *= LEVEL * 10 ** (-scene.snr / 20) / noise.std()
    noise += rng.standard_normal(noise.shape, np.float32) * (LEVEL * 10 ** (-scene.sensor_snr / 20))
    return noise


def _check(scene: Scene, library: Library) -> None:
    if scene.people > len(library.speakers):
        raise ValueError(f"{scene.people} people need as many voices, not {len(library.speakers)}")
    if max(scene.listeners, scene.walkers) > scene.people:
        raise ValueError("listeners and walkers are among the people")
    if scene.rig == "measured" and not library.rooms:
        raise ValueError("a measured scene needs a library with rooms")
    if scene.rig == "measured" and scene.walkers:
        raise ValueError("nobody can walk in a measured room")


def render(scene: Scene, library: Library, *, everywhere: bool = False) -> Rendered:
    _check(scene, library)
    # Separate streams, so that changing the noise, say, leaves the room and the words alone.
    space, words, moves, clutter, din, device = np.random.default_rng(scene.seed).spawn(6)
    layout, rate = Layout.of(scene, space), scene.rate
    room: Room
    if scene.rig == "measured":
        room = Measured(library.rooms[space.integers(len(library.rooms))], layout, rate, space)
    else:
        room = Shoebox(layout, scene.rt60, rate, space)
    speakers = words.permutation(len(library.speakers))[: scene.people]
    said = converse(scene, [Voice(library.speakers[k], rate, words) for k in speakers], words)

    sensitivity = (10 ** (device.normal(0, 0.7, (room.channels, 1)) / 20)).astype(np.float32)
    mixture = _noise(scene, room, layout, library, din) * sensitivity
    kept = room.channels if everywhere else 1
    images = np.zeros((scene.people + scene.sounds, kept, scene.samples), np.float32)
    early = np.zeros((scene.people, 1, scene.samples), np.float32)
    paths = []
    for k in range(len(images)):
        if k < scene.people:
            path = motion.of_person(scene, layout, k, moves)
            paths.append(path)
            events = [(round(turn.start * rate), dry) for turn, dry in said if turn.person == k]
            moved = scene.reseat and scene.walkers <= k < 2
            places = (k, (k - 1) % len(layout.seats) if moved else k)
            decibels = words.uniform(-2.5, 2.5) - scene.quiet_db * (k == scene.people - 1)
        else:
            path = motion.fixed(layout.spots[k - scene.people])
            events, places = sounds.events(scene, library, clutter), (k + 1, k + 1)
            decibels = scene.sound_db + clutter.uniform(-3, 3)
        image = _image(scene, room, path, places, events)
        image *= np.vstack([sensitivity, sensitivity[:1]]) * np.float32(10 ** (decibels / 20))
        mixture += image[:-1]
        images[k], early[k : k + 1] = image[:kept], image[-1]

    voices = np.zeros((scene.people, scene.samples), np.float32)
    for turn, dry in said:
        slot = voices[turn.person, round(turn.start * rate) :][: len(dry)]
        slot += dry[: len(slot)]
    if scene.phone:
        process = phone.processor(mixture, rate, device)
        mixture, images, early = process(mixture), process(images), process(early)
    return Rendered(
        through_vorbis(mixture.T, rate) if scene.lossy else np.ascontiguousarray(mixture.T),
        images[: scene.people, 0],
        early[:, 0],
        voices,
        tuple(turn for turn, _ in said),
        images[scene.people :, 0],
        rate,
        images if everywhere else None,
        layout.microphones,
        tuple(paths),
    )
