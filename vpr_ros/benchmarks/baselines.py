"""What one would write or install instead."""

from collections.abc import Callable

import cv2
import numpy as np
import torch

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.networks.consensus import COLUMNS, PATCHES
from vpr_ros.networks.hardware import configure_torch
from vpr_ros.settings import Compute

GRID_POINTS = np.column_stack(np.divmod(np.arange(PATCHES), COLUMNS)[::-1]).astype(np.float32) * 14


def stock_dinov2(compute: Compute) -> Callable[[], object]:
    try:
        from transformers import Dinov2Model
        from transformers.utils import logging
    except ImportError:
        raise VprError("the baseline needs the package transformers") from None
    logging.disable_progress_bar()
    device = configure_torch(compute)
    model = torch.nn.Module.to(Dinov2Model.from_pretrained("facebook/dinov2-small"), device).eval()
    pixels = torch.rand(1, 3, 224, 224, device=device)

    @torch.inference_mode()
    def forward() -> None:
        configure_torch(compute)  # all threads, whatever our pipeline left set
        model(pixel_values=pixels).pooler_output.cpu()  # a GPU has finished by then

    return forward


def mutual_matches(query: Array, candidates: Array) -> tuple[Array, Array]:
    """Each patch's nearest in each candidate, and whether that is mutual; (K, PATCHES) each."""
    similarity = query.astype(np.float32) @ candidates.astype(np.float32).transpose(0, 2, 1)
    forward, backward = similarity.argmax(2), similarity.argmax(1)
    return forward, np.take_along_axis(backward, forward, axis=1) == np.arange(PATCHES)


def mutual_count(query: Array, candidates: Array) -> Array:
    return mutual_matches(query, candidates)[1].mean(1)


def ransac_inliers(query: Array, candidates: Array) -> Array:
    """As Patch-NetVLAD verifies: a homography, with a threshold of one and a half patches."""
    shares = []
    for partner, mutual in zip(*mutual_matches(query, candidates), strict=True):
        points = GRID_POINTS[mutual], GRID_POINTS[partner[mutual]]
        inliers = cv2.findHomography(*points, cv2.RANSAC, 21)[1] if mutual.sum() >= 4 else None
        shares.append(0 if inliers is None else inliers.sum() / PATCHES)
    return np.array(shares, float)


def cohog_by_pairs(regions: Array, informative: Array, references: Array) -> Array:
    """One float64 product for each pair of images, as VPR-Bench does it."""
    table = np.empty((len(regions), references.shape[1]))
    best = (np.dot(regions, reference.T, out=table).max(1) for reference in references)
    return np.array([row @ informative for row in best]) / informative.sum()
