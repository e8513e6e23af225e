"""The heads that fit one backbone of `sce`: new, fitted, trained or stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.errors import VprError
from vpr_ros.networks.backbones import Backbone
from vpr_ros.networks.head import Head, OfTokens
from vpr_ros.networks.tensors import load_into, read_tensors
from vpr_ros.networks.weights import locate
from vpr_ros.techniques.base import as_arrays, as_tensors


@dataclass
class Heads:
    backbone: Backbone
    weights: str  # the backbone's fingerprint
    checkpoint: str  # a file from `vpr train`, or empty
    clusters: int  # of an untrained head

    def new(self, clusters: int) -> Head:
        head = Head(self.backbone.channels, self.backbone.grid, clusters)
        return head.requires_grad_(False).eval()

    def untrained(self, samples: Sequence[Array] | Sequence[Tensor], is_sparse: bool) -> Head:
        # Small clusters tell a place from the next. But from another viewpoint, a patch often falls
        # into another of them.
        head = self.new(math.ceil(self.clusters / 2) if is_sparse else self.clusters)
        head.fit([torch.as_tensor(tokens) for tokens in samples])
        return head

    def of_checkpoint(self) -> Head | None:
        """None without a checkpoint, and for one from a training that did not help."""
        if not (tensors := self._checkpoint_tensors):
            return None
        head = self.new(len(tensors.get("mal.centres", [0])))
        defaults = {"emphasis": head.emphasis}  # release 0.1.0 has none
        load_into(head, defaults | tensors, self.checkpoint)
        return head

    def learned(self, head: Head) -> Arrays:
        """What a map stores of it."""
        return as_arrays(head.learned())

    def restored(self, learned: Arrays) -> Head:
        head = self.new(len(learned["mal.centres"]))
        head.restore(as_tensors(learned))
        return head

    def for_one_image(self, learned: Arrays, given: Sequence[str]) -> nn.Module:
        return OfTokens(self.restored(learned), given)

    @cached_property
    def _checkpoint_tensors(self) -> dict[str, Tensor]:
        if not self.checkpoint:
            return {}
        tensors = read_tensors(file := locate(self.checkpoint, "sce.checkpoint"))
        if bytes(tensors.pop("backbone", torch.empty(0)).tolist()).decode() != self.weights:
            raise VprError(
                f"{file} was not made by `vpr train` with these backbone weights. "
                "If a .backbone.safetensors came with it, give that as sce.weights"
            )
        return tensors
