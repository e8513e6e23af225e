"""Which index scores the descriptors of a technique."""

from typing import Any

from torch import Tensor

from vpr_ros.retrieval.index import CosineIndex, Index
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.techniques.base import Description, Technique

INDEXES: dict[str, type[Index]] = {"cosine": CosineIndex, "regions": RegionIndex}


def index_type(technique: Technique[Any] | type[Technique[Any]]) -> type[Index]:
    return INDEXES[technique.similarity]


def row_of(technique: Technique[Any], description: Description) -> dict[str, Tensor]:
    """What a map stores of one place."""
    row = index_type(technique).encode(description.vector)
    return row if description.local is None else row | {"local": description.local}
