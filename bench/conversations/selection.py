"""Lists of scenes: the benchmark's suites, and a wide spread to fit models on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from conversations.scene import Noise, Rig, Scene


def suites(
    seed: int = 0, seconds: float = 60.0, *, measured: bool = False
) -> dict[str, list[Scene]]:
    """The benchmark's conversations, by kind. Six voices are enough, but for ``measured``."""
    rng = np.random.default_rng([seed, 2])

    def scene(people: int, rig: Rig, channels: int = 2, **changes: Any) -> Scene:
        usual: dict[str, Any] = {"seconds": seconds, "rt60": round(rng.uniform(0.25, 0.5), 2)}
        return Scene(int(rng.integers(2**31)), people, rig, channels, **usual | changes)

    lively: dict[str, Any] = {"overlap": 0.7, "back_channels": 0.5}
    kinds = {
        "seated": [
            scene(1, "ring", 4),
            scene(2, "pair"),
            scene(3, "xy"),
            scene(3, "line", 4, listeners=1),
            scene(3, "close", 3),
            scene(4, "table", 4),
            scene(4, "ring", 8),
            scene(5, "ring", 6),
        ],
        "walking": [
            scene(1, "ring", 4, walkers=1),
            scene(2, "ring", 8, walkers=1),
            scene(2, "pair", walkers=1),
            scene(3, "table", 4, walkers=1),
        ],
        "reseated": [
            scene(2, "pair", reseat=True),
            scene(2, "ring", 4, reseat=True),
            scene(3, "table", 4, reseat=True),
            scene(4, "ring", 6, reseat=True),
        ],
        "cluttered": [
            scene(0, "ring", 4, sounds=2),
            scene(1, "pair", sounds=2),
            scene(2, "ring", 4, sounds=2),
            scene(3, "ring", 6, sounds=2),
        ],
        "lively": [
            scene(1, "line", 4, rt60=0.8, **lively),
            scene(2, "pair", rt60=0.6, **lively),
            scene(3, "ring", 4, rt60=0.7, **lively),
            scene(3, "table", 4, rt60=0.7, **lively),
            scene(4, "ring", 8, rt60=0.8, **lively),
        ],
        "hard": [
            scene(2, "ring", 4, rt60=1.5),
            scene(2, "ring", 4, noise="babble", snr=0.0),
            scene(2, "line", 4, noise="street", snr=0.0),
            scene(3, "table", 3, phone=True, lossy=True, snr=15.0),
            scene(2, "pair", rate=8000, aperture=0.04),
            scene(3, "ring", 4, walkers=3),
            scene(3, "ring", 4, quiet_db=15.0, rate=48000),
            scene(6, "ring", 4, listeners=2),
        ],
        "dry": [scene(*row, rt60=0.17) for row in ((1, "pair"), (2, "pair"), (3, "ring", 4))],
    }
    rows = ((1, 2), (2, 2), (2, 4), (3, 4), (4, 6))
    return kinds | ({"measured": [scene(n, "measured", m) for n, m in rows]} if measured else {})


_RIGS: dict[Rig, float] = {
    "ring": 0.27,
    "pair": 0.2,
    "xy": 0.06,
    "line": 0.12,
    "table": 0.15,
    "close": 0.05,
    "measured": 0.15,
}
_NOISES: dict[Noise, float] = {"room": 0.5, "fan": 0.1, "babble": 0.2, "street": 0.2}


def varied(seed: int, *, measured: bool = False) -> Iterator[Scene]:
    """Endless clips of 3 to 20 s over the whole range of rigs, rooms, noise and behaviour."""
    rng = np.random.default_rng([seed, 3])

    def between(shares: list[float], values: list[float]) -> float:
        return float(np.interp(rng.random(), shares, values))

    def one_in(count: float) -> bool:
        return bool(rng.random() * count < 1)

    while True:
        rig = list(_RIGS)[rng.choice(len(_RIGS), p=list(_RIGS.values()))]
        rig = "ring" if rig == "measured" and not measured else rig
        noise = list(_NOISES)[rng.choice(len(_NOISES), p=list(_NOISES.values()))]
        seconds = round(between([0, 0.2, 0.9, 1], [3, 8, 15, 20]), 1)
        people = int(rng.choice(7, p=[0.05, 0.25, 0.27, 0.22, 0.12, 0.06, 0.03]))
        people = min(people, 4 if rig in ("pair", "xy") else 6, round(seconds / 1.5))
        yield Scene(
            int(rng.integers(2**31)),
            people,
            rig,
            int(rng.choice([2, 3, 4, 6] if rig == "measured" else [3, 3, 4, 4, 4, 6, 8])),
            seconds,
            between([0, 0.55, 0.85, 1], [0.15, 0.5, 0.8, 1.5]),
            int(rng.choice([8000, 16000, 44100, 48000], p=[0.08, 0.88, 0.02, 0.02])),
            rng.uniform(0.03, 0.6) if one_in(5) else None,
            [(0.9, 1.8), (0.9, 1.8), (0.5, 1.2), (1.5, 3.0)][rng.integers(4)],
            turn_seconds=rng.uniform(2, 6),
            overlap=rng.uniform(0, 0.7),
            pause_seconds=4.0 if one_in(8) else 0.5,
            listeners=int(people > 0 and one_in(4)),
            together=one_in(7),
            quiet_db=rng.uniform(4, 12) if one_in(8) else 0.0,
            restless=between([0, 0.1, 0.101, 1], [0, 0, 0.3, 1.5]),
            walkers=int(people > 0 and rig not in ("measured", "close") and one_in(9)),
            sounds=int(rng.choice(3, p=[0.75, 0.17, 0.08])),
            sound_db=rng.uniform(-10, 3),
            noise=noise,
            snr=between([0, 0.3, 1], [8, 22, 45] if noise in ("room", "fan") else [0, 8, 30]),
            sensor_snr=rng.uniform(35, 65),
            phone=one_in(7),
            lossy=one_in(12),
        )
