"""The topics of which there is one for each of a robot's cameras. Cameras count from 0."""

from vpr_ros.nodes.parameters import CameraTopics
from vpr_ros.settings import names


def image_topics(params: CameraTopics) -> list[str]:
    return ["image", *names(params.other_images)]


def keyframe_image(camera: int, compressed: bool = False) -> str:
    return f"{_prefix(camera)}/keyframe/image{'/compressed' if compressed else ''}"


def scores(camera: int, technique: str) -> str:
    return f"{_prefix(camera)}/scores/{technique}"


def _prefix(camera: int) -> str:
    return f"vpr/camera_{camera}" if camera else "vpr"
