"""The executable `plan`: tells a launch file, which cannot import the graph, what nodes to start.

Its one argument is a folder. It reads request.json there, and writes nodes.json.
"""

import json
import re
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory

from vpr_ros.common.errors import VprError
from vpr_ros.maps.map import Map
from vpr_ros.nodes import graph


def plan(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    arguments = request["arguments"]
    _check_namespace(arguments.pop("namespace", ""))  # launch puts it under PushRosNamespace
    if request["graph"] == "record":
        specs, with_rviz = graph.record(arguments), False
    else:
        with_rviz = graph.LaunchedLocalize.parse(arguments).rviz
        specs = graph.localize({name: arguments[name] for name in arguments.keys() - {"rviz"}})
    nodes = [
        _entry("vpr_ros", spec.executable, spec.name, spec.arguments(request["shared_files"]))
        for spec in specs
    ]
    if with_rviz:
        nodes.append(_rviz(arguments["map"], specs[0], request["shared_files"], folder))
    (folder / "nodes.json").write_text(json.dumps(nodes, indent=2))


def _check_namespace(namespace: str) -> None:
    """launch_ros would end the whole bringup for a bad one."""
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*/?)?", namespace, re.ASCII):
        raise VprError(
            f"namespace = '{namespace}': use letters, digits and _, and start with no digit"
        )


def _rviz(
    map: str, beside: graph.NodeSpec, shared_files: list[str], folder: Path
) -> dict[str, Any]:
    from vpr_ros.nodes.rviz import write_config  # slow to import

    template = Path(get_package_share_directory("vpr_ros"), "config", "vpr.rviz")
    write_config(template, Map(map), config := folder / "vpr.rviz")
    clock = {name: beside.parameters[name] for name in beside.parameters.keys() & {"use_sim_time"}}
    rviz = graph.NodeSpec("rviz2", "rviz2", graph.Wiring(), clock)
    return _entry("rviz2", "rviz2", "rviz2", ["-d", str(config), *rviz.arguments(shared_files)])


def _entry(package: str, executable: str, name: str, arguments: list[str]) -> dict[str, Any]:
    return {"package": package, "executable": executable, "name": name, "arguments": arguments}
