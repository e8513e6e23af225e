"""Triplet training with hard negatives: the global stage, then the re-ranking stage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from vpr_ros.common.arrays import evenly
from vpr_ros.common.errors import VprError
from vpr_ros.common.progress import progress
from vpr_ros.networks.hardware import configure_torch
from vpr_ros.settings import Compute
from vpr_ros.techniques.sce import Sce, SceSettings
from vpr_ros.training import cluster
from vpr_ros.training.checkpoint import State, save_tensors, snapshot
from vpr_ros.training.examples import Examples
from vpr_ros.training.mining import Batch, mine
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.stages import GlobalStage, RerankStage
from vpr_ros.training.tokens import Tokens

VALIDATION = 15  # batches


class Trainer:
    def __init__(
        self,
        sources: Sequence[Path],
        out: Path,
        settings: TrainSettings,
        model: SceSettings,
        compute: Compute,
        report: Callable[[str], None] = print,
    ) -> None:
        if out.suffix != ".safetensors":
            raise VprError(f"the name of a checkpoint ends in .safetensors, unlike {out}")
        if out.exists():
            raise VprError(f"{out} exists already; choose another name")
        self.out, self.settings, self.report = out, settings, report
        self.examples, each = Examples(sources), compute.side_by_side()
        self.sce = Sce(model, each)
        self.tokens = Tokens(self.sce, self.examples, settings.seed, each)
        self.device = configure_torch(compute)
        self.resume_file = out.with_name(f"{out.name}.resume")
        self.job = repr([len(self.examples.items), settings, model, self.sce.weights])

    def run(self) -> None:
        self.state = cluster.from_leader(self._start)
        self.head = self.sce.new_head(len(self.state.groups["head"]["mal.centres"])).to(self.device)
        position, settings = self.state.position, self.settings
        plan = [(GlobalStage, settings.epochs), (RerankStage, settings.rerank_epochs)]
        for kind, epochs in plan[position.stage :]:
            self.head.load_state_dict(self.state.groups["head"])
            self._stage(kind(self.head), epochs)
            best = self.state.groups["best"]
            self.state.groups = {"head": best, "best": best}
            position.stage, position.epoch, position.stale = position.stage + 1, 0, 0
            position.best_loss = None
        if not cluster.rank():
            backbone = torch.tensor(list(self.sce.weights.encode()), dtype=torch.uint8)
            save_tensors(self.out, self.state.groups["best"] | {"backbone": backbone})
            self.resume_file.unlink(missing_ok=True)

    def _start(self) -> State:
        state = State.load(self.resume_file, self.job)
        if state.groups:
            self.report(
                f"resuming after epoch {state.position.epoch} of stage {state.position.stage + 1}"
            )
        else:  # from the training-free model, or from an earlier checkpoint
            sample = evenly(len(self.examples.items), self.sce.samples).tolist()
            self.sce.load(self.sce.fit(list(self.tokens((index, 0) for index in sample))))
            state.groups = dict.fromkeys(("head", "best"), snapshot(self.sce.head.state_dict()))
        return state

    def _stage(self, stage: GlobalStage, epochs: int) -> None:
        position, settings, groups = self.state.position, self.settings, self.state.groups
        parameters = [parameter for parameter in stage.parameters() if parameter.requires_grad]
        decay = 0 if position.stage else settings.weight_decay
        optimizer = torch.optim.Adam(
            parameters, betas=(settings.momentum, 0.999), weight_decay=decay
        )
        moments = {int(name): tensors for name, tensors in groups.items() if name.isdigit()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        model, validate = cluster.synchronized(stage), partial(self._validate, stage)
        scaler = torch.GradScaler(self.device.type, enabled=self.device.type == "cuda")
        if position.best_loss is None:
            position.best_loss = cluster.from_leader(validate) if epochs else 0.0
        if not position.stage:
            self.head.mal.sharpness.fill_(settings.sharpness)

        while position.epoch < epochs and position.stale < settings.patience:
            optimizer.param_groups[0]["lr"] = self._learning_rate()
            seed = [settings.seed, position.stage, position.epoch, cluster.rank()]
            among = self.examples.training
            batches = mine(self.head, self.tokens, among, settings.steps, settings, seed)
            for loss in self._losses(model, stage.scale, batches):
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()
            position.epoch, position.stale = position.epoch + 1, position.stale + 1
            groups["head"], held_out = (
                snapshot(self.head.state_dict()),
                cluster.from_leader(validate),
            )
            if held_out < position.best_loss:
                groups["best"], position.best_loss, position.stale = groups["head"], held_out, 0
            groups |= {
                str(index): tensors for index, tensors in optimizer.state_dict()["state"].items()
            }
            if not cluster.rank():
                self.state.save(self.resume_file)
                self.report(
                    f"stage {position.stage + 1}, epoch {position.epoch}: validation loss "
                    f"{held_out:.4f}, best {position.best_loss:.4f}"
                )

    def _learning_rate(self) -> float:
        position, settings = self.state.position, self.settings
        if position.stage:
            return settings.rerank_learning_rate
        return settings.learning_rate * settings.decay ** (position.epoch // settings.decay_epochs)

    @torch.no_grad()
    def _validate(self, stage: GlobalStage) -> float:
        settings, among = self.settings, self.examples.validation
        steps = min(VALIDATION, settings.steps)
        batches = mine(self.head, self.tokens, among, steps, settings, [settings.seed])
        return float(torch.stack(list(self._losses(stage, stage.scale, batches))).mean())

    def _losses(self, model: nn.Module, scale: float, batches: list[Batch]) -> Iterator[Tensor]:
        """The triplet loss of each positive against its anchor's hardest negative."""
        for anchors, references, *relations in progress(batches, "training", unit="step"):
            positive, negative = (torch.from_numpy(r).to(self.device) for r in relations)
            with torch.autocast(self.device.type, enabled=self.device.type == "cuda"):
                scores = model(self.tokens(anchors), self.tokens(references)).float() / scale
            hardest = scores.masked_fill(~negative, -torch.inf).amax(1, keepdim=True)
            yield (self.settings.margin + hardest - scores).relu()[positive].mean()
