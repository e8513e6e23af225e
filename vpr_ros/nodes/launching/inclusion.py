"""How a launch file of ours was included.

launch keeps the arguments of all files in one dictionary, and an include overwrites it before the
included file runs. Nav2 has its own `map`, `params_file`, `namespace` and `use_sim_time` in there.
No API says which entries were passed to a file, or what they replaced. But launch loads the file
from within the include action, just before it overwrites them, so that action is on the stack.
"""

import inspect
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch import LaunchContext
from launch.actions import IncludeLaunchDescription
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions


@dataclass(frozen=True)
class Inclusion:
    passed: list[str]  # the names of the include's own arguments
    parent: dict[str, Any]  # the launch configurations before the include
    alone: bool  # started by `ros2 launch` itself, and not by a bringup

    def restore(self, context: LaunchContext, names: Collection[str]) -> None:
        """Give these launch configurations back to the parent as they were."""
        for name in names:
            context.launch_configurations.pop(name, None)
            if name in self.parent:
                context.launch_configurations[name] = self.parent[name]


def current_inclusion(launch_file: str) -> Inclusion | None:
    """For `generate_launch_description`. None if the file is only read, as by --show-args."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        include, context = frame.f_locals.get("self"), frame.f_locals.get("context")
        if isinstance(include, IncludeLaunchDescription) and isinstance(context, LaunchContext):
            included = Path(include.launch_description_source.location)
            is_ours = included.resolve() == Path(launch_file).resolve()
            return _inclusion(include, context) if is_ours else None
    return None


def _inclusion(include: IncludeLaunchDescription, context: LaunchContext) -> Inclusion:
    passed = [
        perform_substitutions(context, normalize_to_list_of_substitutions(name))
        for name, _ in include.launch_arguments
    ]
    # `ros2 launch` runs a description that holds nothing but the include of the file it was given.
    root = getattr(context.get_locals_as_dict().get("event"), "launch_description", None)
    alone = root is not None and list(root.entities) == [include]
    return Inclusion(passed, dict(context.launch_configurations), alone)
