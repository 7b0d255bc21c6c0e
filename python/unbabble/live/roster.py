"""Linking new units to the people that a stream has, who are never joined or taken back."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.live.memory import NOBODY
from unbabble.models.classifier import Classifier
from unbabble.people.likeness import Likeness
from unbabble.people.linking import Rules, Step, judged, log_odds, renumbered
from unbabble.people.units import Unit

RULE = Path(__file__).with_name("newcomer.json")  # from bench/fit_newcomers.py
_LINK, _SURE, _GUESS = 0.6, 0.85, 0.1  # probabilities of one source
_SAME_PLACE, _AT_HOME = 0.8, 0.5  # at such a cosine of two places, this probability is enough
_SAME_SEAT, _SITTING_SECONDS = 0.7, 0.4  # a cosine, and the speech that takes a seat
_NEAR, _PLACE_WEIGHT = 0.5, 0.4  # for a guess: a cosine, and its weight beside the probability
_ELSEWHERE = 0.15  # a cosine
_ROUNDS = 2
_OTHER_VOICE = 2  # no link is sure if the log odds favour another person's voice by this much
_LEAST_SECONDS, _BRIEF_SECONDS = 0.1, 0.5
_SUSPECT = 0.2
# A row cannot be taken back, so it waits for this probability: more where places say less.
_NEW, _NEW_IF_WIDE, _WIDE = 0.7, 0.76, 0.35
_NEW_IF_DOUBTFUL = 0.88  # near someone's place, or in an empty room, whose sounds get many looks
# Long after the last newcomer, a new place is more often that of someone who has moved.
_NEW_IF_SETTLED, _SETTLING_SECONDS = 0.94, (15, 30)
# Then a row waits for enough of the voice. There and in an empty room, a sound that has gone on
# unsuspected gets a second look.
_NEW_IF_SUDDEN, _VOICE_SECONDS, _FRESH_SECONDS = 0.99, 0.6, 1.0
_PAIR_FEATURES = ("voice", "place", "place_band_2", "agreement", "echo", "ringing", "together")
_OWN_FEATURES = ("focus", "onsets")

Judge = Callable[[dict[str, float], list[Unit]], float]
"""From a group's features and units to the probability that it is someone new."""


def shipped_rule(features: dict[str, float], _: list[Unit]) -> float:
    return float(Classifier.read(RULE)(features))


class Array(NamedTuple):
    """What is known of the microphones."""

    dimensions: int
    coherence: float
    """Between the channels. Where it is low, a turn of the head makes a new place."""


