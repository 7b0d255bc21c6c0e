"""Fit the counting rule to simulated loudspeakers and people. See docs/fitting.md.

    python bench/fit_counting.py SPEECH --sounds SOUNDS --rooms ROOMS --out rule.json

Each round prunes new clips, and notes the features of the classes met on the way and whose onsets
each held. The first is steered by the truth and later ones by a pilot rule fitted to the notes so
far, so that the rule learns from the situations that it causes.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path

import classifiers
import fitting
import numpy as np
from conversations import Library, clips
from conversations.scene import Floats
from scipy.optimize import linear_sum_assignment

from unbabble import _core
from unbabble.models.classifier import Classifier
from unbabble.places import FIRST_CLASSES, prune
from unbabble.places.candidates import Candidates, onset_spectrogram
from unbabble.places.features import Named

PURE = 0.3  # a class stands for a source that has this share of its onsets, and the largest
MOST = 8
THRESHOLD = 0.6  # a class goes above this probability while the notes are taken
PEOPLE = {"mixed": 0.5, "crowded": 0.0, "people": 1.0}  # their share of each kind of round


@dataclass(frozen=True)
class Settings(classifiers.Training):
    rivalled: float = 0.6
    """How spare the best of a source's several classes is."""
    needed_person: float = 1.0
    """The weight of a source's only class in a clip of people, against 1 for other classes."""
    needed_loudspeaker: float = 1.0
    """The same in a clip of loudspeakers."""


PILOT = Settings(networks=1, units=24, epochs=12)
FINAL = Settings(
    networks=3,
    units=48,
    epochs=28,
    penalty=0.05,
    jitter=0.08,
    needed_person=2.5,
    needed_loudspeaker=0.7,
)


@dataclass
class Notes:
    """What happened to one clip."""

    kind: str
    walkers: int
    names: tuple[str, ...] = ()
    features: list[Floats] = field(default_factory=list)
    """(class, feature) at each step."""
    onsets: list[Floats] = field(default_factory=list)
    """(class, source and then noise) at each step."""
    surplus: int = 0
    """The classes that were kept, less the sources."""


def truly_spare(onsets: Floats, walkers: int, rivalled: float = PILOT.rivalled) -> Floats:
    """How spare each class is, from 0 to 1, or NaN if it is one of a walker's several.

    Of two classes of one source either could go, but the better one is less spare.
    """
    purity = (onsets / (onsets.sum(1, keepdims=True) + 1e-9))[:, :-1]
    best, source = linear_sum_assignment(-purity * onsets.sum(1, keepdims=True) ** 0.25)
    stands_for = (purity >= PURE) & (onsets[:, :-1] >= onsets.max(1, keepdims=True))
    spare = np.ones(len(onsets), np.float32)
    rivals = stands_for.sum(0)[source] - stands_for[best, source]
    spare[best] = np.where(purity[best, source] < PURE, 0.9, rivalled * (rivals > 0))
    spare[(stands_for & (stands_for.sum(0) > 1))[:, :walkers].any(1)] = np.nan
    return spare


def _parts(clip: clips.Clip, level: Floats) -> Floats:
    """Each source where it is loudest, at its mean level over the channels, and then the noise."""
    parts = []
    for image in clip.images:
        power = np.vecdot(image, image) / level**2 + 1e-20
        row = power.argmax()
        parts.append(image[row] * np.sqrt(power.mean() / power[row]) / level[row])
    return np.array([*parts, (clip.mixture[0] - clip.images[:, 0].sum(0)) / level[0]], np.float32)


def observe(clip: clips.Clip, rule: Classifier | None) -> Notes:
    """Prune one clip's classes by the rule, or without one by the truth."""
    level = clip.mixture.std(1)
    audio = np.ascontiguousarray(clip.mixture / level[:, None])
    candidates = Candidates.propose(onset_spectrogram(audio, clip.rate, 1), FIRST_CLASSES, 1)
    parts = candidates.stft.forward(_parts(clip, level), 1)[: len(candidates.x)]
    truth = (_core.power_shares(parts, 1) * candidates.strength).mT.reshape(
        -1, len(clip.images) + 1
    )
    notes = Notes(clip.kind, clip.walkers)

    def judge(features: Named, posteriors: Floats) -> Floats:
        notes.names = tuple(features)
        notes.features.append(np.array(list(features.values()), np.float32).T)
        notes.onsets.append(np.moveaxis(posteriors, 2, 0).reshape(len(candidates), -1) @ truth)
        return rule(features) if rule else truly_spare(notes.onsets[-1], 0)

    prune(candidates, judge, 0, MOST, (THRESHOLD, THRESHOLD))
    notes.surplus = len(candidates) - len(clip.images)
    if notes.surplus > 0:  # also learn what the right answer would have looked like
        prune(candidates, judge, 0, len(clip.images), (THRESHOLD, THRESHOLD))
    return notes


