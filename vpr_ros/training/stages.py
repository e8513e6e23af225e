"""The paper's two stages: what each trains, and how it scores a query against references."""

import torch
from torch import Tensor, nn

from vpr_ros.common.arrays import as_array
from vpr_ros.networks import consensus
from vpr_ros.settings import names
from vpr_ros.training.model import Model, centred_cosines
from vpr_ros.training.settings import TrainSettings

# Of the head's learning rate. At the full one, a pretrained block forgets what it knows.
BACKBONE_RATE = 0.03


class GlobalStage(nn.Module):
    modules_of_head: tuple[str, ...] = ("sce", "mal")
    scale = 1.0  # of its scores, beside cosines

    def __init__(self, model: Model, settings: TrainSettings) -> None:
        super().__init__()
        self.model, self.settings = model.requires_grad_(False), settings
        for module, _ in self.trained():
            module.requires_grad_(True)

    def trained(self) -> list[tuple[nn.Module, float]]:
        """Each module that learns, with its share of the learning rate."""
        chosen = [name for name in self.modules_of_head if name in names(self.settings.modules)]
        return [(self.model.head.get_submodule(name), 1.0) for name in chosen] + self._blocks()

    def epochs(self) -> int:
        return self.settings.epochs

    def learning_rate(self, epoch: int) -> float:
        falls = epoch // self.settings.decay_epochs
        return self.settings.learning_rate * self.settings.decay**falls

    def weight_decay(self) -> float:
        return self.settings.weight_decay

    def forward(self, queries: Tensor, references: Tensor) -> Tensor:
        """The score of each query with each reference."""
        return centred_cosines(self.model.describe(queries), self.model.describe(references))

    def _blocks(self) -> list[tuple[nn.Module, float]]:
        if not self.model.backbone:
            return []
        blocks = list(self.model.backbone.get_submodule("blocks").children())
        return [(block, BACKBONE_RATE) for block in blocks[-self.settings.blocks :]]


class RerankStage(GlobalStage):
    modules_of_head = ("ncgm",)
    scale = 0.25

    def epochs(self) -> int:
        return self.settings.rerank_epochs

    def learning_rate(self, epoch: int) -> float:
        return self.settings.rerank_learning_rate

    def weight_decay(self) -> float:
        return 0.0

    def forward(self, queries: Tensor, references: Tensor) -> Tensor:
        """NCGM's score, with the gradient flowing through the similarities of its matches."""
        first, second = (self.model.head.ncgm(self.model.embed(x)) for x in (queries, references))
        codes, scores = consensus.quantize(as_array(second.float())), []
        for query in first:
            own = consensus.quantize(as_array(query.float()))
            matches = consensus.correspond(own, codes, str(query.device))
            partner = torch.tensor(matches.partner, dtype=torch.int64, device=query.device)
            similarity = (second @ query.T).gather(1, partner[:, None])[:, 0]
            weight = torch.tensor(matches.mutual * consensus.support(matches), device=query.device)
            scores.append((similarity * weight).mean(1))
        return torch.stack(scores)

    def _blocks(self) -> list[tuple[nn.Module, float]]:
        return []
