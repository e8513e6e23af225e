"""Choose triplets, each with the negatives that the model now confuses most with its anchor."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vpr_ros.arrays import Array
from vpr_ros.networks.head import Head
from vpr_ros.training.examples import OTHER, Examples
from vpr_ros.training.tokens import Key, Tokens

POSITIVES, NEGATIVES = 2, 2  # for each anchor
POOL = 500  # random pictures, besides the positives, among which negatives are sought


class Triplet(NamedTuple):
    anchor: Key
    references: list[int]  # POSITIVES, then NEGATIVES


@torch.no_grad()
def mine(
    head: Head, tokens: Tokens, among: Array, count: int, views: int, rng: np.random.Generator
) -> list[Triplet]:
    examples: Examples = tokens.examples
    anchors = np.resize(rng.permutation(among), count)
    keys = [
        (a, int(rng.integers(views) + 1) if examples.routes[a] else 0) for a in anchors.tolist()
    ]
    positives = np.array(
        [np.resize(rng.permutation(examples.positives(a)), POSITIVES) for a in anchors]
    )
    pool = np.union1d(positives, rng.permutation(len(examples.items))[:POOL])

    def describe(wanted: list[Key]) -> Tensor:
        batches = (wanted[i : i + 16] for i in range(0, len(wanted), 16))
        return torch.cat([head.describe(head.embed(tokens(batch))) for batch in batches])

    scores = (describe(keys) @ describe([(i, 0) for i in pool.tolist()]).T).cpu().numpy()
    scores[examples.distances(anchors, pool) <= OTHER] = -np.inf
    negatives = pool[np.argsort(-scores, axis=1, kind="stable")[:, :NEGATIVES]]
    references = np.hstack([positives, negatives]).tolist()
    return [Triplet(*pair) for pair in zip(keys, references, strict=True)]
