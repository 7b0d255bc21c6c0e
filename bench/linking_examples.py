"""Simulated recordings, surveyed into units whose true sources are known."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from conversations import Library, Scene, clips, render, varied
from conversations.clips import Clip

from unbabble.base.arrays import Floats
from unbabble.conditioning import Stretch
from unbabble.methods.protocol import Task
from unbabble.people.units import Unit
from unbabble.pipeline.survey import Block, FirstPass
from unbabble.pipeline.talk import Talk

BATCH = 20
_LOUDSPEAKERS = 4  # in a batch


@dataclass(frozen=True)
class Surveyed:
    units: list[Unit]
    shares: Floats
    """(unit, source): the people, the other sounds, and then the noise."""
    people: int
    dimensions: int

    @classmethod
    def of(cls, clip: Clip, people: int) -> Self:
        """The clip's first sources are people."""
        level, rate = clip.mixture.std(1, keepdims=True), clip.rate
        audio = np.ascontiguousarray(clip.mixture / level)
        parts = np.concatenate([clip.images, clip.mixture[None] - clip.images.sum(0)]) / level

        whole = Stretch(0, audio.shape[1], tuple(range(len(audio))))
        talk = Talk(lambda start, stop: audio[:, start:stop].copy(), [whole], rate, [whole[:2]])
        survey, units, shares = FirstPass(talk, Task(rate, None, 8, 0, 1)), [], []
        hop, blocks = survey.compass.stft.hop, list[Block]()
        survey.run(blocks.append)
        for block in blocks:
            for unit in block.units:
                track = block.tracks[unit.place, unit.frames.start * hop : unit.frames.stop * hop]
                own = parts[..., block.start + unit.frames.start * hop :][..., : len(track)]
                row = block.microphones[unit.place]
                explained = np.maximum(np.vecdot(own[:, row], track), 0) + 1e-20
                units.append(unit)
                shares.append(explained / explained.sum())
        return cls(units, np.array(shares, np.float32), people, survey.compass.space.dimensions)

    def with_fainter_speech(self, drop: float) -> Self:
        """Lower the odds of a voice where there is one, as real rooms and microphones do."""
        units = [replace(u, speech=u.speech - drop * max(u.speech, 0)) for u in self.units]
        return replace(self, units=units)

    def with_closer_voices(self, pull: float) -> Self:
        """Draw the voices towards their mean, as relatives or a shared channel would."""
        mean = np.sum([unit.voice for unit in self.units], 0)
        mean /= mean[-1] + 1e-6
        units = [
            replace(u, voice=u.voice + pull * (mean * u.voice[-1] - u.voice)) for u in self.units
        ]
        return replace(self, units=units)


def _lengthened(scene: Scene, rng: np.random.Generator) -> Scene:
    """Long enough for several blocks, and for people to move about."""
    free = scene.people > 0 and scene.rig not in ("measured", "close")
    return replace(
        scene,
        seconds=round(rng.uniform(16, 45) + 8 * scene.people),
        together=scene.together and rng.random() < 0.3,
        walkers=int(free and rng.random() < 0.3),
        reseat=scene.people > 1 and scene.rig != "close" and rng.random() < 0.5,
        snr=scene.snr + rng.uniform(0, 10),
    )


def _with_listener(scene: Scene, rng: np.random.Generator) -> Scene:
    """Quiet single words, often over a monologue."""
    people = min(max(scene.people, 2), 3)
    together = people == 2 and rng.random() < 0.7
    return replace(scene, people=people, listeners=1, together=together, quiet_db=rng.uniform(0, 8))


def _rendered(scene: Scene, library: Library) -> Clip:
    heard = render(scene, library, everywhere=True)
    assert heard.everywhere is not None
    return Clip("people", heard.mixture.T, heard.everywhere, heard.rate)


def _turned(clip: Clip, rng: np.random.Generator) -> Clip:
    """At some moment each microphone takes the place of the next."""
    when = round(rng.uniform(0.2, 0.8) * clip.mixture.shape[1])
    for audio in (clip.mixture, clip.images):
        audio[..., when:] = np.roll(audio[..., when:], 1, axis=-2)
    return clip


def batch(library: Library, seed: int) -> list[Surveyed]:
    """Loudspeakers that all talk at once, short clips of people, and longer conversations."""
    rng, still = np.random.default_rng([seed, 6]), clips.loudspeakers(seed, library)
    found = [Surveyed.of(clip, len(clip.images)) for clip in islice(still, _LOUDSPEAKERS)]
    for scene in islice(varied(seed, measured=bool(library.rooms)), BATCH - _LOUDSPEAKERS):
        scene = replace(scene, rate=min(scene.rate, 16000))
        if long := rng.random() < 0.6:
            scene = _lengthened(scene, rng)
            scene = _with_listener(scene, rng) if rng.random() < 0.2 else scene
        clip = _rendered(scene, library)
        if long and scene.rig in ("ring", "line") and rng.random() < 0.12:
            clip = _turned(clip, rng)
        found.append(Surveyed.of(clip, scene.people))
    return [example for example in found if example.units]


def mostly_sounds(library: Library, seed: int) -> list[Surveyed]:
    """Other sounds with nobody, or with one person, so that the best voice is often none."""
    rng, found = np.random.default_rng([seed, 7]), []
    for scene in islice(varied(seed, measured=bool(library.rooms)), BATCH):
        scene = replace(
            scene,
            people=int(rng.random() < 0.2),
            listeners=0,
            walkers=0,
            sounds=int(rng.integers(1, 3)),
            seconds=round(rng.uniform(6, 60)),
            rate=min(scene.rate, 16000),
            noise="room" if scene.noise == "babble" else scene.noise,
        )
        found.append(Surveyed.of(_rendered(scene, library), scene.people))
    return [example for example in found if example.units]
