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

    def forward(self, queries: Tensor, references: Tensor, pairs: Tensor) -> Tensor:
        """The score of query i with each of the references `pairs[i]`."""
        first, second = (self.head.describe(self.head.embed(x)) for x in (queries, references))
        return (first @ second.T).gather(1, pairs)


class RerankStage(GlobalStage):
    scale = 0.25

    def trained(self) -> list[nn.Module]:
        return [self.head.ncgm]

    def forward(self, queries: Tensor, references: Tensor, pairs: Tensor) -> Tensor:
        """NCGM's score, with the gradient flowing through the similarities of its matches."""
        first, second = (self.head.ncgm(self.head.embed(x)) for x in (queries, references))
        scores = []
        for query, candidates in zip(first, second[pairs], strict=True):
            matches = consensus.correspond(*map(consensus.quantize, (query, candidates)))
            partners = torch.take_along_dim(candidates, matches.partner[..., None], dim=1)
            soft = matches._replace(similarity=(partners * query).sum(2))
            scores.append(consensus.strength(soft).mean(1))
        return torch.stack(scores)
