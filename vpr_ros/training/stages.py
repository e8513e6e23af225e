"""The paper's two stages: what each trains, and how it scores a query against references."""

import torch
from torch import Tensor, nn

from vpr_ros.networks import consensus
from vpr_ros.networks.head import Head


class GlobalStage(nn.Module):
    scale = 1.0  # of its scores, beside cosines

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head.requires_grad_(False)
        for module in self.trained():
            module.requires_grad_(True)

    def trained(self) -> list[nn.Module]:
        return [self.head.projection, self.head.mal, self.head.sce]

    def forward(self, queries: Tensor, references: Tensor) -> Tensor:
        """The score of each query with each reference."""
        first, second = (self.head.describe(self.head.embed(x)) for x in (queries, references))
        return first @ second.T


class RerankStage(GlobalStage):
    scale = 0.25

    def trained(self) -> list[nn.Module]:
        return [self.head.ncgm]

    def forward(self, queries: Tensor, references: Tensor) -> Tensor:
        """NCGM's score, with the gradient flowing through the similarities of its matches."""
        first, second = (self.head.ncgm(self.head.embed(x)) for x in (queries, references))
        codes, scores = consensus.quantize(second), []
        for query in first:
            matches = consensus.correspond(consensus.quantize(query), codes)
            similarity = (second @ query.T).gather(1, matches.partner[:, None])[:, 0]
            scores.append(consensus.strength(matches._replace(similarity=similarity)).mean(1))
        return torch.stack(scores)
