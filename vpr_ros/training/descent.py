"""Gradient descent on a triplet loss with hard negatives: the global stage, then re-ranking."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from vpr_ros.common import cluster
from vpr_ros.common.progress import progress
from vpr_ros.training.checkpoint import State, snapshot
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.mining import Batch, mine
from vpr_ros.training.model import Model
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.stages import GlobalStage, RerankStage

STAGES = (GlobalStage, RerankStage)
VALIDATION_STEPS = 15
ANCHORS_PER_STEP = 6  # A small set has shorter epochs, or it would only be learned by heart


class Descent:
    def __init__(
        self,
        model: Model,
        inputs: Inputs,
        settings: TrainSettings,
        state: State,
        after_epoch: Callable[[float], None],
    ) -> None:
        """It goes on from `state`, and updates it. `after_epoch` is given the held-out loss."""
        self.model, self.inputs, self.state, self.after_epoch = model, inputs, state, after_epoch
        self.examples, self.settings, self.device = inputs.examples, settings, inputs.sce.device
        self.is_mixed = self.device.type == "cuda"  # in precision

    def run(self) -> None:
        """Leaves the model with the weights that had the least held-out loss."""
        for kind in STAGES[self.state.position.stage :]:
            self.model.load_state_dict(self.state.groups["last"])
            stage = kind(self.model, self.settings)
            if stage.epochs() and stage.trained():
                self._train(stage)
            self.state.begin_next_stage()
        self.model.load_state_dict(self.state.groups["best"])

    def _train(self, stage: GlobalStage) -> None:
        position, groups = self.state.position, self.state.groups
        optimizer, synchronized = self._optimizer(stage), cluster.synchronized(stage)
        scaler = torch.GradScaler(self.device.type, enabled=self.is_mixed)
        validate = partial(self._held_out_loss, stage)
        if position.best_loss is None:
            position.best_loss = cluster.from_leader(validate)
        if not position.stage:
            self.model.head.mal.sharpness.fill_(self.settings.sharpness)

        while position.epoch < stage.epochs() and position.stale < self.settings.patience:
            for group, (_, share) in zip(optimizer.param_groups, stage.trained(), strict=True):
                group["lr"] = share * stage.learning_rate(position.epoch)
            for loss in self._losses(synchronized, stage.scale, self._training_batches()):
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()
            position.epoch, position.stale = position.epoch + 1, position.stale + 1
            groups["last"] = snapshot(self.model.state_dict())
            held_out = cluster.from_leader(validate)
            if held_out < position.best_loss:
                groups["best"], position.best_loss, position.stale = groups["last"], held_out, 0
            groups |= {str(i): tensors for i, tensors in optimizer.state_dict()["state"].items()}
            self.after_epoch(held_out)

    def _optimizer(self, stage: GlobalStage) -> torch.optim.Optimizer:
        optimizer = torch.optim.Adam(
            [{"params": list(module.parameters())} for module, _ in stage.trained()],
            betas=(self.settings.momentum, 0.999),
            weight_decay=stage.weight_decay(),
        )
        groups = self.state.groups.items()
        moments = {int(name): tensors for name, tensors in groups if name.isdigit()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return optimizer

    def _training_batches(self) -> list[Batch]:
        anchors, position = self.examples.training, self.state.position
        steps = min(self.settings.steps, 1 + len(anchors) // ANCHORS_PER_STEP)
        seed = [self.settings.seed, position.stage, position.epoch, cluster.rank()]
        return mine(self.model, self.inputs, anchors, self.examples.seen, steps, seed)

    @torch.no_grad()
    def _held_out_loss(self, stage: GlobalStage) -> float:
        anchors, everything = self.examples.held_out, np.arange(len(self.examples.items))
        steps = min(VALIDATION_STEPS, self.settings.steps, 1 + len(anchors) // ANCHORS_PER_STEP)
        batches = mine(self.model, self.inputs, anchors, everything, steps, [self.settings.seed])
        return float(torch.stack(list(self._losses(stage, stage.scale, batches))).mean())

    def _losses(self, stage: nn.Module, scale: float, batches: list[Batch]) -> Iterator[Tensor]:
        """The triplet loss of each positive against its anchor's hardest negative."""
        for anchors, references, *relations in progress(batches, "training", unit="step"):
            positive, negative = (torch.from_numpy(r).to(self.device) for r in relations)
            with torch.autocast(self.device.type, enabled=self.is_mixed):
                scores = stage(self.inputs.batch(anchors), self.inputs.batch(references))
            scores = scores.float() / scale
            hardest = scores.masked_fill(~negative, -torch.inf).amax(1, keepdim=True)
            losses = (self.settings.margin + hardest - scores).relu()[positive]
            yield losses.sum() / max(len(losses), 1)
