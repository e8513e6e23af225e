"""Which index scores the descriptors of a technique."""

from typing import Any

from vpr_ros.retrieval.index import CosineIndex, Index
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.techniques.base import Technique

INDEXES: dict[str, type[Index]] = {"cosine": CosineIndex, "regions": RegionIndex}


def index_type(technique: Technique[Any] | type[Technique[Any]]) -> type[Index]:
    return INDEXES[technique.similarity]
