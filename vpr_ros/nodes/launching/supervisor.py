"""Start the nodes of a graph, respawn those that crash, and stop them together."""

import json
import os
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext
from launch.actions import EmitEvent, ExecuteProcess, GroupAction, OpaqueFunction, Shutdown
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from vpr_ros.common.errors import EXIT_CODE, VprError
from vpr_ros.nodes.launching.arguments import descriptions, shared_files

RESPAWN_DELAY = 1.0  # seconds
# A node that dies this often within so many seconds, as by a crash on import, is given up.
MAX_DEATHS, DEATH_WINDOW = 5, 60.0


class Supervisor:
    """In a bringup, whatever goes wrong here stops our nodes alone."""

    def __init__(self, context: LaunchContext, alone: bool) -> None:
        self.alone = alone
        # The nodes start after `plan`, and so after the parent has left the group around us.
        self.environment = dict(os.environ)
        self.configurations = dict(context.launch_configurations)
        self.configurations["ros_remaps"] = list(self.configurations.get("ros_remaps", []))
        self.global_params = self.configurations.pop("global_params", [])

        self.nodes: list[Node] = []
        self.deaths: dict[str, list[float]] = defaultdict(list)
        self.has_rviz = self.stopped = False

    def start(self, graph: str, arguments: dict[str, str]) -> list[Action]:
        """`plan` may wait minutes for a new map's descriptors, so launch must not block on it."""
        folder = Path(tempfile.mkdtemp(prefix="vpr_ros_", dir=launch_config.log_dir))
        files = shared_files(self.global_params, descriptions(graph), folder)
        request = {"graph": graph, "arguments": arguments, "shared_files": files}
        (folder / "request.json").write_text(json.dumps(request))
        planner = ExecuteProcess(
            cmd=[ExecutableInPackage("plan", "vpr_ros"), str(folder)],
            output="screen",
            on_exit=partial(self._on_planned, folder, arguments.get("namespace")),
        )
        return [planner]

    def _on_planned(
        self, folder: Path, namespace: str | None, event: ProcessExited, context: LaunchContext
    ) -> list[Action]:
        if context.is_shutdown:
            return []
        if not (folder / "nodes.json").exists():
            return self._fail("vpr_ros cannot start; the line from `plan` above says why")
        for planned in json.loads((folder / "nodes.json").read_text()):
            if planned["package"] in get_packages_with_prefixes():
                self.has_rviz |= planned["package"] == "rviz2"
                self.nodes.append(self._node(planned, namespace))
            else:
                get_logger("vpr_ros").warning(f"{planned['package']} is not installed")
        return [GroupAction([OpaqueFunction(function=self._enter_scope), *self.nodes])]

    def _enter_scope(self, context: LaunchContext) -> None:
        context.launch_configurations.clear()
        context.launch_configurations.update(self.configurations)

    def _node(self, planned: dict[str, Any], namespace: str | None) -> Node:
        ends_by_itself = planned["executable"] in ("player", "rviz2")
        return Node(
            package=planned["package"],
            executable=planned["executable"],
            exec_name=planned["name"],
            namespace=namespace,
            arguments=planned["arguments"],
            env=self.environment,
            output="screen",
            respawn=not ends_by_itself,
            respawn_delay=RESPAWN_DELAY,
            on_exit=partial(self._on_exit, planned["name"]),
        )

    def _on_exit(self, name: str, event: ProcessExited, context: LaunchContext) -> list[Action]:
        if context.is_shutdown or self.stopped or name == "rviz2":
            return []
        if event.returncode == EXIT_CODE:  # another start would fail in the same way
            return self._fail(f"{name} cannot run; its last line above says why")
        if name == "player" and event.returncode:
            return self._fail("the player has crashed")
        if name == "player":
            return [] if self.has_rviz else self._stop_all()
        now = time.monotonic()
        self.deaths[name] = [then for then in self.deaths[name] if now - then < DEATH_WINDOW]
        self.deaths[name].append(now)
        if len(self.deaths[name]) < MAX_DEATHS:
            return []
        get_logger("vpr_ros").error(f"{name} keeps crashing, and is not started again")
        return [_stop(event.action)]

    def _fail(self, message: str) -> list[Action]:
        if self.alone:
            raise VprError(message)  # the only way to give `ros2 launch` an exit status
        get_logger("vpr_ros").error(message)
        return self._stop_all()

    def _stop_all(self) -> list[Action]:
        self.stopped = True
        return [Shutdown()] if self.alone else [_stop(node) for node in self.nodes]


def _stop(process: Action) -> Action:
    """This also ends its respawning."""
    return EmitEvent(event=ShutdownProcess(process_matcher=matches_action(process)))
