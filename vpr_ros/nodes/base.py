"""What all nodes share: typed parameters, diagnostics, and following the music node's map."""

import time
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from vpr_ros.errors import VprError, one_line
from vpr_ros.maps.map import Map
from vpr_ros.msg import Status
from vpr_ros.nodes.graph import open_map
from vpr_ros.nodes.parameters import NODES, MapParameters
from vpr_ros.settings import Settings, limits

P = TypeVar("P", bound=Settings)
M = TypeVar("M", bound=MapParameters)

# Only the newest message matters, and a node that joins late still gets it.
LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# DDS may take seconds to introduce two nodes, and those that count matches must lose none.
MATCHES = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class VprNode(Node, Generic[P]):
    params: P

    def __init__(self, executable: str, arguments: list[str]) -> None:
        own = list(takewhile("--ros-args".__ne__, arguments))
        try:
            super().__init__(
                executable,
                cli_args=arguments[len(own) :],
                automatically_declare_parameters_from_overrides=True,
            )
        except Exception as error:  # rcl has a dozen kinds, for names, remappings and files
            raise VprError(f"bad ROS arguments: {error}") from None
        self.params = self._declare(NODES[executable], dict(a.partition("=")[::2] for a in own))
        self.latencies: list[float] = []
        self.reported = time.monotonic()
        self.diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self._diagnose)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that runs whatever simulated time does."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def warn(self, text: str) -> None:
        self.get_logger().warning(text, throttle_duration_sec=5.0)

    def worked_since(self, start: float) -> None:
        self.latencies.append(time.monotonic() - start)

    def health(self) -> tuple[str, dict[str, object]]:
        """What is wrong, if anything, and values for /diagnostics."""
        return "", {}

    def close(self) -> None:
        """Called once ROS has shut down."""

    def _declare(self, kind: type[Any], overrides: dict[str, str]) -> P:
        overridden: dict[str, Any] = self.get_parameters_by_prefix("")
        given = {
            name: ",".join(map(str, p.value)) if isinstance(p.value, list) else p.value
            for name, p in overridden.items()
            if name not in ("use_sim_time", "start_type_description_service") and "." not in name
        }
        for name in given:
            self.undeclare_parameter(name)
        others = {key for node in NODES.values() for key in node.model_fields} - {
            *kind.model_fields
        }
        params: P = kind.parse({name: given[name] for name in given.keys() - others} | overrides)
        for name, field in kind.model_fields.items():
            self.declare_parameter(
                name, getattr(params, name), _describe(field), ignore_override=True
            )
        return params

    def _diagnose(self) -> None:
        (fault, values), now = self.health(), time.monotonic()
        values["rate_hz"] = round(len(self.latencies) / (now - self.reported), 1)
        values["latency_ms"] = round(1000 * sum(self.latencies) / max(len(self.latencies), 1), 1)
        self.latencies, self.reported = [], now
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if fault else DiagnosticStatus.OK,
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}",
            message=fault or "ok",
            hardware_id="vpr_ros",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self.diagnostics.publish(message)


class MapNode(VprNode[M]):
    """A node that works on the map that the music node names."""

    map: Map

    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.switch("")

    def load(self, map: Map) -> None:
        """Get ready for `map`, or raise and stay as before."""

    def switch(self, name: str) -> None:
        map = open_map(self._under_maps_folder(name) if name else self.params.map)
        self.load(map)
        self.map = map

    def follow_status(self) -> None:
        self.create_subscription(Status, "vpr/status", self.on_status, LATEST)

    def on_status(self, status: Status) -> None:
        if status.map_id != self.map.id:
            try:
                self.switch(status.map_name)
            except (VprError, OSError) as error:
                self.get_logger().error(f"cannot follow to another map: {one_line(error)}")

    def _under_maps_folder(self, name: str) -> str:
        if not self.params.maps_folder:
            raise VprError("switching is off until the parameter maps_folder is set")
        root = Path(self.params.maps_folder).expanduser().resolve()
        if "\0" in name or root not in (path := (root / name).resolve()).parents:
            raise VprError(f"'{name}' is not under maps_folder")
        return str(path)


def _describe(field: FieldInfo) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description, read_only=True)
    match field.default, limits(field):
        case float(), (low, high):
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        case int(), (low, high):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        case str(), choices:
            descriptor.additional_constraints = ", ".join(choices)
    return descriptor
