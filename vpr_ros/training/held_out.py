"""How well a model finds the held-out places."""

from typing import NamedTuple

import numpy as np

from vpr_ros.common.arrays import evenly
from vpr_ros.training.examples import OTHER
from vpr_ros.training.inputs import Inputs
from vpr_ros.training.model import Model, centred_cosines

MAX_QUERIES = 500  # which give Recall@1 to about 0.02
MAX_DISTRACTORS = 1000


class Quality(NamedTuple):
    """Higher is better, and they compare in this order."""

    recall: float  # single-frame Recall@1, without re-ranking
    lead: float  # of the best right picture over the best wrong one, in standard deviations


class HeldOut:
    """Each held-out picture is sought among the pictures of the other passes, held out or not."""

    def __init__(self, inputs: Inputs) -> None:
        examples, rng = inputs.examples, np.random.default_rng(0)
        queries = examples.held_out[evenly(len(examples.held_out), MAX_QUERIES)]
        positives = [rng.choice(examples.positives(query)) for query in queries]
        references = np.union1d(positives, evenly(len(examples.items), MAX_DISTRACTORS))
        self.queries = inputs.as_queries(queries, rng)
        self.references = inputs.as_references(references)
        self.comparable = examples.comparable(queries, references)
        self.right = examples.distances(queries, references) <= OTHER

    def quality(self, model: Model, inputs: Inputs) -> Quality:
        described = (model.describe_all(inputs, keys) for keys in (self.queries, self.references))
        scores = centred_cosines(*described).cpu().numpy()
        right, wrong = (
            np.where(self.comparable & side, scores, -1).max(1)
            for side in (self.right, ~self.right)
        )
        lead = (right - wrong) / scores.std(1).clip(min=1e-6)
        return Quality(float(np.mean(lead > 0)), float(lead.mean()))
