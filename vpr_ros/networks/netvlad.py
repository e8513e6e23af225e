"""NetVLAD on VGG-16 (Arandjelovic et al., 2016), and the layouts in which its weights come."""

from pathlib import Path

import numpy as np
import torch
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.common.errors import VprError
from vpr_ros.networks.pixels import IMAGENET_MEAN, IMAGENET_STD
from vpr_ros.networks.tensors import load_into, read_tensors
from vpr_ros.networks.vlad import closeness, kmeans, vlad

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions
CHANNELS = 512
CLUSTERS = 64


class Vgg(nn.Module):
    """VGG-16 up to conv5_3, before its ReLU."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(3))
        self.std = nn.Parameter(torch.ones(3))
        layers: list[nn.Module] = []
        inputs = 3
        for outputs, count in STAGES:
            for _ in range(count):
                layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
                inputs = outputs
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-2])

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) RGB from 0 to 1 -> (B, N, CHANNELS), each of unit length."""
        x = self.features((images - self.mean[:, None, None]) / self.std[:, None, None])
        return F.normalize(x.flatten(2).transpose(1, 2), dim=-1)


class Pool(nn.Module):
    def __init__(self, clusters: int = CLUSTERS, whitened: int = 0) -> None:
        super().__init__()
        self.assign = nn.Linear(CHANNELS, clusters)
        self.centres = nn.Parameter(torch.zeros(clusters, CHANNELS))
        self.whiten = nn.Linear(clusters * CHANNELS, whitened) if whitened else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(self.whiten(vlad(x, self.assign(x).softmax(-1), self.centres)))

    @torch.no_grad()
    def fit(self, points: Tensor) -> None:
        """The paper's start: the nearest cluster weighs 100 times the second, on average."""
        self.centres.copy_(kmeans(points, len(self.centres)))
        first, second = closeness(points, self.centres).topk(2).values.T
        sharpness = np.log(100) / (first - second).mean().clamp(min=1e-6)
        self.assign.weight.copy_(sharpness * self.centres)
        self.assign.bias.copy_(sharpness * -0.5 * self.centres.square().sum(1))


def load(file: Path) -> tuple[Vgg, Pool | None]:
    """Read a published NetVLAD, or a plain VGG-16, which has no pooling layer."""
    try:
        tensors = _from_matlab(file) if file.suffix == ".mat" else _from_torch(read_tensors(file))
    except (KeyError, IndexError, AttributeError, ValueError, MatReadError) as error:
        raise VprError(f"{file} is in no known layout of NetVLAD or VGG-16: {error!r}") from None
    load_into(vgg := Vgg(), tensors, file)
    if "centres" not in tensors:
        return vgg, None
    pool = Pool(len(tensors["centres"]), len(tensors.get("whiten.bias", ())))
    load_into(pool, {"assign.bias": torch.zeros(len(pool.centres))} | tensors, file)
    return vgg, pool


def _from_torch(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """Patch-NetVLAD's layout, or that of timm and torchvision."""
    renamed = {"encoder": "features", "pool.conv": "assign", "WPCA.0": "whiten"}
    tensors = {"mean": torch.tensor(IMAGENET_MEAN), "std": torch.tensor(IMAGENET_STD)}
    for name, value in published.items():
        for theirs, ours in renamed.items():
            name = name.replace(theirs, ours)
        is_linear = name in ("assign.weight", "whiten.weight")  # stored as 1x1 convolutions
        tensors[name.replace("pool.centroids", "centres")] = (
            value.flatten(1) if is_linear else value
        )
    return tensors


def _from_matlab(file: Path) -> dict[str, Tensor]:
    """The authors' own model as a MATLAB struct, the layout that hloc reads."""
    net = loadmat(file, struct_as_record=False, squeeze_me=True)["net"]

    def weights(layer: int) -> list[Tensor]:
        return [torch.from_numpy(w.astype(np.float32)) for w in net.layers[layer].weights[:2]]

    mean = np.reshape(net.meta.normalization.averageImage, (-1, 3))[0]
    tensors = {"mean": torch.from_numpy(mean / 255), "std": torch.full((3,), 1 / 255)}
    for index, layer in enumerate(Vgg().features):
        if isinstance(layer, nn.Conv2d):
            kernel, tensors[f"features.{index}.bias"] = weights(index)
            tensors[f"features.{index}.weight"] = kernel.permute(3, 2, 0, 1)
    assign, negated_centres = weights(30)
    whiten, tensors["whiten.bias"] = weights(33)
    cluster_first = whiten.unflatten(0, (CHANNELS, -1)).permute(2, 1, 0).flatten(1)
    return tensors | {
        "assign.weight": assign.T,
        "centres": -negated_centres.T,
        "whiten.weight": cluster_first,
    }
