"""Fit the voice model's network, to name speakers and to match pairs of their crops."""

import numpy as np
import torch
from torch import Tensor, nn

from unbabble.models.network import Layer, Network
from unbabble.people import spectrum
from voice_fitting import examples, layers, sounds
from voice_fitting.corpus import RATE, Floats, Speaker
from voice_fitting.examples import Rng, Stage, colours, gains, pick

SPEEDS = (0.88, 0.96, 1.04, 1.13)  # each makes a new speaker
DIMENSIONS = 95
FRAMES_PER_BATCH = 8192
SCALE, MARGIN, PAIR_SCALE = 20.0, 0.15, 12.0
_RIPPLE = np.linspace(0.3, 0.1, spectrum.BANDS, dtype=np.float32)  # a place's, in log power


class Embedder(nn.Module):
    """All that follows the pooling is linear, so it can be done before: statistics then add."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            layers.Block(2 * spectrum.BANDS, 192),
            layers.Block(192, 128, 3),
            layers.Block(128, 128, 3, 2),
            layers.Block(128, 128),
            layers.Block(128, 384),
        )
        self.worth = nn.Linear(384, 1)
        self.project = nn.Linear(384, DIMENSIONS, bias=False)
        self.norm = nn.BatchNorm1d(DIMENSIONS)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.blocks(inputs)
        worth = torch.sigmoid(self.worth(hidden)).transpose(1, 2)
        pooled = (worth @ hidden)[:, 0] / (worth.sum(2) + 1e-6)
        return self.norm(self.project(pooled))

    def export(self) -> tuple[Layer, ...]:
        parts = layers.folded(self.project, self.norm), layers.folded(self.worth)
        weights, bias = (np.concatenate(pair, -1) for pair in zip(*parts, strict=True))
        return (*(block.export() for block in self.blocks), Layer(weights[None].copy(), bias))


def fit(speakers: list[Speaker], library: sounds.Library, stage: Stage, steps: int) -> Network:
    rng = stage.rng
    classes = [(speaker, speed) for speaker in speakers for speed in SPEEDS]
    shares = np.sqrt([len(speaker.speech) / RATE for speaker, _ in classes])
    shares /= shares.sum()
    counts = np.ceil(min(8 * steps, 60_000) * shares).astype(int) + 1
    firsts, labels = np.cumsum(counts) - counts, np.repeat(np.arange(len(classes)), counts)
    voices = np.empty((len(labels), examples.FRAMES, spectrum.BANDS), np.float32)
    for index, label in enumerate(labels):
        voices[index] = stage.speak(*classes[label])
    noises = stage.noises(library, speakers, len(voices) // 20)
    model = Embedder()
    centres = nn.Parameter(0.02 * torch.randn(len(classes), DIMENSIONS))

    def loss(progress: float) -> Tensor:
        frames = rng.choice([40, 64, 80, 128])
        truth = np.tile(rng.choice(len(classes), FRAMES_PER_BATCH // frames // 2, False, shares), 2)
        chosen = firsts[truth] + rng.integers(counts[truth])
        inputs = _spoiled(pick(voices, chosen, frames, rng), voices, noises, rng)
        embeddings = nn.functional.normalize(model(torch.from_numpy(inputs)))
        cosines = embeddings @ nn.functional.normalize(centres).T
        cosines[np.arange(len(truth)), truth] -= MARGIN * min(2 * progress, 1)
        classified = nn.functional.cross_entropy(SCALE * cosines, torch.from_numpy(truth))
        return classified + _pair_loss(embeddings)

    layers.train([*model.parameters(), centres], loss, steps, decay=0.1)
    return Network(model.export())


def _pair_loss(embeddings: Tensor) -> Tensor:
    """Each embedding must pick out its partner, which is half a batch away."""
    count = len(embeddings)
    logits = (PAIR_SCALE * embeddings @ embeddings.T).fill_diagonal_(-torch.inf)
    return nn.functional.cross_entropy(logits, torch.arange(count).roll(count // 2))


def _spoiled(voice: Floats, voices: Floats, noises: Floats, rng: Rng) -> Floats:
    """The network's input for a separated track of each voice."""
    count, frames, _ = voice.shape
    rival, noise = (
        pick(x, rng.integers(len(x), size=count), frames, rng) for x in (voices, noises)
    )
    noise *= colours(count, 3, rng) * gains(count, -35, -5, 0.8, rng)
    holes = examples.masks(voice, noise + rival * gains(count, -12, 3, 0.6, rng), 0.5, rng)
    track = (voice + noise + rival * gains(count, -25, -7, 0.5, rng)) * holes
    ripple = np.exp(_RIPPLE * rng.standard_normal((count, 1, spectrum.BANDS), np.float32))
    return spectrum.network_input(track * (ripple * examples.channels(count, rng)))
