"""Fit a network of `unbabble.models.refiner`, and record how it was made.

This needs the `fit` extra. docs/refiners.md lists the shipped networks' data.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1")

import json
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import fitting
import numpy as np
import torch
from refiner_examples import Example, example
from torch import Tensor, nn
from voice_fitting.layers import train

from unbabble.models.network import Layer, Network
from unbabble.models.refiner import DRYING, FEATURES, SEPARATING, TERMS, Refiner, weighed

WIDTH = 32
OUTPUT = 0.3  # scales the last layer


class Recipe(NamedTuple):
    dilations: tuple[int, ...]
    """Of each layer: over frames if positive, and over bins if negative."""
    scenes: int
    steps: int
    frames: int
    """Of each excerpt."""
    tracks: int
    """In a batch, at least."""


RECIPES = {
    SEPARATING: Recipe((1, -1, 2, -3, 4, -9, 8, -2), 600, 24_000, 48, 8),
    DRYING: Recipe((1, -1, 2, -3, 4, -9, 8, 16), 240, 4000, 96, 3),
}


class Model(nn.Module):
    """The bins of one frame follow those of the frame before, as in `Refiner.corrections`."""

    def __init__(self, dilations: Iterable[int]) -> None:
        super().__init__()
        self.dilations = tuple(dilations)
        self.first, self.last = nn.Conv2d(FEATURES, WIDTH, 1), nn.Conv2d(WIDTH, TERMS, 1)
        self.middle = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, (3, 1), padding=(d, 0), dilation=(d, 1))
            if d > 0
            else nn.Conv2d(WIDTH, WIDTH, (1, 3), padding=(0, -d), dilation=(1, -d))
            for d in self.dilations
        )
        self.last.weight.data *= 0.01
        self.last.bias.data *= 0

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            values = self.first(features.permute(0, 3, 1, 2)).relu_()
            for dilation, layer in zip(self.dilations, self.middle, strict=True):
                rows = values
                if dilation < 0:
                    rows = values.permute(0, 2, 3, 1).flatten(1, 2)[:, None].permute(0, 3, 1, 2)
                values = values + layer(rows).relu_().view_as(values)
            return OUTPUT * self.last(values).permute(0, 2, 3, 1).float()

    def export(self, bins: int) -> Network:
        def parts(layer: nn.Conv2d, scale: float = 1) -> tuple[np.ndarray, np.ndarray]:
            weights, bias = (scale * p.detach().numpy() for p in (layer.weight, layer.bias))
            return np.ascontiguousarray(weights.reshape(*weights.shape[:2], -1).T), bias

        middle = (
            Layer(*parts(layer), d * bins if d > 0 else -d, rectify=True, residual=True)
            for d, layer in zip(self.dilations, self.middle, strict=True)
        )
        first, last = Layer(*parts(self.first), rectify=True), Layer(*parts(self.last, OUTPUT))
        return Network((first, *middle, last))


class Lesson(NamedTuple):
    """Each is (source, frame, bin, ...). Complex numbers are pairs along the fourth axis."""

    features: Tensor
    terms: Tensor
    returns: Tensor
    tracks: Tensor
    truth: Tensor

    @classmethod
    def of(cls, refiner: Refiner, seen: Example) -> "Lesson":
        scale = 1 / np.abs(seen.mixture).std()
        tracks, mixture, hints, truth = (points * scale for points in seen)
        view = refiner.view(tracks, mixture, hints)
        each = (view.of(source, slice(None)) for source in range(len(tracks)))
        features, terms = (torch.tensor(np.array(part)) for part in zip(*each, strict=True))
        return cls(
            features.bfloat16(),
            torch.view_as_real(terms).transpose(3, 4).bfloat16().contiguous(),
            torch.tensor(view.returns()).expand(tracks.shape)[..., None],
            *(torch.view_as_real(torch.tensor(points)) for points in (tracks, truth)),
        )


def errors(refiner: Refiner, tracks: Tensor, truth: Tensor) -> Tensor:
    """(measure, source). Recognisers hear faint points too, so for them levels are compressed."""
    squared = (tracks - truth).square().sum(3).mean((1, 2))
    if refiner != DRYING:
        return squared[None]
    roots = [(points.square().sum(3) + 1e-6) ** 0.2 for points in (tracks, truth)]
    return torch.stack([squared, (roots[0] - roots[1]).square().mean((1, 2))])


def fit(refiner: Refiner, lessons: list[Lesson], steps: int) -> Network:
    """The loss is the change of each track's error in dB, over a floor that silence cannot pass."""
    recipe, rng = RECIPES[refiner], np.random.default_rng(0)
    model = Model(recipe.dilations).to(memory_format=torch.channels_last)
    floors = [0.3 * errors(refiner, lesson.tracks, lesson.truth) + 1e-5 for lesson in lessons]

    def loss(_: float) -> Tensor:
        batch: list[tuple[Lesson, Tensor]] = []
        while sum(len(part.tracks) for part, _ in batch) < recipe.tracks:
            whole = lessons[index := rng.integers(len(lessons))]
            start = rng.integers(whole.tracks.shape[1] - recipe.frames)
            part = Lesson(*(values[:, start : start + recipe.frames] for values in whole))
            batch.append((part, floors[index]))
        weights = model(torch.cat([part.features for part, _ in batch]))
        changes = []
        for (part, floor), own in zip(
            batch, weights.split([len(part.tracks) for part, _ in batch]), strict=True
        ):
            found = weighed(part.terms, own[:, :, :, None])
            refined = part.tracks + found - part.returns * found.sum(0)
            after, before = (errors(refiner, t, part.truth) + floor for t in (refined, part.tracks))
            changes.append(10 * torch.log10(after / before).mean(0))
        return torch.cat(changes).mean()

    train(model.parameters(), loss, steps, 0.01)
    return model.export(refiner.bins)


def main() -> None:
    refiners = {refiner.name: refiner for refiner in RECIPES}
    parser = fitting.parser(__doc__, "the folder that gets NAME.npz and NAME.json")
    parser.add_argument("name", choices=refiners)
    parser.add_argument("--scenes", type=int, help="to simulate")
    parser.add_argument("--steps", type=int, help="of the optimiser")
    args = parser.parse_args()
    refiner = refiners[args.name]
    recipe = RECIPES[refiner]
    recipe = recipe._replace(scenes=args.scenes or recipe.scenes, steps=args.steps or recipe.steps)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    seen = fitting.simulated(args, partial(example, refiner), refiner.name, range(recipe.scenes))
    lessons = [Lesson.of(refiner, found) for found in seen if found]
    print(f"{len(lessons)} of {recipe.scenes} scenes were separated in one piece", flush=True)
    args.out.mkdir(parents=True, exist_ok=True)
    fit(refiner, lessons, recipe.steps).save(args.out / f"{refiner.name}.npz")
    about = fitting.about(__file__, args) | {
        **recipe._asdict(),
        "torch": torch.__version__,
    }
    (args.out / f"{refiner.name}.json").write_text(json.dumps(about, indent=1) + "\n")


if __name__ == "__main__":
    main()
