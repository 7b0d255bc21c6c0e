"""Linking units into sources, and telling the people among those from the other sounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.models.classifier import Classifier
from unbabble.people.likeness import Likeness

SURE = 0.9  # links this likely are made together, and are not undone for a given count
_PLAIN = 0.99
# A group is linked when it is this likely to be spare. Joining two people is the worse error, so
# in a recording of one block, which gives little evidence, the places are believed more.
_SPARE, _SPARE_IN_ONE_BLOCK = 0.55, 0.88
_SCRAP_SECONDS, _SPARE_SCRAP = 5.0, 0.45  # over several blocks: joining so little does less harm
_DOUBTFUL_VOICE = 0.55
_SHORTEST_WORD = 0.25  # seconds. A group with less sound is always spare.
_NEXT = 0.65  # of the groups this likely to be spare, the one with the best link goes first
_PERSON = 0.3  # the least probability of a person: losing speech is worse than keeping a noise
# Over several blocks, many of the doubts in a confidence would not change the count. This power
# has about the least log loss on simulated conversations, some of them in measured rooms.
_CALIBRATION = 0.6

Named = dict[str, Floats]


class Judge(Protocol):
    """Probabilities from features. While the rules are fitted, the labels give the truth."""

    def same(self, pairs: Named, labels: Indices) -> Floats: ...

    def spare(self, groups: Named, labels: Indices) -> Floats: ...

    def is_person(self, groups: Named) -> Floats: ...


@dataclass(frozen=True)
class Rules:
    """``bench/fit_linking.py`` fits these, and writes a file named after each."""

    same_source: Classifier
    """Two groups come from one source."""
    spare_group: Classifier
    """A group's source has a greater group, or it has no source."""
    person: Classifier
    """A group's source is a person."""

    @classmethod
    def shipped(cls) -> Self:
        here = Path(__file__).parent
        return cls(*(Classifier.read(here / f"{name}.json") for name in cls.__annotations__))

    def same(self, pairs: Named, labels: Indices) -> Floats:
        return self.same_source(pairs)

    def spare(self, groups: Named, labels: Indices) -> Floats:
        return self.spare_group(groups)

    def is_person(self, groups: Named) -> Floats:
        return self.person(groups)


@dataclass(frozen=True)
class Cast:
    """The sources of a recording. The people come first."""

    labels: Indices
    """(unit,): its source."""
    n_people: int
    confidence: float


@dataclass(frozen=True)
class Step:
    """A grouping of the units, with the rules' verdicts on it."""

    labels: Indices
    same: Floats
    """(group, group)"""
    spares: Floats
    """(group,)"""
    person: Floats
    """(group,)"""
    scraps: NDArray[np.bool_]
    """(group,): whether it is a small part of a recording of several blocks."""
    faintest_voice: float
    """The least probability of a person among those that may be another's echo."""
    pairs: Named
    """The features from which `same` comes."""

    @property
    def spare(self) -> float:
        """How likely it is that some group belongs to another."""
        return float(max(self.spares.max(), self.same.max()))

    @property
    def people(self) -> NDArray[np.bool_]:
        return self.person > _PERSON


def renumbered(labels: Sequence[int] | Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]


def first_groups(likeness: Likeness) -> Indices:
    """One block holds too little to split a place by, but for a guide's names."""
    if not likeness.in_one_block:
        return np.arange(len(likeness.places))
    named = np.pad(likeness.named, ((0, 0), (1, 0)))
    return renumbered(likeness.places * named.shape[1] + named.argmax(1))


