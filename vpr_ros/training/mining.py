"""Make batches from a few neighbourhoods, and the places that the model now confuses with them.

Within a neighbourhood each picture is a positive for some anchors and a negative for others, which
teaches where one place ends. Triplets drawn one by one did not.
"""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import Array
from vpr_ros.training.inputs import Inputs, Key
from vpr_ros.training.model import Model, centred_cosines

NEIGHBOURHOODS, NEIGHBOURS = 3, 9  # in a batch, and in each
POOL = 500  # random pictures among which hard negatives are sought


class Batch(NamedTuple):
    anchors: list[Key]
    references: list[Key]
    positive: Array  # (anchors, references)
    negative: Array


def mine(
    model: Model, inputs: Inputs, anchors: Array, allowed: Array, steps: int, seed: list[int]
) -> list[Batch]:
    """A batch for each step, with some of `anchors`, and references from `allowed`."""
    examples, rng = inputs.examples, np.random.default_rng(seed)
    centres = np.resize(rng.permutation(anchors), steps * NEIGHBOURHOODS)
    pool = rng.permutation(allowed)[:POOL]
    scores = centred_cosines(
        model.describe_all(inputs, inputs.as_queries(centres, rng)),
        model.describe_all(inputs, inputs.as_references(pool)),
    )
    is_negative = examples.negatives(centres, pool)
    confused = pool[np.where(is_negative, scores.cpu().numpy(), -np.inf).argmax(1)]

    batches = []
    for chosen, hard in zip(np.split(centres, steps), np.split(confused, steps), strict=True):
        near = np.concatenate([examples.around(centre, NEIGHBOURS, rng) for centre in chosen])
        queries = rng.permutation(np.intersect1d(near, anchors))[: inputs.settings.batch]
        references = np.intersect1d(np.union1d(near, hard), allowed)
        positive = np.array([np.isin(references, examples.positives(query)) for query in queries])
        keys = inputs.as_queries(queries, rng), inputs.as_references(references)
        batches.append(Batch(*keys, positive, examples.negatives(queries, references)))
    return batches
