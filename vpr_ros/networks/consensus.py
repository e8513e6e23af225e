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


def support(partner: Tensor) -> Tensor:
    """The share of each patch's neighbours that shift as it does, (K, PATCHES)."""
    own = torch.arange(PATCHES, dtype=torch.uint8, device=partner.device)[:, None]
    other = partner.T.to(torch.uint8).contiguous()  # candidates last, where the work vectorises
    shift = torch.stack([other // COLUMNS - own // COLUMNS, other % COLUMNS - own % COLUMNS])
    shift = shift.unflatten(1, GRID)  # (2, ROWS, COLUMNS, K), modulo 256
    side = 2 * RADIUS + 1
    padded = F.pad(shift + TOLERANCE, [0, 0, *[RADIUS] * 4], value=128)  # beyond any real shift
    around = padded.unfold(1, ROWS, 1).unfold(2, COLUMNS, 1).permute(1, 2, 0, 4, 5, 3)
    apart = (around - shift).flatten(0, 1)  # (side * side, 2, ROWS, COLUMNS, K)
    agree = torch.maximum(apart[:, 0], apart[:, 1]) <= 2 * TOLERANCE
    votes = agree.view(torch.uint8).sum(0, dtype=torch.uint8) - 1  # less the patch's own
    return votes.flatten(0, 1).T / (side**2 - 1)


def strength(matches: Correspondences, supported: Tensor | None = None) -> Tensor:
    """What each patch adds to its candidate's score, which is the mean over patches.

    `supported` is the `support` of the matches, if that is at hand.
    """
    supported = support(matches.partner) if supported is None else supported
    return matches.similarity * matches.mutual * supported


def scores(matches: Correspondences) -> Tensor:
    """(2, K): NCGM's score of each candidate, and that from distinctive patches."""
    supported = support(matches.partner)
    total = supported.sum(0) + USUAL_SUPPORT * PRIOR_CANDIDATES
    commonness = total / (len(supported) + PRIOR_CANDIDATES)  # (PATCHES,)
    distinctive = matches.mutual * supported**2 * torch.exp(-COMMONNESS_PENALTY * commonness)
    return torch.stack([strength(matches, supported).mean(1), distinctive.mean(1)])
