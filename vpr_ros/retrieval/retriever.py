"""The first stage: one technique scores an image against a map."""

from typing import Any, NamedTuple

from vpr_ros.common.arrays import Array
from vpr_ros.common.errors import VprError
from vpr_ros.common.scores import PlaceScores
from vpr_ros.maps.map import Map
from vpr_ros.networks.hardware import inference
from vpr_ros.retrieval.indexes import index_type
from vpr_ros.settings import Compute, Sections, cores
from vpr_ros.techniques import registry
from vpr_ros.techniques.base import Technique, described

LOCATIONS = registry.CODE_SETTINGS | {"weights", "checkpoint"}  # they differ between machines


class Observation(NamedTuple):
    scores: PlaceScores
    vector: Array  # the global descriptor
    local: Array | None  # int8 patches, for re-ranking


class Retriever:
    def __init__(self, map: Map, name: str, compute: Compute, sections: Sections) -> None:
        self.technique = technique = restore(map, name, compute, sections.get(name, {}))
        self.threads = compute.thread_count if technique.heavy else 1
        self.index = index_type(technique)(map.arrays(name), technique.device_name)

    def observe(self, image: Array) -> Observation:
        with inference(self.threads):
            vector, local = described(self.technique, self.technique.extract(image))
        return Observation(self.index.scores(vector), vector, local)


def share_of_cores(map: Map, name: str, running: list[str]) -> int:
    """The threads for a technique that works on each frame side by side with the others."""
    types = {n: registry.technique_type(n, map.techniques[n]["settings"]) for n in {name, *running}}
    heavy = [n for n in types if types[n].heavy]
    return max(1, cores() // len(heavy)) if name in heavy else 1


def restore(map: Map, name: str, compute: Compute, given: dict[str, Any]) -> Technique[Any]:
    """A technique of a map, with its fit."""
    built = map.techniques[map.select([name])[0]]
    technique = registry.create(name, registry.without_code(built["settings"]) | given, compute)
    for key, value in technique.settings.model_dump().items():
        if key not in LOCATIONS and key in given and value != built["settings"].get(key):
            raise VprError(f"{name}.{key} = {value!r} differs from what {map.path} was built with")
    if technique.weights != built["weights"]:
        raise VprError(
            f"the map {map.path} was built with other weights for {name} ({built['weights']}, not "
            f"{technique.weights}); supply those, or run `vpr map update` with the new ones"
        )
    technique.load(map.arrays(f"{name}/state"))
    return technique
