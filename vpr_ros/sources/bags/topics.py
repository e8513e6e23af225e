"""Which topics of a bag belong to the robot that carries a camera."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from vpr_ros.common.errors import VprError, unknown
from vpr_ros.sources import messages
from vpr_ros.sources.bags.bag import Bag
from vpr_ros.sources.cameras import info_topics
from vpr_ros.sources.messages import topics_around
from vpr_ros.sources.options import SourceOptions
from vpr_ros.sources.transforms import STATIC_SUFFIX

# In the name of a pose topic: where the robot is to go, or where something else is.
NOT_THE_ROBOT = re.compile(
    r"(?<![a-z0-9])(goal|initial|initialpose|target|setpoint|waypoint|marker|aruco|apriltag|tag"
    r"|fiducial|object|detected|detection|person|dock)s?(?![a-z0-9])"
)
NOT_A_ROBOT = re.compile("controller|zed|camera")  # namespaces with odometry of their own


class Topics(NamedTuple):
    """Empty for one that the bag does not have, or of which it has several."""

    image: str
    info: str
    odometry: str
    pose: str
    fix: str
    tf: str
    warning: str  # about those that were left out


def choose_topics(bag: Bag, options: SourceOptions) -> Topics:
    images = bag.choose((messages.RAW, messages.COMPRESSED), options.topic, "image")
    if len(images) != 1:
        several = f"several image topics; choose one with --topic: {', '.join(images)}"
        raise VprError(f"{bag.path} has {several if images else 'no images'}")
    (camera,) = images

    all_odometry = bag.choose([messages.ODOMETRY], options.odom_topic, "odometry")
    odometry = all_odometry
    if not options.odom_topic:
        odometry = _nearest("odom", _of_this_robot(bag, odometry, camera), camera)
    kinds = messages.POSES if options.pose_topic else messages.POSES[:2]
    all_poses = poses = bag.choose(kinds, options.pose_topic, "pose")
    if not options.pose_topic:
        ours = _of_this_robot(bag, poses, camera)
        poses = [topic for topic in ours if not NOT_THE_ROBOT.search(topic.lower())]
    fixes = _of_this_robot(bag, bag.named([messages.FIX]), camera)
    tf = _tf_topics(bag, options.tf_topic, camera)

    all_tf = [topic for topic in bag.named([messages.TF]) if not topic.endswith(STATIC_SUFFIX)]
    choices = {"tf": (all_tf, tf), "pose": (all_poses, poses), "odom": (all_odometry, odometry)}
    warning = "; ".join(
        f"topics are left out, unless chosen with --{kind}-topic: {', '.join(every)}"
        for kind, (every, chosen) in choices.items()
        if every and not _only(chosen)
    )
    info = "" if options.camera else _info_topic(bag, options.info_topic, camera)
    return Topics(camera, info, _only(odometry), _only(poses), _only(fixes), _only(tf), warning)


def _only(topics: list[str]) -> str:
    return topics[0] if len(topics) == 1 else ""


def _nearest(name: str, topics: list[str], camera: str) -> list[str]:
    """The topic `name` in the namespace nearest to the camera's, or else all `topics`."""
    absolute = {f"/{topic.lstrip('/')}": topic for topic in topics}
    return [absolute[each] for each in topics_around(name, camera) if each in absolute][
        :1
    ] or topics


def _of_this_robot(bag: Bag, topics: Iterable[str], camera: str) -> list[str]:
    """Robots are told apart by their namespaces, such as /robot1 and /robot2."""
    own = _namespaces(camera)
    robots = {
        _namespaces(topic)[0]
        for topic in bag.named([messages.TF]) + bag.named([messages.ODOMETRY])
        if PurePosixPath(topic).name in ("odom", "tf") and not NOT_A_ROBOT.search(topic)
    }
    has_own_odometry = any(
        _namespaces(topic)[0] in own and PurePosixPath(topic).name == "odom"
        for topic in bag.named([messages.ODOMETRY])
    )
    numbered = {_without_number(namespace) for namespace in own}

    def is_another_robot(namespace: str) -> bool:
        is_robot = has_own_odometry and namespace in robots
        return namespace not in own and (is_robot or _without_number(namespace) in numbered)

    return [topic for topic in topics if not any(map(is_another_robot, _namespaces(topic)))]


def _namespaces(topic: str) -> list[str]:
    """From the innermost to the root."""
    return [str(parent) for parent in PurePosixPath("/", topic).parents]


def _without_number(name: str) -> str:
    return re.sub(r"(\d+|_[a-z])$", "", name.lower())


def _tf_topics(bag: Bag, wanted: str, camera: str) -> list[str]:
    named = bag.named([messages.TF])
    moving = [topic for topic in named if not topic.endswith(STATIC_SUFFIX)]
    topics = moving or [topic.removesuffix(STATIC_SUFFIX) for topic in named]
    if not wanted:
        return _nearest("tf", _of_this_robot(bag, topics, camera), camera)
    if chosen := [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]:
        return chosen
    raise VprError(f"{bag.path}: {unknown('TF topic', wanted, topics)}")


def _info_topic(bag: Bag, wanted: str, camera: str) -> str:
    """Only one beside the images will do: any other may be that of a camera that was left out."""
    if wanted:
        return bag.choose([messages.CAMERA_INFO], wanted, "CameraInfo")[0]
    named = {f"/{topic.lstrip('/')}": topic for topic in bag.named([messages.CAMERA_INFO])}
    return next((named[topic] for topic in info_topics(camera) if topic in named), "")
