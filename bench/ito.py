"""Rerun the experiments of Ito, Araki and Nakatani (2015) in simulated rooms, beside theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import metrics
import numpy as np
from paper_rooms import Speakers, arguments, images, rooms, table
from simulation import Floats

import unbabble
from unbabble.methods.paper_options import PAPER_METHODS

RATE = 8000
SECONDS = 8
MILLISECONDS = (130, 200, 250, 300, 370, 440)
PAPER_SDR = {
    (2, "baseline"): (16.6, 14.9, 13.0, 12.1, 10.9, 10.0),
    (2, "proposed"): (16.6, 14.9, 13.2, 12.3, 11.0, 9.9),
    (3, "baseline"): (9.7, 8.8, 8.1, 7.0, 6.2, 5.8),
    (3, "proposed"): (9.2, 8.2, 7.4, 6.6, 5.7, 5.4),
}
PAPER_COUNTED = {2: (100, 100, 100, 100, 100, 100), 3: (100, 100, 93, 100, 100, 93)}
METHODS = {
    "`watson-paper`, per bin": replace(PAPER_METHODS["watson-paper"], clustering="per-bin"),
    "`watson-paper`": "watson-paper",
    "`watson`, per bin, masks": unbabble.Watson(clustering="per-bin", default_filter="mask"),
    "`watson`, masks": unbabble.Watson(default_filter="mask"),
    "`watson`": "watson",
}

Row = Sequence[object]
Cells = dict[int, list[list[Floats]]]
"""For each number of talkers and each reverberation time, the trials' images."""


def simulate(speakers: Speakers, trials: int) -> Cells:
    """Two microphones 4 cm apart. Talkers are 0.5 m away in half the trials, else 1.1 m."""
    driest = rooms(4, channels=2, rt60=0.13, aperture=0.04, rate=RATE, positions=3)

    def trial(talkers: int, milliseconds: int, seed: int) -> Floats:
        metres = (0.5, 1.1)[seed % 2]
        room = replace(driest[seed // 2 % 4], rt60=milliseconds / 1000, distance=(metres, metres))
        return images(room, range(talkers), speakers, SECONDS, seed)

    return {
        talkers: [[trial(talkers, time, seed) for seed in range(trials)] for time in MILLISECONDS]
        for talkers in (2, 3)
    }


def row(talkers: int, label: str, values: Sequence[float]) -> Row:
    return talkers, label, *map(float, values), float(np.mean(values))


def separation(cells: Cells) -> Iterator[Row]:
    def sdr(heard: Floats, method: object) -> float:
        mixture = heard.sum(0)
        tracks = unbabble.separate(mixture.T, RATE, len(heard), method).sources
        return metrics.scores(heard[:, 0], tracks, mixture[0])["sdr"]

    for talkers, columns in cells.items():
        for kind in ("baseline", "proposed"):
            yield row(talkers, f"paper, {kind}", PAPER_SDR[talkers, kind])
        for label, method in METHODS.items():
            means = [np.mean([sdr(heard, method) for heard in column]) for column in columns]
            yield row(talkers, label, means)


def counting(cells: Cells) -> Iterator[Row]:
    def right(heard: Floats, method: str) -> bool:
        return unbabble.count_sources(heard.sum(0).T, RATE, method=method) == len(heard)

    for talkers, columns in cells.items():
        yield row(talkers, "paper", PAPER_COUNTED[talkers])
        for method in ("watson-paper", "watson"):
            shares = [np.mean([right(heard, method) for heard in column]) for column in columns]
            yield row(talkers, f"`{method}`", 100 * np.array(shares))


def main() -> None:
    cells = simulate(*arguments(__doc__, trials=16))
    header = ["talkers", "", *(f"{time} ms" for time in MILLISECONDS), "mean"]
    table("Table 1: SDR in dB, with the count given", header, separation(cells))
    table("Table 2: counted right, in percent", header, counting(cells))


if __name__ == "__main__":
    main()
