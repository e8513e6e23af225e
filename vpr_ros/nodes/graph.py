"""Which nodes run, and with what: for launch files, `vpr run`, the demo and the tests alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from vpr_ros.common.errors import VprError, unknown
from vpr_ros.maps.selection import open_finished
from vpr_ros.nodes.parameters import (
    NODES,
    KeyframeParameters,
    MusicParameters,
    RecorderParameters,
    ScoringParameters,
)
from vpr_ros.settings import Settings, names


class Wiring(Settings):
    image_topic: str = Field(
        "image", description="The camera: Image or CompressedImage; several as a,b."
    )
    odom_topic: str = Field("odom", description="Odometry, if the robot has any.")
    namespace: str = Field("", description="For a second camera or robot.")
    params_file: str = Field("", description="A ROS parameter file; other arguments override it.")
    use_sim_time: bool = Field(False, description="Follow /clock.")


class Localize(ScoringParameters, KeyframeParameters, MusicParameters, Wiring):
    mapping: bool = Field(False, description="Add to the map the stretches that it does not know.")
    bag: str = Field("", description="A bag, video or folder to replay, with simulated time.")
    only: str = Field("", description="The nodes to start on this host, as a,b; empty is all.")
    without: str = Field("", description="The nodes that another host runs.")


class LaunchedLocalize(Localize):
    rviz: bool = Field(False, description="Start RViz 2.")


class Record(RecorderParameters, Wiring):
    fix_topic: str = Field("fix", description="NavSatFix, if the robot has any.")


@dataclass(frozen=True)
class NodeSpec:
    executable: str
    name: str
    wiring: Wiring
    parameters: dict[str, Any] = field(default_factory=dict)

    def arguments(self, shared_files: Sequence[str] = ()) -> list[str]:
        """`shared_files` are the parameter files of a bringup. All that is ours overrides them."""
        wiring = self.wiring
        rules = {"__node": self.name, "image": wiring.image_topic, "odom": wiring.odom_topic}
        rules |= {"fix": getattr(wiring, "fix_topic", "")}
        rules |= {"__ns": wiring.namespace and f"/{wiring.namespace.strip('/')}"}
        arguments = []
        for file in filter(None, [*shared_files, wiring.params_file]):
            arguments += ["--params-file", str(Path(file).expanduser())]
        for name, target in rules.items():
            arguments += ["-r", f"{name}:={target}"] if target and target != name else []
        values = dict(self.parameters)
        if (simulated := values.pop("use_sim_time", None)) is not None:
            arguments += ["-p", f"use_sim_time:={str(simulated).lower()}"]
        # Unlike -p, these keep text as text, and override a parameter file whatever its wildcards.
        return [*(f"{name}={value}" for name, value in values.items()), "--ros-args", *arguments]


def localize(arguments: Mapping[str, Any]) -> list[NodeSpec]:
    graph = Localize.parse(_with_other_images(arguments))
    given = graph.model_dump(exclude_unset=True)
    map = open_finished(graph.map)
    techniques = map.select(names(graph.techniques))
    if graph.bag:
        given = {"use_sim_time": True} | given
    if graph.lossless:
        given |= {"deadline": 600.0, "startup": 600.0}

    specs = [_spec("keyframe", graph, given), _spec("music", graph, given)]
    for name in techniques:
        specs.append(_spec("descriptor", graph, given | {"technique": name}, f"descriptor_{name}"))
    if graph.rerank and map.local_technique(techniques):
        specs.append(_spec("rerank", graph, given))
    specs.append(_spec("visualizer", graph, given))
    if graph.mapping:
        specs.append(_mapper(graph, given))
    if graph.bag:
        topic = ",".join([graph.image_topic, *names(graph.other_images)])
        topic = "" if topic == "image" else topic
        replay = {"source": graph.bag, "lossless": graph.lossless, "readers": 1 + graph.mapping}
        specs.append(_spec("player", graph, given | replay | {"topic": topic}))

    known, only, without = [spec.name for spec in specs], names(graph.only), names(graph.without)
    for name in sorted({*only, *without} - {*known}):
        raise unknown("node", name, known)
    return [spec for spec in specs if spec.name in (only or known) and spec.name not in without]


def record(arguments: Mapping[str, Any]) -> list[NodeSpec]:
    graph = Record.parse(_with_other_images(arguments))
    return [_spec("recorder", graph, graph.model_dump(exclude_unset=True))]


def _mapper(graph: Localize, given: Mapping[str, Any]) -> NodeSpec:
    """A recorder. It takes its own keyframes, and the map's own techniques."""
    if graph.maps_folder:
        raise VprError("mapping adds to one map, so it does not go with maps_folder")
    own = {name: value for name, value in given.items() if name not in ("min_change", "techniques")}
    return _spec("recorder", graph, own | {"only_new": True, "map_frame": graph.global_frame})


def _with_other_images(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """A remapping can name only the first of several cameras."""
    first, *others = names(str(arguments.get("image_topic", ""))) or [""]
    if not others:
        return arguments
    return {**arguments, "image_topic": first, "other_images": ",".join(others)}


def _spec(executable: str, wiring: Wiring, given: Mapping[str, Any], name: str = "") -> NodeSpec:
    own = {*NODES[executable].model_fields, "use_sim_time"}
    return NodeSpec(
        executable, name or executable, wiring, {k: given[k] for k in given if k in own}
    )
