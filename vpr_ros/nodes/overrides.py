"""From the ROS parameters that reach a node to its settings.

A robot's bringup gives every node its `/**` block, with keys that are meant for other nodes.
So a mistake ends the node only if the parameter was addressed to it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from vpr_ros.errors import VprError, is_misspelt, unknown
from vpr_ros.nodes.parameters import NODES
from vpr_ros.settings import S

ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}  # every node has these


def shared_names(ros_arguments: Sequence[str]) -> set[str]:
    """The parameters that the given files set for all nodes, or all in a namespace."""
    files = [Path(value) for flag, value in pairwise(ros_arguments) if flag == "--params-file"]
    # rcl has read these files already. BaseLoader takes any value that rcl does.
    documents = [d for file in files for d in yaml.load_all(file.read_bytes(), yaml.BaseLoader)]
    return {name for document in documents for name in _under_wildcards(document, node="")}


def _under_wildcards(section: Any, node: str) -> Iterator[str]:
    if isinstance(section, dict):
        for key, value in section.items():
            if key != "ros__parameters":
                yield from _under_wildcards(value, node=key)
            elif node.endswith("*"):
                yield from value


def settings_from(kind: type[S], given: Mapping[str, Any], shared: set[str]) -> tuple[S, list[str]]:
    """The settings, and a warning for each parameter that looks like ours but is not used."""
    ours = {name for node in NODES.values() for name in node.model_fields}
    values, warnings = {}, []
    for name, value in sorted(given.items()):
        try:
            if name in kind.model_fields:
                kind.parse({name: value})
                values[name] = value
            elif name not in ours and is_misspelt(name, kind.model_fields):
                raise unknown("setting", name, kind.model_fields)
            elif name not in ours and name not in shared:
                warnings.append(f"ignoring the parameter '{name}', which this node does not have")
        except VprError as error:
            if name not in shared:
                raise
            warnings.append(f"ignoring a parameter that is set for all nodes: {error}")
    return kind.parse(values), warnings
