"""Fit the head's projection in closed form, so that a patch looks alike in both pictures of a pair.

This is linear discriminant analysis (Mikolajczyk and Matas, 2007). It finds the directions in which
patches differ from each other most, relative to how much one patch differs between passes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor

from vpr_ros.common.arrays import evenly
from vpr_ros.common.progress import progress
from vpr_ros.networks import consensus
from vpr_ros.networks.head import Head, centred, sample_points
from vpr_ros.training.inputs import Inputs, Key

MAX_PAIRS = 1000  # of pictures. They have some hundred patch pairs for each channel
SAMPLED_PICTURES = 512  # for the covariance of all patches, and the clusters
ROUNDS = 2  # The second matches patches with the first one's projection, and finds twice as many
MIN_SUPPORT = 0.2  # of a patch pair, which chance hardly gives
SHRINKAGE = 0.2  # of the differences' covariance towards its mean variance
# At 0.5, VLAD would have only the differences whitened. This favours the steadiest axes a bit more.
EMPHASIS_POWER = 0.75


@torch.no_grad()
def fit_closed_form(head: Head, tokens: Inputs, rng: np.random.Generator) -> None:
    examples = tokens.examples
    anchors = examples.training[evenly(len(examples.training), MAX_PAIRS)]
    positives = np.array([rng.choice(examples.positives(anchor)) for anchor in anchors])
    pairs = list(zip(tokens.as_queries(anchors, rng), tokens.as_references(positives), strict=True))

    sampled = [pairs[index] for index in evenly(len(pairs), SAMPLED_PICTURES // 2)]
    samples = list(tokens.each(key for pair in sampled for key in pair))
    head.fit(samples)
    points = sample_points(samples)
    total = (points.T @ points / len(points)).double().numpy()
    for _ in range(ROUNDS):
        within = _covariance_of_differences(head, tokens, pairs).double().numpy()
        floor = SHRINKAGE * within.diagonal().mean() + 1e-6 * total.diagonal().mean()
        strongest = len(total) - consensus.CHANNELS, len(total) - 1
        ratio, axes = eigh(total, within + floor * np.eye(len(total)), subset_by_index=strongest)
        ratio, axes = torch.tensor(ratio).float(), torch.tensor(axes.T).float()
        head.project_on(axes, ratio, points, EMPHASIS_POWER)


def _covariance_of_differences(
    head: Head, tokens: Inputs, pairs: Sequence[tuple[Key, Key]]
) -> Tensor:
    width = head.projection.in_features
    total, count = torch.zeros(width, width), 0
    pictures = tokens.each(key for pair in pairs for key in pair)
    for first, second in progress(zip(pictures, pictures, strict=True), "matching", len(pairs)):
        differences = patch_differences(head, first, second)
        total.addmm_(differences.T, differences)
        count += len(differences)
    return total / max(count, 1)


def patch_differences(head: Head, first: Tensor, second: Tensor) -> Tensor:
    """(M, D), for the patches that NCGM matches between the tokens (N, D) of two pictures."""
    patches = head.ncgm.pooled(torch.stack([centred(first), centred(second)]))
    query, reference = consensus.quantize(head.embed(patches).numpy())
    matches = consensus.correspond(query, reference[None])
    is_kept = (matches.mutual & (consensus.support(matches) >= MIN_SUPPORT))[0]
    (kept,) = is_kept.nonzero()
    return patches[0, kept] - patches[1, matches.partner[0, kept]]
