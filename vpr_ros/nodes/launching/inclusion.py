"""How a launch file of ours was included.

launch keeps the arguments of all files in one dictionary, and an include overwrites it before the
included file runs. Nav2 has its own `map`, `params_file`, `namespace` and `use_sim_time` in there.
No API says which entries were passed to a file, or what they replaced. But just before that, the
include action asks the file's description for its arguments, and so it is on the stack then.
"""

import inspect
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from launch import LaunchContext, LaunchDescription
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


class IncludedDescription(LaunchDescription):
    """A launch description that knows how it was last included."""

    inclusion: Inclusion | None = None

    def get_launch_arguments_with_include_launch_description_actions(
        self, *arguments: Any, **options: Any
    ) -> Any:
        callers_variables = inspect.stack(context=0)[1].frame.f_locals
        include, context = callers_variables.get("self"), callers_variables.get("context")
        if isinstance(include, IncludeLaunchDescription) and isinstance(context, LaunchContext):
            self.inclusion = _inclusion(include, context)
        return super().get_launch_arguments_with_include_launch_description_actions(
            *arguments, **options
        )


def _inclusion(include: IncludeLaunchDescription, context: LaunchContext) -> Inclusion:
    passed = [
        perform_substitutions(context, normalize_to_list_of_substitutions(name))
        for name, _ in include.launch_arguments
    ]
    # `ros2 launch` runs a description that holds nothing but the include of the file it was given.
    root = getattr(context.get_locals_as_dict().get("event"), "launch_description", None)
    alone = root is not None and list(root.entities) == [include]
    return Inclusion(passed, dict(context.launch_configurations), alone)
