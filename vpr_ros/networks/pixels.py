"""From an 8-bit BGR image to the input of a network."""

import torch
from torch import Tensor, nn

from vpr_ros.common.arrays import Array

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def as_batch(image: Array | Tensor, device: torch.device | None = None) -> Tensor:
    """One BGR image (H, W, 3) as (1, 3, H, W) RGB from 0 to 1."""
    pixels = image if isinstance(image, Tensor) else torch.tensor(image.copy(), device=device)
    return pixels.permute(2, 0, 1).flip(0)[None].float().contiguous() / 255


def standardize(images: Tensor) -> Tensor:
    mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    return (images - mean) / std


class OfImage(nn.Module):
    """A backbone for one BGR image. Its tokens (N, D) are float16, as many are held for a fit."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, image: Tensor) -> tuple[Tensor]:
        precision = next(self.parameters()).dtype
        return (self.backbone(as_batch(image).to(precision))[0].half(),)
