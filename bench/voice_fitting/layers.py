"""The trainable form of `unbabble.models.network`, and the loop that trains it."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from unbabble.models.network import Layer


class Block(nn.Module):
    """A convolution, batch normalisation and a rectifier, on (example, step, channel).

    It is residual when it keeps the number of channels.
    """

    def __init__(self, inputs: int, outputs: int, taps: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.taps, self.dilation, self.residual = taps, dilation, inputs == outputs
        self.linear = nn.Linear(taps * inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        # As an image one row high with its channels last, this needs no copies.
        kernel = self.linear.weight.view(-1, 1, self.taps, inputs.shape[2]).permute(0, 3, 1, 2)
        image, reach = inputs[:, None].permute(0, 3, 1, 2), self.taps // 2 * self.dilation
        image = nn.functional.conv2d(image, kernel, padding=(0, reach), dilation=(1, self.dilation))
        rows = image.permute(0, 2, 3, 1).flatten(0, 2)
        outputs = self.norm(rows).relu_().view(*inputs.shape[:2], -1)
        return outputs + inputs if self.residual else outputs

    def export(self) -> Layer:
        weights, bias = folded(self.linear, self.norm)
        weights = weights.reshape(self.taps, -1, len(bias))
        return Layer(weights, bias, self.dilation, rectify=True, residual=self.residual)


@torch.no_grad()
def folded(linear: nn.Linear, norm: nn.BatchNorm1d | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The weights (input, output) and bias of one linear map that does the work of both."""
    weights = linear.weight.T
    bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
    if norm is not None:
        scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        weights, bias = weights * scale, (bias - norm.running_mean) * scale + norm.bias
    return weights.detach().numpy().copy(), bias.detach().numpy().copy()


def train(
    parameters: Iterable[nn.Parameter], loss: Callable[[float], Tensor], steps: int, decay: float
) -> None:
    """SOAP with one cycle of the learning rate. `loss` gets the progress, and draws a batch."""
    optimiser = SOAP(
        list(parameters), weight_decay=decay, precondition_frequency=20, max_precondition_dim=600
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 6e-3, steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    recent = []
    for step in range(1, steps + 1):
        value = loss(step / steps)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        recent.append(value.item())
        if step % max(steps // 10, 1) == 0:
            print(f"step {step} of {steps}: loss {np.mean(recent):.3f}", flush=True)
            recent.clear()
