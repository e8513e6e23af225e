"""What all nodes share: typed parameters, diagnostics, and following the music node's map."""

import re
import time
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, Generic, TypeVar, cast

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from vpr_ros.common.errors import VprError, one_line
from vpr_ros.maps.map import Map
from vpr_ros.maps.selection import MapSelection
from vpr_ros.msg import Keyframe, Status
from vpr_ros.nodes.declaring import declare, values_of
from vpr_ros.nodes.parameters import MapParameters
from vpr_ros.settings import Settings

P = TypeVar("P", bound=Settings)
M = TypeVar("M", bound=MapParameters)

# Only the newest message matters, and a node that joins late still gets it.
LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# DDS may take seconds to introduce two nodes, and those that count matches must lose none.
MATCHES = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Best effort, which every publisher can serve, and deep enough for fast odometry.
SENSOR = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)

WARNING_PERIOD = 5.0  # seconds until a warning is repeated
REVISION_PERIOD = 1.0  # seconds between looks at whether the map was extended or updated
CAMERA_GRACE = 2.0  # seconds by which a keyframe may be late; a slow camera has 1 Hz


def most_seconds_to_next(keyframe: Keyframe) -> float:
    """After this long without another keyframe, the match of this one no longer holds."""
    return float(keyframe.heartbeat) + CAMERA_GRACE


def qos_following(publishers: Sequence[Any], depth: int) -> QoSProfile:
    """The most that a subscriber can ask for, and still hear all of `publishers`."""
    offers = [publisher.qos_profile for publisher in publishers]
    reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


class VprNode(Node, Generic[P]):
    params: P

    def __init__(self, executable: str, arguments: list[str]) -> None:
        own = list(takewhile("--ros-args".__ne__, arguments))
        ros_arguments = arguments[len(own) :]
        try:
            super().__init__(executable, cli_args=ros_arguments)
        except Exception as error:  # rcl has a dozen kinds, for names, remappings and files
            raise VprError(f"bad ROS arguments: {error}") from None
        assignments = dict(argument.partition("=")[::2] for argument in own)
        self.params = cast(P, declare(self, executable, assignments, ros_arguments))
        self.add_on_set_parameters_callback(self._on_set_parameters)
        self.warned: dict[str, float] = {}  # when each warning was last logged
        self.latencies: list[float] = []
        self.reported = time.monotonic()
        self.diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self._diagnose)

    # For each publisher and subscription, rclpy watches for peers that do not fit. That takes most
    # of the time of each wake-up, and is of use only on the topics of other packages.
    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        options.setdefault("event_callbacks", PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*arguments, **options)

    def create_subscription(self, *arguments: Any, **options: Any) -> Any:
        _, topic, *_ = arguments
        if topic.startswith("vpr/"):
            options["event_callbacks"] = SubscriptionEventCallbacks(use_default_callbacks=False)
        return super().create_subscription(*arguments, **options)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that runs whatever simulated time does."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def warn(self, text: str) -> None:
        """Log a warning, unless the same one, numbers aside, was logged a moment ago.

        rclpy's own throttle counts by the calling line, so one warning would hide all others.
        """
        now, key = time.monotonic(), re.sub(r"\d+", "", text)
        self.warned = {k: then for k, then in self.warned.items() if now - then < WARNING_PERIOD}
        if key not in self.warned:
            self.warned[key] = now
            self.get_logger().warning(text)

    def worked_since(self, start: float) -> None:
        self.latencies.append(time.monotonic() - start)

    def health(self) -> tuple[str, dict[str, object]]:
        """What is wrong, if anything, and values for /diagnostics."""
        return "", {}

    def on_parameters(self) -> None:
        """Called once `ros2 param set` has changed `params`."""

    def close(self) -> None:
        """Called once ROS has shut down."""

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """rclpy has already refused those that are read-only."""
        values = {name: str(value) for name, value in values_of(parameters).items()}  # as typed
        try:
            self.params = self.params.pick(self.params.model_dump() | values)
        except VprError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.on_parameters()
        return SetParametersResult(successful=True)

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
    """A node that works on the map that the music node names, at its latest revision."""

    map: Map

    def __init__(self, executable: str, arguments: list[str]) -> None:
        super().__init__(executable, arguments)
        self.maps = MapSelection(self.params.map, self.params.maps_folder)
        self.map_name = ""  # under maps_folder, after a switch
        self.use(self.maps.open(self.map_name))
        self.create_subscription(Status, "vpr/status", self.on_status, LATEST)
        self.every(REVISION_PERIOD, self.follow_revision)

    def load(self, map: Map) -> None:
        """Get ready for `map`, or raise and stay as before."""

    def use(self, map: Map) -> None:
        self.newest_tried = map
        self.load(map)
        self.map = map

    def on_status(self, status: Status) -> None:
        if (status.map_id, status.map_name) != (self.map.id, self.map_name):  # copies share an id
            try:
                self.use(self.maps.open(status.map_name))
                self.map_name = status.map_name
            except (VprError, OSError) as error:
                self.get_logger().error(f"cannot follow to another map: {one_line(error)}")

    def follow_revision(self) -> None:
        if revised := self.maps.revised(self.newest_tried):
            try:
                self.use(revised)
            except (VprError, OSError) as error:
                self.get_logger().error(f"cannot take up the revised map: {one_line(error)}")
