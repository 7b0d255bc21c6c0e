"""A stack of dilated convolutions, and the file that holds one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble import _core
from unbabble.base.arrays import Floats

_BLOCK_STEPS = 1024  # run at once, which bounds the memory of the hidden layers
_GROUP = 4  # outputs, a dilation apart, that the kernel makes from the same products


@dataclass(frozen=True)
class Layer:
    """``y[t] = bias + Σ_k x[t + (k − taps // 2) · dilation] weights[k]``, with zeros outside x."""

    weights: Floats  # (tap, input, output), with 1 or 3 taps
    bias: Floats  # (output,)
    dilation: int = 1
    rectify: bool = False
    residual: bool = False  # adds x[t] after rectifying

    @property
    def reach(self) -> int:
        """How many steps to either side the layer sees."""
        return len(self.weights) // 2 * self.dilation

    def needs(self, start: int, stop: int) -> tuple[int, int]:
        """The inputs that give these outputs, and round them as the whole sequence would."""
        group = _GROUP * self.reach or 1
        first = max(start - self.reach, 0) // group * group
        return first, -(-stop // group) * group + self.reach

    def __call__(self, inputs: Floats, threads: int = 1) -> Floats:
        """(step, output) from (step, input)."""
        return _core.convolve(
            inputs, self.weights, self.bias, self.dilation, self.rectify, self.residual, threads
        )


@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...]

    def __call__(self, inputs: Floats, threads: int = 1) -> Floats:
        """(step, output) from (step, input)."""
        outputs = np.empty((len(inputs), len(self.layers[-1].bias)), np.float32)
        block = max(_BLOCK_STEPS, 32 * sum(layer.reach for layer in self.layers))
        for start in range(0, len(inputs), block):
            outputs[start : start + block] = _through(
                self.layers, inputs, start, start + block, threads
            )
        return outputs

    def save(self, path: Path) -> None:
        """Write a ``.npz`` file, with the weights in half precision."""
        arrays: dict[str, NDArray[np.generic]] = {
            "layout": np.array([(x.dilation, x.rectify, x.residual) for x in self.layers]),
        }
        for index, layer in enumerate(self.layers):
            arrays[f"weights_{index}"] = layer.weights.astype(np.float16)
            arrays[f"bias_{index}"] = layer.bias
        np.savez_compressed(path, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            layers = tuple(
                Layer(
                    arrays[f"weights_{index}"].astype(np.float32, order="C"),
                    arrays[f"bias_{index}"],
                    int(dilation),
                    bool(rectify),
                    bool(residual),
                )
                for index, (dilation, rectify, residual) in enumerate(arrays["layout"])
            )
            return cls(layers)


def _through(
    layers: Sequence[Layer], inputs: Floats, start: int, stop: int, threads: int
) -> Floats:
    """These steps of the last layer's output."""
    if not layers:
        return inputs[start:stop]
    first, last = layers[-1].needs(start, stop)
    below = _through(layers[:-1], inputs, first, last, threads)
    return layers[-1](below, threads)[start - first : stop - first]


@cache
def shipped(path: Path) -> Network:
    """A network of this package, which is read once."""
    return Network.load(path)
