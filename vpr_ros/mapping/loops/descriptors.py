"""The descriptors of a map that grows: those of a stored map, if any, and then the new ones."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

from vpr_ros.common.arrays import Array, Arrays
from vpr_ros.common.consensus import Consensus
from vpr_ros.common.growing import GrowingArray
from vpr_ros.common.scores import Scores, joined
from vpr_ros.maps.map import Map
from vpr_ros.retrieval.index import Index
from vpr_ros.retrieval.indexes import index_type, row_of
from vpr_ros.settings import Compute
from vpr_ros.techniques.base import Description, Technique
from vpr_ros.verification.reranker import Reranker

Descriptions = dict[str, Description]  # of one image, by each technique


class Descriptors:
    def __init__(
        self, techniques: Mapping[str, Technique[Any]], map: Map | None, compute: Compute
    ) -> None:
        self.techniques, self.map = techniques, map
        self.added: dict[str, dict[str, GrowingArray]] = {name: {} for name in techniques}
        self.indexes: dict[str, dict[str, Index]] = {name: {} for name in techniques}
        self.reranker = Reranker([], compute)
        for name, technique in techniques.items():
            if map:
                self.indexes[name]["map"] = index_type(technique)(
                    map.arrays(name), technique.device_name
                )

    def add(self, descriptions: Descriptions) -> None:
        for name, technique in self.techniques.items():
            kind, row = index_type(technique), row_of(technique, descriptions[name])
            self._append(name, {key: value[None] for key, value in row.items()})
            for blocks in kind.derive(self._added_arrays(name)):
                self._append(name, blocks)
            if index := self.indexes[name].get("added"):
                index.grow(self._added_arrays(name))
            else:
                self.indexes[name]["added"] = kind(self._added_arrays(name))

    def scores(self, descriptions: Descriptions) -> Scores:
        scores = {}
        for name, indexes in self.indexes.items():
            parts = [index.scores(descriptions[name].vector) for index in indexes.values()]
            scores[name] = reduce(joined, parts)
        return scores

    def consensus(self, technique: str, description: Description, places: Array) -> Consensus:
        assert description.local is not None
        parts = self.map.arrays(technique) if self.map else {}, self._added_arrays(technique)
        self.reranker.parts = [part["local"] for part in parts if part]
        return self.reranker.score(description.local, places)

    def _append(self, technique: str, blocks: Arrays) -> None:
        arrays = self.added[technique]
        for key, rows in blocks.items():
            if key in arrays:
                arrays[key].append(rows)
            else:
                arrays[key] = GrowingArray(rows)

    def _added_arrays(self, technique: str) -> Arrays:
        return {key: array.rows for key, array in self.added[technique].items()}
