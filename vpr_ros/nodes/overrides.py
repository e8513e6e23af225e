"""From the ROS parameters that reach a node to its settings.

A robot's bringup gives every node its `/**` block, with keys that are meant for other nodes.
So a mistake ends the node only if the parameter was addressed to it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from vpr_ros.common.errors import VprError, is_misspelt, unknown
from vpr_ros.nodes.parameters import NODES
from vpr_ros.settings import S

ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}  # every node has these
ARGUMENTS_ONLY = {"image_topic", "fix_topic"}  # they become remappings


def shared_names(ros_arguments: Sequence[str], node: str) -> set[str]:
    """The parameters that the given files set for all nodes, and not for `node` by its name."""
    files = [Path(value) for flag, value in pairwise(ros_arguments) if flag == "--params-file"]
    # rcl has read these files already. BaseLoader takes any value that rcl does.
    documents = [d for file in files for d in yaml.load_all(file.read_bytes(), yaml.BaseLoader)]
    entries = [entry for document in documents for entry in _entries(document, addressee="")]
    shared = {name for addressee, name in entries if addressee in ("*", "**")}
    return shared - {name for addressee, name in entries if addressee == node}


def _entries(section: Any, addressee: str) -> Iterator[tuple[str, str]]:
    """The name of each parameter, after that of its node without the namespace."""
    if isinstance(section, dict):
        for key, value in section.items():
            if key == "ros__parameters":
                yield from ((addressee, name) for name in value)
            else:
                yield from _entries(value, addressee=key.rpartition("/")[2])


def settings_from(kind: type[S], given: Mapping[str, Any], shared: set[str]) -> tuple[S, list[str]]:
    """The settings, and a warning for each parameter that looks like ours but is not used."""
    ours = {name for node in NODES.values() for name in node.model_fields}
    values, warnings = {}, []
    for name, value in sorted(given.items()):
        try:
            if name in kind.model_fields:
                kind.parse({name: value})
                values[name] = value
            elif name in ARGUMENTS_ONLY:
                warnings.append(f"ignoring the parameter '{name}': give it as a launch argument")
            elif name not in ours and is_misspelt(name, kind.model_fields):
                raise unknown("setting", name, kind.model_fields)
            elif name not in ours and name not in shared:
                warnings.append(f"ignoring the parameter '{name}', which this node does not have")
        except VprError as error:
            if name not in shared:
                raise
            warnings.append(f"ignoring a parameter that is set for all nodes: {error}")
    return kind.parse(values), warnings
