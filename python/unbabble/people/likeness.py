"""Numbers that tell whether two groups of units come from one source."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbabble.base.arrays import Floats, Indices
from unbabble.people import voices
from unbabble.people.units import Unit
from unbabble.places.signatures import BANDS, agreement, cosines

_ECHO_LAGS, _RINGING_LAGS = 2, 5  # frames by which one may follow or lead another
_NEAR_SECONDS = 10.0
_JOINED_SECONDS = 0.4
_ENOUGH_SECONDS = 40.0  # longer groups count as this long, as the rules have seen few
_GUIDE_ERROR = 0.02
_NAMED_SECONDS = 0.5  # under a name, for the guide to have half its say

Table = dict[str, NDArray[Any]]


class Likeness:
    """What the units have in common, in sums that any grouping of them can pool."""

    def __init__(self, units: Sequence[Unit], dimensions: int) -> None:
        def column(name: str) -> NDArray[Any]:
            return np.array([getattr(unit, name) for unit in units])

        self.seconds, self._voice = column("seconds"), column("voice")
        speech, belief = column("speech"), column("belief")
        self._own = {
            "speech": speech,
            "plain_speech": 1 / (1 + np.exp(2 * (4 - speech))),
            "dominance": column("dominance"),
            "brief": belief < 1,
        }
        self._brief_belief = belief * (belief < 1)
        self._energy, self._dimensions = column("energy"), dimensions
        start, end, block, place = map(column, ("start", "end", "block", "place"))
        self.places, self.in_one_block = place, bool(block[0] == block[-1])
        self.named = column("named")
        self._length, self._middle = end.max() - start.min(), (start + end) / 2
        self._agreement, self._pairs = agreement([unit.signature for unit in units])
        self.place_cosine = cosines(self._agreement.sum(2), self._pairs.sum(2))
        """(unit, unit)"""

        gap = np.maximum(start[:, None] - end, start - end[:, None])
        both = np.sqrt(np.outer(self.seconds, self.seconds))
        same_block = block[:, None] == block
        same_place = same_block & (place[:, None] == place)
        near = both * np.exp(-np.maximum(gap, 0) / _NEAR_SECONDS) ** 2
        joined = np.abs(gap) < _JOINED_SECONDS
        together, echo, ringing = np.zeros((3, len(units), len(units)))
        entwined = np.maximum(np.minimum.outer(end, end) - np.maximum.outer(start, start), 0)
        entwined *= same_block & ~same_place
        for a, b in np.argwhere(np.triu(same_block & ~same_place & (gap < 0))):
            together[a, b], echo[a, b], ringing[a, b] = _in_step(units[a], units[b])
        together, echo, ringing = (values + values.T for values in (together, echo, ringing))
        self._sums = {
            "same_place": both * same_place,
            "same_block": both * same_block,
            "other_block": both * ~same_block,
            "other_block_cosine": both * ~same_block * self.place_cosine,
            "together": together,
            "echo": echo * together,
            "entwined": entwined,
            "ringing": ringing * entwined,
            "near": near,
            "near_cosine": near * self.place_cosine,
            "joined": joined * 1.0,
            "joined_cosine": joined * self.place_cosine,
        }

    def describe_each(self, labels: Indices) -> dict[str, Floats]:
        """Features (group,) by name."""
        seconds = np.bincount(labels, self.seconds)
        power = self.loudness(labels) / seconds
        table = {
            name: np.bincount(labels, v * self.seconds) / seconds for name, v in self._own.items()
        }
        # Noise and a poor microphone lower everyone's odds of a voice, and no one's alone.
        table["speech_shortfall"] = table["speech"].max() - table["speech"]
        table["seconds"] = np.log(np.minimum(seconds, _ENOUGH_SECONDS))
        table["share"] = np.log(seconds / seconds.sum())
        table["units"] = np.log(np.minimum(np.bincount(labels), 12))
        table["brief_belief"] = np.log1p(np.minimum(np.bincount(labels, self._brief_belief), 6))
        table["level"] = np.log(power / np.average(power, weights=seconds) + 1e-6)
        return {name: values.astype(np.float32) for name, values in table.items()}

    def loudness(self, labels: Indices) -> NDArray[np.float64]:
        return np.bincount(labels, self._energy).astype(float)

    def guide_odds(self, labels: Indices) -> Floats:
        """(group, group): the log odds that a guide adds for one source; 0 without a guide."""
        named = np.zeros((labels.max() + 1, self.named.shape[1]), np.float32)
        np.add.at(named, labels, self.named)
        seconds = named.sum(1)
        shares, trust = named / (seconds[:, None] + 1e-6), seconds / (seconds + _NAMED_SECONDS)
        agreed = shares @ shares.T
        odds = np.log((agreed + _GUIDE_ERROR) / (1 - agreed + _GUIDE_ERROR))
        return np.asarray(odds * np.minimum.outer(trust, trust))

    def describe_pairs(self, labels: Indices) -> dict[str, Floats]:
        """Features (group, group) by name. The row is the group that sounds for less time."""
        order = np.argsort(labels, kind="stable")
        firsts = np.searchsorted(labels[order], np.arange(labels.max() + 1))

        def rows(values: NDArray[Any], pool: np.ufunc = np.add) -> NDArray[Any]:
            return pool.reduceat(values[order], firsts)

        def pooled(values: NDArray[Any], pool: np.ufunc = np.add) -> NDArray[Any]:
            return rows(rows(values, pool).swapaxes(0, 1), pool)

        seconds, voice = rows(self.seconds), rows(self._voice)
        sums = {name: pooled(values) for name, values in self._sums.items()}
        agreed, pairs = pooled(self._agreement), pooled(self._pairs)
        cosine = cosines(agreed.sum(2), pairs.sum(2))
        nearest = rows(self.place_cosine, np.maximum).T  # (unit, group)
        odds = voices.same_voice(voice, voice)
        when = rows(self._middle * self.seconds) / seconds
        spread = np.sqrt(rows((self._middle - when[labels]) ** 2 * self.seconds) / seconds + 9)
        others = ~np.eye(len(seconds), dtype=bool)

        own: Table = {
            **self.describe_each(labels),
            "steady": np.diag(sums["other_block_cosine"] / (sums["other_block"] + 0.5)),
            "focus": np.diag(agreed.sum(2) / (pairs.sum(2) + 1)),
            "onsets": np.log(
                np.diag(pairs.sum(2)) / seconds / rows(np.ones_like(self.seconds)) + 1
            ),
        }
        mutual: Table = {
            "voice": np.arcsinh(odds / 2),
            "place": cosine,
            **{
                f"place_band_{band}": cosines(agreed[..., band], pairs[..., band])
                for band in range(BANDS)
            },
            "agreement": agreed.sum(2) / (pairs.sum(2) + 1),
            "place_closest": pooled(self.place_cosine, np.maximum),
            "place_nearby": sums["near_cosine"] / (sums["near"] + 0.05),
            "nearby": np.log(sums["near"] / np.sqrt(np.outer(seconds, seconds)) + 0.01),
            "place_at_joins": sums["joined_cosine"] / (sums["joined"] + 0.1),
            "joins": np.log1p(sums["joined"]),
            "same_place": sums["same_place"] / (sums["same_block"] + 0.01),
            "other_place": np.log1p(sums["same_block"] - sums["same_place"]),
            "apart_in_time": np.minimum(
                np.abs(when[:, None] - when) / (spread[:, None] + spread), 4
            ),
            "together": np.log1p(4 * sums["together"]),
            "entwined": np.log1p(2 * sums["entwined"]),
            "ringing": sums["ringing"] / (sums["entwined"] + 0.2),
            "together_when_entwined": sums["together"] / (sums["entwined"] + 0.2),
            "echo": sums["echo"] / (sums["together"] + 0.1),
        }
        directed: Table = {
            "together_share": np.minimum(sums["together"] / seconds[:, None], 2),
            "place_covered": rows(nearest * self.seconds[:, None]) / seconds[:, None],
            "place_rival": _best_other(np.where(others, cosine, -0.2), -0.2),
            "voice_rival": _best_other(np.where(others, mutual["voice"], -2), -2),
        }
        directed |= {name: np.broadcast_to(v[:, None], cosine.shape) for name, v in own.items()}
        less = seconds[:, None] <= seconds
        table = dict(mutual)
        for name, values in directed.items():
            table[f"lesser_{name}"] = np.where(less, values, values.T)
            table[f"greater_{name}"] = np.where(less, values.T, values)
        for cue in ("voice", "place"):
            rival = np.maximum(table[f"lesser_{cue}_rival"], table[f"greater_{cue}_rival"])
            table[f"{cue}_margin"] = table[cue] - rival
        table["dimensions"] = np.full(cosine.shape, self._dimensions)
        table["length"] = np.full(cosine.shape, np.log(np.clip(self._length, 2, 60)))
        return {name: values.astype(np.float32) for name, values in table.items()}


def _best_other(scores: NDArray[Any], floor: float) -> NDArray[Any]:
    """For each entry, the best of the rest of its row."""
    second, best = np.sort(np.pad(scores, ((0, 0), (1, 0)), constant_values=floor))[:, -2:].T
    return np.asarray(np.where(scores >= best[:, None], second[:, None], best[:, None]))


def _in_step(a: Unit, b: Unit) -> tuple[float, float, float]:
    """For how long two units of a block sound together, and how their envelopes correlate.

    The first correlation is for that time. The second also has the gaps in which a room rings on.
    """

    def correlation(frames: Indices, reach: int) -> float:
        x, lags = a.envelope[:, frames - a.frames.start], np.arange(-reach, reach + 1)[:, None]
        y = np.take(b.envelope, frames - b.frames.start + lags, 1, mode="clip")
        products, squares = np.einsum("bt,blt->l", x, y), np.einsum("blt,blt->l", y, y)
        return float(np.max(products / (np.sqrt(np.square(x).sum() * squares) + 1e-12)))

    span = np.arange(max(a.frames.start, b.frames.start), min(a.frames.stop, b.frames.stop))
    both = span[a.active[span - a.frames.start] & b.active[span - b.frames.start]]
    seconds = len(both) * (a.end - a.start) / len(a.active)
    return seconds, correlation(both, _ECHO_LAGS), correlation(span, _RINGING_LAGS)
