"""Fit the rules that link units into people. See docs/fitting.md.

    python bench/fit_linking.py SPEECH --sounds SOUNDS --rooms ROOMS --out FOLDER

Each round links every example and notes the groups met on the way. The first is steered by the
truth and later ones by the rules so far, so that they learn from the situations that they cause.
The voice model must not have been fitted on SPEECH, or the rules will trust it too much.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain

import classifiers
import fitting
import numpy as np
from classifiers import Training
from linking_examples import BATCH, Surveyed, batch, mostly_sounds
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.models.classifier import Classifier
from unbabble.people import linking
from unbabble.people.likeness import Likeness
from unbabble.people.linking import Named, Rules

ROUNDS = 3
FIRST_SEED = 500  # apart from the benchmarks' and the counting rule's
SOUND_BATCHES = 10  # which only the rule for a person learns from
TRAINING = {
    "same_source": Training(3, 24, 16, batch=512, step=0.004, penalty=0.05, jitter=0.2),
    "spare_group": Training(2, 6, 60, batch=512, step=0.004, penalty=0.3, jitter=0.2),
    "person": Training(2, 4, 100, batch=512, step=0.004, penalty=0.3, jitter=0.2),
}
CLOSER_VOICES = (0.1, 0.5)  # the range of the pull in every third example
FAINTER_SPEECH = (0.0, 0.45)  # and of the drop


class Notes:
    """Features by name, with the right answers."""

    def __init__(self) -> None:
        self._names: tuple[str, ...] = ()
        self._rows: list[Floats] = []
        self._answers: list[NDArray[np.bool_]] = []

    def add(self, features: Named, answers: NDArray[np.bool_], chosen: NDArray[np.bool_]) -> None:
        self._names = tuple(features)
        self._rows.append(np.stack([values[chosen] for values in features.values()], 1))
        self._answers.append(answers[chosen])

    def fit(self, settings: Training) -> Classifier:
        rows, answers = np.concatenate(self._rows), np.concatenate(self._answers)
        return classifiers.train(self._names, rows, answers.astype(np.float32), None, settings)


class Pilot:
    """A `linking.Judge` of one example that follows the rules so far or the truth, taking notes."""

    def __init__(
        self,
        example: Surveyed,
        likeness: Likeness,
        rules: Rules | None,
        notes: dict[str, Notes],
        rng: np.random.Generator,
    ) -> None:
        self._example, self._likeness, self._rules = example, likeness, rules
        self._notes, self._rng = notes, rng
        self._doubtful = False

    def _sources(self, labels: Indices) -> Indices:
        seconds = np.zeros((labels.max() + 1, self._example.shares.shape[1]))
        np.add.at(seconds, labels, self._example.shares * self._likeness.seconds[:, None])
        return np.asarray(seconds.argmax(1))

    def same(self, pairs: Named, labels: Indices) -> Floats:
        sources, count = self._sources(labels), labels.max() + 1
        truth = sources[:, None] == sources
        told = 0.92 * truth + 0.03 + 0.02 * np.tanh(pairs["place"])
        same = self._rules.same(pairs, labels) if self._rules else told
        others = same - np.eye(count)
        # The last steps decide the count, so they keep all their pairs.
        chosen = self._rng.random((count, count)) < 40 / count**2
        chosen[np.arange(count), others.argmax(1)] |= self._rng.random(count) < 12 / count
        self._notes["same_source"].add(pairs, truth, np.triu(chosen | chosen.T, 1))
        self._doubtful = others.max() < linking.SURE
        return same

    def spare(self, groups: Named, labels: Indices) -> Floats:
        sources, seconds = self._sources(labels), np.bincount(labels, self._likeness.seconds)
        truth = ((sources[:, None] == sources) & (seconds[:, None] < seconds)).any(1)
        truth |= (sources == self._example.shares.shape[1] - 1) & (seconds < 1)
        if self._doubtful:
            people = sources < self._example.people
            self._notes["person"].add(self._likeness.describe_each(labels), people, ~truth)
        if self._doubtful or not self._rules:
            kept = self._doubtful or self._rng.random() < 0.02
            self._notes["spare_group"].add(groups, truth, (seconds < seconds.max()) & kept)
        return self._rules.spare(groups, labels) if self._rules else truth.astype(np.float32)

    def is_person(self, groups: Named) -> Floats:
        return np.ones_like(groups["speech"])


def fit(examples: Sequence[Surveyed], sounds: Sequence[Surveyed]) -> Rules:
    rng, notes, rules = np.random.default_rng(0), {name: Notes() for name in TRAINING}, None

    def link(example: Surveyed, likeness: Likeness, notes: dict[str, Notes]) -> None:
        pilot = Pilot(example, likeness, rules, notes, rng)
        linking.settle(linking.agglomerate(likeness, linking.first_groups(likeness), pilot), 0.25)

    harder = [
        example.with_closer_voices(rng.uniform(*CLOSER_VOICES)).with_fainter_speech(
            rng.uniform(*FAINTER_SPEECH)
        )
        for example in examples[::3]
    ]
    prepared = [(e, Likeness(e.units, e.dimensions)) for e in [*examples, *harder]]
    for number in range(ROUNDS):
        for example, likeness in prepared[:: 1 if number else 2]:
            link(example, likeness, notes)
        quick = {"networks": 1}
        if number == ROUNDS - 1:
            quick, only = {}, {name: Notes() for name in TRAINING} | {"person": notes["person"]}
            for example in [*sounds] * ROUNDS:
                link(example, Likeness(example.units, example.dimensions), only)
        rules = Rules(*(notes[name].fit(replace(TRAINING[name], **quick)) for name in TRAINING))
    assert rules
    return rules


def main() -> None:
    parser = fitting.parser(__doc__.splitlines()[0], "the folder to write the rules in")
    parser.add_argument("--batches", type=int, default=60, help=f"of {BATCH} scenes")
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.batches)
    examples = [*chain(*fitting.simulated(args, batch, "linking", seeds))]
    sounds = [*chain(*fitting.simulated(args, mostly_sounds, "sounds", seeds[:SOUND_BATCHES]))]
    about = fitting.about(__file__, args) | {
        "scenes": args.batches * BATCH,
        "scenes_of_sounds": min(SOUND_BATCHES, args.batches) * BATCH,
        "rounds": ROUNDS,
        "closer_voices": CLOSER_VOICES,
        "fainter_speech": FAINTER_SPEECH,
        "optimiser": classifiers.OPTIMISER,
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, rule in vars(fit(examples, sounds)).items():
        classifiers.write(
            rule, about | {"settings": asdict(TRAINING[name])}, args.out / f"{name}.json"
        )


if __name__ == "__main__":
    main()
