"""Make batches from a few neighbourhoods, and the places that the model now confuses with them.

Within a neighbourhood each picture is a positive for some anchors and a negative for others, which
teaches where one place ends. Triplets drawn one by one did not.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vpr_ros.common.arrays import Array
from vpr_ros.networks.head import Head
from vpr_ros.training.examples import OTHER
from vpr_ros.training.settings import TrainSettings
from vpr_ros.training.tokens import Key, Tokens

NEIGHBOURHOODS, NEIGHBOURS = 3, 9  # in a batch, and in each
POOL = 500  # random pictures among which hard negatives are sought


class Batch(NamedTuple):
    anchors: list[Key]
    references: list[Key]
    positive: Array  # (anchors, references)
    negative: Array


@torch.no_grad()
def mine(
    head: Head, tokens: Tokens, among: Array, steps: int, settings: TrainSettings, seed: list[int]
) -> list[Batch]:
    """Anchors come from `among`; references from anywhere."""
    examples, rng = tokens.examples, np.random.default_rng(seed)

    def views(indices: Array) -> list[Key]:
        drawn = (rng.integers(settings.views, size=len(indices)) + 1) * examples.routes[indices]
        return list(zip(indices.tolist(), drawn.tolist(), strict=True))

    def describe(keys: list[Key]) -> Tensor:
        parts = (keys[i : i + 16] for i in range(0, len(keys), 16))
        return torch.cat([head.describe(head.embed(tokens(part))) for part in parts])

    centres = np.resize(rng.permutation(among), steps * NEIGHBOURHOODS)
    pool = rng.permutation(len(examples.items))[:POOL]
    scores = (describe(views(centres)) @ describe([(i, 0) for i in pool.tolist()]).T).cpu().numpy()
    scores[examples.distances(centres, pool) <= OTHER] = -np.inf
    confused = pool[scores.argmax(1)]

    batches = []
    for chosen, hard in zip(np.split(centres, steps), np.split(confused, steps), strict=True):
        near = np.concatenate([examples.around(centre, NEIGHBOURS, rng) for centre in chosen])
        anchors = rng.permutation(np.intersect1d(near, among))[: settings.batch]
        references = np.union1d(near, hard)
        positive = np.array([np.isin(references, examples.positives(a)) for a in anchors])
        negative = examples.distances(anchors, references) > OTHER
        batches.append(
            Batch(views(anchors), [(i, 0) for i in references.tolist()], positive, negative)
        )
    return batches
