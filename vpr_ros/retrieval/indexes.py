"""Which index scores the descriptors of a technique."""

from collections.abc import Callable
from typing import Any

from vpr_ros.common.arrays import Arrays
from vpr_ros.maps.map import Map
from vpr_ros.retrieval.index import CosineIndex, Index
from vpr_ros.retrieval.regions import RegionIndex
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import Description, Technique

INDEXES: dict[str, type[Index]] = {"cosine": CosineIndex, "regions": RegionIndex}


def index_type(technique: Technique[Any] | type[Technique[Any]]) -> type[Index]:
    return INDEXES[technique.similarity]


def stored_indexes(map: Map, arrays_of: Callable[[str], Arrays], device: str) -> dict[str, Index]:
    """Those of all techniques of a map, from its own arrays or from an edit's."""
    kinds = {
        name: index_type(registry.technique_type(name, built["settings"]))
        for name, built in map.techniques.items()
    }
    return {name: kind(arrays_of(name), device) for name, kind in kinds.items()}


def row_of(technique: Technique[Any], description: Description) -> Arrays:
    """What a map stores of one place."""
    row = index_type(technique).encode(description.vector)
    return row if description.local is None else row | {"local": description.local}
