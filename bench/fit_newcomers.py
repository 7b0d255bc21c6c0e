"""Fit the rule by which a stream takes a group of units for someone new.

Simulated conversations are streamed with a judge that knows the truth, and that admits a person
once a group is mostly theirs. The rule learns to say the same from the features.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

from dataclasses import asdict, replace

import classifiers
import fitting
import numpy as np
from conversations import Library, Scene, render, varied

from unbabble.base.arrays import Floats
from unbabble.live.roster import Roster
from unbabble.live.separator import Separator
from unbabble.methods.protocol import Task
from unbabble.models.classifier import Classifier
from unbabble.people.units import Unit, envelopes
from unbabble.places.candidates import onset_spectrogram

RATE, FIRST_SEED = 16000, 9000
TRAINING = classifiers.Training(networks=8, units=12, epochs=120, batch=128, penalty=0.1)
# Unknown people's share of a group: above the first it is someone new, and below the second nobody.
NEW, NOT_NEW = 0.65, 0.35
LEAST_SECONDS = 0.25
MARGIN = 8  # frames about a unit, for its envelope

Note = tuple[dict[str, float], bool]


def scene_for(number: int) -> Scene:
    scene = next(varied(FIRST_SEED + number, measured=True))
    people = min(max(scene.people, 1 + number % 3), 5) * (number % 16 > 0)
    return replace(
        scene,
        rate=RATE,
        people=people,
        sounds=scene.sounds if people else 2,
        seconds=11.0 + 3 * people,
        turn_seconds=min(scene.turn_seconds, 4),
        pause_seconds=0.5,
        listeners=0,
        walkers=min(scene.walkers, people),
        together=False,
        lossy=False,
    )


class Teacher:
    """Tells whose a group is by whose envelope it follows."""

    def __init__(self, parts: Floats, people: int, seed: int) -> None:
        self.notes: list[Note] = []
        self._stft = onset_spectrogram(parts[:, :RATE], RATE, 1).stft
        self._parts, self._unknown = parts, set(range(people))
        self._rng, self._block = np.random.default_rng(seed), -1
        self._haste = self._rng.choice([0.7, 0.3, 0.06], len(parts))

    def __call__(self, features: dict[str, float], units: list[Unit]) -> float:
        likeness = np.maximum(sum(map(self._likeness, units)), 0) + 1e-9
        owner = int(likeness.argmax())
        share = sum(likeness[k] for k in self._unknown) / likeness.sum()
        new = share > NEW and owner in self._unknown
        if new or share < NOT_NEW:
            self.notes.append((features, new))
        # It often waits, as the rule will, so that later sightings are noted too.
        ready = (
            np.exp(features["seconds"]) > LEAST_SECONDS and self._rng.random() < self._haste[owner]
        )
        if not (new and ready and units[-1].block != self._block):
            return 0
        self._unknown.remove(owner)
        self._block = units[-1].block
        return 1

    def _likeness(self, unit: Unit) -> Floats:
        first = round(unit.start * RATE) - MARGIN * self._stft.hop
        length = (len(unit.active) + 2 * MARGIN) * self._stft.hop
        audio = np.take(self._parts, first + np.arange(length), 1, mode="clip")
        truth = envelopes(self._stft, self._stft.forward(audio, 1))
        truth = truth[..., MARGIN:][..., : len(unit.active)]
        products = np.einsum("bt,bkt->k", unit.envelope, truth)
        sizes = np.linalg.norm(truth, axis=(0, 2)) * np.linalg.norm(unit.envelope) + 1e-9
        return unit.seconds * np.maximum(products / sizes, 0) ** 3


def observe(library: Library, number: int) -> list[Note]:
    heard = render(scene_for(number), library)
    audio = np.ascontiguousarray(heard.mixture.T)
    parts = np.vstack([heard.images, audio[0] - heard.images.sum(0)])
    teacher = Teacher(parts, len(heard.images), number)
    separator = Separator(Task(RATE, None, 8, 0, 1), len(audio), 0.25, Roster(8, teacher))
    for start in range(0, audio.shape[1] - separator.step, separator.step):
        separator.push(audio[:, start : start + separator.step])
    return teacher.notes


def fit(notes: list[Note]) -> Classifier:
    names = tuple(notes[0][0])
    features = np.array([[found[name] for name in names] for found, _ in notes], np.float32)
    return classifiers.train(
        names, features, np.array([new for _, new in notes], "f"), None, TRAINING
    )


def main() -> None:
    parser = fitting.parser(__doc__.splitlines()[0], "the file to write the rule in")
    parser.add_argument("--scenes", type=int, default=180)
    args = parser.parse_args()
    scenes = fitting.simulated(args, observe, "newcomers", range(args.scenes))
    notes = [note for found in scenes for note in found]
    about = fitting.about(__file__, args) | {
        "scenes": args.scenes,
        "groups": len(notes),
        "optimiser": classifiers.OPTIMISER,
        "settings": asdict(TRAINING),
    }
    classifiers.write(fit(notes), about, args.out)


if __name__ == "__main__":
    main()
