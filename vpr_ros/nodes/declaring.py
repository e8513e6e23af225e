"""A node's settings as ROS parameters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from vpr_ros.nodes.overrides import ROS_PARAMETERS, settings_from, shared_names
from vpr_ros.nodes.parameters import ADJUSTABLE, NODES
from vpr_ros.settings import Settings, limits


def declare(
    node: Node, executable: str, assignments: Mapping[str, str], ros_arguments: Sequence[str]
) -> Settings:
    """Read and declare the parameters of `node`. `assignments` override all that ROS gave it."""
    # The public way to these is to declare them all, which fails on any `key: []` of a bringup's.
    overrides = node._parameter_overrides.values()
    given = values_of(p for p in overrides if p.name not in ROS_PARAMETERS and p.value is not None)

    kind = NODES[executable]
    shared = shared_names(ros_arguments, node.get_name()) - assignments.keys()
    settings, warnings = settings_from(kind, given | dict(assignments), shared)
    for warning in warnings:
        node.get_logger().warning(warning)
    for name, field in kind.model_fields.items():
        descriptor = _describe(field, adjustable=name in ADJUSTABLE.get(executable, ()))
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings


def values_of(parameters: Iterable[Parameter]) -> dict[str, Any]:
    """Lists become "a,b". Names with a dot, such as QoS overrides, are not ours."""
    return {
        p.name: ",".join(map(str, p.value)) if isinstance(p.value, list) else p.value
        for p in parameters
        if "." not in p.name
    }


def _describe(field: FieldInfo, adjustable: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description, read_only=not adjustable)
    match field.default, limits(field):
        case float(), (low, high):
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
            descriptor.dynamic_typing = adjustable  # `ros2 param set` sends 2 as an integer
        case int(), (low, high):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        case str(), choices:
            descriptor.additional_constraints = ", ".join(choices)
    return descriptor