def judged(likeness: Likeness, labels: Indices, rules: Judge) -> tuple[Step, Indices]:
    """The verdicts on a grouping, and the grouping after its likeliest links."""
    pairs = likeness.describe_pairs(labels)
    same = rules.same(pairs, labels)
    same = np.minimum(same, same.T)
    if likeness.named.size:
        same = 1 / (1 + np.exp(-log_odds(same) - likeness.guide_odds(labels)))
    np.fill_diagonal(same, 0)
    seconds = np.bincount(labels, likeness.seconds)
    rank = np.argsort(np.argsort(seconds, kind="stable"))
    upward = np.where(rank[:, None] < rank, same, np.float32(-1e-6))
    groups = likeness.describe_each(labels)
    person = rules.is_person(groups)
    # A small group may be like no greater one in particular, and yet surely not a new source.
    evidence = {
        "best_link": log_odds(upward.max(1)),
        "any_link": log_odds(1 - np.prod(1 - upward, axis=1)),
        "steady": np.diag(pairs["lesser_steady"]),
        "place_rival": np.diag(pairs["lesser_place_rival"]),
        "groups": np.full_like(person, np.log(len(seconds))),
    }
    spare = rules.spare(groups | evidence, labels)
    # A doubtful voice, such as a long echo, is better in another's track than in one of its own.
    # On the little evidence of one block, it is not given to a sound that is no voice.
    each, best, people = np.arange(len(same)), same.argmax(1), person > _PERSON
    movable = people & (best != each) & (people[best] | (not likeness.in_one_block))
    voice = np.where(movable, person, 1)
    spare[seconds < _SHORTEST_WORD] = 1
    spare = (1 - (1 - spare) * np.minimum(voice, voice[upward.argmax(1)])) * (rank < rank.max())

    sure = (best[best] == each) & (same.max(1) > SURE)
    target = np.where(sure, np.minimum(each, best), each)
    # Groups that plainly belong to a settled one need not wait their turn.
    plain = (upward[each, best] > _PLAIN) & (target[best] == best) & ~sure
    plain &= ~plain[best]
    target[plain] = best[plain]
    if not sure.any():
        lesser = np.where(spare > min(_NEXT, spare.max() - 1e-6), upward.max(1), -1).argmax()
        target[lesser] = upward[lesser].argmax()
    scraps = (seconds < _SCRAP_SECONDS) & (not likeness.in_one_block)
    step = Step(labels, same, spare, person, scraps, float(voice.min()), pairs)
    return step, renumbered(target[labels])


def agglomerate(likeness: Likeness, labels: Indices, rules: Judge) -> Iterator[Step]:
    """Link groups, the likeliest first, until one is left."""
    for _ in range(labels.max() + 1):
        step, labels = judged(likeness, labels, rules)
        yield step
        if len(step.same) == 1:
            return


def settle(steps: Iterator[Step], threshold: float) -> list[Step]:
    """The steps up to the first in which no group is likely to be spare, or a doubtful voice."""
    taken = []
    for step in steps:
        taken.append(step)
        scrap = step.spares.max(where=step.scraps, initial=0)
        if (
            step.spare < threshold
            and scrap < _SPARE_SCRAP
            and step.faintest_voice > _DOUBTFUL_VOICE
        ):
            break
    return taken


def choose_cast(
    likeness: Likeness, labels: Indices, rules: Judge, wanted: int | None, most: int
) -> Cast | None:
    """None if there are too few sources for the ``wanted`` number of people."""
    threshold = _SPARE_IN_ONE_BLOCK if likeness.in_one_block else _SPARE
    *earlier, step = settle(agglomerate(likeness, labels, rules), threshold)
    # The last link, the decision to stop and each verdict on a person must all be right.
    verdicts = np.where(step.people, step.person, 1 - step.person).prod()
    confidence = (earlier[-1].spare if earlier else 1) * (1 - step.spare) * float(verdicts)
    confidence **= 1 if likeness.in_one_block else _CALIBRATION
    for before in takewhile(lambda before: before.spare < SURE, reversed(earlier)):
        if wanted and step.people.sum() < min(wanted, before.people.sum()):
            step = before
    while step.people.sum() > (wanted or most):
        a, b = _least_harmful_link(likeness, step)
        confidence = min(confidence, float(step.same[a, b]))
        step = judged(likeness, renumbered(np.where(step.labels == a, b, step.labels)), rules)[0]
    if wanted and len(step.people) < wanted:
        return None
    order = np.lexsort((-likeness.loudness(step.labels), ~step.people))
    labels = np.argsort(order)[step.labels]
    return Cast(labels, wanted, 1.0) if wanted else Cast(labels, int(step.people.sum()), confidence)


def _least_harmful_link(likeness: Likeness, step: Step) -> tuple[Any, ...]:
    """The two people who are most alike, or of whom one says least."""
    seconds = np.bincount(step.labels, likeness.seconds)
    harm = np.log(np.minimum.outer(seconds, seconds)) - log_odds(step.same) / 2
    harm[~np.outer(step.people, step.people) | np.eye(len(seconds), dtype=bool)] = np.inf
    return np.unravel_index(harm.argmin(), harm.shape)


def log_odds(probability: Floats) -> Floats:
    bounded = np.clip(probability, 0.001, 0.999)
    return np.asarray(np.log(bounded / (1 - bounded)))
