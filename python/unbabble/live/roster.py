"""Linking new units to the people that a stream has, who are never joined or taken back."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.live.memory import NOBODY
from unbabble.models.classifier import Classifier
from unbabble.people.likeness import Likeness
from unbabble.people.linking import Rules, Step, judged, log_odds, renumbered
from unbabble.people.units import Unit

RULE = Path(__file__).with_name("newcomer.json")  # from bench/fit_newcomers.py
_LINK, _SURE, _GUESS = 0.5, 0.85, 0.1  # probabilities of one source
_ROUNDS = 3
_NEW = 0.8  # a row cannot be taken back, so it waits for this probability
_PAIR_FEATURES = ("voice", "place", "place_band_2", "agreement", "echo", "ringing", "together")
_OWN_FEATURES = ("focus", "onsets")

Judge = Callable[[dict[str, float], list[Unit]], float]
"""From a group's features and units to the probability that it is someone new."""


def shipped_rule(features: dict[str, float], _: list[Unit]) -> float:
    return float(Classifier.read(RULE)(features))


class Roster:
    """How many people there are, and the rules that say whose a unit is."""

    def __init__(self, most: int, judge: Judge = shipped_rule) -> None:
        self.n_people, self._most, self._judge, self._rules = 0, most, judge, Rules.shipped()

    def link(
        self, units: Sequence[Unit], owners: Indices, strange: Floats, dimensions: int
    ) -> tuple[Indices, Indices]:
        """The units' owners, and the best guesses of them. At most one person is added.

        ``strange`` is how badly the spatial model explained each unit's time.
        """
        likeness, owners, guesses = Likeness(units, dimensions), owners.copy(), owners.copy()
        places = np.unique([(u.block, u.place) for u in units], axis=0, return_inverse=True)[1]
        labels = renumbered(np.where(owners == NOBODY, self.n_people + places.ravel(), owners))
        for turn in range(_ROUNDS + 1):
            step = judged(likeness, labels, self._rules)[0]
            seconds = np.bincount(labels, likeness.seconds)
            person = np.full(len(seconds), NOBODY)
            person[labels] = guesses
            known = person != NOBODY
            links = step.same * (known | (seconds > seconds[:, None])) * ~known[:, None]
            best, going = links.argmax(1), links.max(1) > _LINK
            going &= ~going[best]
            if turn == _ROUNDS or not going.any():
                break
            guesses = np.where(going, person[best], person)[labels]
            owners = np.where((going & (links.max(1) > _SURE))[labels], guesses, owners)
            labels = renumbered(np.where(going, best, np.arange(len(best)))[labels])

        latest = np.bincount(labels, [unit.block == units[-1].block for unit in units]) > 0
        chances, full = np.zeros(len(known)), self.n_people >= self._most
        for group in np.flatnonzero(~known & step.people).tolist():
            own, near = labels == group, step.same[group] * known
            if near.max() > _GUESS * (not full):
                guesses[own] = person[near.argmax()]
            if latest[group] and not full:
                features = _describe(likeness, step, known, group)
                features["strange"] = float(np.average(strange[own], None, likeness.seconds[own]))
                chances[group] = self._judge(features, list(compress(units, own)))
        if chances.max() > _NEW:
            own = labels == chances.argmax()
            owners[own] = guesses[own] = self.n_people
            self.n_people += 1
        return owners, guesses


def _describe(
    likeness: Likeness, step: Step, known: NDArray[np.bool_], group: int
) -> dict[str, float]:
    """A group, against the known people and the other groups."""
    pairs, each = likeness.describe_pairs(step.labels), likeness.describe_each(step.labels)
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
    features |= {"people": np.log(known.sum() + 0.3), "dimensions": pairs["dimensions"][0, 0]}
    return {name: float(value) for name, value in features.items()}
