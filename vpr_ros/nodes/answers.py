"""From a descriptor node's message to what the pipeline takes."""

import numpy as np

from vpr_ros.common.scores import Shortlist
from vpr_ros.localizer.remote import Answer
from vpr_ros.maps.map import Map
from vpr_ros.msg import Scores
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.sources.messages import from_time


class Answers:
    """For one revision of a map."""

    def __init__(self, map: Map) -> None:
        self.map = map
        self.indexes: dict[str, CosineIndex] = {}

    def of(self, message: Scores, technique: str) -> Answer | None:
        """None if it is of another map, or its scores are no numbers."""
        values = np.frombuffer(message.scores, np.float32)
        if message.map_id != self.map.id or not np.isfinite(values).all():
            return None
        scores = self._shortlist(message, technique) if message.places else values
        if scores is None:
            return None
        keyframe = from_time(message.header.stamp)
        return Answer(keyframe, list(message.history), scores, message.local_features, technique)

    def _shortlist(self, message: Scores, technique: str) -> Shortlist | None:
        """Other places are scored here, against the descriptor. So that must be of our fit."""
        stored, vector = self.map.arrays(technique), np.frombuffer(message.descriptor, np.float32)
        if message.fit != self.map.fit_id or vector.shape != stored["codes"].shape[1:]:
            return None
        if technique not in self.indexes:
            self.indexes[technique] = CosineIndex(stored)
        best = np.array(message.places, int)
        is_ours = best < len(self.map)  # a later revision has more places
        return self.indexes[technique].shortlist(vector, best[is_ours])
