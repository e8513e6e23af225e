"""The matching step of NCGM: mutual nearest patches, weighted by neighbourhood consensus.

A patch match is believed as far as the patches around it move the same way. Their votes count
whether or not their own matches are mutual: under a change of scale most cannot be.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from vpr_ros.networks.hardware import products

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
BLOCK = 10  # candidates whose similarities stay in a CPU's cache

# Road, sky and floor match every candidate. A patch counts less the more support it usually gets.
COMMONNESS_PENALTY = 6.0  # in the exponent of its weight
USUAL_SUPPORT, PRIOR_CANDIDATES = 0.15, 10  # the prior: so many candidates with that support


class Correspondences(NamedTuple):
    """For each candidate and query patch, (K, PATCHES) each."""

    partner: Tensor  # the nearest patch of the candidate
    similarity: Tensor
    mutual: Tensor


def quantize(features: Tensor) -> Tensor:
    return (features * SCALE).round().clamp(-127, 127).to(torch.int8)


def new_scratch() -> Tensor:
    """Room for one block's similarities. Made anew for each frame, it fragments the heap."""
    return torch.empty(BLOCK * PATCHES, PATCHES, dtype=torch.int32)


def correspond(query: Tensor, candidates: Tensor, scratch: Tensor | None = None) -> Correspondences:
    """Match int8 patches (PATCHES, C) against those of each candidate (K, PATCHES, C)."""
    index = torch.arange(PATCHES, dtype=torch.int32, device=query.device)[:, None]
    scratch = new_scratch() if scratch is None else scratch
    backward, forward = [], []
    for block in candidates.split(len(candidates) if query.is_cuda else BLOCK):
        patches = block.flatten(0, 1)
        table = products(patches, query, scratch[: len(patches)]).view(-1, PATCHES, PATCHES)
        backward.append(table.amax(2))
        # With the index in the low byte one maximum yields both, at a quarter of argmax's cost.
        forward.append(torch.add(index, table, alpha=256, out=table).amax(1))
    packed = torch.cat(forward)
    partner, best = (packed & 255).long(), packed >> 8
    return Correspondences(partner, best / SCALE**2, torch.cat(backward).gather(1, partner) == best)


def support(matches: Correspondences) -> Tensor:
    """The share of each patch's neighbours that move with it, (K, PATCHES).

    Neighbours are expected to keep their offsets. Where it fits a candidate far better, they are
    expected to be scaled and rotated, all alike.
    """
    own = _cells(torch.arange(PATCHES, device=matches.partner.device)[:, None])
    partner = _cells(matches.partner.T)
    differences = _shift_differences(partner - own)
    expected = _expected_differences(*scale_and_rotation(partner, matches.mutual))
    plain, warped = _agreeing_share(differences), _agreeing_share(differences - expected)
    weight = matches.similarity * matches.mutual
    is_warped = (weight * warped).sum(1) > MIN_WARP_GAIN * (weight * plain).sum(1)
    return torch.where(is_warped[:, None], warped, plain)


def scale_and_rotation(partner: Tensor, mutual: Tensor) -> tuple[Tensor, Tensor]:
    """From the query to each candidate, as (K,) factors and (K,) radians.

    This is the least-squares fit to the offsets between patches in one row or one column.
    `partner` is (2, ROWS, COLUMNS, K), and `mutual` (K, PATCHES).
    """
    row, column = partner.view(torch.int8).float()
    is_mutual = mutual.T.unflatten(0, GRID)
    # For a step to the right, and one down: where its partner goes along it, and across it.
    directions = (
        (column, row, is_mutual),
        (row.transpose(0, 1), -column.transpose(0, 1), is_mutual.transpose(0, 1)),
    )
    cosine = sine = squares = row.new_zeros(len(mutual))
    for along, across, counts in directions:
        for step in range(1, RADIUS + 1):
            forward, sideways = (x[:, step:] - x[:, :-step] for x in (along, across))
            is_near = forward**2 + sideways**2 <= (MAX_SCALE * step) ** 2
            weight = step * (is_near & counts[:, :-step]).float()
            cosine = cosine + (weight * forward).sum((0, 1))
            sine = sine + (weight * sideways).sum((0, 1))
            squares = squares + step * weight.sum((0, 1))
    scale = torch.hypot(cosine, sine) / squares.clamp(min=1)
    return scale.clamp(MIN_SCALE, MAX_SCALE), torch.atan2(sine, cosine)


def _cells(patches: Tensor) -> Tensor:
    """(PATCHES, K) -> rows and columns (2, ROWS, COLUMNS, K). With K last, the work vectorises."""
    patches = patches.to(torch.uint8).contiguous()
    return torch.stack([patches // COLUMNS, patches % COLUMNS]).unflatten(1, GRID)


def _shift_differences(shift: Tensor) -> Tensor:
    """A neighbour's shift less the patch's own: (neighbours, 2, ROWS, COLUMNS, K).

    They have TOLERANCE added, modulo 256, so that one comparison tests both limits.
    """
    padded = F.pad(shift + TOLERANCE, [0, 0, *[RADIUS] * 4], value=128)  # beyond any real shift
    around = padded.unfold(1, ROWS, 1).unfold(2, COLUMNS, 1).permute(1, 2, 0, 4, 5, 3)
    return (around - shift).flatten(0, 1)


def _expected_differences(scale: Tensor, rotation: Tensor) -> Tensor:
    """By how much neighbours' shifts differ under a scale and a rotation, which are (K,)."""
    steps = torch.arange(-RADIUS, RADIUS + 1, device=scale.device)
    down, right = torch.cartesian_prod(steps, steps).T[..., None]
    cosine, sine = scale * rotation.cos() - 1, scale * rotation.sin()
    differences = torch.stack([cosine * down + sine * right, cosine * right - sine * down], dim=1)
    return differences.round().to(torch.int8).view(torch.uint8)[:, :, None, None]


def _agreeing_share(differences: Tensor) -> Tensor:
    agree = torch.maximum(differences[:, 0], differences[:, 1]) <= 2 * TOLERANCE
    votes = agree.view(torch.uint8).sum(0, dtype=torch.uint8) - 1  # less the patch's own
    return votes.flatten(0, 1).T / (len(differences) - 1)


def strength(matches: Correspondences, supported: Tensor | None = None) -> Tensor:
    """What each patch adds to its candidate's score, which is the mean over patches.

    `supported` is the `support` of the matches, if that is at hand.
    """
    supported = support(matches) if supported is None else supported
    return matches.similarity * matches.mutual * supported


def scores(matches: Correspondences) -> Tensor:
    """(2, K): NCGM's score of each candidate, and that from distinctive patches."""
    supported = support(matches)
    total = supported.sum(0) + USUAL_SUPPORT * PRIOR_CANDIDATES
    commonness = total / (len(supported) + PRIOR_CANDIDATES)  # (PATCHES,)
    distinctive = matches.mutual * supported**2 * torch.exp(-COMMONNESS_PENALTY * commonness)
    return torch.stack([strength(matches, supported).mean(1), distinctive.mean(1)])
