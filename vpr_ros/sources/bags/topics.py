"""Which topics of a bag belong to the robot that carries a camera."""

import re
from collections.abc import Iterable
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
    "goal|initial|target|setpoint|waypoint|marker|aruco|apriltag|(^|[/_])tags?([/_]|$)|fiducial"
    "|object|detect|person|dock"
)


class Topics(NamedTuple):
    """Empty for one that the bag does not have, or of which it has several."""

    image: str
    info: str
    odometry: str
    pose: str
    fix: str
    tf: str
    warning: str  # about such several


def choose_topics(bag: Bag, options: SourceOptions) -> Topics:
    images = bag.choose((messages.RAW, messages.COMPRESSED), options.topic, "image")
    if len(images) != 1:
        several = f"several image topics; choose one with --topic: {', '.join(images)}"
        raise VprError(f"{bag.path} has {several if images else 'no images'}")
    (camera,) = images

    odometry = bag.choose([messages.ODOMETRY], options.odom_topic, "odometry")
    if not options.odom_topic:
        odometry = _nearest("odom", _of_this_robot(bag, odometry, camera), camera)
    kinds = messages.POSES if options.pose_topic else messages.POSES[:2]
    poses = bag.choose(kinds, options.pose_topic, "pose")
    if not options.pose_topic:
        poses = [
            t for t in _of_this_robot(bag, poses, camera) if not NOT_THE_ROBOT.search(t.lower())
        ]
    fixes = _of_this_robot(bag, bag.named([messages.FIX]), camera)
    tf = _tf_topics(bag, options.tf_topic, camera)

    warning = ""
    if len(tf) > 1 and not options.pose_topic:
        warning = (
            f"TF is not used, as it has several topics; choose with --tf-topic: {', '.join(tf)}"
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
    own = _namespace(camera)
    moving = {_namespace(topic) for topic in bag.named([messages.ODOMETRY, messages.TF])}

    def is_another_robot(namespace: str) -> bool:
        if not (own and namespace) or namespace == own:
            return False
        return {own, namespace} <= moving or _without_number(namespace) == _without_number(own)

    return [topic for topic in topics if not is_another_robot(_namespace(topic))]


def _namespace(topic: str) -> str:
    """The outermost one."""
    namespace, _, rest = topic.lstrip("/").partition("/")
    return namespace if rest else ""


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
