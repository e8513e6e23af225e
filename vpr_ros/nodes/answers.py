"""From a descriptor node's message to what the pipeline takes."""

import numpy as np

from vpr_ros.common.scores import PlaceScores, Shortlist
from vpr_ros.localizer.remote import Answer
from vpr_ros.maps.map import Map
from vpr_ros.msg import Scores
from vpr_ros.retrieval.index import CosineIndex
from vpr_ros.sources.messages import from_time


def answer_of(message: Scores, technique: str, map: Map) -> Answer | None:
    """None if it is of another map, or its scores are no numbers."""
    values = np.frombuffer(message.scores, np.float32)
    if message.map_id != map.id or not np.isfinite(values).all():
        return None
    scores: PlaceScores | None = _shortlist(message, technique, map) if message.places else values
    if scores is None:
        return None
    keyframe = from_time(message.header.stamp)
    return Answer(keyframe, list(message.history), scores, message.local_features, technique)


def _shortlist(message: Scores, technique: str, map: Map) -> Shortlist | None:
    """Any other place is scored here, against the descriptor. So that must be of the map's fit."""
    stored, vector = map.arrays(technique), np.frombuffer(message.descriptor, np.float32)
    if message.fit != map.fit_id or vector.shape != stored["codes"].shape[1:]:
        return None
    best, values = np.array(message.places, int), np.frombuffer(message.scores, np.float32)
    is_ours = best < len(map)  # a later revision has more places
    return CosineIndex(stored).shortlist(vector, len(map), best[is_ours], values[is_ours])
