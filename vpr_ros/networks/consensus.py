"""The matching step of NCGM: mutual nearest patches, weighted by neighbourhood consensus.

A patch match is believed as far as the patches around it move the same way. Their votes count
whether or not their own matches are mutual: under a change of scale most cannot be.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vpr_ros.common.arrays import Array
from vpr_ros.common.parallel import ordered_map
from vpr_ros.networks.codes import products
from vpr_ros.networks.hardware import CPU

GRID = ROWS, COLUMNS = 12, 16
PATCHES = ROWS * COLUMNS
CHANNELS = 128
SCALE = 254  # unit features become int8; hardly a component exceeds one half
RADIUS = 2  # of the neighbourhood that votes
TOLERANCE = 1  # patches by which a neighbour's shift may differ
MIN_SCALE, MAX_SCALE = 0.5, 2.5  # from query to candidate. Beyond, too few patches overlap
# Scale is what tells a place on a route from the next. So a scaled and rotated neighbourhood must
# explain this many times more, which it does for hardly any wrong or nearby place.
MIN_WARP_GAIN = 1.4
BLOCK = 4  # candidates whose similarities stay in a CPU's cache
MIN_SHARE = 16  # candidates for which it pays to start another thread

# Road, sky and floor match every candidate. A patch counts less the more support it usually gets.
COMMONNESS_PENALTY = 6.0  # in the exponent of its weight
USUAL_SUPPORT, PRIOR_CANDIDATES = 0.15, 10  # the prior: so many candidates with that support


class Correspondences(NamedTuple):
    """For each candidate and query patch, (K, PATCHES) each."""

    partner: Array  # the nearest patch of the candidate
    similarity: Array
    mutual: Array


def quantize(features: Array) -> Array:
    return np.rint(features * SCALE).clip(-127, 127).astype(np.int8)


def correspond(
    query: Array, candidates: Array, device: str = CPU, threads: int = 1
) -> Correspondences:
    """Match int8 patches (PATCHES, C) against those of each candidate (K, PATCHES, C)."""
    if device == CPU:
        shares = np.array_split(candidates, min(threads, math.ceil(len(candidates) / MIN_SHARE)))
        results = ordered_map(partial(nearest_patches, query), shares, len(shares))
        partner, best, backward = map(np.concatenate, zip(*results, strict=True))
    else:
        from vpr_ros.networks.cuda import NearestPatches, OnDevice

        partner, best, backward = OnDevice(NearestPatches(), device)(query, candidates)
    mutual = np.take_along_axis(backward, partner, axis=1) == best
    return Correspondences(partner, best.astype(np.float32) / SCALE**2, mutual)


def nearest_patches(query: Array, candidates: Array) -> tuple[Array, Array, Array]:
    """Three arrays (K, PATCHES): each query patch's nearest in the candidate, the dot product
    with that, and each candidate patch's highest dot product with the query's."""
    partner, best, backward = np.empty((3, len(candidates), PATCHES), np.int32)
    for start in range(0, len(candidates), BLOCK):
        block = slice(start, start + BLOCK)
        table = products(query, candidates[block].reshape(-1, CHANNELS))
        table = table.reshape(PATCHES, -1, PATCHES)  # query patch, candidate, its patch
        nearest = table.argmax(axis=2)
        partner[block] = nearest.T
        best[block] = np.take_along_axis(table, nearest[..., None], axis=2)[..., 0].T
        backward[block] = table.max(axis=0)
    return partner, best, backward


def support(matches: Correspondences) -> Array:
    """The share of each patch's neighbours that move with it, (K, PATCHES).

    Neighbours are expected to keep their offsets. Where it fits a candidate far better, they are
    expected to be scaled and rotated, all alike.
    """
    own, partner = _cells(np.arange(PATCHES)[:, None]), _cells(matches.partner.T)
    differences = _shift_differences(partner - own)
    expected = _expected_differences(*scale_and_rotation(partner, matches.mutual))
    plain, warped = _agreeing_share(differences), _agreeing_share(differences - expected)
    weight = matches.similarity * matches.mutual
    is_warped = (weight * warped).sum(1) > MIN_WARP_GAIN * (weight * plain).sum(1)
    return np.where(is_warped[:, None], warped, plain)


def scale_and_rotation(partner: Array, mutual: Array) -> tuple[Array, Array]:
    """From the query to each candidate, as (K,) factors and (K,) radians.

    This is the least-squares fit to the offsets between patches in one row or one column.
    `partner` is (2, ROWS, COLUMNS, K), and `mutual` (K, PATCHES).
    """
    row, column = partner.astype(np.float32)
    is_mutual = np.ascontiguousarray(mutual.T).reshape(*GRID, -1)
    # For a step to the right, and one down: where its partner goes along it, and across it.
    directions = (
        (column, row, is_mutual),
        (row.swapaxes(0, 1), -column.swapaxes(0, 1), is_mutual.swapaxes(0, 1)),
    )
    cosine, sine, squares = np.zeros((3, len(mutual)), np.float32)
    for along, across, counts in directions:
        for step in range(1, RADIUS + 1):
            forward, sideways = (x[:, step:] - x[:, :-step] for x in (along, across))
            is_near = forward**2 + sideways**2 <= (MAX_SCALE * step) ** 2
            weight = np.float32(step) * (is_near & counts[:, :-step])
            cosine += np.einsum("ijk,ijk->k", weight, forward)
            sine += np.einsum("ijk,ijk->k", weight, sideways)
            squares += step * weight.sum((0, 1))
    scale = np.hypot(cosine, sine) / squares.clip(min=1)
    return scale.clip(MIN_SCALE, MAX_SCALE), np.arctan2(sine, cosine)


def _cells(patches: Array) -> Array:
    """(PATCHES, K) -> rows and columns (2, ROWS, COLUMNS, K). With K last, the work vectorises."""
    patches = np.ascontiguousarray(patches, np.uint8)
    return np.stack([patches // COLUMNS, patches % COLUMNS]).reshape(2, *GRID, -1)


def _shift_differences(shift: Array) -> Array:
    """A neighbour's shift less the patch's own: (neighbours, 2, ROWS, COLUMNS, K).

    They have TOLERANCE added, modulo 256, so that one comparison tests both limits.
    """
    margins = (0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS), (0, 0)
    padded = np.pad(shift + TOLERANCE, margins, constant_values=128)  # beyond any real shift
    around = sliding_window_view(padded, GRID, axis=(1, 2)).transpose(1, 2, 0, 4, 5, 3)
    return np.subtract(around, shift, order="C").reshape(-1, *shift.shape)


def _expected_differences(scale: Array, rotation: Array) -> Array:
    """By how much neighbours' shifts differ under a scale and a rotation, which are (K,)."""
    down, right = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1, 1)
    cosine, sine = scale * np.cos(rotation) - 1, scale * np.sin(rotation)
    differences = np.stack([cosine * down + sine * right, cosine * right - sine * down], axis=1)
    return differences.round().astype(np.int8).view(np.uint8)[:, :, None, None]


def _agreeing_share(differences: Array) -> Array:
    agree = np.maximum(differences[:, 0], differences[:, 1]) <= 2 * TOLERANCE
    votes = agree.view(np.uint8).sum(0, dtype=np.uint8) - 1  # less the patch's own
    return np.asarray(votes.reshape(PATCHES, -1).T / np.float32(len(differences) - 1))


def strength(matches: Correspondences, supported: Array | None = None) -> Array:
    """What each patch adds to its candidate's score, which is the mean over patches.

    `supported` is the `support` of the matches, if that is at hand.
    """
    supported = support(matches) if supported is None else supported
    return matches.similarity * matches.mutual * supported


def scores(matches: Correspondences) -> Array:
    """(2, K): NCGM's score of each candidate, and that from distinctive patches."""
    supported = support(matches)
    total = supported.sum(0) + USUAL_SUPPORT * PRIOR_CANDIDATES
    commonness = total / (len(supported) + PRIOR_CANDIDATES)  # (PATCHES,)
    distinctive = matches.mutual * supported**2 * np.exp(-COMMONNESS_PENALTY * commonness)
    return np.stack([strength(matches, supported).mean(1), distinctive.mean(1)])