class Roster:
    """How many people there are, and the rules that say whose a unit is."""

    def __init__(self, most: int, judge: Judge = shipped_rule) -> None:
        self.n_people, self._most, self._judge, self._rules = 0, most, judge, Rules.shipped()
        self._joined = 0.0
        """When the last person was added."""
        self.suspects = False
        """Whether the latest block may hold someone new."""

    def link(
        self, units: Sequence[Unit], owners: Indices, strange: Floats, array: Array
    ) -> tuple[Indices, Indices, NDArray[np.bool_]]:
        """The units' `Block.owners`, `Block.guesses` and `Block.former`. One person may be added.

        ``strange`` is how badly the spatial model explained each unit's time.
        """
        likeness = Likeness(units, array.dimensions)
        step, owners = self._sure_links(likeness, owners)
        labels, guesses, full = step.labels, owners.copy(), self.n_people >= self._most
        person = np.full(len(step.same), NOBODY)
        person[labels] = owners
        known, chances = person != NOBODY, np.zeros(len(person))
        now = max(unit.end for unit in units)
        settled = (now - self._joined) * bool(self.n_people)
        in_latest = np.array([unit.block == units[-1].block for unit in units])
        # A brief sound that is over was judged when it was heard.
        over = np.array([unit.seconds < _BRIEF_SECONDS < now - unit.end for unit in units])
        latest = np.bincount(labels, likeness.seconds * (in_latest & ~over))
        for group in np.flatnonzero(~known).tolist():
            own, place = labels == group, step.pairs["place"][group]
            if step.people[group] and latest[group] > _LEAST_SECONDS and not full:
                features = _describe(likeness, step, known, group)
                features |= array._asdict()
                features["strange"] = float(np.average(strange[own], None, likeness.seconds[own]))
                chances[group] = self._judge(features, list(compress(units, own)))
            # A filter could not part a person from any other sound that comes from their place.
            likely = step.people[group] & (full | (step.same[group] > _GUESS))
            likely = known & (likely | (place > _NEAR))
            if likely.any() and (chances[group] < 0.5 or settled > _SETTLING_SECONDS[0]):
                scores = step.same[group] + _PLACE_WEIGHT * place
                guesses[own] = person[np.where(likely, scores, -np.inf).argmax()]
        own = labels == chances.argmax()
        nearest = step.pairs["place"][chances.argmax(), known].max(initial=0)
        began = min((unit.start for unit in compress(units, own & in_latest)), default=now)
        if chances.max() > self._least_chance(array, settled, now - began, nearest):
            self._joined = now
            owners[own] = guesses[own] = self.n_people
            self.n_people += 1
            chances[chances.argmax()] = 0
        self.suspects = bool(chances.max() > _SUSPECT)
        guesses = _reseated(likeness, units, owners, guesses)
        return owners, guesses, _former(likeness, units, guesses)

    def _least_chance(self, array: Array, settled: float, sounding: float, place: float) -> float:
        """For a row: so long after the last newcomer and into the sound, so near a known place."""
        late = settled > _SETTLING_SECONDS[0]
        unsuspected = sounding > _FRESH_SECONDS and not self.suspects
        if (late and sounding < _VOICE_SECONDS) or (unsuspected and (late or not self.n_people)):
            return _NEW_IF_SUDDEN
        least = _NEW_IF_WIDE if array.coherence < _WIDE else _NEW
        if not self.n_people or place > _NEAR:
            least = _NEW_IF_DOUBTFUL
        return float(np.interp(settled, _SETTLING_SECONDS, (least, _NEW_IF_SETTLED)))

    def _sure_links(self, likeness: Likeness, owners: Indices) -> tuple[Step, Indices]:
        """Each unit that is nobody's may join a person, or a greater group that is nobody's."""
        labels = renumbered(
            np.where(owners == NOBODY, self.n_people + np.arange(len(owners)), owners)
        )
        for _ in range(_ROUNDS):
            step = judged(likeness, labels, self._rules)[0]
            seconds, person = np.bincount(labels, likeness.seconds), np.full(len(step.same), NOBODY)
            person[labels] = owners
            known = person != NOBODY
            links = step.same * (known | (seconds > seconds[:, None])) * ~known[:, None]
            best = links.argmax(1)
            going = links.max(1) > np.where(known[best], _SURE, _LINK)
            at_home = step.pairs["place"][range(len(best)), best] > _SAME_PLACE
            going |= at_home & (links.max(1) > _AT_HOME)
            odds = np.where(known, 2 * np.sinh(step.pairs["voice"]), -np.inf)
            going &= ~known[best] | (odds[range(len(best)), best] > odds.max(1) - _OTHER_VOICE)
            going &= ~going[best]
            if not going.any():
                return step, owners.copy()
            owners = np.where(going, person[best], person)[labels]
            labels = renumbered(np.where(going, best, np.arange(len(best)))[labels])
        return judged(likeness, labels, self._rules)[0], owners


def _successors(
    units: Sequence[Unit], related: NDArray[np.bool_]
) -> tuple[Indices, NDArray[np.bool_]]:
    """For each unit, the last ``related`` one that could take a seat, and whether it came after."""
    start, end, said = np.array([(u.start, u.end, u.seconds * u.dominance) for u in units]).T
    sitting = related & (said > _SITTING_SECONDS)
    latest = np.where(sitting, end, -np.inf).argmax(1)
    return latest, sitting.any(1) & (start[latest] > end)


def _reseated(
    likeness: Likeness, units: Sequence[Unit], owners: Indices, guesses: Indices
) -> Indices:
    """The guesses, with each seat given to whoever was last heard in it."""
    latest, after = _successors(units, (likeness.place_cosine > _SAME_SEAT) & (owners != NOBODY))
    return np.where(after & (guesses != NOBODY), owners[latest], guesses)


def _former(likeness: Likeness, units: Sequence[Unit], guesses: Indices) -> NDArray[np.bool_]:
    """Whether each unit's person has since been heard in quite another place."""
    latest, after = _successors(units, guesses[:, None] == guesses)
    return np.asarray(after & (likeness.place_cosine[range(len(units)), latest] < _ELSEWHERE))


def _describe(
    likeness: Likeness, step: Step, known: NDArray[np.bool_], group: int
) -> dict[str, float]:
    """A group, against the known people and the other groups."""
    pairs, each = step.pairs, likeness.describe_each(step.labels)
    same = step.same[group]
    features = {
        name: each[name][group] for name in ("speech", "dominance", "brief", "seconds", "level")
    }
    features |= {name: pairs[f"lesser_{name}"][group, group] for name in _OWN_FEATURES}
    for name in _PAIR_FEATURES:
        features[f"most_{name}"] = pairs[name][group, known].max(initial=-0.5)
    probabilities = {
        "person": step.person[group],
        "spare": step.spares[group],
        "known_link": same[known].max(initial=0),
        "other_link": same[~known].max(),
    }
    features |= {name: log_odds(value) for name, value in probabilities.items()}
    features["people"] = np.log(known.sum() + 0.3)
    features["known_steady"] = np.diag(pairs["lesser_steady"])[known].max(initial=0)
    return {name: float(value) for name, value in features.items()}
