"""The whole SCE/NCGM model above the backbone.

Every learned module starts as the identity. What is left then is the training-free form: whitened
tokens, VLAD, and the same tokens as local features.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vpr_ros.networks.consensus import CHANNELS, GRID
from vpr_ros.networks.mixer_attention import MixerAttention
from vpr_ros.networks.ncgm import PatchEncoder
from vpr_ros.networks.spatial_channel import SpatialChannelEmbedding
from vpr_ros.networks.vlad import MAX_POINTS, kmeans, subsample

FITTED = {"projection.weight", "emphasis", "mal.centres"}


class Head(nn.Module):
    plain = False  # every module is still the identity, so running it would be a waste

    def __init__(self, channels: int, grid: tuple[int, int], clusters: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.projection = nn.Linear(channels, CHANNELS, bias=False)
            self.emphasis = nn.Buffer(torch.ones(CHANNELS))  # of each channel, for VLAD
            self.mal = MixerAttention(CHANNELS, clusters)
            self.sce = SpatialChannelEmbedding(CHANNELS, grid)
            self.ncgm = PatchEncoder(grid)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Backbone tokens (B, N, D) -> the global descriptor and the local features."""
        x = self.embed(tokens)
        return self.describe(x), x if self.plain else self.ncgm(x)

    def embed(self, tokens: Tensor) -> Tensor:
        """What all tokens of an image share is mostly its lighting and weather, so it goes."""
        x = self.projection(tokens)
        x = F.normalize(x - x.mean(1, keepdim=True), dim=-1)
        return x if self.plain else self.mal(x)

    def describe(self, x: Tensor) -> Tensor:
        x = F.normalize(x * self.emphasis, dim=-1)
        return self.mal.aggregate(*((x, x.new_ones(1)) if self.plain else self.sce(x)))

    def learned(self) -> dict[str, Tensor]:
        """The tensors that differ from those of a new head."""
        new = Head(self.projection.in_features, self.sce.grid, len(self.mal.centres)).state_dict()
        return {k: v for k, v in self.state_dict().items() if not torch.equal(v.cpu(), new[k])}

    def restore(self, learned: dict[str, Tensor]) -> None:
        self.load_state_dict(learned, strict=False)
        self.plain = learned.keys() <= FITTED and self.sce.grid == GRID

    @torch.no_grad()
    def fit(self, samples: Sequence[Tensor]) -> None:
        """Fit the whitening and the clusters to the tokens (N, D) of some images."""
        points = sample_points(samples)
        variance, axes = torch.linalg.eigh(points.T @ points / len(points))
        variance, axes = variance[-CHANNELS:], axes[:, -CHANNELS:]
        self.project_on(axes.T, variance, points, power=0)

    @torch.no_grad()
    def project_on(self, axes: Tensor, variance: Tensor, points: Tensor, power: float) -> None:
        """Whiten along `axes` (CHANNELS, D), and fit the clusters to `points` (N, D).

        For VLAD, each channel is then multiplied by that `power` of its variance.
        At 0.5, this undoes the whitening.
        """
        variance = variance.abs() + 1e-7  # a few pictures do not span all axes
        self.projection.weight.copy_(axes * variance[:, None].rsqrt())
        # Its scale does not change the result. This one is safe in float16.
        self.projection.weight.mul_(0.1 / self.projection.weight.std())
        self.emphasis.copy_((variance / variance.mean()) ** power)
        projected = F.normalize(self.projection(points) * self.emphasis, dim=-1)
        self.mal.centres.copy_(kmeans(projected, len(self.mal.centres)))


class OfTokens(nn.Module):
    """A head for the tokens (N, D) of one image.

    The tensors `names` come as inputs, so that one export serves the fits of all maps.
    """

    def __init__(self, head: Head, names: Sequence[str] = ()) -> None:
        super().__init__()
        self.head, self.names = head, names

    def forward(self, tokens: Tensor, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        given = dict(zip(self.names, tensors, strict=True))
        vector, local = torch.func.functional_call(self.head, given, tokens[None].float())
        return vector[0], local[0]


def centred(tokens: Tensor) -> Tensor:
    """The tokens (N, D) of one image, less their mean."""
    return tokens.float() - tokens.float().mean(0)


def sample_points(samples: Sequence[Tensor]) -> Tensor:
    """As many centred tokens as a fit needs, shuffled, and equally many from each image."""
    share = max(1, MAX_POINTS // len(samples))
    chosen = [subsample(centred(tokens), seed)[:share] for seed, tokens in enumerate(samples)]
    return subsample(torch.cat(chosen))