def examples(notes: Sequence[Notes], settings: Settings) -> tuple[Floats, Floats, Floats]:
    """Features, labels and weights. A class that is partly spare is there with both labels."""
    features = np.vstack([step for clip in notes for step in clip.features])
    steps = [(clip, onsets) for clip in notes for onsets in clip.onsets]
    spare = np.hstack(
        [truly_spare(onsets, clip.walkers, settings.rivalled) for clip, onsets in steps]
    )
    of_people = np.hstack([[clip.kind == "people"] * len(onsets) for clip, onsets in steps])
    costs = np.where(of_people, settings.needed_person, settings.needed_loudspeaker)
    weights = np.where(spare == 0, costs, 1) * np.array([1 - spare, spare])
    labels, rows = np.nonzero(weights > 0)
    return features[rows], labels.astype(np.float32), weights[labels, rows].astype(np.float32)


def fit(notes: Sequence[Notes], settings: Settings) -> Classifier:
    return classifiers.train(notes[0].names, *examples(notes, settings), settings)


def _kept(path: Path | None, make: Callable[[], list[Notes]]) -> list[Notes]:
    if path and path.exists():
        return [Notes(**fields) for fields in pickle.loads(path.read_bytes())]
    notes = make()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps([vars(clip) for clip in notes]))
    return notes


def survey(
    library: Library, kinds: Sequence[str], size: int, cache: Path | None
) -> Iterator[list[Notes]]:
    """Each round's notes. The pilot is refitted after rounds 1, 2, 4, 8 and so on."""
    notes: list[Notes] = []
    pilots: dict[int, Classifier | None] = {0: None}

    def one_round(done: int) -> list[Notes]:
        known = 1 << done.bit_length() >> 1
        if known not in pilots:
            pilots[known] = fit(notes[: known * size], PILOT)
        crowded = kinds[done] == "crowded"
        of_people = round(size * PEOPLE[kinds[done]])
        heard = chain(
            islice(clips.loudspeakers(done + 1, library, crowded=crowded), size - of_people),
            islice(clips.people(done + 1, library), of_people),
        )
        return [observe(clip, pilots[known]) for clip in heard]

    for done, kind in enumerate(kinds):
        path = cache and cache / f"{kind}-{size}-{done + 1}.pickle"
        notes += _kept(path, partial(one_round, done))
        yield notes[-size:]


def main() -> None:
    parser = fitting.parser(__doc__.splitlines()[0], "the file to write")
    parser.add_argument("--mixed", type=int, default=6, help="rounds of loudspeakers and people")
    parser.add_argument("--crowded", type=int, default=7, help="rounds of many loudspeakers")
    parser.add_argument("--people", type=int, default=3, help="rounds of people alone")
    parser.add_argument("--clips", type=int, default=320, help="in each round")
    args = parser.parse_args()
    library = fitting.library(args)
    notes: list[Notes] = []
    rounds = {kind: getattr(args, kind) for kind in PEOPLE}
    kinds = [kind for kind, count in rounds.items() for _ in range(count)]
    for number, new in enumerate(survey(library, kinds, args.clips, args.cache), 1):
        notes += new
        for kind in sorted({clip.kind for clip in new}):
            surplus = np.array([c.surplus for c in new if c.kind == kind and not c.walkers])
            few, many = np.mean(surplus < 0), np.mean(surplus > 0)
            print(f"round {number}, {kind}: {few:.0%} too few, {many:.0%} too many", flush=True)
    about = fitting.about(__file__, args) | {
        "rounds": rounds,
        "clips_per_round": args.clips,
        "classes_seen": sum(len(step) for clip in notes for step in clip.features),
        "optimiser": classifiers.OPTIMISER,
        "pilot": asdict(PILOT),
        "settings": asdict(FINAL),
    }
    classifiers.write(fit(notes, FINAL), about, args.out)


if __name__ == "__main__":
    main()
