"""What is trained: the head, and the backbone if its last blocks are trained too."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vpr_ros.networks.head import Head
from vpr_ros.training.inputs import Inputs, Key

PICTURES_AT_ONCE = 16


class Model(nn.Module):
    def __init__(self, head: Head, backbone: nn.Module | None = None) -> None:
        """Without a `backbone` it takes tokens, and with one pictures."""
        super().__init__()
        self.head, self.backbone = head, backbone

    def embed(self, inputs: Tensor) -> Tensor:
        return self.head.embed(self.backbone(inputs) if self.backbone else inputs)

    def describe(self, inputs: Tensor) -> Tensor:
        return self.head.describe(self.embed(inputs))

    @torch.no_grad()
    def describe_all(self, inputs: Inputs, keys: Sequence[Key]) -> Tensor:
        starts = range(0, len(keys), PICTURES_AT_ONCE)
        return torch.cat(
            [self.describe(inputs.batch(keys[i : i + PICTURES_AT_ONCE])) for i in starts]
        )


def centred_cosines(queries: Tensor, references: Tensor) -> Tensor:
    """(queries, references). As on a map, descriptors lose the mean of the references."""
    mean = references.detach().mean(0)
    return nn.functional.normalize(queries - mean) @ nn.functional.normalize(references - mean).T
