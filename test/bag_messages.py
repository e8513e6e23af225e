"""Messages to write into bags."""

import numpy as np
from rosbags.typesys import Stores, get_typestore

from vpr_ros.common.geometry import SECOND, Pose

STORE = get_typestore(Stores.ROS2_HUMBLE)


def new(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(seconds, frame):
    time = new("builtin_interfaces/Time", *divmod(round(seconds * SECOND), SECOND))
    return new("std_msgs/Header", time, frame)


def at(x, y=0, yaw=0):
    return Pose.planar(x, y, yaw)


def tf(seconds, parent, child, pose):
    shift = new("geometry_msgs/Vector3", *pose.position)
    turn = new("geometry_msgs/Quaternion", *pose.values()[3:])
    transform = new("geometry_msgs/Transform", shift, turn)
    stamped = new("geometry_msgs/TransformStamped", header(seconds, parent), child, transform)
    return new("tf2_msgs/TFMessage", [stamped])


def odometry(seconds, pose, frame="odom"):
    position = new("geometry_msgs/Point", *pose.position)
    turn = new("geometry_msgs/Quaternion", *pose.values()[3:])
    located = new("geometry_msgs/Pose", position, turn)
    still = new("geometry_msgs/Twist", *[new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
    return new(
        "nav_msgs/Odometry",
        header(seconds, frame),
        "base_link",
        new("geometry_msgs/PoseWithCovariance", located, np.zeros(36)),
        new("geometry_msgs/TwistWithCovariance", still, np.zeros(36)),
    )


def pose_stamped(seconds, pose, frame):
    return new("geometry_msgs/PoseStamped", header(seconds, frame), odometry(0, pose).pose.pose)
