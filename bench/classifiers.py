"""Fitting and writing the package's small classifiers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.neural_network import MLPClassifier

from unbabble.base.arrays import Floats
from unbabble.models.classifier import Classifier

OPTIMISER = f"MLPClassifier (Adam) of scikit-learn {sklearn.__version__}"


@dataclass(frozen=True)
class Training:
    networks: int
    """Fitted from different starts. Their mean log-odds is one wider network."""
    units: int
    epochs: int
    batch: int = 256
    step: float = 0.003
    penalty: float = 0.02
    jitter: float = 0.15
    """Noise added to the standardised features."""


def train(
    names: tuple[str, ...],
    features: Floats,
    labels: Floats,
    weights: Floats | None,
    settings: Training,
) -> Classifier:
    """Minimise the log loss with Adam, and average the later epochs' weights."""
    centre, spread = features.mean(0), features.std(0) + 1e-6
    inputs = (features - centre) / spread
    rng, hiddens, outputs = np.random.default_rng(0), [], []
    noise = settings.jitter * rng.standard_normal(inputs.shape, np.float32)
    for seed in range(settings.networks):
        network = MLPClassifier(
            [settings.units],
            "tanh",
            alpha=settings.penalty,
            batch_size=min(settings.batch, len(inputs)),
            learning_rate_init=settings.step,
            random_state=np.random.RandomState(seed),
        )
        history = []
        for _ in range(settings.epochs):
            jittered = inputs + np.roll(noise, rng.integers(len(noise)), 0)
            network.partial_fit(jittered, labels, sample_weight=weights, classes=[0, 1])
            layers = zip(network.coefs_, network.intercepts_, strict=True)
            history.append([np.vstack(layer) for layer in layers])
        first, second = zip(*history[settings.epochs // 2 :], strict=True)
        hiddens.append(np.mean(first, 0))
        outputs.append(np.mean(second, 0)[:, 0] / settings.networks)
    hidden = np.hstack(hiddens)
    hidden[:-1] /= spread[:, None]
    hidden[-1] -= centre @ hidden[:-1]
    output = np.hstack([*(output[:-1] for output in outputs), np.sum(outputs, 0)[-1]])
    return Classifier(names, hidden, output)


def write(classifier: Classifier, about: dict[str, Any], path: Path) -> None:
    def row(values: Floats) -> str:
        return json.dumps([float(f"{value:.4g}") for value in values], separators=(",", ":"))

    named = zip(classifier.names, classifier.hidden[:-1], strict=True)
    features = ",\n".join(f'"{name}": {row(weights)}' for name, weights in named)
    path.write_text(
        f'{{"about": {json.dumps(about, indent=1)},\n"features": {{\n{features}}},\n'
        f'"bias": {row(classifier.hidden[-1])},\n"output": {row(classifier.output)}}}\n'
    )
