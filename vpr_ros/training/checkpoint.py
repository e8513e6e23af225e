"""The files of a run: its result, and its state after each epoch, from which it resumes exactly."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from vpr_ros.common.errors import VprError
from vpr_ros.common.files import atomically
from vpr_ros.networks.weights import fingerprint
from vpr_ros.training.model import Model

Tensors = dict[str, Tensor]


@dataclass
class Position:
    job: str  # what is being trained, and how
    stage: int = 0
    epoch: int = 0
    best_loss: float | None = None
    stale: int = 0  # epochs since then


@dataclass
class State:
    position: Position
    # The models "start", "last" and "best", and Adam's moments by the number of their parameter.
    groups: dict[str, Tensors] = field(default_factory=dict)

    def begin_next_stage(self) -> None:
        self.position = Position(self.position.job, self.position.stage + 1)
        models = {name: tensors for name, tensors in self.groups.items() if not name.isdigit()}
        self.groups = models | {"last": models["best"]}

    def save(self, file: Path) -> None:
        flat = {f"{g}/{k}": v for g, tensors in self.groups.items() for k, v in tensors.items()}
        save_tensors(file, flat, {"position": json.dumps(asdict(self.position))})

    @staticmethod
    def load(file: Path, job: str) -> "State":
        try:
            with safe_open(file, "pt") as stream:
                state = State(Position(**json.loads(stream.metadata()["position"])))
        except (SafetensorError, KeyError, TypeError) as error:
            raise VprError(
                f"cannot resume from {file} ({error}); delete it to start anew"
            ) from None
        if state.position.job != job:
            raise VprError(
                f"{file} is from a run with other data or settings; delete it to start anew"
            )
        for name, tensor in load_file(file).items():
            group, _, key = name.partition("/")
            state.groups.setdefault(group, {})[key] = tensor
        return state


def save_checkpoint(model: Model | None, weights: str, file: Path, backbone_file: Path) -> None:
    """`weights` is the fingerprint of the frozen backbone. With no model, a map fits its own."""
    if model and model.backbone:
        save_tensors(backbone_file, model.backbone.state_dict())
        weights = fingerprint(backbone_file)
    tensors = {"backbone": torch.tensor(list(weights.encode()), dtype=torch.uint8)}
    save_tensors(file, tensors | (model.head.state_dict() if model else {}))


def snapshot(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}


def save_tensors(file: Path, tensors: Tensors, metadata: dict[str, str] | None = None) -> None:
    with atomically(file) as path:
        save_file(snapshot(tensors), path, metadata)
