"""Fit the speech detector, the voice model or its calibration, and record how it was made.

    python bench/fit_voices.py speech --speech DIR... --sounds DIR... --vocal DIR... --out DIR
    python bench/fit_voices.py voices --speech DIR... --sounds DIR... --out DIR
    python bench/fit_voices.py calibration --speech DIR... --out DIR

The calibration is for the voices.npz in --out, and needs speakers whom that was not fitted on.
Files are named SPEAKER-anything or KIND-anything, and each folder has a text file CREDIT with its
makers and licence. This needs the `fit` extra. docs/models.md lists the shipped models' data.
"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from voice_fitting import corpus, detector, embedder, examples, rooms, sounds, trials

from unbabble.models.network import Network

ROLES = {
    "speech": "speakers",
    "sounds": "sounds that are not voices",
    "vocal": "laughs, coughs and the like",
    "rooms": "measured impulse responses",
}
NEEDS = {"speech": ("speech", "sounds", "vocal"), "voices": ("speech", "sounds")}
STEPS = {"speech": 3500, "voices": 4500}
CALIBRATION_ROUNDS = 6


def fit_network(options: argparse.Namespace, rng: np.random.Generator) -> dict[str, Any]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    speakers, library = corpus.speakers(options.speech), sounds.Library(options.sounds)
    responses, steps = rooms.measured(options.rooms), options.steps or STEPS[options.model]
    if options.model == "speech":
        stage = examples.Stage(responses + rooms.echoes(400, rng), rng)
        network = detector.fit(speakers, sounds.Library(options.vocal), library, stage, steps)
    else:
        network = embedder.fit(speakers, library, examples.Stage(responses, rng), steps)
    network.save(options.out / f"{options.model}.npz")
    return {"steps": steps, "torch": torch.__version__}


def fit_calibration(options: argparse.Namespace, rng: np.random.Generator) -> dict[str, Any]:
    network, speakers = Network.load(options.out / "voices.npz"), corpus.speakers(options.speech)
    recordings = trials.record(network, speakers, CALIBRATION_ROUNDS, rng)
    return {"calibration": dataclasses.asdict(trials.calibrate(*trials.pairs(recordings)))}


def describe(folder: Path) -> dict[str, Any]:
    groups = corpus.grouped(folder)
    paths = [path for group in groups.values() for path in group]
    return {
        "folder": folder.name,
        "speakers_or_kinds": len(groups),
        "files": len(paths),
        "seconds": round(sum(soundfile.info(path).duration for path in paths)),
        "credit": (folder / "CREDIT").read_text(encoding="utf-8").strip(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", choices=[*STEPS, "calibration"])
    for role, holds in ROLES.items():
        parser.add_argument(f"--{role}", type=Path, nargs="+", default=[], help=holds)
    parser.add_argument("--out", type=Path, required=True, help="gets MODEL.npz and MODEL.json")
    parser.add_argument("--steps", type=int, help="of the optimiser")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for role in NEEDS.get(options.model, ["speech"]):
        if not getattr(options, role):
            parser.error(f"{options.model} needs --{role}")

    data = {role: [describe(folder) for folder in getattr(options, role)] for role in ROLES}
    options.out.mkdir(parents=True, exist_ok=True)
    fit = fit_calibration if options.model == "calibration" else fit_network
    record = {
        "command": f"bench/fit_voices.py {options.model}",
        **fit(options, np.random.default_rng(options.seed)),
        "seed": options.seed,
        "data": data,
    }
    text = json.dumps(record, indent=2) + "\n"
    (options.out / f"{options.model}.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
