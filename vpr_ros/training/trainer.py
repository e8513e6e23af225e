"""Make new models: the closed form, and from there the paper's modules."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vpr_ros.common import cluster
from vpr_ros.networks.hardware import configure_torch
from vpr_ros.networks.head import Head
from vpr_ros.settings import Compute
from vpr_ros.training.checkpoint import Position, State, snapshot
from vpr_ros.training.closed_form import fit_closed_form
from vpr_ros.training.descent import Descent
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.model import Model
from vpr_ros.training.settings import TrainSettings


class Candidate(NamedTuple):
    name: str
    model: Model
    inputs: Inputs  # that the model takes


class Trainer:
    def __init__(
        self,
        tokens: Inputs,
        settings: TrainSettings,
        compute: Compute,
        report: Callable[[str], None],
    ) -> None:
        self.tokens, self.settings, self.compute, self.report = tokens, settings, compute, report
        self.sce, self.examples = tokens.sce, tokens.examples
        self.device = configure_torch(compute)

    def run(self, resume_file: Path) -> list[Candidate]:
        """The model after each step that has changed it."""
        job = repr([len(self.examples.items), self.settings, self.sce.settings, self.sce.weights])
        state = cluster.from_leader(lambda: self._start(resume_file, job))
        start = self.sce.heads.new(len(state.groups["start"]["mal.centres"]))
        start.load_state_dict(state.groups["start"])

        def after_epoch(loss: float) -> None:
            if not cluster.rank():
                state.save(resume_file)
                self.report(
                    f"stage {state.position.stage + 1}, epoch {state.position.epoch}: "
                    f"held-out loss {loss:.4f}, best {state.position.best_loss:.4f}"
                )

        trained, inputs = self.train_modules(start, state, after_epoch)
        candidates = []
        if not self.sce.heads.of_checkpoint():
            candidates.append(Candidate("closed form", Model(start).to(self.device), self.tokens))
        first, last = state.groups["start"], snapshot(trained.head.state_dict())
        if trained.backbone or not all(torch.equal(first[name], last[name]) for name in first):
            candidates.append(Candidate("trained", trained, inputs))
        return candidates

    def starting_head(self) -> Head:
        """That of `sce.checkpoint`, or else the closed form."""
        if head := self.sce.heads.of_checkpoint():
            return head
        head = self.sce.heads.new(self.settings.clusters)
        fit_closed_form(head, self.tokens, np.random.default_rng(self.settings.seed))
        return head

    def train_modules(
        self, start: Head, state: State, after_epoch: Callable[[float], None]
    ) -> tuple[Model, Inputs]:
        """The trained model, and the inputs that it takes."""
        model, inputs = Model(deepcopy(start)), self.tokens
        if self.settings.blocks:
            model.backbone = self.sce.backbone.load(self.sce.weights_file)
            inputs = Inputs(self.sce, self.examples, self.settings, self.compute, pixels=True)
        for name in ("last", "best"):
            state.groups.setdefault(name, snapshot(model.state_dict()))
        Descent(model.to(self.device), inputs, self.settings, state, after_epoch).run()
        return model, inputs

    def _start(self, resume_file: Path, job: str) -> State:
        if not resume_file.exists():
            return State(Position(job), {"start": snapshot(self.starting_head().state_dict())})
        state = State.load(resume_file, job)
        epoch, stage = state.position.epoch, state.position.stage + 1
        self.report(f"resuming after epoch {epoch} of stage {stage}")
        return state
