"""Prepare a network for 8-bit activations, as SmoothQuant does (Xiao et al., 2023).

A few input channels of some layers are far larger than the rest, which one scale for all leaves
with next to no bits. Dividing such a channel, and multiplying its weights, changes nothing else.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.common.images import Size

OUTLIER = 3.0  # times the typical channel's peak
ALPHA = 0.75  # the share of the excess, in its logarithm, that moves to the weights


class Scale(nn.Module):
    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.factors = nn.Buffer(factors)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factors


@torch.no_grad()
def equalize(network: nn.Module, size: Size) -> None:
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks[layer] = inputs[0].abs().flatten(0, -2).amax(0)

    layers = {name: m for name, m in network.named_modules() if isinstance(m, nn.Linear)}
    hooks = [layer.register_forward_pre_hook(note) for layer in layers.values()]
    network(_blotches(size))
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        typical = peaks[layer].quantile(0.9)
        # Attention is exported as one operator, whose first layer cannot be wrapped.
        if peaks[layer].max() > OUTLIER * typical and not name.endswith("qkv"):
            excess = (peaks[layer] / typical).clamp(min=1) ** ALPHA
            layer.weight *= excess
            network.set_submodule(name, nn.Sequential(Scale(1 / excess), layer))


def _blotches(size: Size) -> Tensor:
    """Pictures with flat parts and sharp edges at several scales; outliers need no real ones."""
    generator = torch.Generator().manual_seed(0)
    coarse = (torch.rand(2, 3, cells, cells, generator=generator) for cells in (2, 6, 18, 54))
    return torch.cat([F.interpolate(picture, size[::-1]) for picture in coarse])
